"""Every filled cell ends up used, or named as skipped with its reason. An amount beside a key is never skipped."""

import re
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from clinical_scd2 import InputError
from readers.building import csv_bytes, problems, read, seeded, stage_in, xlsx

MONEY = 7000  # and up: each such amount is another, and is meant for the study in its row
LABELS = ["Amount", "Bedrag", "Extra", "Remarks", "Site", "", "status", "reason"]
WORDS = ["Oncology", "Pilot study", "Total", "Grand Total", "SUM", "Exported on Monday", "see mail", "-"]


@st.composite
def tables(draw, amount_header):
    """Rows of a title, a header, studies, stray words and totals, and the cells of the amounts meant for a study."""
    header = [
        "study_id",
        *draw(st.lists(st.sampled_from([amount_header] * 6 + LABELS), min_size=1, max_size=3, unique=True)),
    ]
    rows = [[word] for word in draw(st.lists(st.sampled_from(WORDS), max_size=2))] + [header]
    meant, sums = set(), [0] * len(header)
    for kind in draw(st.lists(st.sampled_from(["study"] * 4 + ["word", "total", "header", "empty"]), max_size=7)):
        row, number = [""] * len(header), len(rows) + 1
        if kind == "study":
            row[0], at = f"S-{number}", draw(st.integers(1, len(header) - 1))
            if header[at] == amount_header or draw(st.integers(0, 3)) == 0:
                row[at] = MONEY + number
                sums[at] += row[at]
                meant.add((number, at))
            else:
                row[at] = draw(st.sampled_from(["", "Active"]))
        elif kind != "empty":
            row = (
                header
                if kind == "header"
                else [draw(st.sampled_from(WORDS)), *((kind == "total" and each) or "" for each in sums[1:])]
            )
        rows.append(row)
    margin = draw(st.sampled_from([0, 0, 1]))
    rows = [[draw(st.sampled_from(["", "x"]))] * margin + row for row in rows]
    return rows, {(number, at + margin) for number, at in meant}


def position(place):
    letter, number = re.search(r"([A-Z])(\d+)$", place).groups()
    return int(number), ord(letter) - ord("A")


def named(findings):
    """The rows and the columns that the notes name."""
    rows, columns = set(), set()
    for finding in findings:
        number, at = position(finding.place)
        if finding.code in ("column_kept_as_note", "margin_skipped"):
            columns.add(at)
        else:
            runs = [list(map(int, run.split("-"))) for run in finding.facts.get("others", ())]
            rows |= {number, *(each for run in runs for each in range(run[0], run[-1] + 1))}
    return rows, columns


def filled_cells(rows):
    return {
        (number, at)
        for number, row in enumerate(rows, 1)
        if "study_id" not in row
        for at, cell in enumerate(row)
        if cell
    }


@seeded(300)
@given(tables("budget_amt"), st.sampled_from([csv_bytes, csv_bytes, xlsx]))
def test_in_a_workbook(table, write):
    rows, meant = table
    try:
        reading = read(write(rows))
    except InputError:
        return
    if not problems(reading):
        edited = {position(edit.cell) for edit in reading.edits}
        used = edited | set(map(position, reading.studies))
        used |= {
            (number, at)
            for number, at in filled_cells(rows)
            for edit in reading.edits
            if position(edit.cell)[0] == number and edit.reason == str(rows[number - 1][at])
        }
        skipped_rows, skipped_columns = named(reading.findings)
        assert meant <= edited
        assert not {
            (row, at) for row, at in filled_cells(rows) - used if row not in skipped_rows and at not in skipped_columns
        }


@seeded(150)
@given(tables("budget"), st.sampled_from([csv_bytes, csv_bytes, xlsx]))
def test_in_an_export(table, write):
    rows, meant = table
    with tempfile.TemporaryDirectory() as folder:
        try:
            staged, found = stage_in(Path(folder), write(rows))
        except InputError:
            return
    values = {row[1]: row[2:] for row in found}
    skipped_rows, skipped_columns = named(staged.findings)
    assert all(str(rows[number - 1][at]) in values[number] for number, at in meant)
    for number, at in filled_cells(rows):
        assert str(rows[number - 1][at]) in values.get(number, ()) or number in skipped_rows or at in skipped_columns
