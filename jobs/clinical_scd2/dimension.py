"""A dimension with its ledger: the API behind the `scd2` command."""

import datetime as dt
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.ask.ahead import cells_ahead
from clinical_scd2.ask.verify import verify
from clinical_scd2.config.spec import Spec
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.core.times import as_date, as_moment
from clinical_scd2.frames.columns import METADATA, day, moment
from clinical_scd2.frames.gold import gold_records, looked_up
from clinical_scd2.frames.literals import empty_frame
from clinical_scd2.frames.metadata import in_force
from clinical_scd2.intake.request import Adoption, Request
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.store import Store
from clinical_scd2.publish.summary import PartlyRefusedError, Summary
from clinical_scd2.replay.log import change_log
from clinical_scd2.replay.log_entries import own_name
from clinical_scd2.replay.replay import Replay
from clinical_scd2.report.write import Subject, write_report
from clinical_scd2.runner import Run
from clinical_scd2.runtime.session import local_session
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2.storage.workspace import Workspace

Files = str | Path | Iterable[str | Path]
Day = dt.date | str
Moment = dt.datetime | dt.date | str


class Dimension:
    """Methods that write return a Summary. They publish the good inputs, then raise InputError if any was refused."""

    def __init__(self, spec: Spec, home: str | Path, spark: SparkSession) -> None:
        self.spec = spec
        self.spark = spark
        self._home = Path(home).expanduser().absolute()

    @classmethod
    def open(
        cls, config: str | Path = DEFAULT_CONFIG, home: str | Path = DEFAULT_HOME, spark: SparkSession | None = None
    ) -> Self:
        return cls(Spec.read(config), home, spark or local_session())

    def run(self, date: Day | None = None, workbooks: Files = (), dry_run: bool = False) -> Summary:
        """Takes in what is new in the master, the inbox and `workbooks`, dated `date` (default today) or earlier."""
        return self._write(Request("run", self._day(date), _paths(workbooks), dry_run))

    def load(self, files: Files, on: Day | None = None, dry_run: bool = False) -> Summary:
        """Takes in exports as the master's state on their dates: `on`, else the file's name, else today."""
        return self._write(Request("load", self._day(on), _paths(files), dry_run))

    def retract(self, target: str | Path | dt.date, reason: str, dry_run: bool = False) -> Summary:
        """Withdraws a file by its name, or the master's state of a date."""
        return self._write(Request("retract", dry_run=dry_run, target=str(target), reason=reason))

    def rebuild(self, dry_run: bool = False) -> Summary:
        """Makes the history a replay of the whole ledger, under today's configuration."""
        return self._write(Request("rebuild", dry_run=dry_run))

    def adopt(
        self,
        table: str,
        start: str,
        end: str,
        *,
        keep: Literal["master", "table"] | None = None,
        drop: Iterable[str] = (),
        end_inclusive: bool | None = None,
        dry_run: bool = False,
    ) -> Summary:
        """Takes in another tool's Type 2 table as the past. The table is only read."""
        adoption = Adoption(table, start, end, keep, tuple(drop), end_inclusive)
        return self._write(Request("adopt", dry_run=dry_run, adoption=adoption))

    def verify(self) -> None:
        """Raises MismatchError if the history, or the gold table, differs from a replay of the ledger."""
        store = self._store()
        with store.lock():
            verify(self._replay(store, self._manifest(store)))

    def history(self, as_of: Day | None = None, known_at: Moment | None = None) -> DataFrame:
        """All versions, or those in force on `as_of`; with `known_at`, as the ledger gave them at that moment."""
        return self._on(self._versions(known_at)[0], as_of)

    def gold(self, as_of: Day | None = None, known_at: Moment | None = None) -> DataFrame:
        """The history with surrogate keys and the unknown record."""
        versions, manifest = self._versions(known_at)
        return gold_records(self._on(versions, as_of), self.spec, manifest.baseline)

    def log(self, since: Moment | None = None) -> DataFrame:
        """Each change, withdrawn and overridden ones too; with `since`, those recorded or withdrawn from then on."""
        store = self._store()
        entries = change_log(self._replay(store, self._manifest(store)))
        if since is None:
            return entries
        start = moment(as_moment(since, self.spec.timezone, bare_day_at=dt.time.min))
        recorded, withdrawn = (entries[own_name(name, self.spec.keys)] for name in ("recorded_at", "withdrawn_at"))
        return entries.where((recorded >= start) | (withdrawn >= start))

    def lookup(self, facts_df: DataFrame, on: str) -> DataFrame:
        """The facts with `<name>_key`: the version in force on their date or timestamp `on`, else -1."""
        for name in (*self.spec.keys, on):
            if name.lower() not in map(str.lower, facts_df.columns):
                raise InputError(f'The facts have no column "{name}".{did_you_mean(name, facts_df.columns)}')
        versions, manifest = self._versions(None)
        return looked_up(facts_df, versions, self.spec, manifest.baseline, on)

    def report(self, path: str | Path, as_of: Day | None = None) -> None:
        """Writes an .html or .xlsx report."""
        now = dt.datetime.now(dt.UTC)
        on = self._day(as_of) or self.spec.day_of(now)
        history, manifest = self._versions(None)
        replay = self._replay(self._store(), manifest)
        ahead = cells_ahead(replay, on)
        first_seen = manifest.states[0].date
        subject = Subject(
            self.spec, manifest.compared, history, change_log(replay), ahead, on, now, manifest.baseline, first_seen
        )
        write_report(subject, Path(path))

    def _store(self) -> Store:
        return Store(self.spark, self.spec, self._home)

    def _replay(self, store: Store, manifest: Manifest) -> Replay:
        return Replay(manifest, Batches(store, Workspace(self.spark, self.spec.runs_folder(store.home), new_id())))

    def _write(self, request: Request) -> Summary:
        summary = Run(self._store(), request).whole()
        if summary.refused:
            raise PartlyRefusedError(summary)
        return summary

    def _manifest(self, store: Store) -> Manifest:
        manifest = store.records().manifest
        if not manifest.commits:
            where = store.tables.describe(self.spec.history)
            raise InputError(f"There is no history {where} yet. Start with `scd2 run` or `scd2 load`, or check --home.")
        return manifest

    def _versions(self, known_at: Moment | None) -> tuple[DataFrame, Manifest]:
        store = self._store()
        manifest = self._manifest(store)
        if known_at is None:
            if not store.tables.exists(self.spec.history):
                raise InputError(
                    f"The history {self.spec.history} is not published. `scd2 run` makes it from the ledger."
                )
            return store.tables.read(self.spec.history), manifest
        known = manifest.known_at(as_moment(known_at, self.spec.timezone))
        if not known.commits:
            return empty_frame(self.spark, manifest.columns | METADATA), manifest
        return self._replay(store, known).history(known.commits[-1].at), known

    def _on(self, versions: DataFrame, as_of: Day | None) -> DataFrame:
        on = self._day(as_of)
        return versions if on is None else versions.where(in_force(day(on)))

    def _day(self, value: Day | None) -> dt.date | None:
        return None if value is None else as_date(value, self.spec.timezone)


def _paths(files: Files) -> tuple[Path, ...]:
    return tuple(Path(file).expanduser() for file in ([files] if isinstance(files, str | Path) else files))
