"""Reads a table of dated snapshots: the rows of each date are the whole master on that date."""

from collections.abc import Sequence

from clinical_scd2.frames.columns import cols
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.new_state import CONTENT, NewState, Offer, content_id
from clinical_scd2.intake.master.table.dated_rows import DatedRows
from clinical_scd2.intake.master.table.source import Source, TableContent, known_contents
from clinical_scd2.ledger.records import MasterState


class Snapshots(Source):
    def __init__(self, intake: Intake, date_column: str) -> None:
        known = known_contents(intake)
        self._table = DatedRows(intake, date_column, lambda day, checksum: content_id(day, checksum) in known)
        self.pinned = self._table.pinned
        # A date that the table has dropped stays, as an export does whose file is deleted.
        contents = {each.as_of: each.content for each in intake.base.inputs.values() if isinstance(each, MasterState)}
        contents |= {day: content_id(day, checksum) for day, checksum in self._table.checksums.items()}
        self.timeline = {day: TableContent(content, as_of=day) for day, content in contents.items() if day}

    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        table, known = self._table, intake.index.contents
        new = {state.as_of: state.content for state in states if state.as_of and state.content not in known}
        rows = table.on_days(table.rows, new).select(*cols(table.columns), CONTENT) if new else None
        return [
            NewState(state, known[state.content].columns)
            if state.content in known
            else NewState(state, table.columns, rows)
            for state in states
        ], IntakeResult()
