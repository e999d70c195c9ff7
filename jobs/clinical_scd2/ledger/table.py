"""Reads and appends to the ledger's Delta table. A run's rows and its commit go in together or not at all."""

import datetime as dt
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError, MismatchError, Scd2Error
from clinical_scd2.core.location import Location
from clinical_scd2.frames.building import empty_frame, union_all
from clinical_scd2.ledger.chain import BrokenChainError, covered_batches, record_sha256, rows_sha256, text_sha256
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import FORMAT, Commit, Publication
from clinical_scd2.ledger.rows import LEDGER_FIELDS
from clinical_scd2.storage.delta_log import FolderLog
from clinical_scd2.storage.engines.absent import NO_ENGINE
from clinical_scd2.storage.engines.base import COLUMN_MAPPING
from clinical_scd2.storage.tables import Tables
from clinical_scd2.storage.warehouse import table_folder, warehouse_of

OWNER = "scd2.owner"
_ROWS_IN_ONE_FILE = 200_000
_MOST_RESTORES = 50
_RECORD_KINDS = ("commit", "receipt")
_RECORD_COLUMNS = ["kind", "record", "value"]
_PROPERTIES = {
    OWNER: "ledger",
    "scd2.format": str(FORMAT),
    "delta.appendOnly": "true",
    "delta.dataSkippingNumIndexedCols": "2",
}


@dataclass(frozen=True)
class Records:
    index: LedgerIndex
    publications: list[Publication]  # oldest first
    broken: BrokenChainError | None = None  # among the records; only `check_rows` reads the rows


class Ledger:
    def __init__(self, tables: Tables, name: str, renamed: Mapping[str, str]) -> None:
        self._renamed = renamed
        self._tables = tables
        self.name = name

    def rows(self) -> DataFrame:
        if not self._tables.exists(self.name):
            return empty_frame(self._tables.spark, LEDGER_FIELDS)
        return self._tables.read(self.name)

    def records(self) -> Records:
        folder = self._tables.folder(self.name)
        # A bucket's many files are read sooner by an engine, if one runs.
        is_quicker = folder and (isinstance(folder, Path) or self._tables.spark is NO_ENGINE)
        if folder and is_quicker and (records := _records_in_files(self.name, folder, self._renamed)):
            return records
        self._tables.require_engine()
        if not self._tables.exists(self.name):
            return Records(LedgerIndex([], self._renamed), [])
        _require_ledger(self.name, self._tables.properties(self.name), self._tables.describe(self.name))
        rows = self.rows().where(F.col("kind").isin(*_RECORD_KINDS)).select(*_RECORD_COLUMNS)
        return _parsed(self.name, rows.collect(), self._renamed)

    def check_rows(self, commits: Sequence[Commit], since: int = 0) -> None:
        """Raise BrokenChainError unless each commit after the number `since` has the rows that it was made with."""
        chained = [commit for commit in commits[since:] if commit.format > 1]
        batches = {each.sequence: covered_batches(each, commits[: each.sequence - 1]) for each in chained}
        hashes = rows_sha256(self.rows(), batches)
        if commit := next((commit for commit in chained if hashes[commit.sequence] != commit.rows_sha256), None):
            also = ", or those of the commits before it," if commit is chained[0] and commit.sequence > 1 else ""
            raise BrokenChainError(self.name, commit, f"its rows{also} were changed, added or removed")

    def commit(self, commit: Commit, earlier: Sequence[Commit], rows: list[DataFrame]) -> bool:
        """Link `commit` to the `earlier` ones, and append it with its `rows`. Return False if another run was first."""
        batches, blank = covered_batches(commit, earlier), empty_frame(self._tables.spark, LEDGER_FIELDS)
        covered = [*rows, self.rows()] if batches != commit.batches else rows
        commit.rows_sha256 = rows_sha256(union_all(covered or [blank]), {commit.sequence: batches})[commit.sequence]
        commit.previous = earlier[-1].sha256 if earlier else None
        commit.at = max(dt.datetime.now(dt.UTC), commit.at + dt.timedelta(microseconds=1))
        for _ in range(_MOST_RESTORES):
            if self._append(commit, [blank, *rows]):
                return True
            if self.records().index.sequence >= commit.sequence:
                return False
            # RESTORE took out commits but kept their numbers as used. Take the next txnAppId, as a racing run does.
            commit.restores += 1
        raise Scd2Error(f"Commit {commit.sequence} did not reach the ledger {self.name}. Run this again.")

    def _append(self, commit: Commit, rows: list[DataFrame]) -> bool:
        """Write a commit at most once for its number, and tell whether this very commit is now in the ledger."""
        record = commit.model_dump_json(exclude={"sha256"})
        commit.sha256 = text_sha256(record)
        everything = union_all([*rows, self._row(kind="commit", batch=commit.id, record=record, value=commit.sha256)])
        if sum(each.rows for each in commit.differences) <= _ROWS_IN_ONE_FILE:
            everything = everything.coalesce(1)
        application = f"clinical-scd2 {commit.restores + 1}" if commit.restores else "clinical-scd2"
        try:
            if commit.sequence == 1:
                self._tables.create(self.name, everything, _PROPERTIES)
                return True
            once = {"txnAppId": application, "txnVersion": str(commit.sequence), "mergeSchema": "true"}
            is_written = self._tables.append(self.name, everything, once)
            if isinstance(self._tables.warehouse, Path):  # under a lock that cannot lapse
                return is_written
        except Exception:
            if self.records().index.sequence < commit.sequence:
                raise
        # Delta skips a write whose number is used, without a word.
        return not self.rows().where((F.col("kind") == "commit") & (F.col("batch") == commit.id)).isEmpty()

    def add_publication(self, publication: Publication) -> None:
        self._tables.append(
            self.name, self._row(kind="receipt", batch="receipt", record=publication.model_dump_json()), {}
        )

    def _row(self, **values: str) -> DataFrame:
        return self._tables.spark.range(0, 1, 1, 1).select(*[F.lit(text).alias(name) for name, text in values.items()])


