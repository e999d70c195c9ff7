"""What the argument of `scd2 init` is, and the settings that follow from that alone."""

import datetime as dt
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pyspark.sql import SparkSession

from clinical_scd2.config.spec import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import did_you_mean, name_form
from clinical_scd2.intake.master.exports.files import folder_exports
from clinical_scd2.intake.master.exports.parts import is_parquet, is_parted
from clinical_scd2.intake.propose.exports import profile_of_exports
from clinical_scd2.intake.propose.profile import Profile
from clinical_scd2.intake.propose.table import profile_of_table
from clinical_scd2.readers.export.read import stage_export
from clinical_scd2.readers.names import date_in_name
from clinical_scd2.storage.tables import Tables
from clinical_scd2.wording.findings import RefusalError

_DECLARABLE = re.compile(r"boolean|(tiny|small|big)?int|float|double|date|timestamp|decimal.*")


@dataclass(frozen=True)
class SampledMaster:
    name: str
    profile: Profile
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that say where the master is
    newest: "Location | None" = None  # of its exports

    def declared_types(self, keys: list[str], dropped: list[str]) -> dict[str, str]:
        """For [types]. A key of a CSV or Excel export stays text. Parquet and tables have types of their own."""
        if self.newest is None:
            return {}
        types = {
            name: kind
            for name, kind in self.profile.types.items()
            if _DECLARABLE.fullmatch(kind) and name not in dropped
        }
        if is_parquet(self.newest):
            return {name: kind for name, kind in types.items() if name in self.profile.money}
        return {name: kind for name, kind in types.items() if name not in keys}

    def obstacles(self, config: Config) -> list[Finding]:
        """Why the newest export would be refused under `config`."""
        if self.newest and self.profile.is_small and not is_parquet(self.newest):
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    stage_export(self.newest, Path(scratch, "export"), 0, config, {})
                except RefusalError as error:
                    return error.findings
        return []


def master_in_files(path: Location, encoding: str) -> SampledMaster:
    if not path.is_dir() or is_parted(path):
        return SampledMaster(_name(path.stem), profile_of_exports({path: _date(path)}, encoding), newest=path)
    days = {file: day for file in folder_exports(path) if (day := _date(file))}
    if not (dated := sorted(days, key=days.__getitem__, reverse=True)):
        raise InputError(f"{path} holds no export with a date in its name, such as studies_2026-04-11.csv. Add one.")
    name = _name(dated[0].stem if name_form(path.name) in ("", "exports", "export", "data") else path.name)
    profile = profile_of_exports({file: days[file] for file in dated}, encoding)
    return SampledMaster(name, profile, {"exports": str(path)}, dated[0])


def table_config(table: str) -> Config:
    """Enough of a dimension to find `table`."""
    if not re.fullmatch(r"\w[\w-]*(\.\w[\w-]*){0,2}", table) or re.search(r"(?i)\.(csv|tsv|xls.?|parquet)$", table):
        raise InputError(f"There is no file or folder {table}. Check the path.")
    name = _name(table.rpartition(".")[2])
    return Config(name=name, master=table, history=f"{table}_scd2", keys=["key"], compare_cols=["*"])


def master_in_table(spark: SparkSession, config: Config, home: Location, snapshot_column: str | None) -> SampledMaster:
    tables, table = Tables.of(spark, config, home), str(config.master)
    if not tables.exists(table):
        raise InputError(f"There is no file {table}, and no table {tables.describe(table)}. Check the name, or --home.")
    df = tables.read(table)
    dated = column_named(snapshot_column, df.columns) if snapshot_column else None
    settings = {"master": table} | ({"snapshot_column": dated} if dated else {})
    return SampledMaster(config.name, profile_of_table(df, dated), settings | {"history": config.history})


def column_named(typed: str, columns: list[str]) -> str:
    for name in (name for name in columns if name_form(name) == name_form(typed)):
        return name
    raise InputError(
        f'There is no column "{typed}".' + (did_you_mean(typed, columns) or f" There are: {', '.join(columns)}.")
    )


def _date(path: Location) -> dt.date | None:
    with suppress(RefusalError):
        return date_in_name(path.name)
    return None


def _name(stem: str) -> str:
    """Without the date, in the letters that a DAG and a table may have."""
    plain = normalize("NFKD", stem).encode("ascii", "ignore").decode().lower()
    return "_".join(word for word in re.findall(r"[a-z0-9]+", plain) if not word.isdigit()) or "studies"
