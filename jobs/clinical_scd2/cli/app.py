"""Starts the `scd2` command: its global options, its subcommands and its exit codes."""

import io
import os
import signal
import sys
from enum import StrEnum
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from clinical_scd2.cli import audit, demo, init, reads, serve, upkeep, workbooks, writes
from clinical_scd2.cli.objects import error_object
from clinical_scd2.cli.options import Settings
from clinical_scd2.cli.output import ObjectFormat, write_result
from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.text import printable
from clinical_scd2.runtime.process import keep_lean
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    demo.demo,
    init.init,
    writes.run,
    writes.load,
    audit.status,
    reads.show,
    reads.log,
    reads.diff,
    reads.totals,
    workbooks.template,
    workbooks.check,
    reads.questions,
    writes.answer,
    reads.unbooked,
    reads.approvals,
    writes.approve,
    writes.reject,
    reads.inputs,
    writes.retract,
    writes.rekey,
    reads.bridge,
    audit.report,
    writes.close,
    writes.reopen,
    audit.verify,
    audit.evidence,
    serve.serve,
    writes.rebuild,
    writes.adopt,
    upkeep.backup,
    upkeep.restore,
    upkeep.vacuum,
):
    # An answer may be a negative amount, which looks like an option.
    app.command(context_settings={"ignore_unknown_options": command is writes.answer})(command)


class EngineChoice(StrEnum):
    AUTO = "auto"
    SAIL = "sail"
    SPARK = "spark"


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
    home: Annotated[
        str,
        typer.Option(
            envvar="SCD2_HOME", metavar="FOLDER", help="Holds inbox/, outbox/, exports/, warehouse/ and runs/."
        ),
    ] = str(DEFAULT_HOME),
    engine: Annotated[
        EngineChoice,
        typer.Option(envvar="SCD2_ENGINE", case_sensitive=False, help="auto takes Sail if the data fits in memory."),
    ] = EngineChoice.AUTO,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The audited Type 2 history of a master table and its change workbooks.

    Exit 0: done. Exit 3: done, and something waits for a person. Exit 2: an input was refused, and retrying is
    pointless. Exit 1: anything else.
    """
    samples = Path(os.environ.get("SCD2_AIRFLOW_HOME") or "airflow-home", "samples")
    is_bare = (config, home) == (DEFAULT_CONFIG, str(DEFAULT_HOME)) and not DEFAULT_HOME.exists()
    if is_bare and samples.is_dir() and context.invoked_subcommand not in ("load", "adopt", "init", "demo"):
        home = str(samples)
        print(printable(f"Using the samples of make airflow, in {home}. --home names another home."), file=sys.stderr)
    context.obj = Settings(config.expanduser(), home, engine.value)


def main() -> None:
    """Run the command, and turn any error into a message and an exit code."""
    if sys.getfilesystemencoding() == "ascii":  # the C locale garbles accents in names, arguments and output
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    keep_lean()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGINT, partial(_interrupt, os.dup(2)))  # stderr is diverted while Spark starts
    try:
        if _wants_json():
            sys.exit(app(standalone_mode=False) or 0)  # so that an error in the arguments comes here too
        app()
    except Scd2Error as error:
        _fail(error, str(error), 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if hasattr(error, "format_message"):  # typer has no public name for the class of its errors
            _fail(error, error.format_message(), 2)
        if os.environ.get("SCD2_DEBUG"):
            raise
        lines = [line for line in str(error).splitlines() if not line.startswith(("\t", "JVM stacktrace"))]
        advice = "Nothing is half applied: remove the cause and run this again. SCD2_DEBUG=1 shows the traceback."
        _fail(error, "\n".join([f"{type(error).__name__}:", *(line[:400] for line in lines[:8]), advice]), 1)


def _wants_json() -> bool:
    words = [word.lower() for word in sys.argv[1:]]
    return "--format=json" in words or ("--format", "json") in pairwise(words)


def _interrupt(stderr: int, *_: object) -> None:
    """Leave at once, as a kill would. The engines' own handlers print pages of traceback."""
    os.write(stderr, b"\nInterrupted. Nothing is half applied: run this again to finish.\n")
    os._exit(130)


def _fail(error: Exception, message: str, code: int) -> None:
    if _wants_json():
        write_result(message, error_object(error, message, code), ObjectFormat.JSON)
    sys.stdout.flush()
    print(printable(message, keep="\n"), file=sys.stderr)
    sys.exit(code)
