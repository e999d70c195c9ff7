"""Defines `scd2 demo`, which runs the job on the shipped samples."""

import datetime as dt
import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clinical_scd2.cli.options import ObjectFormatOption, Settings
from clinical_scd2.cli.output import Format, ObjectFormat, write_result
from clinical_scd2.shipped import DEFAULT_CONFIG

if TYPE_CHECKING:
    from clinical_scd2.dimension import Dimension

DEMO_HOME = Path("scd2-demo")


def demo(
    context: typer.Context,
    show_only: Annotated[bool, typer.Option("--show-only", hidden=True, help="Only show what is in --home.")] = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Run the job on the samples, in ./scd2-demo, and show the history."""
    home = Path(context.obj.home) if show_only else DEMO_HOME
    dimension = Settings(DEFAULT_CONFIG, str(home), context.obj.engine).dimension()
    lines = []
    if not show_only:
        from clinical_scd2.run.summary import input_lines
        from clinical_scd2.samples import add_past, seed

        seed(dimension.spark, home)
        logging.disable(logging.INFO)  # only the steps of today's run are worth naming
        add_past(dimension.spark, home)
        logging.disable(logging.NOTSET)
        lines = [*input_lines(dimension.run()), ""]
    page = home.absolute() / "report.html"
    dimension.report(page)
    if form is ObjectFormat.TABLE:
        print(*lines, sep="\n", end="\n" * bool(lines))
        _show_marked(dimension)
    today, scd2 = dimension.config.day_of(dt.datetime.now(dt.UTC)), shlex.join(["scd2", "--home", str(home)])
    days = f"--from {today - dt.timedelta(days=90)} --to {today}"
    ending = [
        "",
        "* changed today by the workbook. The samples also have a past of three months:",
        f"  {scd2} diff {days} --column planned_completion_date",
        f"  {scd2} totals {days} --by therapeutic_area",
        f"The report is at {page}",
    ]
    write_result("\n".join(ending), {"home": home.absolute(), "report": page}, form)


def _show_marked(dimension: "Dimension") -> None:
    """Print the history, with a star beside each study that the latest workbook has changed."""
    from pyspark.sql import Window
    from pyspark.sql import functions as F

    from clinical_scd2.cli.frames import write_frame
    from clinical_scd2.frames.columns import ACTIVE, END, START, cols, day

    keys, published = dimension.config.keys, dimension.published()  # a Column needs the session that this opens
    latest = max((save.date for save in published.replay.index.workbooks), default=dt.date.max)
    mark = F.when(F.max(START).over(Window.partitionBy(*cols(keys))) == day(latest), "*").alias(" ")
    shown = published.history.select(mark, *cols([*keys, *dimension.config.compare_cols, START, END, ACTIVE]))
    write_frame(shown, [*keys, START], Format.TABLE)
