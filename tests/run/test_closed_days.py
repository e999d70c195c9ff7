"""Nothing changes a closed day."""

import random
from contextlib import suppress

import pytest

from clinical_scd2 import InputError
from support.site import TODAY, april, slow

ADD = ("id", "budget", "reason")
CLOSED = april(10)


def master(site, day, *budgets):
    return site.export(april(day), [(f"S-{at}", budget, "A") for at, budget in enumerate(budgets, 1)])


def closed_days(site):
    """The versions, cut off after the last closed day."""
    return [(*row[:-1], min(row[-1], "04-11")) for row in site.history() if row[-2] <= "04-10"]


@pytest.fixture
def closed(site):
    site.dim.load([master(site, 1, 1000, 2000), master(site, 7, 1040, 2000)])
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 100, "Sites"))
    (question,) = site.dim.run().new_questions
    site.dim.load(master(site, 12, 1100, 2000))  # the rest of the 100 settles the question
    site.question, site.seal = question.id, site.dim.close(CLOSED, reason="April, first third").seal
    return site


def test_what_would_change_a_closed_day_is_refused_with_the_ways_out(closed):
    site, before = closed, closed_days(closed)
    answers = {row.log_id: row.status for row in site.dim.questions(all=True).collect()}
    assert answers[site.question] == "answered"
    site.workbook("late_2026-04-08.csv", ADD, ("S-2", 5, ""))
    site.workbook("fine_2026-04-11.csv", ADD, ("S-2", 700, ""))
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 100, "Sites, north"))  # only its reason changes
    with pytest.raises(InputError) as refused:
        site.dim.run()
    assert str(refused.value).splitlines() == [
        "late_2026-04-08.csv was not applied; nothing changed.",
        '  B2  it would change "S-2" on 2026-04-08, and the days up to 2026-04-10 are closed. '
        "Send only the difference, in a new file dated 2026-04-11 or later, or have 2026-04-08 reopened. "
        "For that, run `scd2 reopen 2026-04-08 --reason ...`.",
    ]
    assert sorted(each.name for each in refused.value.summary.taken.workbooks) == [
        "a_2026-04-05.csv",
        "fine_2026-04-11.csv",
    ]

    for change in (
        lambda: site.dim.load(master(site, 9, 1040, 2001)),
        lambda: site.dim.retract("a_2026-04-05.csv", reason="no"),
        lambda: site.dim.answer({site.question: "no"}, reason="no"),
        lambda: (site.configure(master_books_additions=False), site.dim.rebuild()),
    ):
        with pytest.raises(InputError, match="the days up to 2026-04-10 are closed"):
            change()
    site.configure(master_books_additions=None)
    assert closed_days(site) == before
    assert site.dim.close(CLOSED, reason="again").seal == site.seal

    site.dim.reopen(april(8), reason="a late invoice")
    site.dim.run()
    again = site.dim.close(CLOSED, reason="restated")
    assert [note for note in again.notes if note.startswith("Restated")] == [
        "Restated since 2026-04-10 was last closed: the total budget was 3,100, and is 3,105 (+5).",
        'Restated: "S-2" from 2026-04-08 on. On 2026-04-10 it had budget 2,000, and now has budget 2,005.',
    ]
    for seal in (site.seal, again.seal):
        site.dim.verify(seal=seal)
    with pytest.raises(InputError, match="is not over"):
        site.dim.close(TODAY, reason="too soon")


def test_a_hand_edit_lets_no_file_through_and_is_itself_repaired(closed):
    before = closed_days(closed)
    closed.sql("UPDATE $table SET budget = 2005 WHERE id = 'S-2'")
    closed.workbook("late_2026-04-08.csv", ADD, ("S-2", 5, ""))
    with pytest.raises(InputError, match="are closed"):
        closed.dim.run()
    assert closed_days(closed) == before


@pytest.mark.parametrize("seed", [1, slow(2), slow(3)])
def test_no_accepted_input_changes_a_closed_day(closed, seed):
    site, chance, before = closed, random.Random(seed), closed_days(closed)

    def workbook():
        row = (chance.choice(["S-1", "S-2"]), chance.choice([40, 60, 100, -100]), chance.choice(["", "Sites"]))
        site.dim.run(workbooks=site.file(f"{chance.choice('ab')}_{april(chance.choice([5, 9, 11, 13]))}.csv", ADD, row))

    def export():
        site.dim.load(master(site, chance.choice([7, 9, 11, 12, 14]), chance.choice([1040, 1100, 1140]), 2000))

    def answer():
        site.dim.answer(chance.choice(["yes", "no"]), reason="random")

    def retraction():
        site.dim.retract(chance.choice(["a_2026-04-05.csv", "2026-04-07", "2026-04-12"]), reason="random")

    accepted = 0
    for step in chance.sample([workbook, workbook, workbook, export, export, export, answer, retraction], 8):
        with suppress(InputError):
            step()
            accepted += 1
        assert closed_days(site) == before
    assert accepted > 1


def test_each_reopened_close_has_its_own_restatement_and_seal(site):
    site.dim.load([master(site, 1, 1000), master(site, 25, 1000)])
    seals = [site.dim.close(april(day), reason="signed").seal for day in (10, 20)]
    assert site.dim.close(april(10), reason="again").seal == seals[0]
    site.dim.reopen(april(5), reason="late invoices")
    site.workbook("a_2026-04-06.csv", ADD, ("S-1", 5, ""))
    site.workbook("b_2026-04-16.csv", ADD, ("S-1", 70, ""))
    site.dim.run()
    for day, change in ((4, None), (10, "5"), (20, "75"), (22, None)):
        summary = site.dim.close(april(day), reason="restated")
        totals = [
            (each.facts["day"], each.facts["change"]) for each in summary.findings if each.code == "restated_total"
        ]
        assert totals == ([(str(april(day)), change)] if change else [])
        assert summary.seal and summary.seal not in seals
