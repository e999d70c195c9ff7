import csv
from datetime import date

import pytest

from clinical_scd2 import InputError
from clinical_scd2.readers.export import table as batches
from readers.building import Formula, Styled, csv_bytes, shared, studies, xlsx

HEADER = ["study_id", "budget", "status"]
ROWS = [HEADER, ["S-1", 5.5, "Active"], ["S-2", None, "NA"]]
CLEAN = [["S-1", "5.5", "Active"], ["S-2", None, "NA"]]


def test_headers_take_known_spellings_and_values_their_types(stage):
    data = b"Studies\n Title ,STUDY ID,Budget,first visit\n"
    data += b'" Two\r\nlines ", S-1\xc2\xa0,"1,200.50",11 Apr 2026\n\n ,S-2, ,\n'
    result, rows = stage(data, {"First_Visit": "date"})
    assert result.columns == {"Title": "string", "study_id": "string", "budget": "decimal(18,2)", "First_Visit": "date"}
    assert rows == [[7, 3, " Two\r\nlines ", "S-1", "1200.5", "2026-04-11"], [7, 5, " ", "S-2", None, None]]
    assert (result.rows, result.place(5)) == (2, "B5")


def test_excel_cells_become_text_as_they_are_shown(stage):
    rows = [[*HEADER, "start"], [Styled(42, "0000"), 0.1 + 0.2, 3.0, date(2026, 4, 11)]]
    staged = stage(xlsx(rows, Cover=[["Portfolio"]], Sites=[["study_id", "site"], ["S-1", "Leiden"]]))
    assert (studies(staged), staged[0].place(2)) == ([["0042", "0.3", "3", "2026-04-11"]], "Changes!A2")


@pytest.mark.parametrize("write", [xlsx, csv_bytes])
@pytest.mark.parametrize(
    "rows",
    [
        [["Portfolio"], [], *([None, *row] for row in ROWS)],
        [HEADER, ROWS[1], ["", "", ""], HEADER, ROWS[2]],
        [*ROWS, ["Total", 5.5, ""]],
        [*ROWS, ["Exported on Monday", "", ""], [], ["Page 1"]],
        [HEADER, *([*row, ""] for row in ROWS[1:])],
    ],
)
def test_a_layout_gives_the_clean_result(stage, rows, write):
    assert studies(stage(write(rows))) == CLEAN


def test_a_study_may_be_called_total_or_have_only_a_key(stage):
    rows = [HEADER, ["Total", 5, "Active"], ["S-2", "", ""]]
    rows += [["Aspirin", "", ""], ["Vitamin C", "", ""]]
    assert [study[0] for study in studies(stage(csv_bytes(rows)))] == ["Total", "S-2", "Aspirin", "Vitamin C"]


def test_plain_columns_come_out_canonical_and_an_impossible_date_is_caught(stage):
    data = b"study_id,budget,start\nS-1,100.00,2026-04-11\nS-2,-10.50,\nS-3,0.05,\nS-4,,\n"
    expected = [["100", "2026-04-11"], ["-10.5", None], ["0.05", None], [None, None]]
    assert [study[1:] for study in studies(stage(data, {"start": "date"}))] == expected
    with pytest.raises(InputError, match=r"C2 .* is not a date"):
        stage(data.replace(b"04-11", b"02-30"), {"start": "date"})


def test_a_space_after_each_delimiter_is_no_part_of_the_text(stage):
    assert studies(stage(b"study_id, budget, status\nS-1, 5.5, Active\nS-2, , NA\n")) == CLEAN


def test_a_later_batch_settles_an_earlier_value(stage, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_PER_BATCH", 1)
    data = b"study_id;budget;start\nS-1;1.200;03/04/2026\nS-2;7;\nS-3;7,50;13/04/2026\n"
    expected = [["S-1", "1200", "2026-04-03"], ["S-2", "7", None], ["S-3", "7.5", "2026-04-13"]]
    assert studies(stage(data, {"start": "date"})) == expected


REFUSED = [
    (b"", "empty"),
    (b"study_no,budget\nS-1,5\n", 'lacks the key column study_id. Did you mean "study_no"?'),
    (b"study_id,budget\n\n", "no rows"),
    (b"study_id,budget,Budget\nS-1,5,6\n", 'C1  "Budget" is also the header of column B'),
    (b"study_id,,budget\nS-1,x,6\n", "B1  this column has values but no header"),
    (b"study_id,budget\n ,5\nS-2,12k\n", 'A2  the key study_id is empty.*\n  B3  "12k" is not an amount'),
    (b"study_id,budget,status\nS-1,5,Active\nS-2,7", "C3  the row ends here"),
    (b"study_id,budget,status\nS-1,1,200,Active\n", "D2  this field is past the last header"),
    (b"study_id,budget,status\nS-1,1,200,\nS-2,5,\n", "D2  this field is past the last header"),
    (b"S-1,5\nstudy_id,budget\nS-2,7\n", "A1  this row looks like a study"),
    (b"study_id,status\n" + b"S-1,Active\n" * 9000 + b"S-2,B\xeata\n", "not in the encoding UTF-8"),
    (xlsx([HEADER, ["S-1", 5, Formula("=A1", 0)]]), "Changes!C2  the formula"),
    (xlsx(ROWS, tweak=lambda _, sheet: sheet.set_row(1, options={"hidden": True})), "Changes!A2  this row is hidden"),
    (xlsx(ROWS, tweak=lambda _, sheet: sheet.merge_range("C2:C3", "Active")), "C2:C3 are merged"),
    (xlsx(ROWS, Older=ROWS), "could each be the master"),
]


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_faulty_export_is_refused_and_leaves_no_file(stage, tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        stage(data)
    assert not (tmp_path / "staged.parquet").exists()


def test_a_real_registry_export_is_kept_exactly(stage):
    path = shared("data/registry") / "studies_2020-08-12.csv"
    with path.open(encoding="utf-8", newline="") as stream:
        expected = [[field or None for field in row] for row in csv.reader(stream)][1:]
    assert studies(stage(path.read_bytes(), {"Enrollment": "int"}, keys=["NCT Number"])) == expected
