"""python -m tools.laptop demo|serve|web"""

import sys

import typer

from clinical_scd2.core.errors import Scd2Error
from tools.laptop.demo import demo
from tools.laptop.serve import serve
from tools.laptop.web import web

if __name__ == "__main__":
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.command()(demo)
    app.command()(serve)
    app.command()(web)
    try:
        app()
    except Scd2Error as error:
        sys.exit(str(error))
