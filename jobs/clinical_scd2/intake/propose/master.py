"""Finds out what the argument of `scd2 init` is, and the settings that follow from that alone."""

import datetime as dt
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import did_you_mean, name_form, spelling_of
from clinical_scd2.frames.columns import col, cols, comparable, types_of
from clinical_scd2.frames.row_hashes import HASH, row_hash
from clinical_scd2.frames.times import TIMES
from clinical_scd2.intake.master.columns import has_empty
from clinical_scd2.intake.master.exports.files import folder_exports
from clinical_scd2.intake.master.exports.parts import is_parquet, is_parted
from clinical_scd2.intake.master.table.feed.formats import recognised_feed
from clinical_scd2.intake.master.values import A_TIME, NO, YES
from clinical_scd2.intake.propose.exports import MONEY, profile_of_exports
from clinical_scd2.intake.propose.profile import STATES_SAMPLED, STUDIES_SAMPLED, Profile, StateSample, is_money_name
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.export.read import stage_export
from clinical_scd2.readers.names import date_in_name
from clinical_scd2.readers.values.dates import parse_moment, settle_order
from clinical_scd2.storage.tables import Tables
from clinical_scd2.wording.findings import RefusalError

_DECLARABLE = re.compile(r"boolean|(tiny|small|big)?int|float|double|date|timestamp|decimal.*")
_EXAMPLES = 50


@dataclass(frozen=True)
class SampledMaster:
    name: str
    profile: Profile
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that say where the master is
    newest: "Location | None" = None  # of its exports
    days: Sequence[dt.date] = ()  # of all its exports

    @property
    def max_age_days(self) -> int | None:
        """Return twice the longest gap between the exports, if there are several."""
        return max((2 * (later - earlier).days for earlier, later in pairwise(sorted(set(self.days)))), default=None)

    @property
    def flag(self) -> str | None:
        """Return the one column that says which rows are deleted, by its name and by its values."""
        flags = [
            name
            for name, kind in self.profile.types.items()
            if "deleted" in name.lower()
            if kind in ("boolean", *TIMES) or _are_flags(self.profile.examples.get(name, ()))
        ]
        return flags[0] if len(flags) == 1 else None

    def declared_types(self, keys: list[str], dropped: list[str]) -> dict[str, str]:
        """Return the [types]. A key of a CSV or Excel export stays text. Parquet and tables have their own types."""
        if self.newest is None:
            return {name: kind for name, kind in self.profile.types.items() if name in self.profile.stored_as_text}
        types = {
            name: kind
            for name, kind in self.profile.types.items()
            if _DECLARABLE.fullmatch(kind) and name not in dropped
        }
        if is_parquet(self.newest):
            return {name: kind for name, kind in types.items() if name in self.profile.money}
        return {name: kind for name, kind in types.items() if name not in keys}

    def obstacles(self, config: Config) -> list[Finding]:
        """Return why the newest export would be refused under `config`."""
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
    return SampledMaster(name, profile, {"exports": str(path)}, dated[0], list(days.values()))


def table_config(table: str) -> Config:
    """Return enough of a dimension to find `table`."""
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
    settings: dict[str, Any] = {"master": table} | ({"snapshot_column": dated} if dated else {})
    if feed := not dated and recognised_feed(df, config):
        told, layout = feed
        within = [name for name in layout.bookkeeping if name in layout.rows.columns]
        profile = profile_of_table(layout.rows, within=list(dict.fromkeys(within)), is_feed=True)
        settings["feed"] = told.model_dump(exclude_defaults=True)
    else:
        profile = profile_of_table(df, within=[dated] if dated else [])
    return SampledMaster(config.name, profile, settings | {"history": config.history})


def column_named(typed: str, columns: list[str]) -> str:
    if name := spelling_of(typed, columns):
        return name
    raise InputError(
        f'There is no column "{typed}".' + (did_you_mean(typed, columns) or f" There are: {', '.join(columns)}.")
    )


def _date(path: Location) -> dt.date | None:
    with suppress(RefusalError):
        return date_in_name(path.name)
    return None


