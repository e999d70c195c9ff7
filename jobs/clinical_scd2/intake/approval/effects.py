"""Measures the effect of new inputs on each study's money, with signs ignored, and remembers that for a week."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Mapping
from decimal import Decimal
from functools import reduce
from typing import Literal

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.core.edit import Key
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.types import sum_type
from clinical_scd2.frames.building import among
from clinical_scd2.frames.columns import END, START, col
from clinical_scd2.frames.conversion import as_text, converted
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.rates import revaluations
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.replay.replay import Replay

REMEMBERED_FOR = dt.timedelta(days=7)
MONEY = sum_type("decimal(38,6)")
Cause = Literal["workbook", "decision"]
MoneyMoved = dict[Key, Decimal]  # by study
_FIELDS = {"keys": "array<string>", "value": "string"}


def of_workbooks(intake: Intake, new: IntakeResult) -> dict[str, MoneyMoved]:
    """Return the effects of each new save, by name: its rows' differences from those of the save that it replaces."""
    names, after = {save.name for save in new.inputs.workbooks}, intake.after(new).with_baseline()
    replaced = [save.id for save in intake.index.workbooks if save.name in names]
    studies = after.replay.studies_in([], [save.id for save in new.inputs.workbooks] + replaced)
    rows: dict[tuple[str, Key, str, dt.date, bool], Decimal] = defaultdict(Decimal)
    for side, sign in [(after, 1)] + [(intake, -1)] * bool(replaced):
        for cell, result in _replay(side, studies).replayed_cells():
            for entry in result.entries:
                if cell.additive and entry.sent and entry.sent.file in names:
                    # Rises and cuts are kept apart, since a question may hold one of them out.
                    edit, change = entry.sent.edit, entry.change_asked
                    rows[entry.sent.file, edit.keys, cell.column, edit.effective_date, change > 0] += sign * change
    effects: dict[str, MoneyMoved] = {name: defaultdict(Decimal) for name in names}
    for (name, study, *_), change in rows.items():
        if change:
            effects[name][intake.index.key_changes.key_on(study, dt.date.max)] += abs(change)
    return effects


def of_decision(intake: Intake, new: IntakeResult) -> DataFrame:
    """Return the `keys` of each study that a decision moves, and as `amount` by how much on the day of the most."""
    old, now = intake.index, intake.after(new).index
    rekeyed = {*old.key_changes.by_old.values()} ^ {*now.key_changes.by_old.values()}
    named = [answer.keys for answer in new.inputs.answers]
    named += [key for change in rekeyed for key in (*old.key_changes.family(change.old), change.new)]
    master, edits = {*old.master_spans} ^ {*now.master_spans}, {*old.edit_spans} ^ {*now.edit_spans}
    studies = intake.after(new).replay.studies_in(
        {each.batch for each in master}, {each.batch for each in edits}, named
    )
    before, after = (_replay(each, studies).dated_values() for each in (intake, intake.after(new)))
    steps = [
        df.select(
            key_texts(now.key_types).alias("keys"),
            F.lit(name).alias("column"),
            F.col(edge).alias("day"),
            (amount if (df is after) == (edge == START) else -amount).cast(MONEY).alias("step"),
        )
        for df, index in ((before, old), (after, now))
        for name, kind in index.additive.items()
        for amount in [F.coalesce(converted(col(name), kind, MONEY), F.lit(0))]
        for edge in (START, END)
    ]
    daily = (
        reduce(lambda left, right: left.union(right), steps)
        .groupBy("keys", "column", "day")
        .agg(F.sum("step").alias("step"))
    )
    gap = F.sum("step").over(Window.partitionBy("keys", "column").orderBy("day"))
    cells = daily.withColumn("gap", gap).groupBy("keys", "column").agg(F.max(F.abs("gap")).alias("amount"))
    moved = cells.groupBy("keys").agg(F.sum("amount").cast(MONEY).alias("amount")).where("amount > 0")
    return intake.workspace.read(intake.workspace.save("effects", moved))


def recent(intake: Intake, cause: Cause) -> DataFrame:
    """Return the `keys` and `amount` of each effect that has needed no approval in the last days."""
    commits = (commit for commit in intake.index.commits if intake.header.at - commit.at <= REMEMBERED_FOR)
    rows = intake.batches.rows("effect", [batch for commit in commits for batch in commit.effects])
    return rows.where(F.col("op") == cause).select("keys", F.col("value").cast(MONEY).alias("amount"))


def recent_of_workbooks(intake: Intake) -> MoneyMoved:
    found: MoneyMoved = defaultdict(Decimal)
    for keys, amount in recent(intake, "workbook").groupBy("keys").agg(F.sum("amount")).collect():
        found[intake.index.key_changes.key_on(tuple(keys), dt.date.max)] += amount
    return found


def as_frame(intake: Intake, effects: Collection[Mapping[Key, Decimal]]) -> DataFrame:
    rows = (pair for each in effects for pair in each.items())
    texts = intake.workspace.frame("effects", _FIELDS, ((study, f"{amount:f}") for study, amount in rows))
    return texts.select("keys", F.col("value").cast(MONEY).alias("amount"))


def remembered(intake: Intake, cause: Cause, effects_df: DataFrame) -> IntakeResult:
    """Stage effects that need no approval, so that later ones are added to them."""
    batch = new_id()
    labels = [F.lit(text).alias(name) for name, text in {"kind": "effect", "batch": batch, "op": cause}.items()]
    rows = effects_df.select(*labels, "keys", as_text(F.col("amount"), MONEY).alias("value"))
    return IntakeResult(
        Inputs(effects=[batch]), [StagedFile(batches=[batch], part=intake.workspace.save("effects", rows))]
    )


def _replay(intake: Intake, studies_df: DataFrame) -> Replay:
    """Return the replay of some studies, with the rates up to date, since a rate decides what counts."""
    intake = intake.after(revaluations(intake))
    return Replay(intake.index, intake.batches, lambda df: among(df, studies_df, intake.config.keys))
