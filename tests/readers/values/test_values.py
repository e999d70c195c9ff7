from datetime import date, datetime

import pytest

from readers.building import (
    SHAPE,
    Formula,
    Styled,
    assert_problems,
    changes,
    csv_bytes,
    edited,
    problems,
    read,
    xlsx,
)


def budgets(*cells):
    return [["study_id", "budget_amt"], *(["S-1", cell] for cell in cells)]


def values(data, **shape):
    return [change[-1] for change in changes(data, **shape)]


def typed(type_):
    return {"types": SHAPE.types | {"status": type_}}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (1200, "1200"),
        (0, "0"),
        (0.1 + 0.2, "0.3"),
        (274.65999999999997, "274.66"),
        (1000.1 - 1000, "0.1"),
        (12345678901234.56, "12345678901234.56"),
        ("274.65999999999997", "274.66"),
        ("9999999999999999.99", "9999999999999999.99"),
        (" +1,200.50\u00a0", "1200.5"),
        ("1,200", "1200"),
        ("1.234.567,89", "1234567.89"),
        ("1\u202f200,5", "1200.5"),
        ("1'200.50", "1200.5"),
        ("12,34,567.00", "1234567"),
        ("12,5", "12.5"),
        (".5", "0.5"),
        ("(1,200.00)", "-1200"),
        ("$ (75.10)", "-75.1"),
        ("\u2212300", "-300"),
        ("300-", "-300"),
        ("€ 300,-", "300"),
        ("-300 EUR", "-300"),
        ("'-47.50", "-47.5"),
        ('="47.50"', "47.5"),
        ("7.5E+01", "75"),
        ("１２００．５０", "1200.5"),
        (Styled(45000, "#,##0.00 USD"), "45000"),
        (Styled(-5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'), "-5"),
        (Formula("=2+3", 5), "5"),
    ],
)
def test_an_amount_is_read_as_written(cell, expected):
    assert values(xlsx(budgets(cell))) == [expected]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *((text, "not an amount") for text in ["12k", "nan", "1_000", "1,2,3", "--5", "(5", "(-5)", "5 MIO", "$5 €"]),
        (True, "TRUE is not an amount"),
        (date(2026, 4, 1), "the date 2026-04-01 is not an amount"),
        ("5%", "percentage"),
        (Styled(0.075, "0.0%"), "percentage"),
        (Styled(12_500_000, '#,##0,," M"'), "scaled"),
        (Styled(12, '0"k"'), "scaled"),
        *((Styled(12, f'#,##0 "{unit}"'), "scaled") for unit in ["TEUR", "T€", "Tsd. €", "€m", "kCHF", "Mio. EUR"]),
        (Styled(12, ";;;"), "hides"),
        (Styled(0.5, "[h]:mm"), "time"),
        (1.005, "more decimals"),
        (1.0000001, "more decimals"),
        (100 / 3, "more decimals"),
        ("1234.567", "more decimals"),
        ("1.005", "could be 1005 or 1.005"),
        ("10000000000000000", "too large"),
        (1234567890123456, "only 15 digits"),
        ("1.23457E+11", "lost digits"),
        (Formula("=1/0", "#DIV/0!"), "the error #DIV/0!"),
        (Formula("=2+3", 0), "not calculated"),
    ],
)
def test_a_doubtful_amount_is_refused(cell, cause):
    assert_problems(xlsx(budgets(cell)), {"Changes!B2": cause})


def test_other_amounts_or_a_setting_settle_the_decimal_mark():
    assert values(csv_bytes(budgets("1.200", "7,50"))) == ["1200", "7.5"]
    assert values(csv_bytes(budgets("1.200", "7.50"))) == ["1.2", "7.5"]
    assert values(csv_bytes(budgets("1.200")), decimal_mark=",") == ["1200"]


def test_a_separator_that_nothing_settles_is_refused():
    assert_problems(csv_bytes(budgets("1,200"), delimiter=";"), {"B2": "ambiguous"})
    assert_problems(csv_bytes(budgets("1,200", "7,50", "7.50")), {"B2": "ambiguous"})
    assert_problems(csv_bytes(budgets("1.200", "7.50")), {"B2": "ambiguous"}, decimal_mark=",")
    assert_problems(csv_bytes(budgets("1,200")), {"B2": "ambiguous"}, types=SHAPE.types | {"budget_amt": "double"})


