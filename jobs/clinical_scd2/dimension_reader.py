"""What can be asked of a dimension. Nothing here writes a table."""

import datetime as dt
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.ask import money
from clinical_scd2.ask.ahead import cells_ahead
from clinical_scd2.ask.bridge import bridge
from clinical_scd2.ask.inputs import inputs_frame
from clinical_scd2.ask.verify import verify
from clinical_scd2.config.spec import Spec
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location, located
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.core.times import as_date, as_moment
from clinical_scd2.core.types import is_numeric
from clinical_scd2.engine import open_session
from clinical_scd2.frames.columns import METADATA, day
from clinical_scd2.frames.gold import gold_records, looked_up
from clinical_scd2.frames.literals import empty_frame
from clinical_scd2.frames.metadata import in_force
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.damage import naming_damage
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.store import Store
from clinical_scd2.ledger.table import Records
from clinical_scd2.replay.log import change_log
from clinical_scd2.replay.log_entries import entries_since
from clinical_scd2.replay.replay import Replay
from clinical_scd2.storage.workspace import Workspace

Day = dt.date | str
Moment = dt.datetime | dt.date | str


class DimensionReader:
    def __init__(
        self, spec: Spec, home: str | Location, spark: SparkSession | None = None, engine: str = "auto"
    ) -> None:
        """Without `spark`, each call takes the engine that fits the tables and its files."""
        self.spec = spec
        self.home = located(home)
        self._given_session = spark
        self._engine = engine

    @property
    def spark(self) -> SparkSession:
        return self._session()

    def history(self, as_of: Day | None = None, known_at: Moment | None = None) -> DataFrame:
        """All versions, or those in force on `as_of`; with `known_at`, as the ledger gave them at that moment."""
        return self._on(self._versions(known_at)[0], as_of)

    def gold(self, as_of: Day | None = None, known_at: Moment | None = None) -> DataFrame:
        """The history with surrogate keys and the unknown record."""
        versions, manifest = self._versions(known_at)
        return gold_records(self._on(versions, as_of), self.spec, manifest.baseline)

    def log(self, since: Moment | None = None) -> DataFrame:
        """Each change, withdrawn and overridden ones too; with `since`, those recorded or withdrawn from then on."""
        entries = change_log(self.replay())
        if since is None:
            return entries
        return entries_since(entries, self.spec.keys, as_moment(since, self.spec.timezone, bare_day_at=dt.time.min))

    def questions(self, all: bool = False) -> DataFrame:
        """The open questions; with `all`, also those that are answered or settled, and the moves that matched."""
        return money.questions(self.replay(), everything=all)

    def unbooked(self, as_of: Day | None = None) -> DataFrame:
        """Each addition that the master has not booked by the end of `as_of` (default today)."""
        return money.unbooked_additions(self.replay(), self._day(as_of) or self._today())

    def inputs(self) -> DataFrame:
        """Each file and state of the master that was ever offered, refused ones too."""
        replay = self.replay()
        return inputs_frame(replay.manifest, replay.batches)

    def bridge(self, start: Day, end: Day, by: str | None = None) -> DataFrame:
        """Why each additive column's total on `end` differs from that on `start`."""
        replay, zone = self.replay(), self.spec.timezone
        columns = replay.manifest.columns
        additive = {name: columns[name] for name in self.spec.additive_cols if is_numeric(columns.get(name, ""))}
        first, last = as_date(start, zone), as_date(end, zone)
        return bridge(self._published(replay), money.added(replay), self.spec.keys, additive, first, last, by)

    def lookup(self, facts_df: DataFrame, on: str) -> DataFrame:
        """The facts with `<name>_key`: the version in force on their date or timestamp `on`, else -1."""
        for name in (*self.spec.keys, on):
            if name.lower() not in map(str.lower, facts_df.columns):
                raise InputError(f'The facts have no column "{name}".{did_you_mean(name, facts_df.columns)}')
        versions, manifest = DimensionReader(self.spec, self.home, facts_df.sparkSession)._versions(None)
        return looked_up(facts_df, versions, self.spec, manifest.baseline, on)

    def report(
        self, path: str | Path, as_of: Day | None = None, known_at: Moment | None = None, start: Day | None = None
    ) -> None:
        """Writes an .html or .xlsx report of the day `as_of`, with the bridge from `start`."""
        from clinical_scd2.report.write import Close, Subject, write_report  # slow to import

        next_second = dt.datetime.now(dt.UTC).replace(microsecond=0) + dt.timedelta(seconds=1)
        known = next_second if known_at is None else as_moment(known_at, self.spec.timezone)
        replay, on = self.replay(known_at), self._day(as_of) or min(self.spec.day_of(known), self._today())
        manifest = replay.manifest
        subject = Subject(
            self.spec,
            manifest.compared,
            self._published(replay) if known_at is None else replay.history(manifest.commits[-1].at),
            change_log(replay, on),
            cells_ahead(replay, on),
            on,
            known,
            manifest.baseline,
            manifest.states[0].date,
            last_seen=manifest.last_seen,
            start=self._day(start),
            added=money.added(replay),
            questions=money.questions(replay, everything=False),
            unbooked=money.unbooked_additions(replay, on),
            inputs=inputs_frame(manifest, replay.batches),
            closes=[
                Close(close.day, commit.at, commit.by, close.reason, commit.sha256 or "", close.totals, is_reopened)
                for commit, close, is_reopened in manifest.closes
            ],
        )
        write_report(subject, Path(path))

    def verify(self, seal: str | None = None) -> None:
        """Raises MismatchError if the ledger's chain is broken or lacks `seal`, or a table differs from its replay."""
        store = self._store()
        with ExitStack() as held, naming_damage(store):
            with suppress(OSError):  # an auditor may have no right to write the lock
                held.enter_context(store.lock())
            records = self._records(store)
            if records.broken:
                raise records.broken
            verify(self._replay(store, records.manifest), seal)

    def replay(self, known_at: Moment | None = None) -> Replay:
        """The whole ledger, or all that it held at a moment."""
        store = self._store()
        with naming_damage(store):
            manifest = self._records(store).manifest
        known = manifest if known_at is None else manifest.known_at(as_moment(known_at, self.spec.timezone))
        if not known.commits:
            first = manifest.commits[0].at.astimezone(ZoneInfo(self.spec.timezone))
            raise InputError(f"Nothing was known at that time: the first run was at {first:%Y-%m-%d %H:%M:%S}.")
        return self._replay(store, known)

    def _session(self, files: Iterable[Location] = (), tables: Iterable[str] = ()) -> SparkSession:
        return self._given_session or open_session(self.spec, self.home, self._engine, files, tables)

    def _store(self) -> Store:
        return Store(self.spark, self.spec, self.home)

    def _records(self, store: Store) -> Records:
        records = store.records()
        if not records.manifest.commits:
            where = store.tables.describe(self.spec.history)
            raise InputError(f"There is no history {where} yet. Start with `scd2 run` or `scd2 load`, or check --home.")
        return records

    def _replay(self, store: Store, manifest: Manifest) -> Replay:
        return Replay(manifest, Batches(store, Workspace(store.spark, self.spec.runs_folder(self.home), new_id())))

    def _published(self, replay: Replay) -> DataFrame:
        tables = replay.batches.store.tables
        if not tables.exists(self.spec.history):
            raise InputError(f"The history {self.spec.history} is not published. `scd2 run` makes it from the ledger.")
        return tables.read(self.spec.history)

    def _versions(self, known_at: Moment | None) -> tuple[DataFrame, Manifest]:
        replay = self.replay()
        manifest = replay.manifest
        if known_at is None:
            return self._published(replay), manifest
        known = manifest.known_at(as_moment(known_at, self.spec.timezone))
        if not known.commits:
            return empty_frame(replay.spark, manifest.columns | METADATA), manifest
        return Replay(known, replay.batches).history(known.commits[-1].at), known

    def _on(self, versions: DataFrame, as_of: Day | None) -> DataFrame:
        on = self._day(as_of)
        return versions if on is None else versions.where(in_force(day(on)))

    def _day(self, value: Day | None) -> dt.date | None:
        return None if value is None else as_date(value, self.spec.timezone)

    def _today(self) -> dt.date:
        return self.spec.day_of(dt.datetime.now(dt.UTC))
