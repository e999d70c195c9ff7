"""Defines `scd2 demo`, which runs the job on the shipped samples."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clinical_scd2.cli.options import Settings
from clinical_scd2.cli.output import Format
from clinical_scd2.core.text import printable
from clinical_scd2.shipped import DEFAULT_CONFIG

if TYPE_CHECKING:
    from clinical_scd2.dimension import Dimension

DEMO_HOME = Path("scd2-demo")


def demo(
    context: typer.Context,
    show_only: Annotated[bool, typer.Option("--show-only", hidden=True, help="Only show what is in --home.")] = False,
) -> None:
    """Run the job on the samples, in ./scd2-demo, and show the history."""
    home = Path(context.obj.home) if show_only else DEMO_HOME
    dimension = Settings(DEFAULT_CONFIG, str(home), context.obj.engine).dimension()
    if not show_only:
        from clinical_scd2.run.summary import input_lines
        from clinical_scd2.samples import seed

        seed(dimension.spark, home)
        print(*input_lines(dimension.run()), sep="\n", end="\n\n")
    _show_marked(dimension)
    page = home / "report.html"
    dimension.report(page)
    print(printable(f"\n* changed by the workbook. Explore with: scd2 --home {home} log", keep="\n"))
    print(printable(f"The report is at {page.absolute()}"))


def _show_marked(dimension: "Dimension") -> None:
    """Print the history, with a star beside each study that has several versions."""
    from pyspark.sql import Window
    from pyspark.sql import functions as F

    from clinical_scd2.cli.frames import write_frame
    from clinical_scd2.frames.columns import ACTIVE, END, START, cols

    keys, history_df = dimension.config.keys, dimension.history()  # a Column needs the session that this opens
    mark = F.when(F.count("*").over(Window.partitionBy(*cols(keys))) > 1, "*").alias(" ")
    shown = history_df.select(mark, *cols([*keys, *dimension.config.compare_cols, START, END, ACTIVE]))
    write_frame(shown, [*keys, START], Format.TABLE)
