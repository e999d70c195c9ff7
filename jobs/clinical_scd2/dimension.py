"""A dimension with its ledger: the API behind the `scd2` command."""

import datetime as dt
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pyspark.sql import SparkSession

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location, located
from clinical_scd2.core.times import as_date
from clinical_scd2.dimension_reader import Day, DimensionReader
from clinical_scd2.intake.request import (
    AdoptCommand,
    AnswerCommand,
    CloseCommand,
    Command,
    LoadCommand,
    RebuildCommand,
    ReopenCommand,
    Request,
    RetractCommand,
    RunCommand,
    Verdict,
)
from clinical_scd2.ledger.store import Store
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME

if TYPE_CHECKING:
    from clinical_scd2.run.summary import Summary

Files = str | Path | Iterable[str | Path]


class Dimension(DimensionReader):
    """Methods that write return a Summary. They publish the good inputs, then raise InputError if any was refused."""

    @classmethod
    def open(
        cls,
        config: str | Path = DEFAULT_CONFIG,
        home: str | Location = DEFAULT_HOME,
        spark: SparkSession | None = None,
        engine: Literal["auto", "sail", "spark"] = "auto",
    ) -> Self:
        return cls(Config.read(config), home, spark, engine)

    def run(
        self,
        date: Day | None = None,
        workbooks: Files = (),
        dry_run: bool = False,
        *,
        allow_removals: bool = False,
        replace: Files = (),
    ) -> "Summary":
        """Takes in what is new in the master, the inbox and `workbooks`, dated `date` (default today) or earlier.

        A workbook that is named in `replace` replaces its earlier save, however little the two share.
        """
        names = tuple(path.name for path in _paths(replace))
        return self._write(RunCommand(self._day(date), _paths(workbooks), allow_removals, names), dry_run)

    def load(
        self, files: Files, on: Day | None = None, dry_run: bool = False, *, allow_removals: bool = False
    ) -> "Summary":
        """Takes in exports as the master's state on their dates: `on`, else the file's name, else today."""
        return self._write(LoadCommand(_paths(files), self._day(on), allow_removals), dry_run)

    def answer(
        self, answers: Mapping[str, Verdict] | Verdict, reason: str, dry_run: bool = False, *, file: str = ""
    ) -> "Summary":
        """Answers by id: "yes", "no" or the amount that is included.

        A verdict alone answers all open questions, or those about `file`.
        """
        if isinstance(answers, Mapping) and not answers:
            raise InputError("Nothing was answered: no id is given. `scd2 questions` lists them.")
        return self._write(AnswerCommand(answers, reason, file), dry_run)

    def retract(self, target: str | Path | dt.date, reason: str, dry_run: bool = False) -> "Summary":
        """Withdraws a file by its name, or the master's state of a date."""
        return self._write(RetractCommand(str(target), reason), dry_run)

    def close(self, day: Day, reason: str, dry_run: bool = False) -> "Summary":
        """Closes the days up to `day` against any change. The summary has the `seal`."""
        return self._write(CloseCommand(as_date(day, self.config.timezone), reason), dry_run)

    def reopen(self, day: Day, reason: str, dry_run: bool = False) -> "Summary":
        """Opens `day` and the days after it again."""
        return self._write(ReopenCommand(as_date(day, self.config.timezone), reason), dry_run)

    def rebuild(self, dry_run: bool = False, *, older_ledger: bool = False, clock_was_ahead: bool = False) -> "Summary":
        """Makes the history a replay of the whole ledger, under today's configuration.

        `older_ledger` accepts a ledger that has lost its newest commits. `clock_was_ahead` accepts today's clock.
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
        """Takes in another tool's Type 2 table as the past. The table is only read."""
        export = None if master is None else located(master)
        adoption = AdoptCommand(table, start, end, keep, tuple(drop), end_inclusive, deleted, export)
        return self._write(adoption, dry_run)

    def _write(self, command: Command, dry_run: bool) -> "Summary":
        # Commands that only read start sooner without these.
        from clinical_scd2.run.runner import Run
        from clinical_scd2.run.summary import PartlyRefusedError

        spark = self._session(*_inputs_of(command))
        summary = Run(Store(spark, self.config, self.home), Request(command, dry_run)).whole()
        if summary.refused:
            raise PartlyRefusedError(summary)
        return summary


def _inputs_of(command: Command) -> tuple[Iterable[Location], list[str]]:
    """Return the files and the other tables that a command reads, which bear on the choice of the engine."""
    match command:
        case RunCommand(workbooks=files) | LoadCommand(exports=files):
            return files, []
        case AdoptCommand(table=table, master=export):
            return [export] if export else [], [table]
    return [], []


def _paths(files: Files) -> tuple[Location, ...]:
    return tuple(located(file) for file in ([files] if isinstance(files, str | Path) else files))
