"""A table of dated snapshots: the rows of each date are the whole master on that date."""

from collections.abc import Sequence

from clinical_scd2.frames.columns import cols
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.candidates import CONTENT, Candidate, Offer, content_id
from clinical_scd2.intake.master.table.dated_rows import DatedRows
from clinical_scd2.intake.master.table.source import Sighting, Source, known_contents
from clinical_scd2.ledger.master_records import State


class Snapshots(Source):
    def __init__(self, context: Context, date_column: str) -> None:
        known = known_contents(context)
        self._table = DatedRows(context, date_column, lambda day, checksum: content_id(day, checksum) in known)
        self.pinned = self._table.pinned
        # A date that the table has dropped stays, as an export does whose file is deleted.
        contents = {each.as_of: each.content for each in context.base.inputs.values() if isinstance(each, State)}
        contents |= {day: content_id(day, checksum) for day, checksum in self._table.checksums.items()}
        self.timeline = {day: Sighting(content, as_of=day) for day, content in contents.items() if day}

    def offer(self, context: Context, states: Sequence[State]) -> Offer:
        table, held = self._table, context.manifest.contents
        new = {state.as_of: state.content for state in states if state.as_of and state.content not in held}
        rows = table.on_days(table.rows, new).select(*cols(table.columns), CONTENT) if new else None
        return [
            Candidate(state, held[state.content].columns)
            if state.content in held
            else Candidate(state, table.columns, rows)
            for state in states
        ], Taken()
