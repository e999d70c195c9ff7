"""Where an adopted past meets today's master."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refusals
from clinical_scd2.core.text import counted
from clinical_scd2.frames.columns import col, cols
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.take import take_master
from clinical_scd2.intake.request import Adoption
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.records import Inputs, Workbook
from clinical_scd2.ledger.rows import EDIT_FIELDS
from clinical_scd2.wording.findings import refusal_texts
from clinical_scd2.wording.tabular import table_lines

_DIFFERENCES_LISTED = 30


class UndecidedError(InputError):
    """The adopted table's open versions differ from the master, and nobody has said which side to keep."""


def join_master(context: Context, adoption: Adoption, open_versions: DataFrame) -> Taken:
    """Takes in today's master. Values kept from the table stand on top of it, as a workbook's would."""
    tables, workspace = context.store.tables, context.workspace
    if not tables.exists(context.spec.master):
        return Taken()
    taken = take_master(context, context.today)
    if faults := refusal_texts(refusals(taken.findings)):
        raise InputError("\n".join([f"{adoption.table} was not adopted, since the master is refused:", *faults]))
    master = tables.read(context.spec.master, taken.inputs.states[-1].version)
    master = master.toDF(*context.spelled(master.columns))
    differences = workspace.read(
        workspace.save("differences", _differences(context.after(taken), open_versions, master))
    )
    counts = dict(map(tuple, differences.groupBy("column_name").count().collect()))
    if counts and adoption.keep is None:
        raise _undecided(adoption, differences, sum(counts.values()))
    counts.pop(None, None)
    return taken + _kept(context, adoption, differences, counts) if counts and adoption.keep == "table" else taken


def _kept(context: Context, adoption: Adoption, differences: DataFrame, counts: dict[str, int]) -> Taken:
    today = context.today
    kept = Workbook(
        name=f"adopted {adoption.table}",
        date=today,
        edits=sum(counts.values()),
        columns=sorted(counts),
        first_day=today,
        last_day=today,
    )
    constants = {"kind": "edit", "batch": kept.id, "effective_date": today, "op": "set", "position": 0}
    edits = differences.where(F.col("column_name").isNotNull()).withColumn("reason", F.lit("kept on adoption"))
    edits = edits.withColumns({name: F.lit(value) for name, value in constants.items()})
    part = context.workspace.save("edits", conformed(edits, {"kind": "string", "batch": "string", **EDIT_FIELDS}))
    return Taken(Inputs(workbooks=[kept]), [StagedFile(batches=[kept.id], part=part)])


def _differences(context: Context, open_versions: DataFrame, master: DataFrame) -> DataFrame:
    """`keys`, `column_name`, the table's `value` and the `master`'s. A study on one side only has no column."""
    manifest = context.manifest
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