def test_currencies_may_not_mix_in_formats_text_sheets_or_a_currency_column():
    euros = Styled(5, "[$€-413] #,##0.00")
    assert values(xlsx(budgets(euros, "EUR 6", 7))) == ["5", "6", "7"]
    assert_problems(xlsx(budgets(euros, Styled(6, "[$CHF] #,##0.00"))), {"Changes!B3": "CHF"})
    assert_problems(xlsx(budgets("$6"), Europe=budgets(euros)), {"Changes!B2": "one currency"})
    assert_problems(b"study_id,budget_amt,Currency\nS-1,5,eur\nS-2,5,USD\n", {"C3": "one currency"})


def test_an_accounting_dash_adds_nothing_and_sets_nothing():
    assert changes(csv_bytes(budgets(" -   "))) == []
    assert_problems(b"study_id,budget_amt (set)\nS-1,-\n", {"B2": "not an amount"})


@pytest.mark.parametrize(
    ("type_", "cell", "expected"),
    [
        ("string", "NA", "NA"),
        ("string", "None", "None"),
        ("string", "=1+1", "=1+1"),
        ("string", "#N/A", "#N/A"),
        ("string", "Aspirin\r", "Aspirin"),
        ("string", "a_x000D_b", "a_x000D_b"),
        ("string", 3.0, "3"),
        ("string", True, "TRUE"),
        ("string", " (Clear) ", None),
        ("boolean", "Yes", "true"),
        ("boolean", False, "false"),
        ("tinyint", "-128", "-128"),
        ("bigint", "9223372036854775807", "9223372036854775807"),
        ("double", "1e-7", "0.0000001"),
        ("double", "1.234", "1.234"),
        ("decimal(38,18)", 0.1 + 0.2, "0.3"),
        ("date", "11 Apr 2026", "2026-04-11"),
        ("timestamp", datetime.fromisoformat("2026-04-11 09:30:05"), "2026-04-11 09:30:05+00:00"),
        ("timestamp", "2026-04-11T09:30:00.25Z", "2026-04-11 09:30:00.250000+00:00"),
        ("timestamp", "01JAN2024:12:34:56", "2024-01-01 12:34:56+00:00"),
        ("timestamp", "01-JAN-24 01.34.56.000000000 PM", "2024-01-01 13:34:56+00:00"),
        *(("date", text, "2026-10-13") for text in ["13-okt-2026", "13. Oktober 2026", "13 de octubre de 2026"]),
        *(("date", text, "2026-08-01") for text in ["1er août 2026", "samedi, 1 août 2026", "1 августа 2026"]),
        ("date", "01AUG2026:00:00:00", "2026-08-01"),
        ("timestamp_ntz", "4/13/2026 12:05 AM", "2026-04-13 00:05:00"),
    ],
)
def test_a_value_takes_its_columns_type(type_, cell, expected):
    assert values(xlsx([["study_id", "status"], ["S-1", cell]]), **typed(type_)) == [expected]


@pytest.mark.parametrize(
    ("type_", "cell", "cause"),
    [
        ("string", "Aspirin\nForte", "line break"),
        ("boolean", "maybe", "neither true nor false"),
        ("tinyint", 128, "too large"),
        ("int", 1.5, "more decimals"),
        ("decimal(2,2)", 1, "too large"),
        ("float", "1e39", "too large"),
        ("date", "2026-04-11 09:30", "has a time"),
        ("timestamp_ntz", "2026-04-11 09:30+02:00", "time zone"),
        ("array<string>", "a", "cannot hold"),
    ],
)
def test_a_value_that_its_column_cannot_hold_is_refused(type_, cell, cause):
    assert_problems(xlsx([["study_id", "status"], ["S-1", cell]]), {"Changes!B2": cause}, **typed(type_))


