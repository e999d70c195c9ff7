"""Joins an adopted past to today's master."""

import datetime as dt
from collections.abc import Collection
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refusals
from clinical_scd2.core.grain import Point, moment_in
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import counted
from clinical_scd2.frames.columns import col, cols
from clinical_scd2.frames.conversion import as_text, conformed
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.checks.form import has_table
from clinical_scd2.intake.master.differences import content_rows
from clinical_scd2.intake.master.exports.files import ExportFile, date_of_export, dated_in_folder, time_of_export
from clinical_scd2.intake.master.exports.read import offer_exports
from clinical_scd2.intake.master.table.take import master_types, take_table
from clinical_scd2.intake.master.take import take_files
from clinical_scd2.intake.request import AdoptCommand
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.records import Inputs, Workbook
from clinical_scd2.ledger.rows import EDIT_FIELDS
from clinical_scd2.wording.findings import RefusalError, refusal_texts
from clinical_scd2.wording.tabular import table_lines

_DIFFERENCES_LISTED = 30


class TodaysMaster(NamedTuple):
    columns: Collection[str]
    export: Location | None = None


class UndecidedError(InputError):
    """The adopted table's open versions differ from the master, and nobody has said which side to keep."""


def todays_master(intake: Intake, adoption: AdoptCommand) -> TodaysMaster | None:
    """Find today's master: the export that is named, else the master table, else the folder's newest export."""
    export = adoption.master
    if export is None and has_table(intake):
        return TodaysMaster(master_types(intake))
    due = [
        paths[-1 if intake.grain.has_times else 0]
        for day, paths in dated_in_folder(intake).items()
        if day <= intake.today
    ]
    if not (export := export or next(reversed(due), None)):
        return None
    new_states, read = offer_exports(intake, [ExportFile(export, intake.today)])
    if not new_states:
        raise RefusalError(refusals(read.findings))
    return TodaysMaster(new_states[0].columns, export)


def join_master(intake: Intake, adoption: AdoptCommand, export: Location | None) -> IntakeResult:
    """Take in the master's `export`, or its table. Values kept stand on top of it, as a workbook's would."""
    last, workspace = intake.index.states[-1], intake.workspace
    taken = take_export(intake, export, intake.index.point(last)) if export else take_table(intake, intake.now)
    if faults := refusal_texts(refusals(taken.findings)):
        raise InputError("\n".join([f"{adoption.table} was not adopted, since the master is refused:", *faults]))
    intake = intake.after(taken)
    newest = intake.index.states[-1]
    differences = workspace.read(workspace.save("differences", _differences(intake, last.content, newest.content)))
    counts = dict(map(tuple, differences.groupBy("column_name").count().collect()))
    if counts and adoption.keep is None:
        raise _undecided(adoption, differences, sum(counts.values()))
    counts.pop(None, None)
    is_kept = counts and adoption.keep == "table"
    return taken + _kept(intake, adoption, differences, counts, newest.date) if is_kept else taken


def take_export(intake: Intake, export: Location, last_change: Point) -> IntakeResult:
    """Take in an export at the point in its name, unless the adopted table has changed since."""
    grain, day = intake.grain, date_of_export(intake, export.name) or intake.today
    at = time_of_export(intake, export.name, day) if grain.has_times else None
    if last_change > grain.point(day, at):
        day, at = grain.day_of(last_change), moment_in(last_change)
    return take_files(intake, [ExportFile(export, day, at=at)])


def _kept(
    intake: Intake, adoption: AdoptCommand, differences: DataFrame, counts: dict[str, int], day: dt.date
) -> IntakeResult:
    kept = Workbook(
        name=f"adopted {adoption.table}",
        date=day,
        edits=sum(counts.values()),
        columns=sorted(counts),
        first_day=day,
        last_day=day,
    )
    constants = {"kind": "edit", "batch": kept.id, "effective_date": day, "op": "set", "position": 0}
    edits = differences.where(F.col("column_name").isNotNull()).withColumn("reason", F.lit("kept on adoption"))
    edits = edits.withColumns({name: F.lit(value) for name, value in constants.items()})
    part = intake.workspace.save("edits", conformed(edits, {"kind": "string", "batch": "string", **EDIT_FIELDS}))
    return IntakeResult(Inputs(workbooks=[kept]), [StagedFile(batches=[kept.id], part=part)])


def _differences(intake: Intake, adopted: str, master: str) -> DataFrame:
    """Return `keys`, `column_name`, the table's `value` and the `master`'s. A study on one side has no column."""
    index = intake.index
    shared = index.contents[adopted].columns.keys() & index.contents[master].columns
    types = {name: kind for name, kind in index.compared_types.items() if name in shared}
    compared = list(types)

    def texts(content: str, alias: str) -> DataFrame:
        values = F.array(*[as_text(col(name), kind) for name, kind in types.items()]).cast("array<string>")
        rows = content_rows(intake, content, index.key_types | types)
        return rows.select(key_texts(index.key_types).alias("keys"), values.alias(alias))

    both = texts(adopted, "old").join(texts(master, "now"), "keys", "full")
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


def _undecided(adoption: AdoptCommand, differences: DataFrame, count: int) -> UndecidedError:
    shown = differences.select(F.array_join("keys", ", ").alias("study"), *cols(["column_name", "value", "master"]))
    first = shown.orderBy("study", "column_name")
    lines = table_lines(["study", "column", "table", "master"], first.take(_DIFFERENCES_LISTED))
    return UndecidedError(
        f"The open versions of {adoption.table} and the master have {counted(count, 'difference')}; nothing changed.\n"
        + "".join(f"  {line}\n" for line in lines)
        + "--keep master: the master's values start today. --keep table: the table's values stand until the master "
        "moves. Either way, the master decides which studies are open."
    )
