"""Filling in the outbox's questions.xlsx, as a person would."""

from openpyxl import load_workbook


def fill_in(source, target, answers):
    """`answers` maps a question's id to its answer."""
    book = load_workbook(source)
    rows = list(book.worksheets[0].iter_rows())
    header = next(row for row in rows if "answer" in [str(cell.value).lower() for cell in row])
    column = [str(cell.value).lower() for cell in header].index("answer")
    for row in rows:
        for id in answers.keys() & {cell.value for cell in row}:
            row[column].value = answers[id]
    book.save(target)
    return target
