"""Filled-in sheets of questions that come twice, late or together."""

import pytest

from clinical_scd2 import InputError
from support.sheets import fill_in
from support.site import april

ADD = ("id", "budget")


@pytest.fixture
def asked(site):
    """The master has moved by 40 in two studies, each with 100 open."""
    site.dim.load(
        [site.export(april(day), [("S-1", n, "A"), ("S-2", n, "A")]) for day, n in ((1, 1000), (9, 1040))],
    )
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 100), ("S-2", 100))
    site.first, site.second = (question.id for question in site.dim.run().new_questions)
    site.sheet = site.home / "outbox" / "study" / "questions.xlsx"
    return site


def active(site):
    return [row[1] for row in site.history(as_of=april(30))]


def test_a_sheet_that_is_saved_again_does_not_undo_a_later_answer(asked):
    sent = fill_in(asked.sheet, asked.inbox / "questions.xlsx", {asked.first: "yes"})
    asked.dim.run()
    asked.dim.answer({asked.first: "no"}, reason="it was separate after all")
    fill_in(sent, sent, {asked.second: "yes"})
    assert "answer_replaced" in [each.code for each in asked.dim.run().findings]
    assert active(asked) == [1140, 1040]
    fill_in(sent, sent, {asked.second: "no"})
    asked.dim.run()
    assert active(asked) == [1140, 1140]


def test_two_new_sheets_that_disagree_are_both_refused(asked):
    fill_in(asked.sheet, asked.inbox / "north.xlsx", {asked.first: "yes"})
    wrong = fill_in(asked.sheet, asked.inbox / "south.xlsx", {asked.first: "no"})
    with pytest.raises(InputError, match="(?s)another answer in south.xlsx.*another answer in north.xlsx"):
        asked.dim.run()
    assert active(asked) == [1100, 1100]
    wrong.unlink()
    asked.dim.run()
    assert active(asked) == [1040, 1100]


def test_an_answer_that_lapses_in_its_own_run_raises_its_question_again(asked):
    fill_in(asked.sheet, asked.inbox / "questions.xlsx", {asked.first: "yes"})
    asked.workbook("b_2026-04-07.csv", ADD, ("S-1", 500))
    assert [question.id for question in asked.dim.run().new_questions] == [asked.first]
    assert asked.dim.run().new_questions == []


def test_only_the_sheet_that_would_change_a_closed_day_is_refused(asked):
    fill_in(asked.sheet, asked.home / "late.xlsx", {asked.first: "no"})
    fill_in(asked.sheet, asked.home / "a.xlsx", {asked.second: "100"})
    asked.dim.answer(100, reason="all of it")
    asked.dim.close(april(10), reason="signed")
    with pytest.raises(InputError) as refused:
        asked.dim.run(workbooks=[asked.home / "a.xlsx", asked.home / "late.xlsx"])
    assert [(each.source, each.code) for each in refused.value.summary.refused] == [("late.xlsx", "closed_day")]


def test_a_run_with_nothing_new_mends_a_stale_sheet_and_names_one_that_was_filled_in_where_it_lay(asked):
    stale = asked.sheet.read_bytes()
    asked.dim.answer({asked.first: "no"}, reason="separate")
    current = asked.sheet.read_bytes()
    asked.sheet.write_bytes(stale)  # as if Excel had held it open
    asked.dim.run()
    assert asked.sheet.read_bytes() == current
    filled = fill_in(asked.sheet, asked.sheet, {asked.second: "no"}).read_bytes()
    assert "answers_in_outbox" in [each.code for each in asked.dim.run().findings]
    assert asked.sheet.read_bytes() == filled
