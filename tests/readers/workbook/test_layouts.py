"""Sheets and CSV files as people lay them out and programs store them."""

import re

import pytest

from readers.building import (
    SHEET,
    Formula,
    assert_problems,
    changes,
    csv_bytes,
    edited,
    read,
    refusal_of,
    remarks,
    unzipped,
    xlsx,
    zipped,
)

HEADER = ["study_id", "budget_amt", "status"]
ROWS = [HEADER, ["S-1", 5, "Active"], ["S-2", 7]]
CLEAN = [("S-1", "budget_amt", "add", "5"), ("S-1", "status", "set", "Active"), ("S-2", "budget_amt", "add", "7")]
LAYOUTS = {
    "title and margins": [["Budget review"], ["Prepared by", "Finance"], [], *([None, *row] for row in ROWS)],
    "empty rows": [HEADER, [], ROWS[1], [" ", "\u00a0"], ROWS[2]],
    "totals": [*ROWS, ["Grand Total:", 12]],
    "totals with a remark": [[*HEADER, "Remarks"], *ROWS[1:], ["Total", 12, None, "checked"]],
    "subheading and footnote": [HEADER, ["Oncology"], *ROWS[1:], [], ["Approved on Monday"]],
    "header again": [*ROWS[:2], [], ["budget_amt", "study_id"], [7, "S-2"]],
    "two header rows": [["study_id", "budget_amt", "Conduct"], [None, None, "status"], *ROWS[1:]],
    "keys above the others": [["study_id", "Changes"], [None, "budget_amt", "status"], *ROWS[1:]],
    "keys below the others": [[None, "budget_amt", "Conduct"], ["study_id", None, "status"], *ROWS[1:]],
    "a name in two rows": [["study_id", "budget", "status"], [None, "amt"], *ROWS[1:]],
    "a row of units": [HEADER, [None, "(EUR)"], *ROWS[1:]],
    "a dash with no study": [HEADER, [None, "-"], *ROWS[1:]],
    "subtotals": [*ROWS[:2], ["Oncology Total", 5], ROWS[2], ["Subtotal", 7], ["Totaal", 12]],
    "unnamed index": [[None, *HEADER], [0, *ROWS[1]], [1, *ROWS[2]]],
}


@pytest.mark.parametrize("write", [xlsx, csv_bytes])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_clean_result(layout, write):
    assert changes(write(LAYOUTS[layout])) == CLEAN


def test_changes_may_follow_a_cover_and_a_chart_on_several_sheets():
    def add_chart(book, _sheet):
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Changes!$B$2:$B$2"})
        book.add_chartsheet().set_chart(chart)
        book.worksheets().insert(0, book.worksheets().pop())

    data = xlsx([HEADER, ROWS[2]], Cover=[["study_id", "The number of the trial"]], April=ROWS[:2], tweak=add_chart)
    assert changes(data) == CLEAN
    assert remarks(read(data)) == ['The sheet "Cover" has no header row of changes, and is skipped.']


def test_a_sum_of_its_column_is_a_total_but_any_other_amount_needs_a_study():
    assert changes(xlsx([*ROWS, [None, Formula("=SUM(B2:B3)", 0)]])) == CLEAN
    assert changes(xlsx([*ROWS, ["Oncology Total", Formula("=SUBTOTAL(9,B2:B3)", 12)]])) == CLEAN
    assert_problems(xlsx([*ROWS, [None, Formula("=SUM(E4:G4)", 12)]]), {"Changes!A4": "no study"})
    assert changes(xlsx([HEADER, ["Total Knee", 5]])) == [("Total Knee", "budget_amt", "add", "5")]


@pytest.mark.parametrize(
    "tweak",
    [
        lambda book, sheet: sheet.write_blank(1_048_575, 16_383, None, book.add_format({"bold": True})),
        lambda _, sheet: sheet.merge_range("A5:C5", "Approved by Finance"),
        lambda _, sheet: sheet.write_rich_string("C2", "Ac", _.add_format({"bold": True}), "tive"),
        lambda _, sheet: sheet.write_url("C3", "internal:Changes!A1", string=" "),
        lambda _, sheet: (sheet.write("A9", "S-9"), sheet.set_row(8, options={"hidden": True})),
        lambda _, sheet: (sheet.write("E2", "see mail"), sheet.write_formula("F2", "=1/0", None, "#DIV/0!")),
    ],
)
def test_what_changes_nothing_is_harmless(tweak):
    assert changes(xlsx(ROWS, tweak=tweak)) == CLEAN


