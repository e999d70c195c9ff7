"""Names, the inbox, and files that cannot be read at all."""

import struct
from datetime import date

import pytest

from clinical_scd2 import InputError
from clinical_scd2.core.location import located
from clinical_scd2.readers.files import files_in_subfolders, inbox_files, read_bytes
from clinical_scd2.readers.names import date_in_name
from readers.building import SHEET, edited, refusal_of, unzipped, xlsx, zipped

GOOD = xlsx([["study_id", "budget_amt"], ["S-1", 5]])
OLE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(500)
ENTITIES = '<!DOCTYPE x [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]>'


@pytest.mark.parametrize(
    "name",
    [
        *["finance_2026-04-13.xlsx", "2026_4_13 v2.csv", "v2_01_2026-04-13.xlsx", "f20260413.xlsx"],
        *["f_20260413093000.csv", "f 2026-04-13T09-30-00.csv", "f 13.04.2026.xlsx", "f_04-13-2026.xlsx"],
        *["f_13042026.xlsx", "f 13 April 2026.xlsx", "f_13Apr2026.xlsx", "April 13th, 2026.xlsx", "f 13-Apr-26.csv"],
        *["PO20240315 budget 2026-04-13.xlsx", "finance20260413.csv", "PO_2026-04-13.csv", "13 avril 2026.xlsx"],
        *["2026-04-13 copy of 20260413.xlsx", "INV-2024-03-15 budget 2026-04-13.xlsx", "FIN-2026-04-13 budget.xlsx"],
        *["invoice-2026-04-13.xlsx", "INV 2026-04-13.xlsx", "EXPO-2026-04-13.xlsx"],
    ],
)
def test_the_date_in_a_name(name):
    assert date_in_name(name) == date(2026, 4, 13)


@pytest.mark.parametrize(
    "name", ["finance.xlsx", "f_2026-04.xlsx", "Q2 April 2026.xlsx", "PO 48211733.csv", "v1.2.2026.csv"]
)
def test_a_name_with_no_day_has_no_date(name):
    assert date_in_name(name) is None


@pytest.mark.parametrize(
    "name",
    [
        "PO20240315 budget",
        "po-20240315",
        "Invoice 20240315",
        "#20240315",
        "WBS15032024",
        "Rechnung_20240315",
        "CTR20240315",
        *["INV-2024-03-15 budget", "INV-2024-03-15", "inv-2024-03-15 budget", "PO_2024_03_15", "PO2024-03-15"],
        *["budget INV-15-03-2024", "#2024-03-15", "REQ-24-03-15"],
    ],
)
def test_the_number_of_an_order_is_no_date(name):
    assert date_in_name(f"{name}.xlsx") is None


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("f_03-04-2026.xlsx", "ambiguous"),
        ("f_26-04-13.xlsx", "ambiguous"),
        ("f_2026-02-30.xlsx", "not a date"),
        ("2026-04-01_to_2026-04-13.xlsx", "more than one date"),
    ],
)
def test_a_doubtful_date_in_a_name_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        date_in_name(name)


def test_a_setting_settles_the_date_in_a_name():
    assert date_in_name("f_03-04-2026.xlsx", "dmy") == date(2026, 4, 3)


def test_the_inbox_has_every_spreadsheet_and_nothing_else(tmp_path):
    spreadsheets = ["a.XLSX", "b.csv", "c.xls", "d.ods", "e.numbers"]
    for name in [*spreadsheets, "~$a.xlsx", ".~lock.b.csv#", "._a.xlsx", "notes.txt", "a.xlsx.part"]:
        (tmp_path / name).touch()
    (tmp_path / "old.xlsx").mkdir()
    assert [path.name for path in inbox_files(tmp_path)] == spreadsheets
    assert inbox_files(tmp_path / "missing", may_be_absent=True) == []


@pytest.mark.parametrize(("name", "may_be_absent"), [("missing", False), ("file", False), ("file", True)])
def test_an_inbox_that_cannot_be_listed_is_never_empty(tmp_path, name, may_be_absent):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot read the folder"):
        inbox_files(tmp_path / name, may_be_absent=may_be_absent)


