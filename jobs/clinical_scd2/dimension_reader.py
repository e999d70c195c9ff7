"""Defines the methods of `Dimension` that only read."""

import datetime as dt
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.grain import Grain
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location, located
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.core.times import as_date, as_moment
from clinical_scd2.frames.building import empty_frame
from clinical_scd2.frames.columns import Axis
from clinical_scd2.frames.gold import gold_records, looked_up
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.store import Store, naming_damage
from clinical_scd2.ledger.table import Records, records_without_engine
from clinical_scd2.queries import cells
from clinical_scd2.queries.approvals import APPROVAL_FIELDS, approvals
from clinical_scd2.queries.bridge import added_amounts, bridge
from clinical_scd2.queries.diff import diff
from clinical_scd2.queries.inputs import INPUT_FIELDS, offered
from clinical_scd2.queries.published import Published
from clinical_scd2.queries.records import as_frame
from clinical_scd2.queries.status import Status, status
from clinical_scd2.queries.tie import Tie, tie
from clinical_scd2.queries.totals import period_ends, totals
from clinical_scd2.queries.verify import verify
from clinical_scd2.replay.log import chosen_entries
from clinical_scd2.replay.rates import revalued_amounts
from clinical_scd2.replay.replay import Replay
from clinical_scd2.report.write import check_target, save, write_report
from clinical_scd2.storage.engines.choose import open_session
from clinical_scd2.wording.findings import sentence

Day = dt.date | str
Columns = str | Iterable[str]
Moment = dt.datetime | dt.date | str


class _NothingKnownError(InputError):
    """The moment that was asked for is before the first commit."""