def records_without_engine(config: Config, home: Location) -> Records | None:
    """Return the records of a ledger that is a plain folder table, or None where only an engine can read them."""
    if (warehouse := warehouse_of(config, home)) is None:
        return None
    return _records_in_files(config.ledger, table_folder(warehouse, config.ledger), config.renamed)


def _records_in_files(ledger: str, folder: Location, renamed: Mapping[str, str]) -> Records | None:
    log = FolderLog(folder)
    if log.version < 0 or log.properties.get(COLUMN_MAPPING, "none") != "none":
        return None
    paths = [unquote(file["path"]) for file in log.files]
    if any(file.get("deletionVector") for file in log.files) or any(":" in path for path in paths):
        return None
    _require_ledger(ledger, log.properties, f"{ledger} ({folder})")
    try:
        rows = [row for path in paths for row in _record_rows(log.folder / path)]
    except (OSError, ValueError, KeyError):  # the engine meets the same fault, and names it
        return None
    return _parsed(ledger, rows, renamed)


def _record_rows(file: Location) -> Iterator[tuple[str, str, str | None]]:
    """Yield the records in one of the ledger's files. Row groups that hold only the master's rows are not read."""
    with file.open("rb") as stream:
        parquet = pq.ParquetFile(stream, pre_buffer=False)  # with no threads, as in `storage/delta_log.py`
        place = [column.path for column in parquet.schema].index("kind")
        for group in range(parquet.num_row_groups):
            kinds = parquet.metadata.row_group(group).column(place).statistics
            if kinds and kinds.has_min_max and not any(kinds.min <= kind <= kinds.max for kind in _RECORD_KINDS):
                continue
            rows = parquet.read_row_group(group, columns=_RECORD_COLUMNS, use_threads=False)
            rows = rows.cast(pa.schema(dict.fromkeys(rows.column_names, pa.string())))  # compaction leaves string views
            for row in rows.filter(rows["record"].is_valid()).to_pylist():
                if row["kind"] in _RECORD_KINDS:
                    yield row["kind"], row["record"], row.get("value")


def _parsed(ledger: str, rows: Iterable[Sequence[Any]], renamed: Mapping[str, str]) -> Records:
    """Return the records in rows of _RECORD_COLUMNS, with the commits in order and chained."""
    stored, publications = [], []
    for kind, text, sha256 in rows:
        try:
            record = json.loads(text)
            _require_known(ledger, record["format"])
            if kind == "commit":
                stored.append((Commit.model_validate(record), text, sha256))
            else:
                publications.append(Publication.model_validate(record))
        except (ValueError, TypeError, KeyError) as error:
            raise _lost(ledger, f"has a {kind} that cannot be read") from error
    stored.sort(key=lambda found: found[0].sequence)
    commits, broken = _chained(ledger, stored)
    publications.sort(key=lambda publication: (publication.sequence, publication.at))
    if publications and publications[-1].sequence > len(commits):
        raise _lost(ledger, f"lacks commit {publications[-1].sequence}, which was published")
    return Records(LedgerIndex(commits, renamed), publications, broken)


def _chained(ledger: str, stored: list[tuple[Commit, str, str | None]]) -> tuple[list[Commit], BrokenChainError | None]:
    """Return the commits with their hashes, and the first break in the chain of their records."""
    commits: list[Commit] = []
    breaks = []
    for commit, record, sha256 in stored:
        before = commits[-1] if commits else None
        if commit.sequence != len(commits) + 1:
            raise _lost(ledger, f"lacks or repeats a commit: after commit {len(commits)} comes {commit.sequence}")
        commit.sha256 = record_sha256(record, commit, before)
        if sha256 != (commit.sha256 if commit.format > 1 else None):
            breaks.append(BrokenChainError(ledger, commit, "its record was changed"))
        elif before and max(before.format, commit.format) > 1 and commit.previous != before.sha256:
            breaks.append(BrokenChainError(ledger, before, "its record, or an earlier one, was changed"))
        commits.append(commit)
    return commits, next(iter(breaks), None)


def _lost(ledger: str, what: str) -> MismatchError:
    return MismatchError(f"The ledger {ledger} {what}. `scd2 restore` puts a backup back.")


def _require_ledger(ledger: str, properties: Mapping[str, str], described: str) -> None:
    if properties.get(OWNER) != _PROPERTIES[OWNER]:
        raise not_ours(described, "history")
    _require_known(ledger, int(properties["scd2.format"]))


def _require_known(ledger: str, number: int) -> None:
    if number > FORMAT:
        raise InputError(
            f"The ledger {ledger} has format {number}, and this clinical-scd2 knows up to {FORMAT}. "
            "Upgrade the package; nothing changed."
        )


def not_ours(table: str, setting: str) -> Scd2Error:
    return InputError(
        f"The table {table} was not made for this dimension, so it is never written. Set `{setting}` to another name."
    )
