"""Tables as folders: the table `a.b` is the folder `a/b` of the warehouse."""

import os

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.location import Location, entries, located
from clinical_scd2.storage.logs.folder import FolderLog

CATALOG = "catalog"  # as the setting `warehouse`


def warehouse_of(config: Config, home: Location) -> Location | None:
    """Where the dimension's folder tables are or would be. None if they are in a catalog for certain."""
    if config.warehouse == CATALOG or (not config.warehouse and "DATABRICKS_RUNTIME_VERSION" in os.environ):
        return None
    return located(config.warehouse or "warehouse", home)


def table_folder(warehouse: Location, name: str) -> Location:
    return warehouse.joinpath(*name.split("."))


def holds_table(folder: Location) -> bool:
    """Delta or plain Parquet, but not the files that a killed creation left."""
    if FolderLog(folder).version >= 0:
        return True
    return any(not each.name.startswith(("_", ".")) for each in entries(folder)) and not creating_mark(folder).exists()


def creating_mark(folder: Location) -> Location:
    return folder.with_name(f".{folder.name}.creating")
