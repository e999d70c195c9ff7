"""What programs put around an export's values, and the columns that are not read as they come."""

import pytest

from clinical_scd2 import InputError
from readers.building import Styled, changes, csv_bytes, problems, read, studies, xlsx

HEADER = ["study_id", "budget", "status"]


@pytest.mark.parametrize(
    "data",
    [
        b'study_id,budget,status\n="0042",5,="010"\n="0043",="7.50",=""\n',
        b'="study_id";="budget";="status"\n="0042";5;="010"\n="0043";7,50;\n\nExported on Monday\n',
        csv_bytes([HEADER, ['="0042"', 5, '="010"'], ['="0043"', 7.5, ""]]),
        csv_bytes([HEADER, ["'0042", 5, "010"], ["\t0043", 7.5, ""]]),
        xlsx([HEADER, ['="0042"', 5, "010"], ["'0043", 7.5, ""]]),
    ],
)
def test_what_guards_a_keys_zeros_is_no_part_of_it(stage, data):
    assert studies(stage(data)) == [["0042", "5", "010"], ["0043", "7.5", None]]


def test_a_workbook_spells_a_guarded_key_as_an_export_does():
    assert [row[0] for row in changes(b'study_id,budget_amt\n="0042",5\n\'0043,7\n')] == ["0042", "0043"]


def test_other_formulas_and_apostrophes_stay_text(stage):
    rows = [["'t Hof", "5", '="a"&"b"'], ["S-2", "7", "'90"]]
    assert studies(stage(csv_bytes([HEADER, *rows]))) == rows


@pytest.mark.parametrize(
    "lines",
    [
        ["|study_id|    budget|status   |", "|S-1     |    100,00|Active   |", "|S-2     |    250,00|         |"],
        [
            "-" * 20,
            "|study_id|budget|status|",
            "|--------|------|------|",
            "|S-1     |   100|Active|",
            "|S-2     |   250|      |",
            "-" * 20,
        ],
        [
            " study_id | budget | status ",
            "----------+--------+--------",
            " S-1      |    100 | Active",
            " S-2      |    250 | ",
            "(2 rows)",
        ],
        ["study_id,budget,status  ", "S-1,100,Active  ", "S-2,250,        "],
    ],
)
def test_the_padding_of_an_aligned_export_is_no_data(stage, lines):
    assert studies(stage("\n".join(lines).encode())) == [["S-1", "100", "Active"], ["S-2", "250", None]]


def test_an_excel_export_may_be_padded_too(stage):
    assert studies(stage(xlsx([["study_id", "status   "], ["S-1", "Active   "]]))) == [["S-1", "Active"]]


def test_spaces_that_align_nothing_are_kept(stage):
    assert studies(stage(b"study_id,status \nS-1,Done \nS-2, Planned\n")) == [["S-1", "Done "], ["S-2", " Planned"]]


@pytest.mark.parametrize("kind", ["date", "timestamp"])
@pytest.mark.parametrize(
    "zeros", ["00.00.0000", "00/00/00", "00000000", "0000-00-00", "0000/00/00", "0000-00-00T00:00:00.000Z", "0"]
)
def test_a_date_that_is_all_zeros_is_null(stage, zeros, kind):
    assert studies(stage(f"study_id;start;status\nS-1;{zeros};{zeros}\n".encode(), {"start": kind})) == [
        ["S-1", None, zeros]
    ]


def test_an_amount_that_is_all_zeros_is_zero(stage):
    assert studies(stage(b"study_id,budget\nS-1,00000000\n")) == [["S-1", "0"]]


@pytest.mark.parametrize("write", [xlsx, csv_bytes])
def test_a_dropped_column_is_not_read(stage, write):
    rows = [["Extracted At", *HEADER], ["09:00", "S-1", 5, "Active"], ["junk", "S-2", 7, "Active"]]
    staged = stage(write([*rows, ["now", "Total", 12, ""]]), {"extracted_at": "date"}, drop_cols=["extracted_at"])
    assert (list(staged[0].columns), studies(staged)) == (HEADER, [["S-1", "5", "Active"], ["S-2", "7", "Active"]])


@pytest.mark.parametrize(
    ("kind", "value", "wider"),
    [
        *[("bigint", "2b", "string"), ("date", "April 2026", "string"), ("boolean", "partly", "string")],
        *[("bigint", "2.5", "decimal(38,10)"), ("date", "2026-04-01 09:30", "timestamp")],
    ],
)
def test_a_value_outside_a_declared_type_names_a_type_that_holds_it(stage, kind, value, wider):
    data = f"study_id,phase\nS-1,{value}\nS-2,{value}\n".encode()
    with pytest.raises(InputError) as raised:
        stage(data, {"phase": kind}, master=None)
    assert str(raised.value).count(f'Set "phase" = "{wider}" under [types]') == 1
    assert stage(data, {"phase": wider}, master=None)[0].rows == 2


def test_no_type_is_suggested_that_would_not_help(stage):
    with pytest.raises(InputError) as additive:
        stage(b"study_id,budget\nS-1,12k\n", additive_cols=["budget"])
    with pytest.raises(InputError) as of_a_table:
        stage(b"study_id,phase\nS-1,2b\n", {"phase": "bigint"})
    assert "[types]" not in f"{additive.value}{of_a_table.value}"


def test_a_workbook_names_the_declared_type_too():
    types = {"study_id": "string", "budget_amt": "int", "status": "bigint"}
    found = problems(read(b"study_id,budget_amt,status\nS-1,1.5,2b\n", types=types, has_declared_types=True))
    assert [place for place, message in found if "[types]" in message] == ["C2"]


@pytest.mark.parametrize("write", [xlsx, csv_bytes])
def test_a_date_that_has_lost_its_format_is_named_as_one(stage, write):
    with pytest.raises(InputError, match="Excel's number for 2025-11-30") as raised:
        stage(write([["study_id", "start"], ["S-1", 45991]]), {"start": "date"}, master=None)
    assert "[types]" not in str(raised.value)
    formatted = xlsx([["study_id", "start"], ["S-1", Styled(45991, "yyyy-mm-dd")]])
    assert studies(stage(formatted, {"start": "date"})) == [["S-1", "2025-11-30"]]
