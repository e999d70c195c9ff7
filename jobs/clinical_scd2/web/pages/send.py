"""The page for sending changes: as a workbook, or as a few typed rows that become one."""

import csv
import json
import re
import secrets
from collections.abc import Callable
from io import BytesIO
from itertools import zip_longest
from typing import NamedTuple

import xlsxwriter
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import col, cols, day, in_force
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.readers.formats.grid import column_letters
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from clinical_scd2.readers.workbook.template import MAX_STUDIES_LISTED, StudyList, template_bytes
from clinical_scd2.report.words import label
from clinical_scd2.web.calls import PageResult, Upload
from clinical_scd2.web.pages.drafts import Draft, own_draft, propose
from clinical_scd2.web.pages.visit import NoPageError, Visit, attachment
from clinical_scd2.web.pages.words import Spelling

_FOUND = 12
_LONGEST_CELL = 1000
_LETTERS = "bcdfghjkmnpqrstvwxz"  # no vowel and no digit, so that a name has no second date


class TypedRow(NamedTuple):
    study: str = ""
    header: str = ""  # such as "budget (add)"
    value: str = ""
    reason: str = ""
    reference: str = ""


def show(visit: Visit) -> PageResult:
    draft = own_draft(visit)
    typed = draft.typed if draft else {}
    return visit.page(
        "send.html",
        rows=_rows(typed) or [TypedRow()],
        headers=_headers(visit),
        earlier={name: values[0] for name, values in typed.items()},
    )


def template(visit: Visit) -> PageResult:
    published = visit.view.published
    schema = WorkbookSchema.of(visit.config, published.replay.index.columns)
    columns = [*schema.keys, *schema.compare_cols]
    listed = published.on(visit.today).select(*cols(columns)).orderBy(*cols(schema.keys)).take(MAX_STUDIES_LISTED + 1)
    # A workbook is known by its name, so two people's templates of one day must differ in it.
    return attachment(_new_name(visit, "changes"), template_bytes(schema, StudyList(visit.today, columns, listed)))


def studies(visit: Visit) -> PageResult:
    """Return, as JSON, the first studies whose key or text holds what was typed. An exact key leads."""
    published, wanted = visit.view.published, F.lit(visit.text("q").lower()[:200])
    index = published.replay.index
    texts = [name for name, kind in index.columns.items() if kind == "string" and name not in index.key_types]
    shown = [*texts[:1], *list(index.additive)[:1]]
    key = F.lower(F.array_join(key_texts(index.key_types), ", "))
    is_found = F.instr(F.concat_ws(" ", key, *[F.lower(col(name)) for name in texts]), wanted) > 0
    found = published.history.where(in_force(day(visit.today)) & is_found)
    ranked = found.orderBy(key != wanted, F.instr(key, wanted) == 0, key).select(
        key_texts(index.key_types), *cols(shown)
    )
    spell = Spelling(visit.config, index)

    def about(name: str, value: object) -> str:
        return spell.amount(value, name) if name in index.additive else spell.text(str(value or ""))[:100]

    listed = [
        {"key": typed_key_text(parts), "about": " · ".join(filter(None, map(about, shown, values)))}
        for parts, *values in ranked.take(_FOUND)
    ]
    return PageResult(json.dumps(listed).encode(), media_type="application/json")


def upload(visit: Visit) -> PageResult:
    name, data = uploaded(visit)
    return propose(visit, Draft(action="send", target=name, data=data))


def uploaded(visit: Visit) -> Upload:
    if not visit.call.upload or not visit.call.upload.name:
        raise NoPageError(400, "No file was chosen", "Go back, and choose a workbook.")
    return visit.call.upload


def typed(visit: Visit) -> PageResult:
    """Make a workbook of the typed rows, so that they are read, kept and corrected like any other."""
    fields = {name: [text.strip() for text in texts] for name, texts in visit.call.fields.items()}
    rows, keys = _rows(fields), visit.config.keys
    if not rows or any(row.header not in _headers(visit) for row in rows):
        raise NoPageError(400, "No change was typed", "Go back, and fill in a study and what changes.")
    if any(len(text) > _LONGEST_CELL for texts in fields.values() for text in texts):
        raise NoPageError(400, "That is too long", f"A field may have {_LONGEST_CELL:,} characters. Shorten it.")
    targets = list(dict.fromkeys(row.header for row in rows))
    shared = {name: visit.text(name) for name in ("effective_date", "requested_by", "approved_by") if visit.text(name)}
    lines = [[*keys, *targets, "reason", "reference", *shared]]
    for row in rows:
        if not row.value:  # in a workbook an empty cell changes nothing, but here it is a slip
            raise NoPageError(400, "A row lacks its amount or value", "Go back, and fill it in.")
        values = [row.value if target == row.header else "" for target in targets]
        lines.append([*key_parts(row.study, len(keys)), *values, row.reason, row.reference, *shared.values()])
    output = BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Changes")
        sheet.set_column(0, len(lines[0]), 28)
        for number, line in enumerate(lines):
            for at, text in ((at, text) for at, text in enumerate(line) if text):
                sheet.write_string(number, at, text)
    fields["columns"] = lines[0]
    return propose(visit, Draft(action="send", target=_new_name(visit, "typed"), data=output.getvalue(), typed=fields))


def typed_place(draft: Draft) -> Callable[[str], str]:
    """Return a function that names a cell as its author knows it: typed rows were never a sheet to them."""
    columns = {column_letters(at): name for at, name in enumerate(draft.typed.get("columns", ()))}

    def place(address: str) -> str:
        cell = re.fullmatch(r"Changes!([A-Z]+)(\d+)", address)
        return f"Row {int(cell[2]) - 1}, {label(columns[cell[1]])}" if cell and cell[1] in columns else address

    return place


def typed_key_text(parts: list[str] | tuple[str, ...]) -> str:
    """Spell a key so that `key_parts` reads it back."""
    return ", ".join(
        '"' + part.replace('"', '""') + '"' if len(parts) > 1 and re.search('[,"]', part) else part for part in parts
    )


def key_parts(text: str, count: int) -> list[str]:
    """Split a typed key into `count` parts. Any surplus stays in the last, where it matches no study."""
    parts = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), []) if count > 1 else [text]
    parts += [""] * (count - len(parts))
    return [*parts[: count - 1], ", ".join(parts[count - 1 :])]


def _rows(fields: dict[str, list[str]]) -> list[TypedRow]:
    rows = (
        TypedRow(*texts) for texts in zip_longest(*(fields.get(name, []) for name in TypedRow._fields), fillvalue="")
    )
    return [row for row in rows if row.study or row.value]


def _headers(visit: Visit) -> dict[str, str]:
    """Return the headers that a typed row may stand under, each with its words."""
    additive = visit.index.additive
    headers = {f"{name} (add)": f"Add to {label(name).lower()}" for name in additive}
    return headers | {f"{name} (set)": f"Set {label(name).lower()}" for name in visit.index.compared}


def _new_name(visit: Visit, stem: str) -> str:
    return f"{stem}_{visit.today}_{''.join(secrets.choice(_LETTERS) for _ in range(5))}.xlsx"
