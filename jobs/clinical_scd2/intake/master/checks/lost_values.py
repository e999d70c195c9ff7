"""Finds a state that keeps its studies and loses their values: a blank column, or amounts in another unit."""

from collections.abc import Iterator, Sequence

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.columns import PRESENT, col, cols
from clinical_scd2.frames.digests import SLOT
from clinical_scd2.frames.joins import broadcast_if_small, join_on
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.intake.context import Intake
from clinical_scd2.intake.master.candidates import NewState, Rejected
from clinical_scd2.intake.master.changes import content_rows
from clinical_scd2.intake.master.checks.losses import FEW_STUDIES, is_great_loss
from clinical_scd2.ledger.master_records import Difference
from clinical_scd2.ledger.rows import master_values

_FEW_AMOUNTS = 2  # so many may always turn NULL
_FILLED = "_scd2_filled"


def lost_values(trial: Intake, new_states: Sequence[NewState]) -> Rejected:
    """Return the first new state that blanks many amounts or a whole column, or that halves or doubles a total."""
    index, new = trial.index, {each.state.id: each for each in new_states}
    links = {slot: index.differences.get((state.content, base)) for slot, (state, base) in enumerate(index.links)}
    linked = {slot: each for slot, each in links.items() if each and each.rows}
    checked = {
        slot: each
        for slot, each in linked.items()
        if each.base and index.states[slot].id in new and each.rows - each.removed > _FEW_AMOUNTS
    }
    if not checked or not index.compared:
        return {}
    for changes in sorted(_changes(trial, linked, checked).collect(), key=lambda row: row[SLOT]):
        if findings := list(_findings(trial, checked[changes[SLOT]], changes)):
            return {new[index.states[changes[SLOT]].id]: findings}
    return {}


def _changes(trial: Intake, linked: dict[int, Difference], checked: dict[int, Difference]) -> DataFrame:
    """Count, for each checked state, what became of the values of the studies that it changes."""
    index, keys = trial.index, trial.config.keys
    earlier = [(each.batch, slot) for slot, each in linked.items() if slot <= max(checked)]
    rows = trial.batches.rows("master", {batch for batch, _ in earlier})
    slots = small_frame(trial.store.spark, {"batch": "string", SLOT: "int"}, earlier)
    values = master_values(rows, index, index.key_types | index.compared_types)
    filled = F.concat(*[F.when(col(name).isNull(), "0").otherwise("1") for name in index.compared])
    amounts = {name: f"_scd2_amount{at}" for at, name in enumerate(index.additive)}
    narrow = (
        rows.join(F.broadcast(slots), "batch")
        .select(*values, SLOT, F.col("present").alias(PRESENT))
        .select(
            *cols(keys),
            SLOT,
            F.when(F.col(PRESENT), filled).alias(_FILLED),
            *[col(name).cast("double").alias(own) for name, own in amounts.items()],
        )
    )
    changed = trial.replay.studies_in([each.batch for each in checked.values()], [])
    narrow = join_on(
        narrow, broadcast_if_small(changed, sum(each.rows for each in checked.values())), keys, "left_semi"
    )
    in_order = Window.partitionBy(*cols(keys)).orderBy(SLOT)
    paired = narrow.withColumns({f"{name}_was": F.lag(name).over(in_order) for name in (_FILLED, *amounts.values())})

    def is_blanked(at: int) -> Column:
        return (F.substring(f"{_FILLED}_was", at + 1, 1) == "1") & (F.substring(_FILLED, at + 1, 1) == "0")

    counts = [F.count_if(is_blanked(at)).alias(f"blanked{at}") for at in range(len(index.compared))]
    for name, own in amounts.items():
        at, old, now = index.compared.index(name), F.col(f"{own}_was"), F.col(own)
        counts += [
            F.count_if(old != now).alias(f"moved{at}"),
            F.sum(old).alias(f"old{at}"),
            F.sum(now).alias(f"new{at}"),
        ]
    return paired.where(F.col(SLOT).isin(*checked)).groupBy(SLOT).agg(*counts)


def _findings(trial: Intake, link: Difference, changes: Row) -> Iterator[Finding]:
    """The changed studies alone rule out nearly every state. Only the others are counted whole."""
    index, share = trial.index, trial.config.max_removed_share
    assert link.base

    def whole(content: str, name: str) -> tuple[int, float]:
        rows = content_rows(trial, content, index.key_types | {name: index.columns[name]})
        total = F.sum(col(name).cast("double") if name in index.additive else F.lit(0))
        count, amount = rows.agg(F.count(col(name)), total).collect()[0]
        return count, amount or 0

    for at, name in enumerate(index.compared):
        if any(name not in index.contents[content].columns for content in (link.base, link.content)):
            continue
        blanked = changes[f"blanked{at}"]
        if name not in index.additive:
            if blanked > FEW_STUDIES and not whole(link.content, name)[0]:
                yield refused("lost_column", column=name, lost=blanked)
        elif blanked > _FEW_AMOUNTS and is_great_loss(blanked, had := whole(link.base, name)[0], share):
            yield refused("lost_amounts", column=name, lost=blanked, had=had)
        elif changes[f"moved{at}"] > FEW_STUDIES and _is_far(changes[f"old{at}"], changes[f"new{at}"]):
            old, now = (whole(content, name)[1] for content in (link.base, link.content))
            if old and _is_far(old, now):
                yield refused(
                    "total_leaps", column=name, moved=changes[f"moved{at}"], old=round(old, 2), new=round(now, 2)
                )


def _is_far(old: float, new: float) -> bool:
    return not old or not 0.5 < new / old < 2
