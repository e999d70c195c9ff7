"""Defines the options that several commands share, and opens the dimension that they name."""

import datetime as dt
import logging
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clinical_scd2.cli.output import Format, ObjectFormat
from clinical_scd2.core.times import as_date, as_moment

if TYPE_CHECKING:
    from clinical_scd2.config.dimension import Config
    from clinical_scd2.dimension import Dimension

_QUIET_SECONDS = 5
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and commit nothing.")]
KnownAt = Annotated[
    str | None, typer.Option(metavar="TIME", help="As it stood at this time; a bare date means the end of that day.")
]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the records.")]
ObjectFormatOption = Annotated[
    ObjectFormat, typer.Option("--format", case_sensitive=False, help="json prints one object, also for an error.")
]


@dataclass(frozen=True)
class Settings:
    """The options before the subcommand. Commands find it in `context.obj`."""

    config_file: Path
    home: str
    engine: str = "auto"

    def config(self) -> "Config":
        from clinical_scd2.config.dimension import Config

        return Config.read(self.config_file)

    def has_history(self) -> bool:
        """Tell whether there is a history, without starting an engine."""
        from clinical_scd2.storage.warehouse import has_history

        return has_history(self.config(), self.home)

    def dimension(self) -> "Dimension":
        config = self.config()  # a bad configuration is refused before the slow imports

        from clinical_scd2.dimension import Dimension
        from clinical_scd2.runtime.process import show_progress

        show_progress()
        if sys.stderr.isatty():
            _hide_quick_tasks()
        return Dimension(config, self.home, engine=self.engine)


def _hide_quick_tasks() -> None:
    """Name a run's tasks only once it has taken a while. On a terminal, those of a quick run are noise."""
    until = time.monotonic() + _QUIET_SECONDS
    for name in ("runner", "trial"):
        logging.getLogger(f"clinical_scd2.run.{name}").addFilter(
            lambda record: time.monotonic() > until or not record.getMessage().endswith("...")
        )


def _date(text: str) -> dt.date:
    return as_date(text, "UTC")


def date_option(name: str, help_text: str) -> Any:
    return typer.Option(name, parser=_date, metavar="YYYY-MM-DD", help=help_text, show_default=False)


def _day_or_moment(text: str) -> str:
    """Check the text at once. Only the dimension can read it, in its zone and at its grain."""
    (as_moment if ":" in text else as_date)(text, "UTC")
    return text


def point_option(name: str, help_text: str) -> Any:
    """Return an option for a day or, at the grain of timestamps, a moment."""
    return typer.Option(name, parser=_day_or_moment, metavar="YYYY-MM-DD[THH:MM]", help=help_text, show_default=False)


def date_argument(help_text: str) -> Any:
    return typer.Argument(parser=_date, metavar="YYYY-MM-DD", help=help_text, show_default=False)


AsOf = Annotated[dt.date | None, date_option("--as-of", "What was true on this day.")]
