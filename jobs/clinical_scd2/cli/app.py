"""The entry point: global options, the commands and the exit codes."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from clinical_scd2.cli import workbooks
from clinical_scd2.cli.options import Settings
from clinical_scd2.errors import InputError, Scd2Error
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2.text import printable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (workbooks.check, workbooks.template):
    app.command()(command)


@app.callback()
def _global_options(
    context: typer.Context,
    config: Annotated[Path, typer.Option(envvar="SCD2_CONFIG")] = DEFAULT_CONFIG,
    home: Annotated[Path, typer.Option(envvar="SCD2_HOME")] = DEFAULT_HOME,
) -> None:
    context.obj = Settings(config, home)


def main() -> None:
    try:
        app()
    except Scd2Error as error:
        print(printable(str(error), keep="\n"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
