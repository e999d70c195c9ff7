"""Reads a Parquet export, as pandas and others write it, in the dimension's types."""

import re
from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location
from clinical_scd2.core.types import FLOATS, INTEGER_BITS
from clinical_scd2.frames.columns import types_of
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.columns import as_master
from clinical_scd2.intake.master.exports.parts import parts_of
from clinical_scd2.intake.master.values import read_values
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.grid import MAX_COLUMNS
from clinical_scd2.storage.engines.base import Engine
from clinical_scd2.storage.engines.choose import engine_of
from clinical_scd2.storage.parquet import may_hide_nan, plain_schema, reading_parquet, rewrite
from clinical_scd2.storage.partitions import partitions_of
from clinical_scd2.storage.workspace import read_parquet
from clinical_scd2.wording.findings import refusal

_ROW_LABELS = re.compile(r"__index_level_\d+__|__null_dask_index__")


def parquet_rows(intake: Intake, path: Location, declared: Mapping[str, str]) -> DataFrame:
    """Read an export in the `declared` types, if any, with text keys trimmed. `path` is the run's own copy."""
    plain = _for_engine(engine_of(intake.spark), path, intake.workspace.new_path("parquet"), intake.config.drop_cols)
    with reading_parquet(path.name):
        df = read_parquet(intake.spark, plain)
        df = as_master(intake, df.toDF(*(name.strip() for name in df.columns)))  # a partition may be dropped too
    # A column of instants stays one, as it would in a CSV export.
    instants = {name: kind for name, kind in intake.index.columns.items() if kind == "timestamp"}
    wanted = {name: kind for name, kind in (instants | dict(declared)).items() if name in df.columns}
    rows, faults = read_values(intake, df, wanted, is_export=True)
    if faults:
        raise refusal(path.name, faults[""])
    return rows


def dropped_columns(intake: Intake, path: Location) -> list[str]:
    """Return the columns and partitions that `drop_cols` names in an export which was read."""
    if not (drop_cols := intake.config.drop_cols):
        return []
    part = parts_of(path)[0]
    with part.open("rb") as stream:
        names = pq.read_schema(stream).names + [name.partition("=")[0] for name in partitions_of(part, path)]
    return [name for name in names if not kept_columns([name], drop_cols)]


def widened(frames: Sequence[DataFrame]) -> list[DataFrame]:
    """Make a column floating point in all frames if it is in one, as pandas does to integers when one is missing."""
    layouts = list(map(types_of, frames))
    floats = {name: "double" for own in layouts for name, kind in own.items() if kind in FLOATS}
    wanted = [{n: floats.get(n, kind) if kind in INTEGER_BITS else kind for n, kind in own.items()} for own in layouts]
    return [df if own == new else conformed(df, new) for df, own, new in zip(frames, layouts, wanted, strict=True)]


def _for_engine(engine: Engine, path: Location, target: Location, drop_cols: Collection[str]) -> Location:
    """Return `path` if the engine can read it as it is. Else rewrite it to `target`, without the `drop_cols`."""
    parts, schemas, will_do = parts_of(path), [], path.is_dir() or path.suffix == ".parquet"
    for part in parts:
        with reading_parquet(path.name), part.open("rb") as stream:
            file = pq.ParquetFile(stream)
            if len(file.schema_arrow) > MAX_COLUMNS:
                too_wide = FileError("file_too_wide", columns=len(file.schema_arrow), limit=MAX_COLUMNS)
                raise refusal(path.name, [too_wide.finding()])
            plain = export_schema(file)
            kept = set(kept_columns(plain.names, drop_cols))
            schemas.append(pa.schema([field for field in plain if field.name in kept]))
            will_do &= not may_hide_nan(file)
            will_do &= schemas[-1].types == file.schema_arrow.types and not part.name.startswith(("_", "."))
    if not parts:
        raise refusal(path.name, [refused("export_no_rows")])
    if any((each.names, each.types) != (schemas[0].names, schemas[0].types) for each in schemas):
        raise refusal(path.name, [refused("folder_parts_differ")])
    if will_do and (engine.can.infer_partitions or not any(partitions_of(part, path) for part in parts)):
        return path
    rewrite(engine, path, parts, target, schemas[0], path.name)
    return target


def export_schema(file: pq.ParquetFile) -> pa.Schema:
    """Return a file's columns in the engines' types, without the row labels that pandas adds."""
    return pa.schema([field for field in plain_schema(file) if not _ROW_LABELS.fullmatch(field.name)])