@pytest.mark.parametrize("url", [False, True])
def test_spreadsheets_in_subfolders_are_named(tmp_path, url):
    inbox = located(f"memory://{tmp_path.name}") if url else tmp_path
    for name in ["top.csv", "april/a.xlsx", "april/read me.txt", "april/late/b.csv", ".trash/c.csv"]:
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (inbox / name).write_bytes(b"x")
    assert [read_bytes(path) for path in inbox_files(inbox)] == [b"x"]
    assert files_in_subfolders(inbox) == ["april/a.xlsx", "april/late/b.csv"]


def test_a_path_that_cannot_be_read_is_refused(tmp_path):
    with (tmp_path / "big.xlsx").open("wb") as stream:
        stream.truncate(51 * 2**20)
    for name, cause in [("big.xlsx", "50 MB"), ("missing.xlsx", "No such file"), (".", "directory")]:
        with pytest.raises(InputError, match=cause):
            read_bytes(tmp_path / name)


UNREADABLE = [
    ("a.xlsx", b"", "empty"),
    ("a.csv", b"\n\n", "empty"),
    ("a.xlsx", xlsx([]), "empty"),
    ("a.xlsx", GOOD[:2000], "truncated"),
    ("a.xlsx", GOOD[:2000].ljust(len(GOOD), b"\0"), "truncated"),
    ("a.xlsx", GOOD[:1000] + bytes(2000) + GOOD[3000:], "half copied"),
    ("a.xlsx", edited(GOOD, "</sheetData>", ""), "damaged"),
    ("a.xlsx", OLE + "EncryptedPackage".encode("utf-16-le"), "password-protected"),
    ("a.xlsx", OLE + zipped({"theme.xml": ""}), "old .xls format"),
    ("a.xls", OLE, ".xls files cannot be read"),
    ("a.ods", GOOD, ".ods files cannot be read"),
    ("a.xlsx", zipped({"content.xml": ""}), "OpenDocument"),
    ("a.xlsx", zipped({"word/document.xml": ""}), "no workbook"),
    ("a.xlsx", b"study_id,budget_amt\n", "name it .csv"),
    ("a.csv", GOOD, "Name it .xlsx"),
    ("a.pdf", b"%PDF", "does not end in"),
    ("a.csv", b"study_id,budget_amt,status\nS-1,500,Active\nS-2,7", "truncated"),
    ("a.csv", b'study_id,status\nS-1,"Act\nS-2,Planned\n', "row 2 has a quote"),
    ("a.csv", b"study_id,budget_amt\nS-1,5\0\0\0", "half copied"),
    ("a.xlsx", edited(GOOD, "<worksheet", f"{ENTITIES}<worksheet"), "entities"),
    ("a.xlsx", edited(GOOD, "<sst", f"{ENTITIES}<sst", "xl/sharedStrings.xml"), "entities"),
    ("a.xlsx", edited(GOOD, "<styleSheet", f"{ENTITIES}<styleSheet", "xl/styles.xml"), "entities"),
]


@pytest.mark.parametrize(("name", "data", "cause"), UNREADABLE, ids=[cause for *_, cause in UNREADABLE])
def test_an_unreadable_file_is_refused_by_its_cause(name, data, cause):
    message = refusal_of(data, name)
    assert message.startswith(f"{name} was not applied") and cause in message


def test_too_many_rows_are_refused_before_they_are_parsed():
    never_well_formed = "<row><c><v>1</v></c></row>" * 200_000 + "<"
    assert "200,000 rows" in refusal_of(edited(GOOD, "</sheetData>", never_well_formed))
    assert "200,000 rows" in refusal_of(b"study_id,budget_amt\n" + b"S-1,5\n" * 200_001)


def test_too_large_an_archive_is_refused_before_it_is_unzipped():
    data = bytearray(GOOD)
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 501 * 2**20)  # the last entry's unzipped size
    assert "500 MB unzipped" in refusal_of(bytes(data))


def test_too_long_a_text_is_refused():
    parts = unzipped(GOOD)
    parts[SHEET] = parts[SHEET].replace(b"<v>5</v>", b"<v>" + b"5" * 2_000_000 + b"</v>")
    assert "characters in a cell" in refusal_of(zipped(parts))
