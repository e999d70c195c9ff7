"""Nothing changes a closed day: finds the new inputs that would."""

import datetime as dt
from collections.abc import Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.changed_days import changed_until, decided_between
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.replay.replay import Replay
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.objections import Objection, against_the_request

_CELLS_NAMED = 200


def closed_day_objections(attempt: Attempt) -> Iterator[Objection]:
    """Against the likeliest culprits. If the day would still change without them, the next round finds the others."""
    manifest, commit, closed = attempt.manifest, attempt.plan.commit, attempt.manifest.closed_through
    if commit is None or closed is None or commit.closes:
        return
    changes = changed_until(_decided(attempt), attempt.layout, attempt.keys, manifest.compared, closed)
    first = changes.orderBy("since", "study").take(1)
    if not first:
        return

    def finding(study: list[str], since: dt.date, place: str = "") -> Finding:
        return refused("closed_day", place, study=study, day=since, closed=closed, first_open=closed + dt.timedelta(1))

    def in_rows(saves: list[Workbook], *, with_cells: bool) -> list[Objection]:
        names = {save.id: save.name for save in saves if save.first_day <= closed}
        edits = attempt.batches.rows("edit", names).where(F.col("effective_date") <= F.lit(closed))
        rows = edits.join(changes, F.col("keys") == F.col("study")).select("batch", "study", "since", "cell")
        found = rows.take(_CELLS_NAMED) if names else []
        return [
            (names[batch], finding(study, since, cell if with_cells else "")) for batch, study, since, cell in found
        ]

    resaved = [each for each in commit.workbooks if len(manifest.saves[each.name]) > 1]
    replaced = [manifest.saves[each.name][-2] for each in resaved]
    early_states = [state for state in commit.states if manifest.day_of(state) <= closed]
    about_it = {each.id for each in commit.answers if list(each.keys) == first[0].study}
    sheets = [each.name for each in commit.answer_files if about_it.intersection(each.answers)]
    others = [*sheets, *(state.content for state in commit.states), *(each.name for each in commit.workbooks)]
    blamed = (
        in_rows([each for each in commit.workbooks if each not in resaved], with_cells=True)
        or [(state.content, finding(*first[0])) for state in early_states if state.content != state.base]
        or in_rows(resaved, with_cells=True)
        or in_rows(replaced, with_cells=False)
        or [(culprit, finding(*first[0])) for culprit in others[:1]]
    )
    if not blamed:
        raise against_the_request(commit, finding(*first[0]))
    yield from blamed


def _decided(attempt: Attempt) -> DataFrame:
    """Against the stored history if that is what the ledger gave before, else against a replay."""
    plan, manifest = attempt.plan, attempt.manifest
    if plan.receipt and plan.receipt.sequence == len(plan.commits) and "history" not in plan.outdated:
        return attempt.frame("detect_changes")
    before = Replay(manifest.until(len(plan.commits)), attempt.batches).history(plan.now)
    after = Replay(manifest, attempt.batches).history(plan.now)
    return decided_between(conformed(before, attempt.layout), after, attempt.keys, manifest.compared)
