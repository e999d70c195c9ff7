"""What a run has to say about the cells that it replays: edits that wait, and edits that the master overrode."""

from clinical_scd2.core.findings import Finding, about, warned
from clinical_scd2.rules.cell import Cell, Outcome, Step
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.objections import objections_to
from clinical_scd2.stages.plan import StageOutput

EDITS_LISTED = 1000


class Tally:
    """Is shown each cell once, as the cells stream by."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._output = StageOutput()
        self._waiting: set[str] = set()
        self._unlisted = 0
        self.cells = 0

    def add(self, cell: Cell, outcome: Outcome) -> None:
        self.cells += 1
        for culprit, finding in objections_to(self._attempt, cell, outcome):
            self._output.objections.setdefault(culprit, []).append(finding)
        for step in outcome.steps:
            if step.sent and step.status == "waiting":
                self._waiting.add(step.sent.batch)
                self._list("edit-waits", step)
            elif step.overridden_on and step.overridden_on >= self._attempt.scope.earliest:
                self._list("edit-overridden", step, on=step.overridden_on)

    def output(self) -> StageOutput:
        findings = sorted(self._output.findings, key=_order)
        findings += [warned("more-edits", count=self._unlisted)] if self._unlisted else []
        return self._output.model_copy(update={"findings": findings, "waiting_batches": sorted(self._waiting)})

    def _list(self, code: str, step: Step, **facts: object) -> None:
        assert step.sent
        edit = step.sent.edit
        if len(self._output.findings) == EDITS_LISTED:
            self._unlisted += 1
            return
        facts |= {"study": edit.keys, "column": edit.column_name, "day": edit.effective_date}
        finding = warned(code, edit.cell or "", adds=edit.op == "add", value=edit.value, **facts)
        self._output.findings += about(step.sent.file, [finding])


def _order(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.facts["study"], finding.facts["column"], finding.facts["day"], finding.source
