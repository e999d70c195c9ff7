"""A Parquet export's rows, in the dimension's types."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location
from clinical_scd2.core.types import FLOATS, INTEGER_BITS
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.conversion import HAS_ZONE, as_text, can_convert, conformed, converted, is_lost, try_cast
from clinical_scd2.intake.context import Intake
from clinical_scd2.intake.master.columns import as_master, with_steady_keys
from clinical_scd2.intake.master.exports.parquet_types import for_engines, reading_parquet
from clinical_scd2.storage.files import read_parquet
from clinical_scd2.wording.findings import refusal

_OUTER_SPACE = "^[\\s\u00a0\u200b\ufeff]+|[\\s\u00a0\u200b\ufeff]+$"


def parquet_rows(intake: Intake, path: Location, declared: Mapping[str, str]) -> DataFrame:
    """In the `declared` types where there are any, with text keys trimmed. `path` is the run's own copy."""
    plain = for_engines(path, intake.workspace.new_path("parquet"), intake.config.drop_cols)
    with reading_parquet(path.name):
        df = read_parquet(intake.store.spark, plain)
        df = as_master(intake, df.toDF(*(name.strip() for name in df.columns)))  # a partition may be dropped too
        own = types_of(df)
    # A column of instants stays one, as it would in a CSV export.
    instants = {name: kind for name, kind in intake.index.columns.items() if kind == "timestamp"}
    wanted = {name: declared.get(name) or instants.get(name, kind) for name, kind in own.items()}
    findings = []
    for name in (name for name in own if own[name] != wanted[name]):
        lost = is_lost(col(name), own[name], wanted[name]) if can_convert(own[name], wanted[name]) else F.lit(True)
        for (text,) in df.where(col(name).isNotNull() & lost).select(as_text(col(name), own[name])).take(1):
            findings.append(refused("value_does_not_fit", name, value=text, type=wanted[name]))
    if findings:
        raise refusal(path.name, findings)

    keys = intake.config.keys
    if any(wanted.get(key) == "string" and own[key] in FLOATS for key in keys):
        own = types_of(df := with_steady_keys(intake, df, "bigint"))

    def value(name: str, kind: str) -> Column:
        if wanted[name] == "timestamp" and kind != "timestamp":
            return _instant(col(name), kind, intake.config.timezone)
        typed = converted(col(name), kind, wanted[name])
        return F.regexp_replace(typed, _OUTER_SPACE, "") if name in keys and wanted[name] == "string" else typed

    df = df.select(*[value(name, kind).alias(name) for name, kind in own.items()])
    return df if all(key in declared for key in keys) else with_steady_keys(intake, df, "bigint")


def widened(frames: Sequence[DataFrame]) -> list[DataFrame]:
    """pandas writes whole numbers as floating point whenever one is missing. Files that come together agree on that."""
    layouts = list(map(types_of, frames))
    floats = {name: "double" for own in layouts for name, kind in own.items() if kind in FLOATS}
    wanted = [{n: floats.get(n, kind) if kind in INTEGER_BITS else kind for n, kind in own.items()} for own in layouts]
    return [df if own == new else conformed(df, new) for df, own, new in zip(frames, layouts, wanted, strict=True)]


def _instant(value: Column, kind: str, timezone: str) -> Column:
    """A time that names no zone is in the dimension's. That is fixed now, so that no replay depends on a session."""
    in_utc = F.convert_timezone(F.lit(timezone), F.lit("UTC"), try_cast(value, "timestamp_ntz"))
    instant = converted(in_utc, "timestamp_ntz", "timestamp")
    if kind == "string":
        return F.when(value.rlike(HAS_ZONE), converted(value, kind, "timestamp")).otherwise(instant)
    return instant
