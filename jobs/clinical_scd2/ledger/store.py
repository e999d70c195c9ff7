"""A dimension's tables, and the guards on writing them."""

from contextlib import AbstractContextManager, nullcontext

from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location, located
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.table import OWNER, Ledger, Records, not_ours
from clinical_scd2.storage.lock import Lock
from clinical_scd2.storage.tables import Tables


class Store:
    def __init__(self, spark: SparkSession, spec: Spec, home: Location) -> None:
        self.spark = spark
        self.spec = spec
        self.home = located(home)
        self.tables = Tables.of(spark, spec, self.home)
        self.ledger = Ledger(self.tables, spec.ledger)
        if folder := self.tables.folder(spec.ledger):
            self.tables.lock = Lock(folder.with_name(f".{folder.name}.lock"))

    @property
    def outputs(self) -> dict[str, str]:
        """The tables that are derived from the ledger, by the setting that names them."""
        named = {"history": self.spec.history, "gold": self.spec.gold, "log": self.spec.log}
        return {setting: name for setting, name in named.items() if name}

    def lock(self) -> AbstractContextManager[object]:
        """Keeps the writers of folder tables apart. A catalog has no lock: its writes are fenced."""
        return self.tables.lock or nullcontext()

    def records(self) -> Records:
        """The ledger's records, once each existing output is known to be this ledger's."""
        owners = {
            setting: self.tables.properties(name).get(OWNER, "")
            for setting, name in self.outputs.items()
            if self.tables.exists(name)
        }
        records = self.ledger.records()
        for setting, owner in owners.items():
            table = self.tables.describe(self.outputs[setting])
            if setting == "history" and owner.startswith("history of") and not records.manifest.commits:
                raise InputError(
                    f"The history {table} has lost its ledger {self.ledger.name}. Restore the ledger, "
                    "or set `history` to a new name and take this table in with `scd2 adopt`."
                )
            if not records.manifest.commits or owner != _owner(setting, records.manifest):
                raise not_ours(table, setting)
        return records

    def write_whole(self, setting: str, df: DataFrame, manifest: Manifest, pinned: int | None = None) -> None:
        name = self.outputs[setting]
        if self.tables.exists(name):
            self.tables.replace(name, df, pinned)
        else:
            self.tables.create(name, df, {OWNER: _owner(setting, manifest)})
        self.tables.speed_up_merges(name)


def _owner(setting: str, manifest: Manifest) -> str:
    return f"{setting} of ledger {manifest.commits[0].id}"
