"""The entry point: global options, the commands and the exit codes."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from clinical_scd2.cli import demo, reads, workbooks, writes
from clinical_scd2.cli.options import Settings
from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.text import printable
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    demo.demo,
    writes.run,
    writes.load,
    reads.show,
    workbooks.check,
    workbooks.template,
    reads.log,
    reads.report,
    writes.retract,
    writes.adopt,
    reads.verify,
    writes.rebuild,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _global_options(
    context: typer.Context,
    config: Annotated[
        Path,
        typer.Option(
            envvar="SCD2_CONFIG", show_default="the shipped clinical_study.toml", help="The dimension's TOML file."
        ),
    ] = DEFAULT_CONFIG,
    home: Annotated[Path, typer.Option(envvar="SCD2_HOME", help="Holds inbox/, warehouse/ and runs/.")] = DEFAULT_HOME,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The audited Type 2 history of a master table and its change workbooks.

    Exit 0: done. Exit 2: an input was refused, and retrying is pointless. Exit 1: anything else.
    """
    context.obj = Settings(config.expanduser(), home.expanduser())


def main() -> None:
    try:
        app()
    except Scd2Error as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if os.environ.get("SCD2_DEBUG"):
            raise
        lines = [line for line in str(error).splitlines() if not line.startswith(("\t", "JVM stacktrace"))]
        advice = "Nothing is half applied: remove the cause and run this again. SCD2_DEBUG=1 shows the traceback."
        _fail("\n".join([f"{type(error).__name__}:", *(line[:400] for line in lines[:8]), advice]), 1)


def _fail(message: str, code: int) -> None:
    sys.stdout.flush()
    print(printable(message, keep="\n"), file=sys.stderr)
    sys.exit(code)
