"""The same story gives the same history, whichever way the master comes."""

import random
from datetime import date, timedelta
from functools import partial

import pytest

from clinical_scd2 import InputError
from support.masters import Exports, Feed, Merged, Overwritten, Snapshots, rows_of
from support.site import ago, slow

BASELINE = ago(50)
DAYS = [ago(back) for back in range(6, 0, -1)]
KINDS = [Exports, Snapshots, Feed, Overwritten]
STEADY = [("S-8", 8, "A"), ("S-9", 9, "A")]


@pytest.fixture
def master(kind, site):
    site.configure(baseline_date=BASELINE)
    return kind(site)


def history(site, where="true"):
    rows = site.dim.history().where(where).collect()
    return sorted((row.id, row.effective_start_date, row.effective_end_date, row.budget, row.status) for row in rows)


def budgets(site):
    return [(start, budget) for _, start, _, budget, _ in history(site, "id = 'S-1'")]


def story(rng):
    """Studies change, change back, leave and return. Values may be NULL."""
    state, states = {}, {}
    for day in DAYS:
        for study in (f"S-{number}" for number in range(12)):
            if rng.random() < (0.3 if states else 0.8):
                state = state | {study: (rng.choice([None, 1, 2, 3]), rng.choice([None, "A", "B"]))}
            elif study in state and rng.random() < 0.15:
                state = {other: values for other, values in state.items() if other != study}
        states[day] = state
    return states


def expected_history(states):
    versions = []
    for study in {study for state in states.values() for study in state}:
        values, since = None, None
        for day, state in [*states.items(), (date.max, {})]:
            if state.get(study) != values:
                versions += [(study, since, day, *values)] if values else []
                values, since = state.get(study), BASELINE if day == DAYS[0] else day
    return sorted(versions)


def jumbled(rng, rows):
    return rng.sample(twice := rows + rng.sample(rows, len(rows) // 4), len(twice))


def deliver(master, states, rng):
    """Late, repeated and shuffled, as far as the kind allows, with runs in between."""
    run = master.site.dim.run
    if isinstance(master, Feed):
        events, before = [], {}
        for day, state in states.items():
            passing = before | {f"S-{rng.randrange(12)}": (99, "within the day")}
            events += master.events(day, before, passing) + master.events(day, passing, state)
            before = state
        events = jumbled(rng, events)
        for part in (events[0::3], events[1::3], events[2::3]):
            master.send(part)
            run()
    elif isinstance(master, Exports | Snapshots):
        order = rng.sample(DAYS, len(DAYS))
        master.put(order[-1], [("S-1", 99, "saved again later")])
        for days in (order[:2], order[2:4], order[4:]):
            for day in days:
                master.put(day, jumbled(rng, rows_of(states[day])))
            run()
    else:
        for day, state in states.items():
            master.put(day, jumbled(rng, rows_of(state)))
        for day in (
            (DAYS[0], rng.choice(DAYS[1:]), None)
            if isinstance(master, Merged)
            else (*rng.sample(DAYS, 2), DAYS[0], None)
        ):
            run(day)


@pytest.mark.parametrize("seed", [1, *map(slow, range(2, 6))])
@pytest.mark.parametrize("kind", KINDS)
def test_a_story_gives_one_history(site, master, seed):
    site.configure(max_removed_share=1)
    states = story(rng := random.Random(seed))
    deliver(master, states, rng)
    assert history(site) == expected_history(states)
    site.dim.verify()
    commits = site.commits()
    site.dim.run()
    assert site.commits() == commits


@pytest.mark.parametrize("kind", KINDS)
def test_a_workbook_a_backfill_and_a_retraction(site, master):
    for back, budget in [(6, 100), (4, 150), (2, 999)]:
        master.put(ago(back), [("S-1", budget, "A"), *STEADY])
    site.workbook(f"a_{ago(5)}.csv", ("id", "budget"), ("S-1", 50))

    site.dim.run(ago(6))
    assert budgets(site) == [(BASELINE, 100)]
    site.dim.run()
    assert budgets(site) == [(BASELINE, 100), (ago(5), 150), (ago(2), 999)]
    assert site.dim.unbooked().isEmpty()

    site.dim.retract(ago(2), reason="a bad night")
    commits = site.commits()
    site.dim.run(ago(3))
    site.dim.run()
    assert site.commits() == commits
    assert budgets(site) == [(BASELINE, 100), (ago(5), 150)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_great_loss_is_refused_until_it_is_allowed(site, master):
    master.put(ago(3), [("S-1", 1, "A"), *STEADY])
    site.dim.run(ago(3))
    master.put(ago(2), [("S-1", 2, "A")])
    with pytest.raises(
        InputError, match="lacks 2 or more of the 3 studies.* --allow-removals.* max_removed_share"
    ) as refused:
        site.dim.run()
    assert f"The master was last seen on {ago(3)}." in refused.value.summary.notes
    assert len(history(site)) == 3

    assert any("let through" in note for note in site.dim.run(allow_removals=True).notes)
    assert [version[:3] for version in history(site, "id = 'S-9'")] == [("S-9", BASELINE, ago(2))]
    site.dim.verify()


@pytest.mark.parametrize("kind", KINDS[1:])
def test_what_a_table_says_late_about_a_closed_day_takes_effect_on_the_first_open_one(site, master):
    master.put(ago(6), [("S-1", 1, "A"), *STEADY])
    site.dim.run(ago(6))
    site.dim.close(closed := ago(3), reason="the quarter")
    master.put(ago(4), [("S-1", 2, "A"), *STEADY])

    notes = site.dim.run(ago(4)).notes
    assert any(f"about {ago(4)}, which is closed" in note and f"takes effect on {ago(2)}" in note for note in notes)
    assert budgets(site) == [(BASELINE, 1), (closed + timedelta(days=1), 2)]
    assert not site.dim.run().changed

    site.dim.reopen(ago(4), reason="it matters")
    site.dim.run()
    assert budgets(site) == [(BASELINE, 1), (ago(4), 2)]


@pytest.mark.slow
@pytest.mark.spark_only
@pytest.mark.parametrize(
    "check",
    [
        partial(test_a_story_gives_one_history, seed=1),
        partial(test_a_story_gives_one_history, seed=2),
        test_a_workbook_a_backfill_and_a_retraction,
        test_a_great_loss_is_refused_until_it_is_allowed,
        test_what_a_table_says_late_about_a_closed_day_takes_effect_on_the_first_open_one,
    ],
    ids=["story 1", "story 2", "retraction", "loss", "close"],
)
@pytest.mark.parametrize("kind", [Merged])
def test_the_same_holds_with_deltas_change_data_feed(site, master, check):
    check(site, master)
