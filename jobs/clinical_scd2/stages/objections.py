"""What a replay has to say about edits: those that wait, those that the master overrode, and totals too large."""

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from clinical_scd2.core.errors import Problem, Scd2Error
from clinical_scd2.core.text import key_text
from clinical_scd2.frames.columns import DAY, day
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.replay.cells import COLUMN, EDIT, OUTCOME, OVERFLOW
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.plan import StageOutput

EDITS_LISTED = 20


class TotalTooLargeError(Scd2Error):
    """Only a replay can find that a total outgrows its column. Intake then starts again without `culprit`."""

    def __init__(self, culprit: str, problem: Problem) -> None:
        super().__init__(f"{culprit}: {problem.message}")
        self.culprit = culprit
        self.problem = problem


def add_notices(attempt: Attempt, events: DataFrame, output: StageOutput) -> None:
    edit, outcome = F.col(EDIT), F.col(OUTCOME)
    kind = (
        F.when(F.col(DAY).isNull(), "waiting")
        .when((edit["op"] == "add") & (outcome["new"] == OVERFLOW), "overflow")
        .when(outcome["overridden_on"] >= day(attempt.scope.earliest), "lost")
    )
    detail = F.struct(
        key_texts(attempt.manifest.key_types).alias("study"),
        F.col(COLUMN).alias("column"),
        outcome["dated"].alias("dated"),
        *[edit[name].alias(name) for name in ("position", "batch", "cell", "op", "value")],
        outcome["overridden_on"].alias("overridden_on"),
    )
    notable = events.where(edit.isNotNull()).select(kind.alias("kind"), detail.alias("edit")).where("kind IS NOT NULL")
    first = F.slice(F.sort_array(F.collect_list("edit")), 1, EDITS_LISTED)
    found = notable.groupBy("kind").agg(first, F.count("*"), F.collect_set("edit.batch")).collect()
    names = {workbook.id: workbook.name for workbook in attempt.manifest.workbooks}
    for found_kind, edits, count, batches in found:
        if found_kind == "overflow":
            raise _too_large(attempt, events, edits[0])
        lines = [_line(found_kind, each, names[each.batch]) for each in edits]
        if count > len(edits):
            lines.append(f"... and {count - len(edits):,} more such edits: see `scd2 log`.")
        if found_kind == "waiting":
            output.waiting, output.waiting_batches = lines, sorted(batches)
        else:
            output.notes += lines


def _line(kind: str, edit: Row, workbook: str) -> str:
    action = f"add {edit.value} to" if edit.op == "add" else "clear" if edit.value is None else f"set {edit.value} as"
    what = f'{workbook} {edit.cell or ""} ({action} {edit.column} of "{key_text(edit.study)}", dated {edit.dated})'
    if kind == "waiting":
        return f"Waiting until the master has the study: {what}."
    return f"Overridden by the master on {edit.overridden_on}: {what}."


def _too_large(attempt: Attempt, events: DataFrame, edit: Row) -> Scd2Error:
    """Blames a new workbook that edits the cell, else whatever else is new."""
    manifest, commit = attempt.manifest, attempt.plan.commit
    cause = f'the total {edit.column} of "{key_text(edit.study)}" on {edit.dated}'
    message = f"{cause} would not fit {manifest.columns[edit.column]}. Correct the amount, or widen the column."
    if commit is None:
        return Scd2Error(message)
    same_cell = (key_texts(manifest.key_types) == F.lit(edit.study)) & (F.col(COLUMN) == edit.column)
    cells = {row.batch: row.cell for row in events.where(same_cell).select(f"{EDIT}.*").collect()}
    cells[edit.batch] = edit.cell
    for workbook in sorted(commit.workbooks, key=lambda each: each.id != edit.batch):
        if workbook.id in cells:
            return TotalTooLargeError(workbook.name, Problem(cells[workbook.id], message))
    resaved = [each.name for each in commit.workbooks if len(manifest.versions[each.name]) > 1]
    culprits = [*resaved, *(state.name for state in commit.states)]
    return TotalTooLargeError(culprits[-1] if culprits else "", Problem("", message))