@pytest.mark.parametrize(
    ("tweak", "expected"),
    [
        (lambda _, sheet: sheet.set_row(2, options={"hidden": True}), {"Changes!A3": "hidden or filtered"}),
        (
            lambda _, sheet: sheet.set_column("B:D", options={"hidden": True}),
            {"Changes!B1": "hidden column", "Changes!C1": "hidden column"},
        ),
        (lambda book, sheet: (book.add_worksheet().activate(), sheet.hide()), {"Changes!A1": "hidden sheet"}),
        (lambda _, sheet: sheet.merge_range("A2:A3", "S-1"), {"Changes!A2": "A2:A3 are merged"}),
        (lambda _, sheet: sheet.merge_range("C2:C3", "Active"), {"Changes!C2": "C2:C3 are merged"}),
        (lambda _, sheet: (sheet.merge_range("B2:B3", 5), sheet.write("B3", 999)), {"Changes!B2": "are merged"}),
        (lambda _, sheet: sheet.write("D3", 40), {"Changes!D3": "under no header"}),
        (lambda book, sheet: sheet.write("B3", 7, book.add_format({"font_strikeout": 1})), {"Changes!B3": "struck"}),
    ],
)
def test_what_the_sender_may_not_mean_is_refused(tweak, expected):
    assert_problems(xlsx(ROWS, tweak=tweak), expected)


def test_formatted_empty_rows_keep_the_others_in_place():
    def band(book, sheet):
        sheet.set_row(1, 30)
        sheet.write_row("A3", ["", "", ""], book.add_format({"bold": True}))

    assert [change.cell for change in read(xlsx([HEADER, [], [], ROWS[2]], tweak=band)).edits] == ["Changes!B4"]


def test_a_row_of_no_height_is_hidden():
    assert_problems(edited(xlsx(ROWS), '<row r="3"', '<row ht="0" r="3"'), {"Changes!A3": "hidden"})


def test_a_hidden_sheet_of_lists_is_skipped():
    def add_lists(book, _sheet):
        lists = book.add_worksheet()
        lists.write_row("A1", ["status", "drug_name"])
        lists.write_row("A2", ["Active", "Alpha"])
        lists.hide()

    assert changes(xlsx(ROWS, tweak=add_lists)) == CLEAN


def test_changes_sorted_above_their_header_are_refused():
    assert_problems(xlsx([*ROWS[1:], HEADER]), {"Changes!A1": "above the header", "Changes!A2": "above the header"})


def test_storage_order_size_tags_and_missing_references_do_not_matter():
    parts = unzipped(xlsx(ROWS))
    xml = parts[SHEET].decode()
    rows = re.findall("<row.*?</row>", xml)
    for stored in (
        xml.replace('ref="A1:C3"', 'ref="A1"'),
        xml.replace("".join(rows), "".join(reversed(rows))),
        re.sub(r' r="\w+"', "", xml),
    ):
        assert stored != xml
        assert changes(zipped(parts | {SHEET: stored})) == CLEAN


def test_an_inline_string_is_read_without_its_stored_number_and_phonetic_guide():
    inline = '<c r="C2" t="inlineStr"><v>1</v><is><r><t>Act</t></r><r><t>ive</t></r><rPh><t>akt</t></rPh></is></c>'
    assert changes(edited(xlsx(ROWS), '<c r="C2" t="s"><v>4</v></c>', inline)) == CLEAN


def with_formula(stored, flagged=True):
    data = xlsx([*ROWS[:2], ["S-2", Formula("=3+4", 7)]])
    data = edited(data, '<c r="B3"><f>3+4</f><v>7</v></c>', f'<c r="B3"{stored}</c>')
    return data if flagged else edited(data, ' fullCalcOnLoad="1"', "", "xl/workbook.xml")


@pytest.mark.parametrize("stored", ["><f>3+4</f>", "><f>3+4</f><v/>", ' t="str"><f>3+4</f>', "><f>3+4</f><v>0</v>"])
@pytest.mark.parametrize("flagged", [True, False])
def test_an_uncalculated_formula_is_neither_blank_nor_zero(stored, flagged):
    assert_problems(with_formula(stored, flagged), {"Changes!B3": "calculated"})


def test_a_calculated_blank_or_zero_is_trusted():
    assert changes(with_formula(' t="str"><f>""</f><v></v>')) == CLEAN[:2]
    calculated = edited(with_formula("><f>3-3</f><v>0</v>", flagged=False), "<v>5</v>", "<f>2+3</f><v>5</v>")
    assert changes(calculated) == [*CLEAN[:2], ("S-2", "budget_amt", "add", "0")]


