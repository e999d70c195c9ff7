"""Where an adopted past meets today's master."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import counted
from clinical_scd2.frames.columns import col, cols
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.master.states import settle, take_in_states
from clinical_scd2.intake.master.table import table_offer
from clinical_scd2.intake.request import Adoption
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.wording.tabular import table_lines

_DIFFERENCES_LISTED = 30


class UndecidedError(InputError):
    """The adopted table's open versions differ from the master, and nobody has said which side to keep."""


def join_master(draft: Draft, adoption: Adoption, open_versions: DataFrame) -> None:
    """Takes in today's master. Values kept from the table stand on top of it, as a workbook's would."""
    if not draft.store.tables.exists(draft.spec.master):
        return
    offer = table_offer(draft, draft.today)
    settle(draft, take_in_states(draft, offer))
    if draft.refusals:
        raise InputError(
            "\n".join([f"{adoption.table} was not adopted, since the master is refused:", *draft.refusals])
        )
    master = offer.frame_of(offer.candidates[-1].state.content)
    assert master is not None
    differences = draft.workspace.read(draft.workspace.save("differences", _differences(draft, open_versions, master)))
    counts = dict(map(tuple, differences.groupBy("column_name").count().collect()))
    if counts and adoption.keep is None:
        raise _undecided(adoption, differences, sum(counts.values()))
    columns = sorted(name for name in counts if name)
    if columns and adoption.keep == "table":
        name, today = f"adopted {adoption.table}", draft.today
        kept = Workbook(
            name=name,
            date=today,
            edits=sum(map(counts.__getitem__, columns)),
            columns=columns,
            first_day=today,
            last_day=today,
        )
        constants = {
            "kind": "edit",
            "batch": kept.id,
            "effective_date": today,
            "op": "set",
            "position": 0,
            "reason": "kept on adoption",
        }
        edits = differences.where(F.col("column_name").isNotNull()).drop("master")
        draft.pending.parts.append(
            draft.workspace.save("edits", edits.withColumns({name: F.lit(value) for name, value in constants.items()}))
        )
        draft.commit.workbooks.append(kept)


def _differences(draft: Draft, open_versions: DataFrame, master: DataFrame) -> DataFrame:
    """`keys`, `column_name`, the table's `value` and the `master`'s. A study on one side only has no column."""
    manifest = draft.manifest
    compared = [name for name in manifest.compared if name in open_versions.columns and name in master.columns]

    def texts(df: DataFrame, alias: str) -> DataFrame:
        values = F.array(*[col(name).cast("string") for name in compared]).cast("array<string>")
        return (
            conformed(df, manifest.columns)
            .select(key_texts(manifest.key_types).alias("keys"), values.alias(alias))
            .distinct()
        )

    both = texts(open_versions, "old").join(texts(master, "now"), "keys", "full")
    on_both = F.col("old").isNotNull() & F.col("now").isNotNull()

    def presence(side: str) -> Column:
        return F.when(F.col(side).isNull(), "(absent)").otherwise("(present)")

    lone = both.where(~on_both).select(
        "keys",
        F.lit(None).cast("string").alias("column_name"),
        presence("old").alias("value"),
        presence("now").alias("master"),
    )
    cell = F.inline(
        F.arrays_zip(
            F.lit(compared).cast("array<string>").alias("column_name"),
            F.col("old").alias("value"),
            F.col("now").alias("master"),
        )
    )
    return lone.unionByName(both.where(on_both).select("keys", cell).where(~F.col("value").eqNullSafe(F.col("master"))))


def _undecided(adoption: Adoption, differences: DataFrame, count: int) -> UndecidedError:
    first = differences.orderBy("keys", "column_name").select(
        F.array_join("keys", ", "), *cols(["column_name", "value", "master"])
    )
    lines = table_lines(["study", "column", "table", "master"], first.take(_DIFFERENCES_LISTED))
    return UndecidedError(
        f"The open versions of {adoption.table} and the master have {counted(count, 'difference')}; nothing changed.\n"
        + "".join(f"  {line}\n" for line in lines)
        + "--keep master: the master's values start today. --keep table: the table's values stand until the master "
        "moves. Either way, the master decides which studies are open."
    )
