"""The report as one HTML file that needs no network."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from clinical_scd2.core.text import counted
from clinical_scd2.report import formats, notes
from clinical_scd2.report.model.report import Report
from clinical_scd2.report.model.sums import difference
from clinical_scd2.report.page.data import periods, script_data
from clinical_scd2.report.page.timeline import shown
from clinical_scd2.report.standing import assurance

_STYLES = ("page", "figures", "study", "narrow", "print")
_SCRIPTS = ("common", "money", "address", "pager", "total", "chart", "bridge", "search", "studies", "timeline", "start")


def render_page(report: Report) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    pages.filters.update(label=formats.label, day=formats.day, amount=formats.amount, text=formats.as_text)
    pages.filters.update(
        counted=counted, key=formats.key_text, moment=lambda at: formats.moment(at, report.config.timezone)
    )
    script = _joined("scripts", _SCRIPTS, "js")
    return pages.get_template("page.html").render(
        report=report,
        notes=notes,
        difference=difference,
        shown=shown,
        assurance=assurance(report),
        periods=periods(report),
        listed={version.key for version in report.versions},
        data=script_data(report),
        style=_joined("styles", _STYLES, "css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _joined(folder: str, names: tuple[str, ...], suffix: str) -> str:
    return "\n".join((files(__package__) / folder / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names)