def test_every_cell_of_an_uncalculated_array_is_refused():
    data = xlsx(ROWS, tweak=lambda _, sheet: sheet.write_array_formula("B2:B3", "{=E2:E3*2}"))
    assert_problems(data, {"Changes!B2": "calculated", "Changes!B3": "calculated"})


def test_a_formula_under_manual_calculation_is_refused():
    data = xlsx([HEADER, ["S-1", Formula("=2+3", 5)]], tweak=lambda book, _: book.set_calc_mode("manual"))
    assert_problems(data, {"Changes!B2": "manual"})


def test_a_formula_of_an_unfinished_calculation_is_refused():
    data = edited(with_formula("><f>3+4</f><v>7</v>"), "<calcPr", '<calcPr calcCompleted="0"', "xl/workbook.xml")
    assert_problems(data, {"Changes!B3": "before its calculation had finished"})


def test_a_link_finds_a_part_with_a_space_in_its_name():
    parts = unzipped(edited(xlsx(ROWS), "sheet1.xml", "my%20s.xml", "xl/_rels/workbook.xml.rels"))
    parts["xl/worksheets/my s.xml"] = parts.pop(SHEET)
    assert changes(zipped(parts)) == CLEAN


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("xl/styles.xml", '<family val="2"/>', '<family val="34"/>'),
        ("xl/styles.xml", "<fill>", "<fill/><fill>"),
        (SHEET, "<pageMargins", '<autoFilter ref="A:x"/><pageMargins'),
        (SHEET, "</row></sheetData>", '<c r="E3" t="b"><v>true</v></c><c r="F3"><v>NaN</v></c></row></sheetData>'),
    ],
)
def test_a_fault_in_what_is_not_read_is_harmless(part, old, new):
    assert changes(edited(xlsx(ROWS), old, new, part)) == CLEAN


@pytest.mark.parametrize("options", [{}, {"constant_memory": True, "in_memory": False}], ids=["shared", "inline"])
@pytest.mark.parametrize(("font", "cause"), [({"font_strikeout": 1}, "struck through"), ({"font_script": 1}, "raised")])
def test_an_amount_that_is_partly_struck_or_raised_is_refused(font, cause, options):
    def write(book, sheet):
        sheet.write("A4", "S-3")
        sheet.write_rich_string("B4", "250", book.add_format(font), "300")

    assert_problems(xlsx(ROWS, tweak=write, options=options), {"Changes!B4": cause})


def test_headers_merged_over_two_rows_are_read():
    def merge(_book, sheet):
        for cells, text in [("A1:A2", "study_id"), ("B1:C1", "budget_amt")]:
            sheet.merge_range(cells, text)

    rows = [[None, None, None, "Conduct"], [None, "add", "set", "status"], ["S-1", 5, None, "Active"], ["S-2", None, 7]]
    assert changes(xlsx(rows, tweak=merge)) == [*CLEAN[:2], ("S-2", "budget_amt", "set", "7")]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff", "sep={}\n", "Review; April, second half\n"])
def test_csv_dialects(delimiter, line_end, start):
    data = start.format(delimiter).encode() + csv_bytes(ROWS, delimiter=delimiter, lineterminator=line_end)
    assert changes(data) == CLEAN


def test_a_quoted_line_break_stays_in_its_row():
    workbook = read(b'study_id, reason, budget_amt\r\nS-1, "Two\r\nlines, ""quoted""", 5\r\nS-2, , 7')
    assert [(each.cell, each.reason) for each in workbook.edits] == [("C2", 'Two\nlines, "quoted"'), ("C3", None)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("S-1,1,200,Active\n", {"D2": "past the last header"}),
        ("S-1,1,200,\n", {"B2": "4 fields and the header 3"}),
        ("S-1,5,Active\nS-2,,Active,\n", {"C3": "4 fields and the header 3"}),
    ],
)
def test_an_unquoted_delimiter_is_refused(rows, expected):
    assert_problems(f"study_id,budget_amt,status\n{rows}".encode(), expected)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_setting(encoding):
    data = "study_id,drug_name\nS-1,Bêta\n".encode(encoding)
    assert "not in the encoding UTF-8" in refusal_of(data)
    assert changes(data, encoding=encoding) == [("S-1", "drug_name", "set", "Bêta")]
