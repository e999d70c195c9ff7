"""What can be asked of a dimension. Nothing here writes a table."""

import datetime as dt
import logging
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location, located
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.core.times import as_date, as_moment
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.building import empty_frame
from clinical_scd2.frames.columns import METADATA
from clinical_scd2.frames.gold import gold_records, looked_up
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.store import Store, naming_damage
from clinical_scd2.ledger.table import Records
from clinical_scd2.queries import cells
from clinical_scd2.queries.bridge import bridge
from clinical_scd2.queries.cells import cells_ahead
from clinical_scd2.queries.inputs import inputs_frame, still_refused
from clinical_scd2.queries.published import Published
from clinical_scd2.queries.verify import verify
from clinical_scd2.replay.log import change_log, entries_since
from clinical_scd2.replay.replay import Replay
from clinical_scd2.storage.engines.choose import open_session
from clinical_scd2.wording.findings import sentence

Day = dt.date | str
Moment = dt.datetime | dt.date | str


class _NothingKnownError(InputError):
    """The moment that was asked for is before the first commit."""


class DimensionReader:
    def __init__(
        self, config: Config, home: str | Location, spark: SparkSession | None = None, engine: str = "auto"
    ) -> None:
        """Without `spark`, each call takes the engine that fits the tables and its files."""
        self.config = config
        self.home = located(home)
        self._given_session = spark
        self._engine = engine

    @property
    def spark(self) -> SparkSession:
        return self._session()

    def history(self, as_of: Day | None = None, known_at: Moment | None = None) -> DataFrame:
        """All versions, or those in force on `as_of`; with `known_at`, as the ledger gave them at that moment."""
        return self._versions(as_of, known_at)[0]

    def gold(self, as_of: Day | None = None, known_at: Moment | None = None) -> DataFrame:
        """The history with surrogate keys and the unknown record."""
        versions, index = self._versions(as_of, known_at)
        return gold_records(versions, self.config, index.baseline)

    def log(self, since: Moment | None = None) -> DataFrame:
        """Each change, withdrawn and overridden ones too; with `since`, those recorded or withdrawn from then on."""
        entries = change_log(self.replay())
        if since is None:
            return entries
        return entries_since(entries, self.config.keys, as_moment(since, self.config.timezone, bare_day_at=dt.time.min))

    def questions(self, all: bool = False) -> DataFrame:
        """The open questions; with `all`, also those that are answered or settled, and the moves that matched."""
        return cells.questions(self.replay(), everything=all)

    def unbooked(self, as_of: Day | None = None) -> DataFrame:
        """Each addition that the master has not booked by the end of `as_of` (default today)."""
        return cells.unbooked_additions(self.replay(), self._day(as_of) or self._today())

    def inputs(self) -> DataFrame:
        """Each file and state of the master that was ever offered, refused ones too."""
        replay = self.replay()
        return inputs_frame(replay.index, replay.batches)

    def bridge(self, start: Day, end: Day, by: str | None = None) -> DataFrame:
        """Why each additive column's total on `end` differs from that on `start`."""
        published, zone = self._published(), self.config.timezone
        replay, first, last = published.replay, as_date(start, zone), as_date(end, zone)
        columns = replay.index.columns
        additive = {name: columns[name] for name in self.config.additive_cols if is_numeric(columns.get(name, ""))}
        return bridge(published.dated_by(by), cells.added(replay), self.config.keys, additive, first, last, by)

    def lookup(self, facts_df: DataFrame, on: str) -> DataFrame:
        """The facts with `<name>_key`: the version in force on their date or timestamp `on`, else -1."""
        for name in (*self.config.keys, on):
            if name.lower() not in map(str.lower, facts_df.columns):
                raise InputError(f'The facts have no column "{name}".{did_you_mean(name, facts_df.columns)}')
        versions, index = DimensionReader(self.config, self.home, facts_df.sparkSession)._versions(None, None)
        return looked_up(facts_df, versions, self.config, index.baseline, on)

    def report(
        self, path: str | Path, as_of: Day | None = None, known_at: Moment | None = None, start: Day | None = None
    ) -> None:
        """Writes an .html or .xlsx report of the day `as_of`, with the bridge from `start`."""
        from clinical_scd2.report.write import Close, Subject, write_report  # slow to import

        next_second = dt.datetime.now(dt.UTC).replace(microsecond=0) + dt.timedelta(seconds=1)
        known = next_second if known_at is None else as_moment(known_at, self.config.timezone)
        published, on = self._published(known_at), self._day(as_of) or min(self.config.day_of(known), self._today())
        replay, index = published.replay, published.replay.index
        subject = Subject(
            self.config,
            index.compared,
            published.with_values_of(on),
            change_log(replay, on),
            cells_ahead(replay, on),
            on,
            known,
            index.baseline,
            index.states[0].date,
            last_seen=index.last_seen,
            start=self._day(start),
            added=cells.added(replay),
            questions=cells.questions(replay, everything=False),
            unbooked=cells.unbooked_additions(replay, on),
            inputs=inputs_frame(index, replay.batches),
            refused=still_refused(index, self.config, self.home) if known_at is None else list(index.refused_now),
            closes=[
                Close(close.day, commit.at, commit.by, close.reason, commit.sha256 or "", close.totals, is_reopened)
                for commit, close, is_reopened in index.closes
            ],
        )
        write_report(subject, Path(path))

    def verify(self, seal: str | None = None) -> None:
        """Raises MismatchError if the chain is broken or lacks `seal`, or a table or a closed day has changed."""
        for remark in self.late_changes(seal):
            logging.getLogger(__name__).warning(remark)

    def late_changes(self, seal: str | None = None) -> list[str]:
        """Verifies, and names each column that was not signed at a close and has changed on its days since."""
        store = self._store()
        with ExitStack() as held, naming_damage(store):
            with suppress(OSError):  # an auditor may have no right to write the lock
                held.enter_context(store.lock())
            records = self._records(store)
            if records.broken:
                raise records.broken
            return list(map(sentence, verify(store, records, seal)))

    def replay(self, known_at: Moment | None = None) -> Replay:
        """The ledger as it is published, or all that it held at a moment."""
        return self._published(known_at).replay

    def _session(self, files: Iterable[Location] = (), tables: Iterable[str] = ()) -> SparkSession:
        return self._given_session or open_session(self.config, self.home, self._engine, files, tables)

    def _store(self) -> Store:
        return Store(self.spark, self.config, self.home)

    def _records(self, store: Store) -> Records:
        records = store.records()
        if not records.index.commits:
            where = store.tables.describe(self.config.history)
            raise InputError(f"There is no history {where} yet. Start with `scd2 run` or `scd2 load`, or check --home.")
        return records

    def _published(self, known_at: Moment | None = None) -> Published:
        store = self._store()
        with naming_damage(store):
            records = self._records(store)
        if known_at is None:
            return Published.read(store, records)
        known = records.index.known_at(as_moment(known_at, self.config.timezone))
        if not known.commits:
            first = records.index.commits[0].at.astimezone(ZoneInfo(self.config.timezone))
            raise _NothingKnownError(f"Nothing was known at that time: the first run was at {first:%Y-%m-%d %H:%M:%S}.")
        return Published(Replay(known, store.batches(new_id())))

    def _versions(self, as_of: Day | None, known_at: Moment | None) -> tuple[DataFrame, LedgerIndex]:
        on = self._day(as_of)
        try:
            published = self._published(known_at)
        except _NothingKnownError:
            replay = self.replay()
            return empty_frame(replay.spark, replay.index.columns | METADATA), replay.index
        return published.history if on is None else published.on(on), published.replay.index

    def _day(self, value: Day | None) -> dt.date | None:
        return None if value is None else as_date(value, self.config.timezone)

    def _today(self) -> dt.date:
        return self.config.day_of(dt.datetime.now(dt.UTC))
