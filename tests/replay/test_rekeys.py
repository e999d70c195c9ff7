"""A study that gets a new key, or is merged into another, takes its open additions and its set values along."""

import subprocess

import pytest

from clinical_scd2 import InputError
from support.site import OPEN, april

OTHERS = [(f"X-{number}", 1, "A") for number in range(3)]
ADD = ("id", "budget", "reference")


def load(site, day, **budgets):
    rows = [(key, *(value if isinstance(value, tuple) else (value, "A"))) for key, value in budgets.items()]
    return site.dim.load(site.export(april(day), rows + OTHERS))


def send(site, day, *rows, header=ADD):
    return site.dim.run(workbooks=site.file(f"a_{april(day)}.csv", header, *rows))


def on(site, day):
    return {row[0]: row[1] for row in site.history(as_of=april(day)) if not row[0].startswith("X")}


def unbooked(site, day=30):
    return [(row.id, row.open) for row in site.dim.unbooked(april(day)).collect()]


@pytest.fixture
def funded(site):
    """A has an open addition of 50."""
    site.configure(master=None, log="p.log", gold="p.gold")
    load(site, 2, A=100, B=200)
    send(site, 5, ("A", 50, "PO-1"))
    return site


def test_a_study_that_leaves_with_an_open_addition_is_asked_about_until_it_is_rekeyed(funded):
    (asked,) = load(funded, 10, N=100, B=200).new_questions
    assert (asked.kind, asked.keys, asked.amount) == ("left", ("A",), 50)
    with pytest.raises(InputError, match="takes only the answer yes"):
        funded.dim.answer({asked.id: "no"}, reason="a guess")
    assert funded.dim.answer("no", reason="a guess").open_questions == [asked]
    with pytest.raises(InputError, match="1 question is open"):
        funded.dim.close(april(10), reason="too early")

    assert funded.dim.rekey("a", "n", on=april(10), reason="renumbered").open_questions == []
    assert (on(funded, 9), on(funded, 10)) == ({"A": 150, "B": 200}, {"N": 150, "B": 200})
    assert (unbooked(funded, 9), unbooked(funded)) == ([("A", 50)], [("N", 50)])
    assert funded.dim.bridge(april(1), april(30)).first()[1:7] == (303, 0, 0, 50, 0, 353)

    assert load(funded, 15, N=150, B=200).open_questions == []
    assert (on(funded, 15), unbooked(funded)) == ({"N": 150, "B": 200}, [])
    funded.dim.verify()
    shown, logged = (subprocess.check_output(funded.command(name, "--key", "N"), text=True) for name in ("show", "log"))
    assert [line.split()[0] for line in shown.splitlines() if "2026" in line] == ["A", "A", "N"]
    assert (logged.count("A becomes N"), "leaves" in logged, "enters" in logged) == (2, False, False)

    assert len(funded.dim.retract("rekey A", reason="a mistake").new_questions) == 1
    assert on(funded, 10) == {"N": 100, "B": 200}
    funded.dim.verify()


def test_that_it_really_left_changes_no_figure_and_a_return_settles_it_too(funded):
    load(funded, 10, B=200)
    before = funded.history()
    assert funded.dim.answer("yes", reason="cancelled").open_questions == []
    assert (funded.history(), unbooked(funded)) == (before, [])
    assert load(funded, 12, A=100, B=200).open_questions == []
    assert (on(funded, 12)["A"], unbooked(funded)) == (150, [("A", 50)])


@pytest.mark.parametrize(
    "states",
    [
        {10: {"B": 300}, 20: {"B": 350}},  # the master merges them on the day
        {10: {"A": 100, "B": 200}, 14: {"A": 0, "B": 300}, 16: {"B": 300}, 20: {"B": 350}},  # or some days later
        {10: {"B": 350}},  # or books the addition as it does so
        {20: {"A": 150, "B": 200}},  # or books it on the old key
    ],
)
def test_in_a_merge_only_a_change_of_the_sum_is_a_move(funded, states):
    funded.dim.rekey("A", "B", on=april(10), reason="merged")
    for day, budgets in states.items():
        assert load(funded, day, **budgets).open_questions == []
    assert [row for row in funded.history("id", "budget") if row[0] in "AB"] == [
        ("A", 100, "01-01", "04-05"),
        ("A", 150, "04-05", "04-10"),
        ("B", 200, "01-01", "04-10"),
        ("B", 350, "04-10", OPEN),
    ]
    assert unbooked(funded) == []
    funded.dim.verify()


def test_later_rows_follow_the_key_and_one_sent_again_under_the_new_key_is_asked_about(funded):
    funded.dim.rekey("A", "N", on=april(10), reason="renumbered")
    funded.dim.rekey("N", "B", on=april(14), reason="merged")
    send(funded, 11, ("A", 7, "PO-2"))
    send(funded, 15, ("A", 8, "PO-3"), ("N", 9, "PO-4"))
    assert (on(funded, 11), on(funded, 15)) == ({"N": 157, "B": 200}, {"B": 374})
    (asked,) = send(funded, 16, ("B", 50, "PO-1")).new_questions
    assert [reason.code for reason in asked.reasons] == ["same reference"]
    with pytest.raises(InputError, match="To undo a re-key, retract it"):
        funded.dim.rekey("B", "A", on=april(20), reason="back")
    with pytest.raises(InputError, match='scd2 retract "rekey A"'):
        funded.dim.rekey("A", "B", on=april(20), reason="again")
    funded.dim.verify()


def test_a_set_value_passes_to_a_new_key_but_not_to_a_study_that_was_there(funded):
    send(funded, 6, ("A", "Paused"), ("X-0", "Paused"), header=("id", "status"))
    load(funded, 10, N=100, B=200)
    funded.dim.rekey("A", "N", on=april(10), reason="renumbered")
    funded.dim.rekey("X-0", "B", on=april(10), reason="merged")
    assert [row[:3] for row in funded.history(as_of=april(10))[:2]] == [("B", 201, "A"), ("N", 150, "Paused")]
    assert len(load(funded, 12, N=(100, "Closed"), B=200).overridden) == 1
    funded.dim.verify()


def test_a_rekey_after_a_closed_leaving_asks_whether_the_new_key_shows_the_addition(funded):
    load(funded, 10, N=150, B=200)
    funded.dim.answer("yes", reason="it seemed so")
    seal = funded.dim.close(april(12), reason="signed").seal
    with pytest.raises(InputError, match="Nothing was re-keyed.*closed"):
        funded.dim.rekey("A", "B", on=april(10), reason="merged")
    summary = funded.dim.rekey("A", "N", on=april(13), reason="renumbered")
    assert "left the master on 2026-04-10 already" in str(summary)
    (asked,) = summary.new_questions
    assert (asked.total, asked.total_if_yes, asked.total_if_no) == (150, 150, 200)
    funded.dim.verify(seal)


def test_a_compound_key_of_numbers(site):
    site.configure(master=None, keys=["id", "arm"], types={"budget": "int", "arm": "int"})
    site.dim.load(site.export(april(2), [("A", 1, 10, "A"), ("A", 2, 20, "A")], ("id", "arm", "budget", "status")))
    for new, why in [("A", "not a whole key"), ("A,x", "does not fit the type")]:
        with pytest.raises(InputError, match=why):
            site.dim.rekey("A,1", new, on=april(5), reason="renumbered")
    assert "has no study" in str(site.dim.rekey(("A", 1), "A, 03", on=april(5), reason="renumbered"))
    assert sorted(row[:3] for row in site.history("id", "arm", "budget", as_of=april(5))) == [
        ("A", 2, 20),
        ("A", 3, 10),
    ]
