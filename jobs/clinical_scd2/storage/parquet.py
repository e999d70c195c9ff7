"""Reads plain Parquet as pandas, Spark and loaders write it, so that every engine finds the same rows and columns."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location, make_folder
from clinical_scd2.storage.engines.base import Engine, beyond_sail
from clinical_scd2.storage.errors import writing_to
from clinical_scd2.storage.partitions import partition_columns, partitions_of
from clinical_scd2.storage.warehouse import data_files
from clinical_scd2.wording.findings import refusal

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_PLAIN_FILE = re.compile(r"[A-Za-z0-9][\w.-]*\.parquet", re.ASCII)


def read_folder(engine: Engine, folder: Location, table: str, new_folder: Callable[[], Location]) -> "DataFrame":
    """Read all files under a folder as one table, with each column that any of them has, in its widest type.

    Left to themselves, the engines differ in the subfolders that they enter and in whose columns they take. So they
    are given each file by name, and a copy in a `new_folder` of those that do not have the table's schema.
    """
    if not (files := data_files(folder)):
        raise refusal(table, [refused("table_no_files")])
    stored, plain, has_int96, is_misread = {}, {}, {}, {}
    for file in files:
        with reading_parquet(table, file.name), file.open("rb") as stream:
            footer = pq.ParquetFile(stream)
            stored[file], has_int96[file] = footer.schema_arrow, _has_int96(footer)
            plain[file] = plain_schema(footer, keeps_nulls=True)
            is_misread[file] = not engine.can.read_every_nan and may_hide_nan(footer)
    schema = _widest(list(plain.values()), table)

    def fits(file: Location) -> bool:
        own = plain[file] if has_int96[file] and engine.can.read_int96 else stored[file]
        is_plain = bool(_PLAIN_FILE.fullmatch(file.name)) and not is_misread[file]
        return is_plain and (own.names, own.types) == (schema.names, schema.types)

    partitions = {file: partitions_of(file, folder) for file in files}
    layouts = {tuple(name.partition("=")[0] for name in names) for names in partitions.values()}
    if len(layouts) > 1:
        raise refusal(table, [refused("table_partitions_differ")])
    if layouts == {()}:
        unfit = [file for file in files if not fits(file)]
        copies = (
            dict(zip(unfit, rewrite(engine, folder, unfit, new_folder(), schema, table), strict=True)) if unfit else {}
        )
        return engine.read_parquet(*(copies.get(file, file) for file in files))
    has_other_folders = any(len(folder.parts) + len(partitions[file]) + 1 < len(file.parts) for file in files)
    if engine.can.infer_partitions and not has_other_folders and all(map(fits, files)):
        return engine.read_parquet(folder)
    rewrite(engine, folder, files, target := new_folder(), schema, table)
    return engine.read_parquet(target)


def _widest(schemas: Sequence[pa.Schema], table: str) -> pa.Schema:
    fields = []
    for name in dict.fromkeys(name for schema in schemas for name in schema.names):
        kinds = list(dict.fromkeys(schema.field(name).type for schema in schemas if name in schema.names))
        try:
            (field,) = pa.unify_schemas([pa.schema({name: kind}) for kind in kinds], promote_options="permissive")
        except pa.ArrowException:
            raise refusal(table, [refused("table_types_differ", column=name, types=list(map(str, kinds)))]) from None
        fields.append(field.with_type(_plain(field.type, has_instants=False)))
    return pa.schema(fields)


@contextmanager
def reading_parquet(source: str, place: str = "") -> Iterator[None]:
    """Refuse the `source` for whatever its bytes make a reader raise. An error of the system is not its fault."""
    try:
        yield
    except Exception as error:
        is_readers = type(error).__module__.startswith(("pyarrow", "pyspark", "py4j"))
        is_corrupt = type(error) is OSError and not error.errno  # as pyarrow reports a page that it cannot decode
        if isinstance(error, MemoryError) or not (is_readers or is_corrupt or isinstance(error, ValueError | KeyError)):
            raise
        raise refusal(source, [refused("not_parquet", place, cause=str(error).partition("\n")[0])]) from None


def plain_schema(file: pq.ParquetFile, *, keeps_nulls: bool = False) -> pa.Schema:
    """Return a file's columns in types that the engines read. One that has only NULLs is text, unless that is kept."""
    has_instants = _has_int96(file)
    return pa.schema(
        field if keeps_nulls and pa.types.is_null(field.type) else field.with_type(_plain(field.type, has_instants))
        for field in file.schema_arrow
    )


def may_hide_nan(file: pq.ParquetFile) -> bool:
    """Tell whether a file's statistics give a float column one value. Sail then reads a NaN there as that value."""
    groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
    floats = [at for at, column in enumerate(file.schema) if column.physical_type in ("FLOAT", "DOUBLE")]
    bounds = (group.column(at).statistics for group in groups for at in floats)
    return any(each and each.has_min_max and each.min == each.max for each in bounds)


def _has_int96(file: pq.ParquetFile) -> bool:
    """Tell whether a file has instants as Spark writes them."""
    return any(column.physical_type == "INT96" for column in file.schema)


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


def rewrite(
    engine: Engine, folder: Location, files: Sequence[Location], target: Location, schema: pa.Schema, source: str
) -> list[Location]:
    """Copy the `files` of a `folder` into `schema`, under `target`. A column that one lacks is NULL.

    The copies keep their partitions or, if the engine would not infer those, have them as columns.
    """
    columns, copies = {} if engine.can.infer_partitions else partition_columns(folder, files), []
    known = {
        name: values for name, values in columns.items() if values and name.lower() not in map(str.lower, schema.names)
    }
    if unknown := columns.keys() - known:
        raise beyond_sail(f'{source} is partitioned by "{min(unknown)}"')
    schema = pa.schema([*schema, *((name, values.type) for name, values in known.items())])
    for at, file in enumerate(files):
        copies.append(target.joinpath(*() if known else partitions_of(file, folder), f"part-{at}.parquet"))
        _copy(file, copies[-1], schema, {name: values[at] for name, values in known.items()}, source)
    return copies


def _copy(file: Location, target: Location, schema: pa.Schema, constants: Mapping[str, pa.Scalar], source: str) -> None:
    def tables() -> Iterator[pa.Table]:
        with reading_parquet(source), file.open("rb") as stream:
            # Nanoseconds cannot hold the year 9999, and no engine keeps them.
            parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", pre_buffer=False)
            for batch in parquet.iter_batches(use_threads=False):
                own = dict(zip(batch.schema.names, batch.columns, strict=True))
                columns = [own[name] if name in own else pa.repeat(constants.get(name), len(batch)) for name in names]
                yield pa.table(columns, names).cast(schema, safe=False)

    names = schema.names
    with writing_to(target):
        make_folder(target.parent)
        with target.open("wb") as sink, pq.ParquetWriter(sink, schema, write_statistics=False) as writer:
            for table in tables():
                writer.write_table(table)
