"""A column that is set: the master catches up with the edits, or overrides them."""

from decimal import Decimal

from clinical_scd2.rules.replay_cell import replay_cell
from support.cells import ABSENT, add, cell_of, log, on, put, shown


def test_the_master_catches_up_with_a_value_that_workbooks_gave():
    outcome = replay_cell(cell_of({"01-02": 1000, "01-20": 1200}, add("01-11", 200), add("01-15", -100)))
    assert outcome.days == [
        (on("01-02"), "1000", "1000"),
        (on("01-11"), "1200", "1000"),
        (on("01-15"), "1100", "1000"),
        (on("01-20"), "1100", "1200"),
    ]
    assert log(outcome)[-1] == ("01-20", 0, "1000", "1200", "caught up")


def test_any_other_move_overrides_the_edits_that_the_master_has_not_shown():
    master = {"01-02": "A", "01-12": "B", "01-20": "X"}
    outcome = replay_cell(cell_of(master, put("01-10", "B"), put("01-11", "C"), type="string"))
    assert log(outcome) == [
        ("01-10", 1, "A", "B", "applied"),
        ("01-11", 1, "B", "C", "overridden"),
        ("01-12", 0, "A", "B", "caught up"),
        ("01-20", 0, "C", "X", "applied"),
    ]
    assert [entry.overridden_on for entry in outcome.entries] == [None, on("01-20"), None, None]


def test_edits_that_cancel_out_stop_waiting_for_the_master_after_45_days():
    edits = put("01-12", "B"), put("01-19", "A")
    assert replay_cell(cell_of({"01-02": "A", "03-04": "B"}, *edits, type="string")).days[-1][1] == "A"
    assert log(replay_cell(cell_of({"01-02": "A", "03-05": "B"}, *edits, type="string"))) == [
        ("01-12", 1, "A", "B", "applied"),
        ("01-19", 1, "B", "A", "applied"),
        ("03-05", 0, "A", "B", "applied"),
    ]


def test_an_edit_that_repeats_the_master_is_not_overridden():
    outcome = replay_cell(cell_of({"01-02": "A", "01-20": "X"}, put("01-10", "A"), type="string"))
    assert [entry.status for entry in outcome.entries] == ["applied", "applied"]


def test_in_a_day_the_master_comes_first_then_kept_values_then_files_and_rows():
    edits = [
        add("01-10", 1, "b.csv"),
        add("01-10", 2, "a.csv", position=1),
        add("01-10", 4, "a.csv"),
        put("01-10", 70, file="adopted old", cell=None),
    ]
    outcome = replay_cell(cell_of({"01-02": 10, "01-10": 50}, *edits))
    assert [(entry.position, entry.new, entry.added) for entry in outcome.entries] == [
        (0, "50", None),
        (1, "70", Decimal(20)),
        (2, "74", Decimal(4)),
        (3, "76", Decimal(2)),
        (4, "77", Decimal(1)),
    ]


def test_an_edit_waits_while_its_study_is_absent():
    master = {"01-05": 10, "01-10": ABSENT, "01-20": 10, "01-25": ABSENT}
    outcome = replay_cell(cell_of(master, add("01-03", 1), add("01-10", 2), add("01-15", 4), add("01-28", 8)))
    assert log(outcome) == [
        ("01-05", 1, "10", "11", "applied"),
        ("01-20", 1, "11", "13", "applied"),
        ("01-20", 2, "13", "17", "applied"),
        ("01-28", 1, None, None, "waiting"),
    ]
    assert shown(outcome) == {"01-05": "11", "01-20": "17"}


def test_an_edit_of_a_study_that_the_master_never_had_waits():
    outcome = replay_cell(cell_of({}, add("01-03", 1)))
    assert (outcome.days, log(outcome)) == ([], [("01-03", 1, None, None, "waiting")])


def test_null_plus_an_amount_is_the_amount_and_a_set_may_clear():
    outcome = replay_cell(cell_of({"01-02": None}, add("01-03", 5), put("01-04", None)))
    assert shown(outcome) == {"01-02": None, "01-03": "5", "01-04": None}
