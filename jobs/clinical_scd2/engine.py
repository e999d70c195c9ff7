"""Chooses the engine for a dimension, before anything is started: Sail where it is right and quicker, else Spark."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location, entries, is_url, located
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.sail import PortOpenError, sail_session
from clinical_scd2.runtime.session import running_session, start_session
from clinical_scd2.storage import sail_limits
from clinical_scd2.storage.logs.folder import FolderLog
from clinical_scd2.storage.warehouse import holds_table, table_folder, warehouse_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)
ENGINES = ("auto", "sail", "spark")
SAIL_ROWS = 100_000  # in any one table or file; docs/engines.md has the measurements
_NEWEST_EXPORTS = 20


class Unsupported(NamedTuple):
    """A reason against Sail."""

    reason: str
    is_only_slow: bool = False


def open_session(
    config: Config,
    home: str | Location,
    engine: str | None = "auto",
    files: Iterable[str | Location] = (),
    tables: Iterable[str] = (),
) -> "SparkSession":
    """A session for the dimension, and for the `files` and other `tables` that it is about to read."""
    engine = (os.environ.get("SCD2_ENGINE") or "auto") if engine in (None, "auto") else engine
    if engine not in ENGINES:
        raise InputError(f'There is no engine "{engine}". Choose one of: {", ".join(ENGINES)}.')
    if running := running_session():
        if engine == "sail":
            raise InputError("Sail cannot be used beside a running Spark session or SPARK_REMOTE. Use --engine spark.")
        return running
    home, files = located(home), [located(file) for file in files]
    if engine != "spark":
        found = (each for each in objections(config, home, files, tables) if engine == "auto" or not each.is_only_slow)
        reason = next((each.reason for each in found), None)
        if reason is None:
            with suppress(PortOpenError):
                return sail_session()
            reason = "Sail's port could not be closed to other accounts"
        if engine == "sail":
            raise InputError(f"Sail cannot be used here: {reason}. Use --engine spark, or auto.")
        log.info("Using Spark, since %s.", reason)
    warehouse = warehouse_of(config, home)
    urls = [home, warehouse, config.runs_folder(home), config.exports_folder(home), *files]
    return start_session(local_launch(warehouse and home, places=[warehouse or home, *files], urls=urls))


def has_history(config: Config, home: str | Location) -> bool:
    """Whether the dimension has a ledger among its folder tables."""
    warehouse = warehouse_of(config, located(home))
    return warehouse is not None and FolderLog(table_folder(warehouse, config.ledger)).version >= 0


def objections(
    config: Config, home: Location, files: list[Location], tables: Iterable[str] = ()
) -> Iterator[Unsupported]:
    warehouse, exports = warehouse_of(config, home), config.exports_folder(home)
    if sys.platform == "win32" or not find_spec("pysail"):
        yield Unsupported("Sail is not installed")
    elif warehouse is None:
        yield Unsupported("the tables are in a catalog")
    elif url := next(filter(is_url, [warehouse, config.runs_folder(home), exports, *files]), None):
        yield Unsupported(f"{url} is not on this machine")
    else:
        yield from _of_contents("[types]", config, dict(config.types), 0)
        written = [name for name in (config.ledger, config.history, config.gold, config.log) if name]
        for name in filter(None, [*written, config.master, *tables]):
            yield from _of_table(name, config, table_folder(warehouse, name), is_written=name in written)
        newest = sorted(entries(exports), key=lambda each: each.modified_ms)[-_NEWEST_EXPORTS:]
        for file in [*files, *(exports / each.name for each in newest)]:
            yield from _of_contents(file.name, config, *sail_limits.file_contents(file, is_export=True))


def _of_table(name: str, config: Config, folder: Location, *, is_written: bool) -> Iterator[Unsupported]:
    delta = FolderLog(folder)
    if delta.version < 0:
        if holds_table(folder):
            yield from _of_contents(name, config, *sail_limits.file_contents(folder, is_export=False))
        return
    if reason := sail_limits.table_objection(delta, is_written=is_written):
        yield Unsupported(f"{name} {reason}")
    types, rows = sail_limits.delta_contents(delta)
    if name == config.ledger:
        types = {column: kind for column, kind in types.items() if column.startswith(sail_limits.MASTER_PREFIX)}
    yield from _of_contents(name, config, {} if name == config.log else types, rows)


def _of_contents(name: str, config: Config, types: dict[str, str], rows: int) -> Iterator[Unsupported]:
    if reason := sail_limits.columns_objection(types, config.keys):
        yield Unsupported(f"in {name} {reason}")
    if rows > SAIL_ROWS:
        yield Unsupported(f"{name} has over {SAIL_ROWS:,} rows", is_only_slow=True)
