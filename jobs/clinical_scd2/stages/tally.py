"""What a run has to say about the cells that it replays: open questions, and edits that wait or were overridden."""

from clinical_scd2.core.findings import Finding, about, warned
from clinical_scd2.rules.answers import shown_questions
from clinical_scd2.rules.cell import CellResult, CellTimeline, LogEntry
from clinical_scd2.rules.question import Question
from clinical_scd2.stages.attempt import Trial
from clinical_scd2.stages.limits import CellChecks
from clinical_scd2.stages.plan import StageOutput

EDITS_LISTED = 1000


class RunFindings:
    """Is shown each cell once, as the cells stream by."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._objections = CellChecks(trial)
        self._findings: list[Finding] = []
        self._questions: list[Question] = []
        self._watched: set[str] = set()
        self._unlisted = 0
        self.cells = 0

    def add(self, cell: CellTimeline, result: CellResult) -> None:
        self.cells += 1
        self._objections.add(cell, result)
        if asked := shown_questions(cell, result, only_open=True):
            self._questions += asked
            self._watched.add(max(cell.edits, key=lambda sent: (sent.edit.effective_date, sent.file)).batch)
        for step in result.steps:
            if step.sent and step.status == "waiting":
                self._watched.add(step.sent.batch)
                self._list("edit_waits", step)
            elif step.overridden_on and step.overridden_on >= self._trial.scope.earliest:
                self._list("edit_overridden", step, on=step.overridden_on)

    def output(self) -> StageOutput:
        more = [warned("more_edits", count=self._unlisted)] if self._unlisted else []
        return StageOutput(
            findings=sorted(self._findings, key=_order) + more,
            open_questions=sorted(self._questions, key=lambda each: (each.date, each.keys, each.column, each.id)),
            watched_batches=sorted(self._watched),
            objections=self._objections.objections(),
        )

    def _list(self, code: str, step: LogEntry, **facts: object) -> None:
        assert step.sent
        edit = step.sent.edit
        if len(self._findings) == EDITS_LISTED:
            self._unlisted += 1
            return
        facts |= {"study": edit.keys, "column": edit.column_name, "day": edit.effective_date}
        finding = warned(code, edit.cell or "", adds=edit.op == "add", value=edit.value, **facts)
        self._findings += about(step.sent.file, [finding])


def _order(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.facts["study"], finding.facts["column"], finding.facts["day"], finding.source
