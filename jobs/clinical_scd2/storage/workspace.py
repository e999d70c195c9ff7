"""One run's folder under `runs/`: the Parquet that its tasks hand on, and a marker for each finished task."""

import hashlib
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError
from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location, entries, make_folder, remove_folder
from clinical_scd2.core.types import INTEGER_BITS, decimal_digits
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import quoted, types_of
from clinical_scd2.storage.engines.choose import engine_of

Marker = TypeVar("Marker", bound=BaseModel)
FINISHED_RUNS_KEPT = 3
UNFINISHED_SECONDS = 2 * 24 * 3600
_ROWS_WITHOUT_FILE = 20_000
_LONG_LIST = 1_000  # rows. An engine parses a list in a plan anew for each question about that plan
_PREFIX = "run-"
_FINISHED = "finished"
_ROWS_A_BATCH = 20_000
_ARROW_TYPES = {name: pa.type_for_alias(f"int{bits}") for name, bits in INTEGER_BITS.items()}
_ARROW_TYPES |= {"string": pa.string(), "binary": pa.binary(), "boolean": pa.bool_(), "date": pa.date32()}
_ARROW_TYPES |= {"float": pa.float32(), "double": pa.float64()}
_ARROW_TYPES |= {"timestamp": pa.timestamp("us", "UTC"), "timestamp_ntz": pa.timestamp("us")}


class Part(BaseModel):
    """A DataFrame saved in a workspace."""

    path: str
    fields: str


class Workspace:
    def __init__(self, spark: SparkSession, runs: Location, run_id: str) -> None:
        self._spark = spark
        readable = re.sub(r"\W+", "-", run_id, flags=re.ASCII)[:48]
        self.folder = runs / f"{_PREFIX}{readable}-{hashlib.sha256(run_id.encode()).hexdigest()[:8]}"

    def new_path(self, name: str) -> Location:
        """Return a path that nothing else writes, so that a retry never spoils what a running task reads."""
        make_folder(self.folder)
        return self.folder / f"{name}-{new_id()}"

    def save(self, name: str, df: DataFrame) -> Part:
        """Have the engine write `df` into the workspace."""
        path = self.new_path(name)
        engine_of(self._spark).save_parquet(df, path)
        return Part(path=path.name, fields=schema_text(types_of(df)))

    def saved(self, name: str, df: DataFrame) -> DataFrame:
        """Return `df` from a file, so that it is computed only once."""
        return self.read(self.save(name, df))

    def write(self, name: str, types: Mapping[str, str], rows: Iterable[Sequence[object]]) -> Part:
        """Stream Python's `rows` into a file for the engine."""
        path = self.new_path(name).with_suffix(".parquet")
        write_parquet(path, types, rows)
        return Part(path=path.name, fields=schema_text(types))

    def frame(self, name: str, types: Mapping[str, str], rows: Iterable[Sequence[object]]) -> DataFrame:
        """Return Python's `rows` as a DataFrame. A few rows need no file, and so no right to write."""
        rest = iter(rows)
        first = list(islice(rest, _ROWS_WITHOUT_FILE + 1))
        if len(first) <= _ROWS_WITHOUT_FILE:
            return small_frame(self._spark, types, first)
        return self.read(self.write(name, types, chain(first, rest)))

    def listed(self, types: Mapping[str, str], rows: Sequence[Sequence[object]]) -> DataFrame:
        """Return a list that grows with the ledger as a DataFrame. A long one goes into a file if it can."""
        if len(rows) > _LONG_LIST:
            with suppress(OSError, Scd2Error):
                return self.read(self.write("list", types, rows))
        return small_frame(self._spark, types, rows)

    def read(self, part: Part) -> DataFrame:
        return read_parquet(self._spark, self.folder / part.path, schema=part.fields)

    def mark(self, name: str, marker: BaseModel) -> None:
        make_folder(self.folder)
        (self.folder / f"{name}.json").write_text(marker.model_dump_json(), encoding="utf-8")

    def marker(self, name: str, kind: type[Marker]) -> Marker | None:
        """Return what `mark` wrote, or None if it was never written or only in part."""
        try:
            return kind.model_validate_json((self.folder / f"{name}.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    @property
    def is_finished(self) -> bool:
        return (self.folder / _FINISHED).exists()

    def reopen(self) -> None:
        (self.folder / _FINISHED).unlink(missing_ok=True)

    def finish(self) -> None:
        """Mark this run as done, and delete the folders of older finished runs and of long abandoned ones."""
        make_folder(self.folder)
        (self.folder / _FINISHED).write_text("")
        runs, finished = self.folder.parent, []
        for folder in (runs / each.name for each in entries(runs) if each.is_folder and each.name.startswith(_PREFIX)):
            # A folder's own time means nothing in a bucket or a Volume, so only its files' times count.
            times = {each.name: each.modified_ms / 1000 for each in entries(folder) if each.modified_ms}
            if _FINISHED in times:
                finished.append((times[_FINISHED], folder.name))
            elif times and max(times.values()) < time.time() - UNFINISHED_SECONDS:
                remove_folder(folder)
        for _, name in sorted(finished)[:-FINISHED_RUNS_KEPT]:
            remove_folder(runs / name)


def schema_text(types: Mapping[str, str]) -> str:
    return ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())


def read_parquet(spark: SparkSession, *paths: Location, schema: str | None = None) -> DataFrame:
    """Read Parquet files or folders in the session's engine."""
    return engine_of(spark).read_parquet(*paths, schema=schema)


def write_parquet(path: Location, types: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Write Python's `rows` into one file, a batch at a time."""
    schema, rest = pa.schema({name: _arrow_type(kind) for name, kind in types.items()}), iter(rows)
    with path.open("wb") as stream, pq.ParquetWriter(stream, schema) as writer:
        while batch := list(islice(rest, _ROWS_A_BATCH)):
            writer.write_table(pa.table(list(map(list, zip(*batch, strict=True))), schema=schema))


def _arrow_type(kind: str) -> pa.DataType:
    if kind.startswith("array<"):
        return pa.list_(_arrow_type(kind[6:-1]))
    return pa.decimal128(*digits) if (digits := decimal_digits(kind)) else _ARROW_TYPES[kind]