def _name(stem: str) -> str:
    """Return a name without its date, in the letters that a DAG and a table may have."""
    plain = normalize("NFKD", stem).encode("ascii", "ignore").decode().lower()
    return "_".join(word for word in re.findall(r"[a-z0-9]+", plain) if not word.isdigit()) or "studies"


def _are_flags(examples: Sequence[str]) -> bool:
    return bool(examples) and all(re.match(f"{YES}|{NO}|{A_TIME}", text.strip().lower()) for text in examples)


def profile_of_table(df: DataFrame, within: Sequence[str], *, is_feed: bool = False) -> Profile:
    """Profile a table. A key need only be unique `within` a snapshot's date, or a feed's own columns."""
    types = {name: kind for name, kind in types_of(df).items() if name not in within}
    texts = [name for name, kind in types.items() if kind == "string"]
    first = df.select(*cols(texts)).take(_EXAMPLES) if texts else []
    hashed = df.withColumn(HASH, row_hash(types_of(df)))
    places = [comparable(col(name), kind) for name, kind in types_of(df).items() if name in within]

    def unique(keys: Iterable[Sequence[str]]) -> list[Sequence[str]]:
        """Keep the unique keys. An estimate in one pass rules out most, and the others are counted exactly."""
        if not (tried := list(keys)):
            return []
        estimates = [F.approx_count_distinct(F.xxhash64(*cols(key), *places)) for key in tried]
        named = [each.alias(f"c{at}") for at, each in enumerate([F.approx_count_distinct(HASH), *estimates])]
        rows, *counts = hashed.agg(*named).collect()[0]
        return [key for key, count in zip(tried, counts, strict=True) if count >= 0.7 * rows and is_unique(key)]

    def is_unique(key: Sequence[str]) -> bool:
        studies = hashed.groupBy(*cols(key), *places).agg((F.min(HASH) != F.max(HASH)).alias(HASH))
        return studies.where(col(HASH) | has_empty(key)).isEmpty()

    examples = {name: [row[at] for row in first if row[at]] for at, name in enumerate(texts)}
    plain = [name for name, kind in types.items() if kind != "binary" and not kind.endswith(">")]
    amounts = {name: MONEY for name in texts if is_money_name(name) and _are_amounts(examples[name])}

    def states(keys: Sequence[str]) -> list[StateSample]:
        return [] if is_feed else _states(df, plain, next(iter(within), None), keys)

    return Profile(types | amounts, examples, unique, states, stored_as_text=set(amounts))


def _are_amounts(examples: Sequence[str]) -> bool:
    return bool(examples) and all(re.fullmatch(r"-?(0|[1-9]\d{0,15})(\.\d\d?0*)?", text) for text in examples)


def _states(df: DataFrame, names: list[str], snapshot_column: str | None, keys: Sequence[str]) -> list[StateSample]:
    """Sample the table, or each of its newest snapshots. A hash of the key picks the same studies in each."""

    def sample(state_df: DataFrame, day: dt.date | None) -> StateSample:
        chosen_df = state_df.orderBy(F.xxhash64(*cols(keys))).limit(STUDIES_SAMPLED)
        texts = chosen_df.select(*(col(name).cast("string").alias(f"c{at}") for at, name in enumerate(names))).collect()
        rows = [{name: text for name, text in zip(names, row, strict=True) if text} for row in texts]
        return StateSample(day, {tuple(row.get(key, "") for key in keys): row for row in rows}, {})

    if not snapshot_column:
        return [sample(df, None)]
    label = col(snapshot_column).cast("string")
    labels_df = df.where(label.isNotNull()).select(label.alias("label")).distinct()
    newest = [text for (text,) in labels_df.orderBy(F.desc("label")).take(STATES_SAMPLED)]
    return [sample(df.where(label == text), _day(text)) for text in newest]


def _day(text: str) -> dt.date | None:
    with suppress(CellError):
        return settle_order(text, parse_moment(text), None).date()
    return None
