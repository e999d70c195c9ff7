"""Reads a table of dated snapshots: the rows of each point are the whole master at that point."""

from collections.abc import Sequence

from clinical_scd2.frames.columns import cols, types_of
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.new_state import CONTENT, NewState, Offer, content_id
from clinical_scd2.intake.master.table.dated_rows import DatedRows, at_points, column_of, pinned_master
from clinical_scd2.intake.master.table.source import Source, TableContent, as_last_read, known_contents
from clinical_scd2.intake.master.values import read_values
from clinical_scd2.ledger.records import MasterState


class Snapshots(Source):
    def __init__(self, intake: Intake, date_column: str) -> None:
        known = known_contents(intake)
        df, commits = pinned_master(intake)
        dates = [column_of(df, date_column, "snapshot_column")]
        self._table = DatedRows(intake, df, commits, dates, lambda day, checksum: content_id(day, checksum) in known)
        self.pinned = commits[-1] if commits else None
        # A date that the table has dropped stays, as an export does whose file is deleted.
        states = (each for each in intake.base.inputs.values() if isinstance(each, MasterState))
        self.timeline = {each.as_of: TableContent(each.content, as_of=each.as_of) for each in states if each.as_of}
        there = {
            day: TableContent(content_id(day, sum_), as_of=day) for day, sum_ in self._table.point_checksums.items()
        }
        self.timeline |= as_last_read(intake, there)

    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        table, known = self._table, intake.index.contents
        new = {state.as_of: state.content for state in states if state.as_of and state.content not in known}
        if not new:
            return [NewState(state, known[state.content].columns) for state in states], IntakeResult()
        rows, faults = read_values(intake, at_points(table.rows, new).select(*cols(table.columns), CONTENT))
        columns = types_of(rows.drop(CONTENT))
        return [
            NewState(state, known[state.content].columns)
            if state.content in known
            else NewState(state, columns, rows, faults=faults.get(state.content, ()))
            for state in states
        ], IntakeResult()
