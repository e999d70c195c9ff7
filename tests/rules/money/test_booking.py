"""Rules 1 to 3, 6 and 8 of docs/money.md. Each study opens at 1,000 on 2 January."""

from decimal import Decimal

import pytest

from clinical_scd2.rules.cell import unbooked
from clinical_scd2.rules.replay_cell import replay_cell
from support.cells import ABSENT, add, asked, budget, log, on, put, shown, totals


def rows(*amounts):
    """Additions on 10 January that raise no question about each other."""
    return [add("01-10", amount, position=at, reference=f"PO-{at}") for at, amount in enumerate(amounts)]


def still_open(cell, day="12-31"):
    return [float(each.open) for each in unbooked(replay_cell(cell), on(day))]


def test_a_move_books_the_addition_that_it_equals_and_the_other_stays_open():
    cell = budget({"01-23": 1100}, add("01-12", 200), add("01-19", 100))
    assert totals(cell) == {"01-12": 1200, "01-19": 1300}
    assert [still_open(cell, day) for day in ("01-11", "01-22", "01-23")] == [[], [200, 100], [200]]
    assert [each.status for each in replay_cell(cell).questions] == ["matched"]
    assert log(replay_cell(cell))[-1] == ("01-23", 0, "1000.00", "1100.00", "caught up")


def test_a_difference_below_one_is_rounding_and_the_masters_own():
    cell = budget({"01-23": 1033}, add("01-12", "33.33"), add("01-19", 500))
    assert totals(cell) == {"01-12": 1033.33, "01-19": 1533.33, "01-23": 1533}
    assert (asked(replay_cell(cell)), still_open(cell)) == ([], [500])


@pytest.mark.parametrize(
    ("amounts", "move", "left"),
    [
        (["30.5", 10, 20], 30, [30.5]),  # exact before rounded
        ([10, 20, 30], 30, [10, 20]),  # the fewest
        ([10, 20, 30, 40], 50, [20, 30]),  # the oldest
        ([100, -30], 70, []),
        ([1, 2, 4, 8, 16, 32, 64, 128], 129, [2, 4, 8, 16, 32, 64]),
        ([1, 2, 4, 8, 16, 32, 64, 128, 256], 7, [8, 16, 32, 64, 128, 256]),
        ([1, 2, 4, 8, 16, 32, 64, 128, 256], 256, [1, 2, 4, 8, 16, 32, 64, 128]),
    ],
)
def test_which_additions_a_move_books(amounts, move, left):
    cell = budget({"01-23": 1000 + move}, *rows(*amounts))
    assert (asked(replay_cell(cell)), still_open(cell)) == ([], left)


@pytest.mark.parametrize(
    ("amounts", "move"),
    [([50, -50], "0.25"), ([20], 21), ([1, 2, 4, 8, 16, 32, 64, 128, 256], 129)],
    ids=["a group that sums to zero", "a difference of one", "more than eight open"],
)
def test_any_other_move_is_held(amounts, move):
    cell = budget({"01-23": 1000 + Decimal(move)}, *rows(*amounts))
    assert "01-23" not in totals(cell)
    assert [(each.kind, each.amount) for each in asked(replay_cell(cell))] == [("move", Decimal(move))]
    assert replay_cell(cell).entries[-1].status == "held"


def test_with_nothing_open_the_history_follows_the_master():
    cell = budget({"01-15": 1200, "01-20": 900, "01-25": None}, add("01-12", 200))
    assert totals(cell) == {"01-12": 1200, "01-20": 900, "01-25": None}


def test_an_addition_is_open_from_the_start_of_its_day():
    outcome = replay_cell(budget({"01-12": 1200}, add("01-12", 200)))
    assert [(entry.position, entry.status, entry.new, entry.added) for entry in outcome.entries] == [
        (0, "caught up", "1200.00", None),
        (1, "applied", "1200.00", 200),
    ]


def test_a_set_adds_the_difference_from_the_value_then_shown():
    cell = budget({"01-25": 1300}, add("01-12", 200), put("01-19", 1500))
    assert (totals(cell), still_open(cell)) == ({"01-12": 1200, "01-19": 1500}, [200])


def test_a_cleared_cell_shows_null_and_null_counts_as_zero():
    cell = budget({"01-15": None, "01-25": 50}, put("01-12", None), add("01-20", 50))
    assert (totals(cell), still_open(cell)) == ({"01-12": None, "01-20": 50}, [])


def test_additions_stay_open_while_the_study_is_absent_and_its_return_is_one_move():
    cell = budget({"01-15": ABSENT, "03-20": 1250}, add("01-12", 200), add("02-01", 50))
    assert (still_open(cell, "03-19"), still_open(cell)) == ([200], [])
    assert totals(cell) == {"01-12": 1200, "03-20": 1250}


def test_edits_that_cancel_out_stop_being_open_after_45_days():
    edits = add("01-12", 50), add("01-19", -50)
    assert totals(budget({"03-13": 1050}, *edits)) == {"01-12": 1050, "01-19": 1000, "03-13": 1050}
    assert totals(budget({"03-04": 1050}, *edits)) == {"01-12": 1050, "01-19": 1000}
    cell = budget({}, *edits, add("02-01", 7))
    assert (still_open(cell, "03-04"), still_open(cell, "03-05")) == ([50, -50, 7], [7])


def test_a_master_that_books_nothing_has_all_additions_on_top():
    edits = add("01-01", 5), add("01-12", 200), put("01-23", 2000), add("01-24", 200)
    cell = budget({"01-09": 1200, "01-23": 1400}, *edits, master_books=False)
    assert totals(cell) == {"01-09": 1205, "01-12": 1405, "01-23": 2000}
    assert [ground.code for each in asked(replay_cell(cell)) for ground in each.reasons] == ["same amount"]


def test_a_value_kept_on_adoption_stands_on_top_of_that_days_master():
    kept = put("02-01", 1000, file="adopted old", cell=None)
    cell = budget({"02-01": 800, "02-20": 1000}, kept, add("02-03", -7), adopted_until=on("02-01"))
    assert (totals(cell), asked(replay_cell(cell)), still_open(cell)) == ({"02-03": 993}, [], [-7])


def test_a_move_overflows_with_the_additions_on_top_of_it():
    cell = budget({"01-02": 100, "01-20": 120}, add("01-12", 20), type="tinyint", master_books=False)
    assert replay_cell(cell).overflow[:3] == (on("01-20"), 0, None)


def test_a_master_that_says_nan_for_a_while_loses_no_addition():
    master = {"01-15": "NaN", "01-20": 1000}
    assert shown(replay_cell(budget(master, add("01-12", 5), type="double"))) == {
        "01-02": "1000.0",
        "01-12": "1005.0",
        "01-15": "NaN",
        "01-20": "1005.0",
    }
    assert replay_cell(budget(master, add("01-16", 5), type="double")).overflow.day == on("01-16")
