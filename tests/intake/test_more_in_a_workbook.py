"""The columns transfer_to and new_study, currencies, and the details that a sheet of answers needs."""

import pytest
from openpyxl import load_workbook

from clinical_scd2 import InputError

STUDIES = [("S-1", 1000, "Active"), ("S-2", 2000, "Active")]
TRANSFER, NEW = ("id", "budget", "transfer_to"), ("id", "budget", "new_study", "reference")


@pytest.fixture
def site(site):
    site.configure(master=None, exports="exports")
    site.export("2026-04-01", STUDIES)
    site.dim.run()
    return site


def budgets(site):
    return {row.id: row.budget for row in site.dim.history(as_of="2026-12-01").collect()}


def test_a_transfer_moves_no_total_and_a_question_about_a_side_names_it(site):
    site.workbook("a_2026-04-10.xlsx", TRANSFER, ("S-1", 300, "s-2"), ("S-2", 5, None))
    assert site.dim.run().net_change == {"budget": 5}
    assert budgets(site) == {"S-1": 700, "S-2": 2305}
    assert "transfer from S-1" in next(site.home.glob("outbox/study/a_*")).read_text()

    site.export("2026-04-20", [("S-1", 900, "Active"), ("S-2", 2305, "Active")])
    site.dim.run()
    (asked,) = site.dim.questions().collect()
    assert "a transfer to s-2" in asked.question
    assert asked[-7:] == ("move", 1000, 900, -300, None, 900, 600)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("S-1", 300, "S-3"), r'C2  the master does not have "S-3" on 2026-04-10'),
        (("S-1", 300, "S-77"), r'C2  no study "S-77"'),
        (("S-1", -300, "S-2"), "C2  a transfer needs a positive amount"),
        (("S-1", None, "S-2"), "C2  a transfer needs a positive amount"),
        (("S-1", 300, "s-1"), "C2  this row moves money from .* to itself"),
    ],
)
def test_a_transfer_that_would_not_balance_is_refused(site, row, message):
    site.export("2026-04-20", [*STUDIES, ("S-3", 1, "Active")])
    site.workbook("a_2026-04-10.csv", TRANSFER, row)
    with pytest.raises(InputError, match=message):
        site.dim.run()
    assert budgets(site) == {"S-1": 1000, "S-2": 2000, "S-3": 1}


@pytest.mark.both_engines
def test_a_new_study_holds_nothing_back_and_its_opening_value_decides(site):
    rows = [
        (study, amount, "Yes", f"{study} {amount}") for study in ("N-1", "n-2", "N-3", "N-4") for amount in (40, 60)
    ]
    site.workbook("a_2026-04-10.csv", NEW, *rows, ("S-1", 5, "", ""))
    assert not site.dim.run().needs_a_person
    assert budgets(site) == {"S-1": 1005, "S-2": 2000}
    assert sum(row.open for row in site.dim.unbooked().collect()) == 405
    seal = site.dim.close("2026-04-30", "April").seal

    site.export("2026-05-20", [*STUDIES, ("N-1", 0, "A"), ("N-2", None, "A"), ("N-3", 100, "A"), ("N-4", 5000, "A")])
    assert {question.keys for question in site.dim.run().open_questions} == {("N-4",)}
    assert budgets(site) == {"S-1": 1005, "S-2": 2000, "N-1": 100, "N-2": 100, "N-3": 100, "N-4": 5000}
    site.dim.answer("no", "on top")
    assert {row.id for row in site.dim.unbooked().collect()} == {"S-1", "N-1", "N-2", "N-4"}
    assert sum(row.open for row in site.dim.unbooked("2026-05-19").collect()) == 405
    assert site.dim.bridge("2026-04-30", "2026-05-31").first()[1:] == (3005, 5000, 0, 400, 0, 8405, 0)
    site.dim.verify(seal)


def test_an_unknown_study_is_told_of_new_study(site):
    site.workbook("a_2026-04-10.csv", NEW, ("N-1", 5, "no", ""), ("N-2", 5, "soon", ""))
    with pytest.raises(InputError, match=r"(?s)A2 .* add a column new_study.*C3 .* neither yes nor no"):
        site.dim.run()


@pytest.mark.parametrize(
    "rows",
    [
        [("id", "budget (EUR)"), ("S-1", 5)],
        [("id", "budget"), ("S-1", "€5")],
        [("id", "budget", "Currency"), ("S-1", 5, "EUR")],
        [("Amounts in EUR",), ("id", "budget"), ("S-1", 5)],
    ],
    ids=["header", "cell", "column", "title"],
)
def test_another_currency_is_refused(site, rows):
    site.workbook("a_2026-04-05.csv", ("id", "budget"), ("S-1", "$7"))
    site.workbook("b_2026-04-10.xlsx", *rows)
    with pytest.raises(InputError, match=r'but a_2026-04-05.csv added to "S-1" in \$'):
        site.dim.run()
    site.configure(currency="USD")
    with pytest.raises(InputError, match="all amounts must be in USD"):
        site.dim.run()
    site.configure(currency=None)
    with pytest.raises(InputError):
        site.dim.run()
    site.dim.retract("a_2026-04-05.csv", "wrong currency")
    site.dim.run()
    assert budgets(site)["S-1"] == 1005


def test_a_sheet_of_answers_needs_what_is_required(site):
    site.workbook("a_2026-04-10.csv", ("id", "budget", "reference"), ("S-1", 300, "PO-7"))
    site.dim.run()
    site.configure(required=["reason", "requested_by", "approved_by", "reference"])
    site.export("2026-04-20", [("S-1", 1100, "Active"), STUDIES[1]])
    site.dim.run()
    book = load_workbook(site.home / "outbox" / "study" / "questions.xlsx")
    figures = dict(zip(*book["Questions"].values, strict=True))
    assert [figures[name] for name in ("master before", "master after", "open", "references")] == [
        1000,
        1100,
        300,
        "PO-7",
    ]

    def sent(*typed):
        for at, value in enumerate(typed, 3):
            book["Questions"].cell(2, at, value)
        book.save(site.inbox / "answers.xlsx")
        return site.dim.run()

    with pytest.raises(InputError, match=r'(?s)D2  every answer needs "reason".*E2 .*F2 '):
        sent("no")
    with pytest.raises(InputError, match="also asked for this change"):
        sent("no", "checked", "Ann Lee", "ann.lee")
    sent("no", "checked", "Ann Lee", "Bob Roy")
    assert site.dim.questions(all=True).first().answer_reason == "checked (approved by Bob Roy)"


@pytest.fixture
def comes_in_capitals(site):
    """A workbook has added to the new study s-9, and the next run will find S-9 in the master."""
    site.workbook("a_2026-04-02.csv", NEW, ("s-9", 70, "yes", ""))
    site.dim.run()
    site.export("2026-04-05", [*STUDIES, ("S-9", 0, "Active")])


@pytest.mark.usefixtures("comes_in_capitals")
def test_a_repeated_addition_is_refused_in_the_run_in_which_its_new_study_comes(site):
    site.workbook("b_2026-04-02.xlsx", NEW, ("s-9", 70, "yes", ""))
    with pytest.raises(InputError, match=r"a_2026-04-02.csv .* already adds 70"):
        site.dim.run()
    assert budgets(site)["S-9"] == 70


@pytest.mark.usefixtures("comes_in_capitals")
def test_a_workbook_can_be_corrected_once_its_new_study_has_come_in_another_case(site):
    site.dim.run()
    site.workbook("a_2026-04-02.csv", NEW, ("s-9", 80, "yes", ""))
    site.dim.run()
    assert budgets(site)["S-9"] == 80
