"""Holds what every check of the master's new states is given."""

from collections.abc import Sequence
from functools import cached_property

from clinical_scd2.core.findings import Finding
from clinical_scd2.frames.row_hashes import REPEATED
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.differences import Comparison
from clinical_scd2.intake.master.new_state import NewState
from clinical_scd2.ledger.records import Inputs, RowSet


class CheckRound:
    """Some new states, and the ledger as it would be with all of them. Rows are read only once a check needs them."""

    def __init__(self, before: Intake, new_states: Sequence[NewState], allowed: NewState | None) -> None:
        self.before = before
        self.new_states = new_states
        self.guarded = [new for new in new_states if new is not allowed]  # those that may not lose much
        self.notes: list[Finding] = []
        layouts = {
            new.state.content: new.columns for new in new_states if new.state.content not in before.index.contents
        }
        self._contents = [RowSet(id=content, columns=columns, studies=0) for content, columns in layouts.items()]
        records = Inputs(contents=self._contents, states=[new.state for new in new_states])
        self.intake = before.after(IntakeResult(records))  # it has the states' records, but not their rows

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.intake, self.new_states)

    @cached_property
    def taken(self) -> IntakeResult:
        """Return the states as they would go into the ledger, with their rows staged."""
        links, studies = self.comparison.links.values(), self.comparison.studies
        bases = {state.id: base for state, base in self.intake.index.links}
        repeating = {link.state.content for link in links if link.counts[REPEATED]}
        inputs = Inputs(
            contents=[
                content.model_copy(update={"studies": studies[content.id], "has_repeats": content.id in repeating})
                for content in self._contents
            ],
            differences=[link.difference for link in links],
            states=[new.state.model_copy(update={"base": bases.get(new.state.id)}) for new in self.new_states],
        )
        return IntakeResult(inputs, self.comparison.staged())
