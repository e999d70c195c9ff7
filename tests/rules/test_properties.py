"""What holds for any cell, on seeded random ones."""

import random
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

from clinical_scd2.rules.answers import answered, settlements
from clinical_scd2.rules.cell import unbooked
from clinical_scd2.rules.replay_cell import replay_cell
from support.cells import NOW, about_money, answer, asked
from support.random_cells import random_cells


def with_some_answers(cell, dice):
    verdicts = {
        each.id: dice.choice(["yes", "no", "10"]) for each in replay_cell(cell).questions if dice.random() < 0.3
    }
    return replace(cell, answers=answered(cell, verdicts, "ann", NOW, "")[0])


def up_to(cell, day):
    master_values = [each for each in cell.master_values if each.day <= day]
    return replace(
        cell, master_values=master_values, edits=[each for each in cell.edits if each.edit.effective_date <= day]
    )


def days_up_to(cell, day):
    return [each for each in replay_cell(cell).days if each[0] <= day]


def test_any_order_of_the_same_inputs_gives_the_same_outcome():
    dice = random.Random(1)
    for cell in (with_some_answers(each, dice) for each in random_cells(2, 300)):
        edits, answers = (dice.sample(each, len(each)) for each in (cell.edits, cell.answers))
        assert replay_cell(replace(cell, edits=edits, answers=answers)) == replay_cell(cell)


def test_a_cell_shows_the_master_plus_what_is_open_less_what_is_held():
    dice = random.Random(2)
    for outcome in (replay_cell(with_some_answers(each, dice)) for each in random_cells(3, 400)):
        for day, shown, master in outcome.days:
            held = sum(each.amount for each in asked(outcome) if each.kind == "move" and each.date <= day)
            assert (
                Decimal(shown or 0) == Decimal(master or 0) + sum(each.open for each in unbooked(outcome, day)) - held
            )


def test_an_answer_stands_and_gives_the_total_that_its_question_named():
    dice = random.Random(3)
    for cell in random_cells(4, 400):
        for question in about_money(asked(replay_cell(cell)))[:1]:
            verdict = dice.choice(["yes", "no"])
            before, after = replay_cell(cell).questions, replay_cell(answer(cell, verdict)).questions
            (now,) = [each for each in after if each.id == question.id]
            assert now.status == "answered"
            if all(each.status != "settled" for each in before + after):  # else the answer moves more than its own
                assert now.total == getattr(question, f"total_if_{verdict}")


def test_answers_given_together_stand_unless_a_yes_would_take_in_more_than_it_was_asked():
    dice = random.Random(4)
    for cell in (with_some_answers(each, dice) for each in random_cells(5, 400)):
        questions = replay_cell(cell).questions
        standing, lapsed = [each.answer for each in questions], [each.lapsed for each in questions]
        fallen = [each for each in cell.answers if each.origin == "person" and each not in standing]
        # Such a yes is asked again, and so are the later answers that were given on top of it.
        assert all(each in lapsed for each in fallen)
        assert not fallen or min(fallen, key=lambda each: each.date).verdict == "yes"


def test_a_close_changes_no_figure_and_no_later_input_changes_a_closed_day():
    dice, closes, recorded = random.Random(5), 0, 0
    for cell in random_cells(6, 600):
        days = sorted({each.day for each in cell.master_values} | {each.edit.effective_date for each in cell.edits})
        closed = dice.choice(days)
        known = up_to(cell, dice.choice([closed, closed + timedelta(30), date.max]))
        while early := [each for each in asked(replay_cell(known)) if each.date <= closed]:
            known = answer(known, **{early[0].id: "yes" if early[0].kind == "left" else dice.choice(["yes", "no"])})
        settled = settlements(known, closed, "ann", NOW, "")
        after = replace(known, answers=[*known.answers, *settled], closed_through=closed)
        assert replay_cell(after).days == replay_cell(known).days
        assert [each.id for each in asked(replay_cell(after))] == [each.id for each in asked(replay_cell(known))]
        for later in (cell, up_to(cell, closed)):
            later = replace(after, master_values=later.master_values, edits=later.edits)
            assert days_up_to(later, closed) == days_up_to(known, closed)
        closes, recorded = closes + 1, recorded + bool(settled)
    assert recorded > closes / 20
