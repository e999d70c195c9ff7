"""What several commands share."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clinical_scd2.cli.output import Format
from clinical_scd2.core.times import as_date

if TYPE_CHECKING:
    from clinical_scd2.config.spec import Spec
    from clinical_scd2.dimension import Dimension

FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the records.")]


@dataclass(frozen=True)
class Settings:
    """The options before the subcommand. Commands find it in `context.obj`."""

    config: Path
    home: Path

    def spec(self) -> "Spec":
        from clinical_scd2.config.spec import Spec

        return Spec.read(self.config)

    def dimension(self, files: Sequence[Path] = ()) -> "Dimension":
        """Starts Spark, once the configuration is known to be good."""
        from clinical_scd2.engine import open_session
        from clinical_scd2.runtime.progress import show_progress

        spec = self.spec()
        show_progress()
        spark = open_session(spec, self.home, files=files)

        from clinical_scd2.dimension import Dimension

        return Dimension(spec, self.home, spark)


def _date(text: str) -> dt.date:
    return as_date(text, "UTC")


def date_option(name: str, help_text: str) -> Any:
    return typer.Option(name, parser=_date, metavar="YYYY-MM-DD", help=help_text, show_default=False)
