"""Renders the templates. The styles and the script are inside each page, so nothing is served without a login."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_PACKAGE = files("clinical_scd2")
_STYLE = "".join((_PACKAGE / name).read_text("utf-8") for name in ("report/styles/page.css", "web/static/app.css"))
_SCRIPT = (_PACKAGE / "web/static/app.js").read_text("utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


CONTENT_POLICY = (
    f"default-src 'none'; style-src {_allowed(_STYLE)}; script-src {_allowed(_SCRIPT)}; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)


@cache
def templates() -> Environment:
    pages = Environment(
        loader=PackageLoader("clinical_scd2.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    pages.globals.update(style=Markup(_STYLE), script=Markup(_SCRIPT))
    return pages


def message_page(title: str, text: str, links: Sequence[tuple[str, str]] = ()) -> bytes:
    """Return a page that only says something, with `links`, each as its address and its words."""
    return templates().get_template("message.html").render(title=title, text=text, links=links).encode()
