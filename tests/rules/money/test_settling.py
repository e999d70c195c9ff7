"""Rule 5 of docs/money.md: later inputs settle a question."""

from dataclasses import replace

from clinical_scd2.rules.cell import unbooked
from clinical_scd2.rules.replay_cell import replay_cell
from support.cells import add, answer, budget, on, put, totals


def verdicts(cell):
    return [(each.status, each.verdict) for each in replay_cell(cell).questions]


def test_part_payments_that_add_up_are_settled():
    cell = budget({"01-23": 1040, "01-30": 1100}, add("01-12", 100))
    assert (totals(cell), verdicts(cell)) == ({"01-12": 1100}, [("settled", "40"), ("settled", "60")])
    assert [each.open for each in unbooked(replay_cell(cell), on("01-25"))] == [60]


def test_part_payments_come_off_the_addition_that_they_add_up_to():
    cell = budget({"01-23": 1040, "01-30": 1100}, add("01-10", 200), add("01-12", 100))
    assert [(each.amount, each.open) for each in unbooked(replay_cell(cell), on("01-25"))] == [(200, 200), (100, 60)]


def test_twelve_instalments_are_settled():
    cell = budget({f"{month:02}-20": 1000 + 100 * month for month in range(1, 13)}, add("01-12", 1200))
    assert (totals(cell), verdicts(cell)) == ({"01-12": 2200}, [("settled", "100")] * 12)


def test_part_payments_may_be_rounded():
    assert totals(budget({"01-23": 1020, "01-30": 1033}, add("01-12", "33.33"))) == {"01-12": 1033.33, "01-30": 1033}


def test_a_move_was_the_masters_own_if_the_additions_are_later_booked_in_full():
    cell = budget({"01-30": "1012.50", "02-20": "1212.50"}, add("01-12", 200))
    assert totals(cell) == {"01-12": 1200, "01-30": 1212.5}
    assert verdicts(cell) == [("settled", "no"), ("matched", "200")]


def test_an_own_move_between_part_payments_is_settled_too():
    cell = budget({"01-20": 1040, "01-25": 1047, "01-30": 1107}, add("01-12", 100))
    assert verdicts(cell) == [("settled", "40"), ("settled", "no"), ("settled", "60")]


def test_an_answer_between_part_payments_stands():
    cell = budget({"01-20": 1040, "01-25": 1047}, add("01-12", 100))
    cell = answer(cell, **{replay_cell(cell).questions[1].id: "no"})
    later = replace(cell, master_values=budget({"01-20": 1040, "01-25": 1047, "01-30": 1107}).master_values)
    assert verdicts(later) == [("settled", "40"), ("answered", "no"), ("settled", "60")]


def test_a_settlement_that_would_raise_a_question_is_not_kept():
    early = budget({"01-20": 1075, "01-30": 1275}, add("01-12", 200), add("01-25", 75))
    assert verdicts(early) == [("open", None), ("matched", "200")]
    set_since = budget({"01-20": 1007, "01-30": 1307}, add("01-12", 200), put("01-25", 1300))
    assert verdicts(set_since) == [("open", None), ("matched", "300")]


def test_a_later_question_does_not_undo_part_payments():
    cell = budget({"01-20": 1040, "01-30": 1100, "03-01": 1600}, add("01-12", 100), add("03-03", 500))
    assert verdicts(cell) == [("settled", "40"), ("settled", "60"), ("open", None)]


def test_a_move_that_booked_the_wrong_group_leaves_no_wrong_figure():
    # The first move books 10 + 40, but 20 + 30 fit it too. Then come 20, the later 20 and 30, and the first 30.
    first = [add("01-10", amount, position=at, reference=f"A{at}") for at, amount in enumerate([20, 10, 40, 30])]
    second = [add("02-01", amount, position=at, reference=f"B{at}") for at, amount in enumerate([20, 30])]
    master = {"01-15": 1050, "01-20": 1070, "02-05": 1090, "02-10": 1120, "02-15": 1150}
    for count in range(1, 6):
        assert totals(budget(dict(list(master.items())[:count]), *first, *second)) == {"01-10": 1100, "02-01": 1150}


def test_nothing_is_settled_on_a_closed_day():
    cell = budget({"01-30": "1012.50", "02-20": "1212.50"}, add("01-12", 200), closed_through=on("01-30"))
    assert (totals(cell), verdicts(cell)) == ({"01-12": 1200}, [("open", None), ("matched", "200")])
