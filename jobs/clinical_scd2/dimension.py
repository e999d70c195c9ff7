"""Defines `Dimension`, the API behind the `scd2` command. Its methods that only read are in `dimension_reader`."""

import datetime as dt
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pyspark.sql import SparkSession

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.grain import moment_in
from clinical_scd2.core.location import Location, located, make_folder
from clinical_scd2.core.times import as_date
from clinical_scd2.dimension_reader import Day, DimensionReader, Moment
from clinical_scd2.intake.request import (
    AdoptCommand,
    AnswerCommand,
    ApprovalCommand,
    CloseCommand,
    Command,
    LoadCommand,
    RebuildCommand,
    RekeyCommand,
    ReopenCommand,
    Request,
    RetractCommand,
    RunCommand,
    Verdict,
)
from clinical_scd2.ledger.store import Store, naming_damage
from clinical_scd2.runtime.sail import running_sail
from clinical_scd2.runtime.session import running_session
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2.storage.engines.absent import NO_ENGINE
from clinical_scd2.storage.warehouse import has_history

if TYPE_CHECKING:
    from clinical_scd2.ledger.backup import Backup
    from clinical_scd2.run.summary import Summary

StudyKey = str | int | tuple[object, ...]
Files = str | Path | Iterable[str | Path]


class Dimension(DimensionReader):
    """A dimension with its ledger and its history. Get one from `Dimension.open`.

    Each method that writes returns a summary, which prints as the command does, and with `dry_run` it commits nothing.
    InputError means that an input was refused, and that retrying is pointless. The good inputs of the same call are
    published first, and the error then has their `summary`. Questions raise no error, and nor does what waits
    for approval.
    """

    @classmethod
    def open(
        cls,
        config: str | Path = DEFAULT_CONFIG,
        home: str | Location = DEFAULT_HOME,
        spark: SparkSession | None = None,
        engine: Literal["auto", "sail", "spark"] = "auto",
        user: str = "",
    ) -> Self:
        """Return the dimension that a TOML file describes. No engine starts until a method needs one.

        Args:
            home: The folder that holds inbox/, outbox/, exports/, warehouse/ and runs/.
            spark: A session to use. Without it, `engine` decides, and "auto" takes Sail if the data fits in memory.
            user: Who acts, for the ledger and for approvals. The default is the login.

        Raises:
            InputError: If the file cannot be read, or a setting is wrong.
        """
        return cls(Config.read(config), home, spark, engine, user)

    def run(
        self,
        date: Moment | None = None,
        workbooks: Files = (),
        dry_run: bool = False,
        *,
        allow_removals: bool = False,
        replace: Files = (),
    ) -> "Summary":
        """Take in what is new in the master, the exports folder and the inbox, and publish.

        Args:
            date: Inputs that are dated later wait. The default is now. At the grain of timestamps, it may be a moment.
            workbooks: Files to take in beside those of the inbox.
            allow_removals: Accept a master that has lost many studies or values.
            replace: Workbooks that replace their earlier saves, however little the two share.

        Raises:
            InputError: If `date` is in the future, or an input is refused.
        """
        names = tuple(path.name for path in _paths(replace))
        point = None if date is None else self.point(date)
        command = RunCommand(
            self._day(point), _paths(workbooks), allow_removals, names, moment_in(point) if point else None
        )
        return self._write(command, dry_run)

    def load(
        self, files: Files, on: Day | None = None, dry_run: bool = False, *, allow_removals: bool = False
    ) -> "Summary":
        """Take in exports as the master's states, and publish.

        Args:
            on: The state's date. The default is the date in the file's name, or else today.
            allow_removals: Accept an export that has lost many studies or values.

        Raises:
            InputError: If an export is refused.
        """
        return self._write(LoadCommand(_paths(files), self._day(on), allow_removals), dry_run)

    def answer(
        self, answers: Mapping[str, Verdict] | Verdict, reason: str, dry_run: bool = False, *, file: str = ""
    ) -> "Summary":
        """Answer questions, and publish.

        Args:
            answers: By id, "yes" (the money is included), "no" (it is separate) or the amount that is included.
                One of these alone answers all open questions, or those about the workbook `file`.

        Raises:
            InputError: If an id is unknown, or an answer does not fit its question.
        """
        if isinstance(answers, Mapping) and not answers:
            raise InputError("Nothing was answered: no id is given. `scd2 questions` lists them.")
        return self._write(AnswerCommand(answers, reason, file), dry_run)

    def retract(self, target: str | Path | dt.date, reason: str, dry_run: bool = False) -> "Summary":
        """Withdraw a file or a re-key by its name, or the master's state by its date or its moment, and publish.

        Raises:
            InputError: If there is no such input, or a closed day would change.
        """
        return self._write(RetractCommand(str(target), reason), dry_run)

    def rekey(self, old: StudyKey, new: StudyKey, *, on: Day, reason: str, dry_run: bool = False) -> "Summary":
        """Record that from the day `on`, the study `old` is `new`, and publish. If `new` exists, they are merged.

        Args:
            old: A key. Give a compound one as a tuple, or with commas between its parts.

        Raises:
            InputError: If the master never had `old`, it was re-keyed before, or a closed day would change.
        """
        keys = [key if isinstance(key, str | tuple | list) else (key,) for key in (old, new)]
        return self._write(RekeyCommand(keys[0], keys[1], as_date(on, self.config.timezone), reason), dry_run)

    def approve(self, ids: str | Iterable[str], *more: str, reason: str, dry_run: bool = False) -> "Summary":
        """Let what waits for approval count, each from its own date, and publish.

        Raises:
            InputError: If an id is unknown, this user may not approve it, or it no longer fits the ledger.
        """
        return self._write(ApprovalCommand(_ids(ids, more), reason), dry_run)

    def reject(self, ids: str | Iterable[str], *more: str, reason: str, dry_run: bool = False) -> "Summary":
        """Turn down what waits for approval. A rejected file stays out until its content changes.

        Raises:
            InputError: If an id is unknown, or this user is neither an approver nor its sender.
        """
        return self._write(ApprovalCommand(_ids(ids, more), reason, approves=False), dry_run)

    def close(self, day: Day, reason: str, dry_run: bool = False) -> "Summary":
        """Close the days up to and including `day` against any change. The summary has the `seal`.

        Raises:
            InputError: If `day` is not over or is before the baseline, or a question, approval or input for it waits.
        """
        return self._write(CloseCommand(as_date(day, self.config.timezone), reason), dry_run)

    def reopen(self, day: Day, reason: str, dry_run: bool = False) -> "Summary":
        """Open `day` and the days after it again. If `day` is not closed, the summary says so and nothing changes."""
        return self._write(ReopenCommand(as_date(day, self.config.timezone), reason), dry_run)

    def rebuild(self, dry_run: bool = False, *, older_ledger: bool = False, clock_was_ahead: bool = False) -> "Summary":
        """Replace the history by a replay of the whole ledger, under today's configuration.

        Args:
            older_ledger: Accept a ledger that has lost its newest commits.
            clock_was_ahead: Go on after a run whose clock was ahead.

        Raises:
            InputError: If the keys have changed, or a signed figure would.
        """
        return self._write(RebuildCommand(older_ledger, clock_was_ahead), dry_run)

    def adopt(
        self,
        table: str,
        start: str,
        end: str,
        *,
        keep: Literal["master", "table"] | None = None,
        drop: Iterable[str] = (),
        end_inclusive: bool | None = None,
        deleted: str | None = None,
        master: str | Path | None = None,
        dry_run: bool = False,
    ) -> "Summary":
        """Take in another tool's Type 2 table as the past. The table is only read.

        Args:
            start: The column in which a version starts.
            end: The column in which it ends.
            keep: Whose values count where the table and the master differ today.
            drop: Further columns to leave out.
            end_inclusive: Whether a version holds on its end date.
            deleted: The column that flags a deleted study.
            master: An export of today's master, if that is no table.

        Raises:
            InputError: If there is a history already, the table is refused, or a difference needs `keep`.
        """
        export = None if master is None else located(master)
        adoption = AdoptCommand(table, start, end, keep, tuple(drop), end_inclusive, deleted, export)
        return self._write(adoption, dry_run)

    def backup(self, folder: str | Location) -> "Backup":
        """Copy the ledger as of its newest commit into `folder`, or add to the copy there. Runs may go on meanwhile.

        Raises:
            InputError: If the folder has a backup with commits that this ledger lacks.
            MismatchError: If the ledger's chain or the copy's is broken.
        """
        from clinical_scd2.ledger.backup import back_up

        store = Store(self._session([located(folder)]), self.config, self.home)
        make_folder(located(folder))
        with naming_damage(store):
            return back_up(store, located(folder))

    def restore(self, folder: str | Location, *, confirm: bool = False) -> "Summary":
        """Put back the ledger that `backup` left in `folder`, and make the other tables from it.

        Raises:
            InputError: If there is no backup, or something would be lost and `confirm` is not given. It lists what.
        """
        from clinical_scd2.intake.settings import require_rebuildable
        from clinical_scd2.ledger.backup import put_back, read_backup
        from clinical_scd2.run.runner import Run

        store = Store(self._session([located(folder)]), self.config, self.home)
        with store.lock():
            index = read_backup(store, located(folder))
            require_rebuildable(self.config, index)
            put_back(store, located(folder), index, confirmed=confirm)
            return Run(store, Request(RebuildCommand(older_ledger=True), by=self.user.strip())).whole()

    def vacuum(self, older_than: int | None = None) -> dict[str, int | None]:
        """Delete the tables' replaced files, and return the bytes freed by table. A catalog does not tell those.

        Args:
            older_than: Keep what was replaced in so many days. The default is each table's retention, usually 7.
        """
        from clinical_scd2.run.upkeep import vacuum

        return vacuum(self._store(), older_than)

    def _write(self, command: Command, dry_run: bool) -> "Summary":
        # These are imported late, so that the commands that only read start sooner.
        from clinical_scd2.run.runner import Run
        from clinical_scd2.run.summary import PartlyRefusedError

        request, summary = Request(command, dry_run, self.user.strip()), None
        if isinstance(command, RunCommand) and not (command.workbooks or dry_run) and self._may_need_no_engine():
            summary = Run(Store(NO_ENGINE, self.config, self.home), request).if_idle()
        summary = summary or Run(Store(self._session(*_inputs_of(command)), self.config, self.home), request).whole()
        if summary.refused:
            raise PartlyRefusedError(summary)
        return summary

    def _may_need_no_engine(self) -> bool:
        """Tell whether no engine runs yet, and the ledger is in a folder, where Python can read its records."""
        return not (self._given_session or running_sail() or running_session()) and has_history(self.config, self.home)


def _inputs_of(command: Command) -> tuple[Iterable[Location], list[str]]:
    """Return the files and the other tables that a command reads, which bear on the choice of the engine."""
    match command:
        case RunCommand(workbooks=files) | LoadCommand(exports=files):
            return files, []
        case AdoptCommand(table=table, master=export):
            return [export] if export else [], [table]
    return [], []


def _ids(ids: str | Iterable[str], more: Iterable[str]) -> tuple[str, ...]:
    return *([ids] if isinstance(ids, str) else ids), *more


def _paths(files: Files) -> tuple[Location, ...]:
    return tuple(located(file) for file in ([files] if isinstance(files, str | Path) else files))
