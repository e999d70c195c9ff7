"""Opens a dimension's tables, and checks that they are its own, whole, and not ahead of the ledger."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError, MismatchError, Scd2Error
from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location, located
from clinical_scd2.frames.columns import Axis, types_of
from clinical_scd2.frames.row_hashes import row_hash
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.renames import Renames
from clinical_scd2.ledger.table import OWNER, Ledger, Records, not_ours
from clinical_scd2.storage.errors import breaks_constraint, is_damaged
from clinical_scd2.storage.lock import Lock
from clinical_scd2.storage.tables import Tables
from clinical_scd2.storage.workspace import Workspace
from clinical_scd2.wording.findings import sentence


class PublishedFrom(NamedTuple):
    """The ledger's newest commit, as the history's label names it. It shows when a ledger has lost commits."""

    sequence: int
    sha256: str
    command: str
    at: str
    closed_through: str


class Store:
    def __init__(self, spark: SparkSession, config: Config, home: Location) -> None:
        self.spark = spark
        self.config = config
        self.home = located(home)
        self.tables = Tables.of(spark, config, self.home)
        self.ledger = Ledger(self.tables, config.ledger, config.renamed)
        if folder := self.tables.folder(config.ledger):
            self.tables.lock = Lock(folder.with_name(f".{folder.name}.lock"))

    @property
    def outputs(self) -> dict[str, str]:
        """Return the tables that are derived from the ledger, by the setting that names them."""
        named = {"history": self.config.history, "gold": self.config.gold, "log": self.config.log}
        return {setting: name for setting, name in named.items() if name}

    def batches(self, run_id: str) -> Batches:
        """Return a reader of the ledger's rows, with that run's workspace."""
        workspace = Workspace(self.spark, self.config.runs_folder(self.home), run_id)
        return Batches(self.tables, self.ledger.rows, workspace)

    def lock(self) -> AbstractContextManager[object]:
        """Return the lock that keeps the writers of folder tables apart. A catalog has none: its writes are fenced."""
        return self.tables.lock or nullcontext()

    def records(self, *, may_be_older: bool = False) -> Records:
        """Return the ledger's records. Refuse an output table that is not this ledger's, or is ahead of it."""
        label = self._published_from()  # read first, since a run may commit meanwhile
        owners = {
            setting: self.tables.properties(name).get(OWNER, "")
            for setting, name in self.outputs.items()
            if self.tables.exists(name)
        }
        records = self.ledger.records()
        for setting, owner in owners.items():
            table = self.tables.describe(self.outputs[setting])
            if setting == "history" and owner.startswith("history of") and not records.index.commits:
                raise InputError(
                    f"The history {table} has lost its ledger {self.ledger.name}. Restore the ledger, "
                    "or set `history` to a new name and take this table in with `scd2 adopt`."
                )
            if not records.index.commits or owner != _owner(setting, records.index):
                raise not_ours(table, setting)
        _require_renames(records.index)
        _require_grain(self.config, records.index)
        if label and not may_be_older and not records.broken and not _holds(records.index, label):
            closed = f", with the days up to {label.closed_through} closed" * bool(label.closed_through)
            facts = label._asdict() | {"ledger": self.ledger.name, "history": self.config.history, "closed": closed}
            last = min(records.index.sequence, label.sequence - 1)
            raise MismatchError(sentence(refused("older_ledger", last=last, **facts)))
        return records

    def lost_commit(self, index: LedgerIndex) -> PublishedFrom | None:
        """Return the commit that the history was published from, if the ledger lacks it."""
        label = self._published_from()
        return label if label and not _holds(index, label) else None

    def label_history(self, index: LedgerIndex) -> None:
        """Name the ledger's newest commit on the history, before that commit can be seen there."""
        # A renamed copy of the commit may be older than its hash.
        last, closed = index.recorded[-1], str(index.closed_through or "")
        label = PublishedFrom(last.sequence, str(last.sha256), last.command, f"{last.at:%Y-%m-%d %H:%M}", closed)
        if self.tables.exists(self.config.history) and self._published_from() != label:
            self.tables.set_label(self.config.history, ",".join(map(str, label)))

    def _published_from(self) -> PublishedFrom | None:
        label = self.tables.label(self.config.history) if self.tables.exists(self.config.history) else ""
        sequence, *others = label.split(",")
        return PublishedFrom(int(sequence), *others) if label else None

    def write_whole(self, setting: str, df: DataFrame, index: LedgerIndex, pinned: int | None = None) -> None:
        name = self.outputs[setting]
        if self.tables.exists(name):
            self.tables.replace(name, df, pinned)
        else:
            self.tables.create(name, df, {OWNER: _owner(setting, index)})
        self.tables.speed_up_merges(name)


def _require_renames(index: LedgerIndex) -> None:
    """Refuse a [renamed] that has lost a line by which two names in the ledger are one column."""
    if index.renamed_before == index.renames.setting:
        return
    before, columns = Renames(index.renamed_before), dict[str, str]()
    for column in index.columns:
        for name in index.recorded_names[column]:
            if (other := columns.setdefault(before(name), column)) != column:
                raise InputError(sentence(refused("rename_lost", old=other, new=name)))


def _require_grain(config: Config, index: LedgerIndex) -> None:
    """Refuse another time axis than the ledger's. Its states were chosen, and its keys made, for that one."""
    if not index.commits:
        return
    if config.grain != index.grain.name:
        axis = Axis.of(index.grain)
        facts = {"history": config.history, "start": axis.start, "end": axis.end}
        raise InputError(sentence(refused("grain_changed", old=index.grain.name, new=config.grain, **facts)))
    if index.grain.has_times and config.timezone != index.grain.timezone:
        raise InputError(sentence(refused("zone_changed", old=index.grain.timezone, new=config.timezone)))


def _holds(index: LedgerIndex, label: PublishedFrom) -> bool:
    return label.sequence <= index.sequence and index.commits[label.sequence - 1].sha256 == label.sha256


def _owner(setting: str, index: LedgerIndex) -> str:
    return f"{setting} of ledger {index.commits[0].id}"


@contextmanager
def naming_damage(store: Store) -> Iterator[None]:
    """Turn an engine's error about a damaged file into one that names the table and the remedy."""
    try:
        yield
    except Exception as error:
        if breaks_constraint(error):
            raise Scd2Error(
                f"A constraint on {' or '.join(store.outputs.values())} bars an input that the ledger has taken in: "
                f"{str(error).splitlines()[0][:300]}\nDrop the constraint and run this again, or `scd2 retract` that "
                "input. To have such inputs refused in time, use [limits] in place of the constraint."
            ) from error
        if not is_damaged(error):
            raise
        if is_table_damaged(store, store.ledger.name):
            ledger = store.tables.describe(store.ledger.name)
            raise Scd2Error(
                f"The ledger {ledger} has a damaged file; nothing changed. `scd2 restore` puts a backup back."
            ) from error
        if name := next((name for name in store.outputs.values() if is_table_damaged(store, name)), None):
            raise Scd2Error(f"{name} has a damaged file. `scd2 rebuild` makes it anew from the ledger.") from error
        raise


def is_table_damaged(store: Store, name: str) -> bool:
    """Tell whether a table has a damaged file, by reading all of it."""
    try:
        if store.tables.exists(name):
            df = store.tables.read(name)
            df.agg(F.max(row_hash(types_of(df)))).collect()
    except Exception as error:
        if is_damaged(error):
            return True
        raise
    return False
