"""The ledger: one append-only Delta table. A run's rows and its commit record go in together or not at all."""

import json
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.frames.joins import union_all
from clinical_scd2.frames.literals import empty_frame
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.records import FORMAT, Commit, Receipt
from clinical_scd2.ledger.rows import LEDGER_FIELDS
from clinical_scd2.storage.tables import Tables

OWNER = "scd2.owner"
_ROWS_IN_ONE_FILE = 200_000
_PROPERTIES = {
    OWNER: "ledger",
    "scd2.format": str(FORMAT),
    "delta.appendOnly": "true",
    "delta.dataSkippingNumIndexedCols": "2",
}


@dataclass(frozen=True)
class Records:
    manifest: Manifest
    receipts: list[Receipt]  # oldest first


class Ledger:
    def __init__(self, tables: Tables, name: str) -> None:
        self._tables = tables
        self.name = name

    def rows(self) -> DataFrame:
        if not self._tables.exists(self.name):
            return empty_frame(self._tables.spark, LEDGER_FIELDS)
        return self._tables.read(self.name)

    def records(self) -> Records:
        if not self._tables.exists(self.name):
            return Records(Manifest([]), [])
        properties = self._tables.properties(self.name)
        if properties.get(OWNER) != _PROPERTIES[OWNER]:
            raise not_ours(self._tables.describe(self.name), "history")
        self._require_known(int(properties["scd2.format"]))
        commits, receipts = [], []
        for kind, text in self.rows().where("kind IN ('commit', 'receipt')").select("kind", "record").collect():
            record = json.loads(text)
            self._require_known(record["format"])
            if kind == "commit":
                commits.append(Commit.model_validate(record))
            else:
                receipts.append(Receipt.model_validate(record))
        commits.sort(key=lambda commit: commit.sequence)
        if [commit.sequence for commit in commits] != list(range(1, len(commits) + 1)):
            raise Scd2Error(f"The ledger {self.name} lacks or repeats a commit. Restore it from a backup.")
        return Records(Manifest(commits), sorted(receipts, key=lambda receipt: (receipt.sequence, receipt.at)))

    def commit(self, commit: Commit, rows: list[DataFrame]) -> bool:
        """Appends `rows` with their record. False if another run took this sequence number first."""
        blank = empty_frame(self._tables.spark, LEDGER_FIELDS)
        everything = union_all([blank, self._record("commit", commit), *rows])
        if sum(each.rows for each in commit.differences) <= _ROWS_IN_ONE_FILE:
            everything = everything.coalesce(1)
        try:
            if commit.sequence == 1:
                self._tables.create(self.name, everything, _PROPERTIES)
                return True
            once = {"txnAppId": "clinical-scd2", "txnVersion": str(commit.sequence), "mergeSchema": "true"}
            self._tables.append(self.name, everything, once)
        except Exception:
            if self.records().manifest.sequence < commit.sequence:
                raise
        # Delta skips the loser's write without a word.
        return not self.rows().where((F.col("kind") == "commit") & (F.col("batch") == commit.id)).isEmpty()

    def add_receipt(self, receipt: Receipt) -> None:
        self._tables.append(self.name, self._record("receipt", receipt), {})

    def _record(self, kind: str, record: Commit | Receipt) -> DataFrame:
        values = {"kind": kind, "batch": getattr(record, "id", kind), "record": record.model_dump_json(by_alias=True)}
        return self._tables.spark.range(0, 1, 1, 1).select(*[F.lit(text).alias(name) for name, text in values.items()])

    def _require_known(self, number: int) -> None:
        if number > FORMAT:
            raise InputError(
                f"The ledger {self.name} has format {number}, and this clinical-scd2 knows up to {FORMAT}. "
                "Upgrade the package; nothing changed."
            )


def not_ours(table: str, setting: str) -> Scd2Error:
    return InputError(
        f"The table {table} was not made for this dimension, so it is never written. Set `{setting}` to another name."
    )
