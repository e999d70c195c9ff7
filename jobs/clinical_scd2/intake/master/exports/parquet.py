"""Reads a Parquet export, as pandas and others write it, in the dimension's types."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location, make_folder
from clinical_scd2.core.types import FLOATS, INTEGER_BITS
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.conversion import HAS_ZONE, as_text, can_convert, conformed, converted, is_lost, try_cast
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.columns import as_master, with_steady_keys
from clinical_scd2.intake.master.exports.parts import parts_of
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.grid import MAX_COLUMNS
from clinical_scd2.storage.errors import writing_to
from clinical_scd2.storage.workspace import read_parquet
from clinical_scd2.wording.findings import refusal

_OUTER_SPACE = "^[\\s\u00a0\u200b\ufeff]+|[\\s\u00a0\u200b\ufeff]+$"
_ROW_LABELS = re.compile(r"__index_level_\d+__|__null_dask_index__")


def parquet_rows(intake: Intake, path: Location, declared: Mapping[str, str]) -> DataFrame:
    """Read an export in the `declared` types, if any, with text keys trimmed. `path` is the run's own copy."""
    plain = for_engines(path, intake.workspace.new_path("parquet"), intake.config.drop_cols)
    with reading_parquet(path.name):
        df = read_parquet(intake.spark, plain)
        df = as_master(intake, df.toDF(*(name.strip() for name in df.columns)))  # a partition may be dropped too
        own = types_of(df)
    # A column of instants stays one, as it would in a CSV export.
    instants = {name: kind for name, kind in intake.index.columns.items() if kind == "timestamp"}
    wanted = {name: declared.get(name) or instants.get(name, kind) for name, kind in own.items()}
    findings = []
    for name in (name for name in own if own[name] != wanted[name]):
        lost = is_lost(col(name), own[name], wanted[name]) if can_convert(own[name], wanted[name]) else F.lit(True)
        if found := df.where(col(name).isNotNull() & lost).select(as_text(col(name), own[name])).take(1):
            findings.append(refused("value_does_not_fit", name, value=found[0][0], type=wanted[name]))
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
    """Make a column floating point in all frames if it is in one, as pandas does to integers when one is missing."""
    layouts = list(map(types_of, frames))
    floats = {name: "double" for own in layouts for name, kind in own.items() if kind in FLOATS}
    wanted = [{n: floats.get(n, kind) if kind in INTEGER_BITS else kind for n, kind in own.items()} for own in layouts]
    return [df if own == new else conformed(df, new) for df, own, new in zip(frames, layouts, wanted, strict=True)]


def _instant(value: Column, kind: str, timezone: str) -> Column:
    """Return a time as an instant. One with no zone gets the dimension's, so that no replay depends on a session."""
    in_utc = F.convert_timezone(F.lit(timezone), F.lit("UTC"), try_cast(value, "timestamp_ntz"))
    instant = converted(in_utc, "timestamp_ntz", "timestamp")
    if kind == "string":
        return F.when(value.rlike(HAS_ZONE), converted(value, kind, "timestamp")).otherwise(instant)
    return instant


def for_engines(path: Location, target: Location, drop_cols: Collection[str] = ()) -> Location:
    """Return `path` if the engines can read it as it is. Else rewrite it to `target`, without the `drop_cols`."""
    parts, schemas, will_do = parts_of(path), [], path.is_dir() or path.suffix == ".parquet"
    for part in parts:
        with reading_parquet(path.name), part.open("rb") as stream:
            file = pq.ParquetFile(stream)
            if len(file.schema_arrow) > MAX_COLUMNS:
                too_wide = FileError("file_too_wide", columns=len(file.schema_arrow), limit=MAX_COLUMNS)
                raise refusal(path.name, [too_wide.finding()])
            plain = plain_schema(file)
            kept = set(kept_columns(plain.names, drop_cols))
            schemas.append(pa.schema([field for field in plain if field.name in kept]))
            will_do &= schemas[-1].types == file.schema_arrow.types and not part.name.startswith(("_", "."))
    if not parts:
        raise refusal(path.name, [refused("export_no_rows")])
    if any((each.names, each.types) != (schemas[0].names, schemas[0].types) for each in schemas):
        raise refusal(path.name, [refused("folder_parts_differ")])
    if will_do:
        return path
    for number, part in enumerate(parts):
        partition = part.parts[len(path.parts) : -1]
        _rewrite(part, target.joinpath(*partition, f"part-{number}.parquet"), schemas[0], path.name)
    return target


@contextmanager
def reading_parquet(export: str) -> Iterator[None]:
    """Refuse the `export` for whatever its bytes make a reader raise. An error of the system is not its fault."""
    try:
        yield
    except Exception as error:
        is_readers = type(error).__module__.startswith(("pyarrow", "pyspark", "py4j"))
        is_corrupt = type(error) is OSError and not error.errno  # as pyarrow reports a page that it cannot decode
        if isinstance(error, MemoryError) or not (is_readers or is_corrupt or isinstance(error, ValueError | KeyError)):
            raise
        raise refusal(export, [refused("not_parquet", cause=str(error).partition("\n")[0])]) from None


def plain_schema(file: pq.ParquetFile) -> pa.Schema:
    has_instants = any(column.physical_type == "INT96" for column in file.schema)  # as Spark writes them
    fields = (field for field in file.schema_arrow if not _ROW_LABELS.fullmatch(field.name))
    return pa.schema([field.with_type(_plain(field.type, has_instants)) for field in fields])


def _plain(kind: pa.DataType, has_instants: bool) -> pa.DataType:
    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(_plain(field.type, has_instants))

    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC" if kind.tz or (has_instants and kind.unit == "ns") else None)
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type, has_instants)
    if pa.types.is_null(kind) or pa.types.is_time(kind):
        return pa.string()
    if kind in (pa.uint8(), pa.uint16(), pa.uint32()):
        return {8: pa.int16(), 16: pa.int32(), 32: pa.int64()}[kind.bit_width]
    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(inner(kind.value_field))
    return pa.map_(inner(kind.key_field), inner(kind.item_field)) if pa.types.is_map(kind) else kind


def _rewrite(part: Location, target: Location, schema: pa.Schema, export: str) -> None:
    def tables() -> Iterator[pa.Table]:
        with reading_parquet(export), part.open("rb") as source:
            # Nanoseconds cannot hold the year 9999, and no engine keeps them.
            for batch in pq.ParquetFile(source, coerce_int96_timestamp_unit="us").iter_batches():
                yield pa.table(batch).select(schema.names).cast(schema, safe=False)

    with writing_to(target):
        make_folder(target.parent)
        with target.open("wb") as sink, pq.ParquetWriter(sink, schema) as writer:
            for table in tables():
                writer.write_table(table)
