"""python -m tools.laptop demo|serve"""

import sys

import typer

from clinical_scd2.core.errors import Scd2Error
from tools.laptop.demo import demo
from tools.laptop.serve import serve

if __name__ == "__main__":
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.command()(demo)
    app.command()(serve)
    try:
        app()
    except Scd2Error as error:
        sys.exit(str(error))
