"""Questions read as sentences with their files and figures."""

from dataclasses import replace

from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.rules.upgrade import replay_version_1
from clinical_scd2.wording.questions import question_text, questions_overview
from support.cells import about_money, add, answer, budget, put
from support.random_cells import random_cells

MOVE = budget({"01-30": "1012.50"}, add("01-12", 200, reason="Two more sites"))


def texts(cell):
    return list(map(question_text, replay_cell(cell).questions))


def test_a_question_about_a_move():
    assert texts(MOVE) == [
        'budget of "S-1": on 2026-01-30 the master went from 1,000.00 to 1,012.50 (export_2026-01-30.csv). '
        'Until then it lacked +200.00 from finance_2026-01-12.xlsx (B2, dated 2026-01-12, "Two more sites"). '
        "Does the master's +12.50 include that +200.00? "
        "Until this is answered, the +12.50 is held out and the total is 1,200.00. "
        "Yes (it counts once) makes the total 1,012.50 on 2026-01-30. No (it is separate money) makes it 1,212.50. "
        "If only a part is included, answer with that amount."
    ]


def test_a_question_about_an_addition():
    assert texts(budget({"01-09": 1075}, add("01-12", 75), type="double")) == [
        'budget of "S-1": +75.00 from finance_2026-01-12.xlsx (B2, dated 2026-01-12) may be counted already, because '
        "the master moved by +75.00 on 2026-01-09, unexplained, which equals this row. "
        "Is it already included in the total? "
        "Until this is answered, the +75.00 is held out and the total is 1,075.00. "
        "Yes (it counts once) makes the total 1,075.00 on 2026-01-12. No (it is separate money) makes it 1,150.00. "
        "If only a part is included, answer with that amount."
    ]


def test_a_question_about_a_set_names_the_difference():
    assert "-300 from finance_2026-01-01.xlsx" in texts(budget({}, put("01-01", 700), type="int"))[0]


def test_a_question_about_a_correction_names_both_workbooks_and_the_way_out():
    (text,) = texts(budget({}, add("02-16", 45, "f.xlsx"), add("02-16", 54, "f_corrected.xlsx")))
    assert all(part in text for part in ("+45.00 from f.xlsx", "+54.00 from f_corrected.xlsx", "retract the other"))


def test_a_lapsed_answer_is_quoted_and_the_upgrades_is_marked():
    (text,) = texts(replace(answer(MOVE, "no"), edits=[add("01-12", 210)]))
    assert text.endswith('what it was about has changed: "no", by ann on 2026-12-01 ("checked").')
    assert '"yes", which no person gave: the upgrade' in question_text(replay_version_1(MOVE).questions[0])


def test_a_thousand_open_additions_and_hostile_text_make_one_short_line():
    rows = [add("01-12", 1000 + n, position=n, reason="\x1b[2J{x}\n" * 99) for n in range(1000)]
    (text,) = texts(budget({"01-30": 1005}, *rows))
    assert "1,000 additions, +1,499,500.00 together" in text
    assert "and 995 more" in text
    assert text.isprintable()
    assert len(text) < 1500


def test_every_question_names_both_totals():
    for question in (each for cell in random_cells(8, 100) for each in about_money(replay_cell(cell).questions)):
        assert f"total {question.total_if_yes:,} on" in question_text(question)
        assert f"makes it {question.total_if_no:,}." in question_text(question)


def test_a_revaluation_with_500_questions_takes_a_few_lines():
    cells = [budget({"01-30": 1000 + (n if n > 100 else -n)}, add("01-12", 7000)) for n in range(1, 501)]
    cells += [budget({}, add("01-01", 5)), answer(MOVE, "no")]
    lines = questions_overview([each for cell in cells for each in replay_cell(cell).questions], most=2)
    assert lines[:4] == [
        "501 questions need an answer. All else is published.",
        "  500 about the master's moves of 2026-01-30 (export_2026-01-30.csv): "
        "+120,200.00 and -5,050.00 of budget is held",
        "  1 about rows of finance_2026-01-01.xlsx: +5.00 of budget is held",
        "The 2 largest (`scd2 questions` lists them all):",
    ]
    assert "the master's +500.00" in lines[4]
    assert "questions.xlsx" in lines[-1]
    assert len(lines) == 8


def test_with_nothing_open_there_is_no_overview():
    assert questions_overview(replay_cell(answer(MOVE, "no")).questions) == []