@pytest.mark.parametrize(
    ("type_", "cell", "expected"),
    [
        ("string", "\ufeff s-1\u00a0\u200b", "s-1"),
        ("string", 1042.0, "1042"),
        ("string", "007", "007"),
        ("string", Styled(123, "0000000"), "0000123"),
        ("string", Styled(42, '"ST-"0000'), "ST-0042"),
        ("string", Styled(42, '"K-"0000'), "K-0042"),
        ("string", Styled(1234567, "00\\-0000"), "123-4567"),
        ("string", Styled(1042, "#,##0"), "1042"),
        ("int", Styled(7, "000"), "7"),
        ("int", "007", "7"),
    ],
)
def test_a_key_is_read_as_it_is_seen(type_, cell, expected):
    data = xlsx([["study_id", "status"], [cell, "Active"]])
    assert changes(data, types=SHAPE.types | {"study_id": type_}) == [(expected, "status", "set", "Active")]


def dated(*cells):
    return [["study_id", "budget_amt", "effective_date"], *(["S-1", 1, cell] for cell in cells)]


def days(data, **shape):
    workbook = read(data, **shape)
    assert problems(workbook) == []
    return [str(change.effective_date) for change in workbook.edits]


@pytest.mark.parametrize(
    "cell",
    [
        date(2026, 4, 13),
        datetime.fromisoformat("2026-04-13 23:59:59"),
        20260413,
        *["2026-04-13", "2026/4/13", "2026-04-13T00:00:00", "13/04/2026", "4/13/26", "13.04.2026", "13-04-2026"],
        *["April, 13 2026", "13-Apr-26", "13APR2026", "April 13th, 2026", "Monday, 13 April 2026", "2026年4月13日"],
    ],
)
def test_a_date_is_read_in_the_usual_spellings(cell):
    assert days(xlsx(dated(cell))) == ["2026-04-13"]


def test_a_time_without_a_zone_is_in_the_dimensions():
    cells = ["2026-04-01 23:30:00", datetime.fromisoformat("2026-01-05 08:00"), "2026-04-01T23:30:00Z"]
    data = xlsx([["study_id", "status"], *([f"S-{at}", cell] for at, cell in enumerate(cells))])
    expected = ["2026-04-01 23:30:00+02:00", "2026-01-05 08:00:00+01:00", "2026-04-01 23:30:00+00:00"]
    assert values(data, timezone="Europe/Amsterdam", **typed("timestamp")) == expected
    assert days(xlsx(dated(*cells)), timezone="Europe/Amsterdam") == ["2026-04-01", "2026-01-05", "2026-04-02"]


def test_a_built_in_east_asian_date_format_is_a_date():
    data = edited(xlsx(dated(Styled(46125, "0.000"))), '<xf numFmtId="164"', '<xf numFmtId="31"', "xl/styles.xml")
    assert days(data) == ["2026-04-13"]


@pytest.mark.parametrize("flag", ["1", "true"])
def test_the_1904_calendar(flag):
    data = xlsx(dated(date(2021, 1, 1)), options={"date_1904": True})
    assert days(edited(data, 'date1904="1"', f'date1904="{flag}"', "xl/workbook.xml")) == ["2021-01-01"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("03/04/2026", "could be 2026-04-03 or 2026-03-04"),
        *((cell, "not a date") for cell in ["2026-02-30", "April 2026", "26-04-11", 46125]),
        *((Styled(serial, "yyyy-mm-dd"), "is none") for serial in [0, 60, 20240131]),
        (Formula("=#REF!", "#REF!"), "#REF!"),
        ("2026-05-01", "after the workbook's date"),
    ],
)
def test_a_doubtful_date_is_refused(cell, cause):
    assert_problems(xlsx(dated(cell)), {"Changes!C2": cause})


def test_other_dates_or_a_setting_settle_day_and_month():
    assert days(csv_bytes(dated("03/04/2026", "13/04/2026"))) == ["2026-04-03", "2026-04-13"]
    assert days(csv_bytes(dated("03/04/2026", "")), date_order="mdy") == ["2026-03-04", "2026-04-30"]
    assert_problems(csv_bytes(dated("03/04/2026", "13/04/2026", "04/13/2026")), {"C2": "ambiguous"})
