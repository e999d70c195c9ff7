"""Reads answers as people give them: in a filled-in questions.xlsx, or on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from io import BytesIO
from typing import NamedTuple
from zipfile import ZipFile

from clinical_scd2.core.findings import Finding, about, refused
from clinical_scd2.core.people import is_same_login
from clinical_scd2.core.text import name_form
from clinical_scd2.readers.errors import CellError, FileError
from clinical_scd2.readers.files import ZIP_START, is_excel
from clinical_scd2.readers.formats.delimited import read_csv
from clinical_scd2.readers.formats.grid import Cell, Row, Sheet, Unreadable, is_blank, trim
from clinical_scd2.readers.formats.units import Currencies
from clinical_scd2.readers.tables.cell_kinds import is_null_mark
from clinical_scd2.readers.values.cells import shown, value_reader
from clinical_scd2.readers.values.conventions import Conventions
from clinical_scd2.rules.question import NO, YES
from clinical_scd2.wording.findings import RefusalError

# The headers that are read. A file that has COVERS is a sheet of questions.
ID, ANSWER, REASON, BY, COVERS = "id", "answer", "reason", "answered by", "scd2 check code"
APPROVED_BY = "approved by"
# The sheet's header for each detail that `required` may name. An answer has the date and reference of its question.
REQUIRED = {"reason": REASON, "requested_by": BY, "approved_by": APPROVED_BY}
FOR_ALL = "answer for all"  # heads the one row that stands for every answer left empty

_WORDS = dict.fromkeys(["yes", "y", "ja", "j", "oui"], YES) | dict.fromkeys(["no", "n", "nee", "nein", "non"], NO)
_BYTES_SEARCHED = 2**18  # of each part: a header comes early


class AnswerRow(NamedTuple):
    id: str
    verdict: str
    covers: str  # as it was when the sheet was written
    reason: str
    by: str
    cell: str


@dataclass
class AnswerSheet:
    verdicts: list[AnswerRow] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def parse_verdict(given: str | Decimal | float, decimal_mark: str | None = None) -> str:
    """Read an answer as YES, NO or plain digits, or raise RefusalError."""
    if isinstance(given, bool):
        return YES if given else NO
    if not isinstance(given, str):
        given, decimal_mark = f"{Decimal(str(given)):f}", "."
    try:
        return _verdict(given, Conventions(list, list, decimal_mark))
    except CellError as error:
        raise RefusalError([error.finding()]) from None


def read_answers(
    name: str, data: bytes, decimal_mark: str | None = None, encoding: str = "utf-8", required: Sequence[str] = ()
) -> AnswerSheet | None:
    """Return the filled rows of a sheet of questions, or None if the file is something else."""
    if not _has_mark(data):
        return None
    from clinical_scd2.readers.formats.xlsx.book import read_xlsx  # openpyxl is slow to import

    try:
        sheets = read_xlsx(data) if is_excel(name, data[:8]) else [read_csv(data, encoding, [ID, ANSWER, COVERS])]
    except FileError as error:
        return AnswerSheet(findings=about(name, [error.finding()]))
    if not (tables := [table for sheet in sheets if (table := _table(sheet, COVERS))]):
        return None
    found = AnswerSheet()
    blanket = next((table for sheet in sheets if (table := _table(sheet, FOR_ALL)) and table.rows), None)
    for table in tables:
        _read_table(table, blanket, decimal_mark, [REQUIRED[name] for name in required if name in REQUIRED], found)
    first: dict[str, AnswerRow] = {}
    for row in found.verdicts:
        if (other := first.setdefault(row.id, row)).verdict != row.verdict:
            found.findings.append(refused("answers_differ", row.cell, id=row.id, other=other.cell))
    once = {(finding.code, finding.place): finding for finding in found.findings}
    return AnswerSheet(list(first.values()), about(name, once.values()))


def _has_mark(data: bytes) -> bool:
    if not data.startswith(ZIP_START):
        return COVERS.encode() in data[:_BYTES_SEARCHED]
    try:
        with ZipFile(BytesIO(data)) as archive:
            parts = [part for part in archive.namelist() if part.lower().endswith(("sharedstrings.xml", "sheet1.xml"))]
            return any(COVERS.encode() in archive.open(part).read(_BYTES_SEARCHED) for part in parts[:4])
    except Exception:  # the reader of workbooks says what is wrong with it
        return False


class _Table(NamedTuple):
    sheet: Sheet
    columns: dict[str, int]
    rows: list[Row]

    def cell(self, row: Row, header: str) -> Cell | None:
        cell = row.cells.get(self.columns.get(name_form(header), -1), "")
        return None if is_blank(cell) else cell

    def text(self, row: Row, header: str) -> str:
        return "" if (cell := self.cell(row, header)) is None else trim(shown(cell))

    def place(self, row: Row, header: str) -> str:
        return self.sheet.place(row.number, self.columns[name_form(header)])


def _table(sheet: Sheet, mark: str) -> _Table | None:
    """Return the rows around the header that has `mark`. A sort may have moved the header among them."""
    for header in sheet.rows:
        if mark in header.cells.values():
            columns = {name_form(shown(cell)): at for at, cell in reversed(header.cells.items())}
            rows = [row for row in sheet.rows if row is not header and not all(map(is_blank, row.cells.values()))]
            return _Table(sheet, columns, [row for row in rows if mark == COVERS or row.number > header.number])
    return None


def _read_table(
    table: _Table, blanket: _Table | None, decimal_mark: str | None, required: Sequence[str], found: AnswerSheet
) -> None:
    if missing := [header for header in (ID, ANSWER, *required) if name_form(header) not in table.columns]:
        found.findings.append(refused("answers_column_missing", columns=missing))
        return
    typed = [table.cell(row, ANSWER) or "" for row in table.rows]
    conventions = Conventions(typed.copy, list, decimal_mark, delimiter=table.sheet.delimiter)
    for row in table.rows:
        id, covers = table.text(row, ID).lower(), table.text(row, COVERS)
        source, at, header = table, row, ANSWER
        if table.cell(row, ANSWER) is None and blanket and id and not row.hidden:
            source, at, header = blanket, blanket.rows[0], FOR_ALL
        if (cell := source.cell(at, header)) is None or not (id or covers or table.text(row, "question")):
            continue
        try:
            if not (id and covers):
                raise CellError("answer_row_incomplete", id=ID, covers=COVERS)
            verdict = _verdict(cell, conventions)
        except CellError as error:
            found.findings.append(error.finding(source.place(at, header)))
            continue
        details = {
            name: table.text(row, name) or (blanket.text(blanket.rows[0], name) if blanket else "")
            for name in REQUIRED.values()
        }
        reason, by, approver = details.values()
        for name in (name for name in required if not details[name] or is_null_mark(details[name])):
            found.findings.append(refused("answer_detail_empty", table.place(row, name), column=name))
        if approver and is_same_login(approver, by):
            found.findings.append(refused("approver_is_requester", table.place(row, ANSWER), text=approver))
        reason = f"{reason} (approved by {approver})".lstrip() if approver else reason
        found.verdicts.append(AnswerRow(id, verdict, covers, reason, by, table.place(row, ANSWER)))


def _verdict(cell: Cell, conventions: Conventions) -> str:
    if isinstance(cell, str) and (word := _WORDS.get(trim(cell).rstrip(".!").casefold())):
        return word
    if not isinstance(cell, Unreadable) and not any(char.isdigit() for char in shown(cell)):
        raise CellError("not_an_answer", text=shown(cell))
    try:  # as money first, which settles that 1,200 is no fraction
        return value_reader(ANSWER, "decimal(38,2)", conventions, Currencies())(cell)
    except CellError as error:
        if error.code != "number_too_fine":
            raise
        return value_reader(ANSWER, "double", conventions, Currencies())(cell)
