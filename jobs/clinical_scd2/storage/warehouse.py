"""Tables as folders: the table `a.b` is the folder `a/b` of the warehouse."""

import os
from contextlib import suppress

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import Location, entries, located
from clinical_scd2.storage.delta_log import FolderLog

CATALOG = "catalog"  # as the setting `warehouse`


def warehouse_of(config: Config, home: Location) -> Location | None:
    """Return where the dimension's folder tables are or would be, or None if they are certainly in a catalog."""
    if config.warehouse == CATALOG or (not config.warehouse and "DATABRICKS_RUNTIME_VERSION" in os.environ):
        return None
    return located(config.warehouse or "warehouse", home)


def has_history(config: Config, home: str | Location) -> bool:
    """Tell whether the dimension has a ledger among its folder tables."""
    warehouse = warehouse_of(config, located(home))
    return warehouse is not None and FolderLog(table_folder(warehouse, config.ledger)).version >= 0


def new_exports(config: Config, home: Location) -> list[Location]:
    """List the exports that came after the last write to the ledger. They tell how much the next run will read."""
    warehouse, exports = warehouse_of(config, home), config.exports_folder(home)
    with suppress(OSError, Scd2Error):  # A query needs no right to the exports, and a run reports this itself.
        written = entries(table_folder(warehouse, config.ledger)) if warehouse else []
        last_run = max((each.modified_ms for each in written), default=0)
        return [exports / each.name for each in entries(exports) if each.modified_ms >= last_run]
    return []


def data_places(config: Config, home: Location) -> list[Location]:
    """List the tables' folder and the new exports, by whose size a local Spark is set up."""
    return [warehouse_of(config, home) or home, *new_exports(config, home)]


def table_folder(warehouse: Location, name: str) -> Location:
    return warehouse.joinpath(*name.split("."))


def holds_table(folder: Location) -> bool:
    """Tell whether a folder holds Delta or plain Parquet. The files that a killed creation left do not count."""
    if FolderLog(folder).version >= 0:
        return True
    return any(not each.name.startswith(("_", ".")) for each in entries(folder)) and not creating_mark(folder).exists()


def data_files(folder: Location) -> list[Location]:
    """List the files at any depth of a folder, without the empty ones and those that a `_` or a `.` hides."""
    listed = [each for each in entries(folder) if not each.name.startswith(".")]
    own = [folder / each.name for each in listed if not each.is_folder and each.size and each.name[0] != "_"]
    inner = (folder / each.name for each in listed if each.is_folder and (each.name[0] != "_" or "=" in each.name))
    return own + [file for subfolder in inner for file in data_files(subfolder)]


def creating_mark(folder: Location) -> Location:
    """Return the file that lies beside a table's folder while the table is being created."""
    return folder.with_name(f".{folder.name}.creating")
