"""What several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clinical_scd2.cli.output import Format

if TYPE_CHECKING:
    from clinical_scd2.spec import Spec

FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the records.")]


@dataclass(frozen=True)
class Settings:
    """The options before the subcommand. Commands find it in `context.obj`."""

    config: Path
    home: Path

    def spec(self) -> "Spec":
        from clinical_scd2.spec import Spec

        return Spec.read(self.config)