class DimensionReader:
    """The queries of a dimension. Each reads one consistent pair of ledger and history, also during a run.

    A day or a moment may be given as ISO text, which is in the dimension's zone unless it has an offset. Each method
    raises InputError if that text is wrong, or if there is no history yet.
    """

    def __init__(
        self,
        config: Config,
        home: str | Location,
        spark: SparkSession | None = None,
        engine: str = "auto",
        user: str = "",
    ) -> None:
        self.user = user
        self.config = config
        self.home = located(home)
        self._given_session = spark
        self._engine = engine

    @property
    def spark(self) -> SparkSession:
        """Return the session that was given, or else one of the engine that fits the tables."""
        return self._session()

    def history(self, as_of: Moment | None = None, known_at: Moment | None = None) -> DataFrame:
        """Return the history's versions.

        Args:
            as_of: Keep only those in force at this day's end, with each column as it was then. At the grain of
                timestamps, it may be a moment.
            known_at: Use the ledger as it stood at this moment. A bare date means the end of that day.
        """
        return self._versions(as_of, known_at)[0]

    def gold(self, as_of: Moment | None = None, known_at: Moment | None = None) -> DataFrame:
        """Return what `history` does, with surrogate keys and the unknown record."""
        versions, index = self._versions(as_of, known_at)
        return gold_records(versions, self.config, index.baseline, Axis.of(index.grain))

    def log(
        self,
        since: Moment | None = None,
        *,
        columns: Columns | None = None,
        start: Day | None = None,
        end: Day | None = None,
    ) -> DataFrame:
        """Return each change with its file, reason and times, withdrawn and overridden ones too.

        Args:
            since: Keep only those recorded or withdrawn from this moment on. A bare date means the start of that day.
            columns: Keep only the changes of these columns.
            start: Keep only those that count from this day or later.
            end: Keep only those that count from this day or earlier.
        """
        moment = None if since is None else as_moment(since, self.config.timezone, bare_day_at=dt.time.min)
        return chosen_entries(self.replay(), moment, _names(columns), self._day(start), self._day(end))

    def diff(self, start: Moment, end: Moment, columns: Columns | None = None) -> DataFrame:
        """Return each cell whose value at the end of `end` differs from that at the end of `start`, compared or not.

        The columns are the keys, `column`, `old`, `new`, `change` (an amount, or days for a date) and `kind` (changed,
        entered or left). At the grain of timestamps, `start` and `end` may be moments.

        Raises:
            InputError: If `start` is after `end`, or one of `columns` is not the master's.
        """
        first, last = self.point(start), self.point(end)
        return diff(self.published(), first, last, _names(columns))

    def totals(self, start: Day, end: Day, every: str = "month", by: str | None = None) -> DataFrame:
        """Return the number of studies and each additive column's total, at each period's end from `start` to `end`.

        Args:
            every: day, week, month or quarter.
            by: A column. Each of its values then gets totals of its own, as the studies had it on each date.

        Raises:
            InputError: If no period ends from `start` to `end`, or `by` is no column.
        """
        first, last = (as_date(value, self.config.timezone) for value in (start, end))
        if not (points := period_ends(first, last, every)):
            raise InputError(f"No {every} ends from {first} to {last}. Choose a later last day, or a shorter period.")
        published = self.published()
        return totals(published.dated_by(by), published.additive, points, by)

    def questions(self, all: bool = False) -> DataFrame:
        """Return the open questions, oldest first. `all` adds the answered, the settled and the matched moves."""
        replay, fields = self.replay(), cells.ALL_QUESTION_FIELDS if all else cells.OPEN_QUESTION_FIELDS
        return as_frame(replay, cells.questions(replay, everything=all), fields)

    def unbooked(self, as_of: Day | None = None) -> DataFrame:
        """Return each addition that the master has not booked by the end of `as_of` (default today), oldest first."""
        replay, on = self.replay(), self._day(as_of) or self.config.day_of(dt.datetime.now(dt.UTC))
        return as_frame(replay, cells.unbooked_additions(replay, on), cells.UNBOOKED_FIELDS)

    def approvals(self, all: bool = False) -> DataFrame:
        """Return what waits for a second person, oldest first. `all` adds what was approved, rejected or replaced."""
        replay = self.replay()
        return as_frame(replay, approvals(replay.index, everything=all), APPROVAL_FIELDS)

    def inputs(self) -> DataFrame:
        """Return each file and state of the master that was ever offered, refused ones too."""
        replay = self.replay()
        return as_frame(replay, offered(replay), INPUT_FIELDS)

    def bridge(self, start: Day, end: Day, by: str | None = None) -> DataFrame:
        """Return why each additive column's total at the end of `end` differs from that at the end of `start`.

        Args:
            by: A column. Each of its values then gets a bridge of its own.

        Raises:
            InputError: If no column is additive, `start` is after `end`, or `by` is no column.
        """
        published, zone = self.published(), self.config.timezone
        added_df, first, last = added_amounts(published.replay), as_date(start, zone), as_date(end, zone)
        dated_df, revalued_df = published.dated_by(by), revalued_amounts(published.replay, first, last)
        return bridge(dated_df, added_df, self.config.keys, published.additive, first, last, by, revalued_df)

    def lookup(self, facts_df: DataFrame, on: str) -> DataFrame:
        """Return the facts with a column `<name>_key`: the key of the version in force for each, or else -1.

        Args:
            on: The facts' column that holds their date or timestamp. A date means the end of that day.

        Raises:
            InputError: If the facts lack `on`, or one of the dimension's keys.
        """
        for name in (*self.config.keys, on):
            if name.lower() not in map(str.lower, facts_df.columns):
                raise InputError(f'The facts have no column "{name}".{did_you_mean(name, facts_df.columns)}')
        versions, index = DimensionReader(self.config, self.home, facts_df.sparkSession)._versions(None, None)
        return looked_up(facts_df, versions, self.config, index.baseline, on, Axis.of(index.grain))

    def report(
        self, path: str | Path, as_of: Day | None = None, known_at: Moment | None = None, start: Day | None = None
    ) -> None:
        """Write the report as a page or a workbook, as `path` ends in .html or .xlsx.

        Args:
            as_of: The report's day. The default is today, or the day of `known_at`.
            known_at: Use the ledger as it stood at this moment.
            start: The day whose total the bridge starts from. The default is the last close, or else the baseline.

        Raises:
            InputError: If `path` cannot be written, `start` is after `as_of`, or `known_at` is before the first run.
        """
        write_report(self.published(known_at), Path(path), self._day(as_of), self._day(start))

    def evidence(self, day: Day, path: str | Path) -> None:
        """Verify the store, and write a ZIP file with the report of a closed day, its seal and all that people sent.

        Raises:
            InputError: If `day` is not closed, or `path` cannot be written.
            MismatchError: If `verify` fails. Nothing is written then.
        """
        from clinical_scd2.report.evidence import closed_days_with, evidence_pack

        check_target(Path(path), is_evidence=True)
        on = as_date(day, self.config.timezone)
        with self._at_rest() as (store, records):
            seal = closed_days_with(records.index, on).commit.sha256
            remarks = list(map(sentence, verify(store, records, seal)))
            published = Published.read(store, records)
        save(evidence_pack(published, on, remarks), Path(path))

    def status(self) -> Status:
        """Return the master's last day, the last run and close, and all that waits for a person.

        For tables in folders this starts no engine.

        Raises:
            MismatchError: If the ledger's chain is broken.
        """
        records = records_without_engine(self.config, self.home)
        if records is None:
            with naming_damage(store := self._store()):
                records = self._records(store)
        return status(records, self.config, self.home, dt.datetime.now(dt.UTC))

    def tie(self, as_of: Day | None = None) -> list[Tie]:
        """Return how each additive column's total at the end of `as_of` (default today) ties to the master's."""
        return tie(self.published(), self._day(as_of) or self.config.day_of(dt.datetime.now(dt.UTC)))

    def verify(self, seal: str | None = None) -> None:
        """Check the ledger's chain, and compare the tables with a replay. `late_changes` are logged as warnings.

        Args:
            seal: A close's seal, or its first 16 digits, which the ledger must hold.

        Raises:
            MismatchError: If the chain is broken or lacks `seal`, or a table or a closed day has changed.
        """
        for remark in self.late_changes(seal):
            logging.getLogger(__name__).warning(remark)

    def late_changes(self, seal: str | None = None) -> list[str]:
        """Do as `verify` does, and return a sentence for each column that was not signed and changed on closed days."""
        with self._at_rest() as (store, records):
            return list(map(sentence, verify(store, records, seal)))

    def published(self, known_at: Moment | None = None) -> Published:
        """Return the ledger and the history as one consistent pair, from which `queries` reads its records.

        Raises:
            InputError: If `known_at` is before the first run.
        """
        store = self._store()
        with naming_damage(store):
            records = self._records(store)
        if known_at is None:
            return Published.read(store, records)
        moment = as_moment(known_at, self.config.timezone)
        known = records.index.known_at(moment)
        if not known.commits:
            first = records.index.commits[0].at.astimezone(ZoneInfo(self.config.timezone))
            raise _NothingKnownError(f"Nothing was known at that time: the first run was at {first:%Y-%m-%d %H:%M:%S}.")
        return Published(self.config, self.home, Replay(known, store.batches(new_id())), known_at=moment)

    def replay(self, known_at: Moment | None = None) -> Replay:
        """Return the ledger of `published`."""
        return self.published(known_at).replay

    def point(self, value: Moment) -> dt.date:
        """Read a day or, at the grain of timestamps, a moment."""
        return Grain(self.config.grain, self.config.timezone).read(value)

    @contextmanager
    def _at_rest(self) -> Iterator[tuple[Store, Records]]:
        """Keep runs out of the store, and yield it with records whose chain is whole."""
        store = self._store()
        with ExitStack() as held, naming_damage(store):
            with suppress(OSError):  # an auditor may have no right to write the lock
                held.enter_context(store.lock())
            records = self._records(store)
            if records.broken:
                raise records.broken
            yield store, records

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

    def _versions(self, as_of: Moment | None, known_at: Moment | None) -> tuple[DataFrame, LedgerIndex]:
        """Return the versions with their ledger. Before the first run there were none."""
        on = None if as_of is None else self.point(as_of)
        try:
            published = self.published(known_at)
        except _NothingKnownError:
            replay = self.replay()
            return empty_frame(replay.spark, replay.index.columns | replay.axis.metadata), replay.index
        return published.history if on is None else published.on(on), published.replay.index

    def _day(self, value: Day | None) -> dt.date | None:
        return None if value is None else as_date(value, self.config.timezone)


def _names(columns: Columns | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())
