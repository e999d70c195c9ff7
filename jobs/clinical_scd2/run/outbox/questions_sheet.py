"""Writes questions.xlsx, which has the open questions for people who answer through the inbox."""

import datetime as dt
import math
from collections.abc import Sequence
from decimal import Decimal
from io import BytesIO
from typing import Any

import xlsxwriter

from clinical_scd2.core.text import name_form, printable
from clinical_scd2.readers.answers import ANSWER, APPROVED_BY, BY, COVERS, FOR_ALL, ID, REASON
from clinical_scd2.rules.question import NO, YES, Question
from clinical_scd2.wording.questions import question_text

_HOW_TO = (
    "Under answer, choose yes (the money is included, and counts once) or no (it is separate money), or type "
    "the amount that is included.\nA row left empty stays open. To give many rows one answer, use the sheet "
    "All at once. Then save this file and put it in the inbox."
)
_HOW_TO_ANSWER_ALL = (
    "To give many questions the same answer, fill in the yellow row below.",
    "It counts for every row of the sheet Questions that has no answer of its own and that no filter hides.",
)
_QUESTION_WIDTH = 80
_CREATED = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)  # so that the same questions give the same bytes


def questions_workbook(questions: Sequence[Question], key_names: Sequence[str], required: Sequence[str] = ()) -> bytes:
    details = [REASON, BY, *[APPROVED_BY] * ("approved_by" in required)]
    output = BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        top = {"valign": "top", "text_wrap": True, "bottom": 1, "bottom_color": "#D9D9D9"}
        heading, right = {"bold": True, "font_color": "white", "bg_color": "#1F3864"}, {"align": "right", "indent": 2}
        styles = {
            "heading": heading,
            "amount heading": heading | right,
            "text": top,
            "faint": top | {"font_color": "#7F7F7F"},
            "date": top | {"num_format": "yyyy-mm-dd", "align": "left"},
            "amount": top | right | {"num_format": "#,##0.00"},
            "typed": top | {"bg_color": "#FFF2CC", "left": 1, "left_color": "#D9D9D9"},
        }
        formats = {name: book.add_format(style) for name, style in styles.items()}
        _write_questions(book.add_worksheet("Questions"), formats, questions, key_names, details)
        _write_for_all(book.add_worksheet("All at once"), formats, details)
    return output.getvalue()


def _write_questions(
    sheet: Any, formats: dict[str, Any], questions: Sequence[Question], key_names: Sequence[str], details: Sequence[str]
) -> None:
    own = [
        ("question", _QUESTION_WIDTH, "text"),
        (ANSWER, 12, "typed"),
        *[(name, 24 if name == REASON else 16, "typed") for name in details],
        ("column", 14, "text"),
        ("date", 12, "date"),
        ("amount", 20, "amount"),
        *[(name, 20, "amount") for name in ("master before", "master after", "open", "total if yes", "total if no")],
        ("references", 24, "text"),
        ("about", 30, "text"),
        (ID, 16, "faint"),
        (COVERS, 20, "faint"),
    ]
    taken = {name_form(header) for header, _, _ in own}
    columns = [(f"{name} (study)" if name_form(name) in taken else name, 14, "text") for name in key_names] + own
    for at, (header, width, style) in enumerate(columns):
        sheet.set_column(at, at, width)
        sheet.write_string(0, at, printable(header), formats["amount heading" if style == "amount" else "heading"])
    for row, question in enumerate(questions, 1):
        text = question_text(question)
        figures = question.amount, question.master_before, question.master_after, question.open
        totals = question.total_if_yes, question.total_if_no
        about = question.references, question.subject.source, question.id, question.covers
        typed = [None] * (1 + len(details))
        for at, value in enumerate(
            [*question.keys, text, *typed, question.column, question.date, *figures, *totals, *about]
        ):
            _write(sheet, row, at, value, formats[columns[at][2]])
        sheet.set_row(row, min(15 * math.ceil(len(text) / _QUESTION_WIDTH) + 5, 400))
    # The how-to floats above the headers, so that they stay in the first row, where sorting expects them.
    sheet.set_row_pixels(0, 72)
    box = {"width": 1000, "height": 48, "font": {"size": 10}, "fill": {"color": "#DDEBF7"}, "object_position": 3}
    sheet.insert_textbox(0, 0, _HOW_TO, box)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(questions), len(columns) - 1)
    _offer_answers(sheet, 1, max(len(questions), 1), len(key_names) + 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)


def _write_for_all(sheet: Any, formats: dict[str, Any], details: Sequence[str]) -> None:
    sheet.hide_gridlines(2)
    sheet.set_column(0, len(details), 30)
    for row, line in enumerate(_HOW_TO_ANSWER_ALL):
        sheet.write_string(row, 0, line)
    for at, header in enumerate((FOR_ALL, *details)):
        sheet.write_string(3, at, header, formats["heading"])
        sheet.write_blank(4, at, None, formats["typed"])
    _offer_answers(sheet, 4, 4, 0)


def _offer_answers(sheet: Any, first_row: int, last_row: int, column: int) -> None:
    choice = {"validate": "list", "source": [YES, NO], "show_error": False}  # so that an amount can be typed too
    sheet.data_validation(first_row, column, last_row, column, choice)


def _write(sheet: Any, row: int, column: int, value: str | Decimal | dt.date | None, style: Any) -> None:
    if isinstance(value, str):
        sheet.write_string(row, column, printable(value), style)
    elif isinstance(value, Decimal):
        sheet.write_number(row, column, float(value), style)
    elif value:
        sheet.write_datetime(row, column, value, style)
    else:
        sheet.write_blank(row, column, None, style)
