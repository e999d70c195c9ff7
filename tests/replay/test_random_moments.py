"""Random states within days, and edits. No order of arrival matters, and each day ends as at the grain of days."""

import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from pyspark.sql import functions as F

from support.moments import TIMED, instant
from support.site import Site, slow

ZONE = ZoneInfo(TIMED["timezone"])
HEADER = ("id", "budget", "status", "area")
KEYS = [f"S-{number:03}" for number in range(120)]
VALUES = ([None, 0, 10, 20, 30], [None, "A", "B"], [None, "x", "y"])
# The clocks go forward on the second day, and back on the fifth, both at 01:00 UTC.
DAYS = [date(2026, 3, 28), date(2026, 3, 29), date(2026, 3, 30), *(date(2026, 10, day) for day in (24, 25, 26))]
SETTINGS = TIMED | {"master": None, "max_removed_share": 0.5}


def random_states(chance):
    states, state = {}, {}
    for day in DAYS:
        for hour in [0, 1] if day.isoweekday() == 7 else sorted(chance.sample(range(22), 3)):
            state = {
                key: tuple(
                    old if key in state and chance.random() < 0.7 else chance.choice(values)
                    for old, values in zip(state.get(key, VALUES), VALUES, strict=True)
                )
                for key in KEYS
                if chance.random() < 0.92
            }
            states[datetime(day.year, day.month, day.day, hour, 30, tzinfo=UTC)] = state
    return states


def random_workbooks(chance, keys):
    days = [DAYS[0] - timedelta(days=3), *DAYS[:2], DAYS[2] + timedelta(days=5), DAYS[4]]
    return {
        day: [
            (key, chance.choice([-10, 10, 20]), "", day)
            if chance.random() < 0.7
            else (key, "", chance.choice("AB"), day)
            for key in chance.sample(keys, len(keys) // 4)
        ]
        for day in days
    }


def load(site, states, moments):
    rows = {at: [(key, *values) for key, values in states[at].items()] for at in moments}
    site.dim.load([site.export(f"{at:%Y-%m-%dT%H%M}Z", own, HEADER) for at, own in rows.items()], allow_removals=True)


def send(site, workbooks, days):
    for day in days:
        site.workbook(f"changes_{day}.csv", ("id", "budget (add)", "status", "reason"), *workbooks[day])
    site.dim.run()


def rekey(site):
    site.dim.rekey(KEYS[0], KEYS[1], on=DAYS[2], reason="merged")


def versions(site):
    bounds = [F.unix_micros(f"effective_{side}_timestamp") for side in ("start", "end")]
    dates = ("effective_start_date", "effective_end_date")
    return sorted(map(tuple, site.table("p.gold").select("study_key", *HEADER, *dates, *bounds).collect()))


def on(site, when):
    return {key: tuple(values) for key, *values in site.dim.history(as_of=when).select(*HEADER).collect()}


def questions(site):
    return sorted(map(tuple, site.dim.questions(all=True).select("id", "status", "amount").collect()))


@pytest.mark.parametrize("seed", [1, slow(2), slow(3)])
def test_any_order_gives_one_history_whose_days_end_as_the_daily_ones(spark, tmp_path, seed):
    chance = random.Random(seed)
    states = random_states(chance)
    moments = list(states)
    shuffled = chance.sample(moments, len(moments))
    workbooks = random_workbooks(chance, sorted(states[shuffled[0]]))
    daily, whole, late = (
        Site(spark, tmp_path / name, **SETTINGS | own)
        for name, own in (("daily", {"grain": "day", "gold": None, "log": None}), ("whole", {}), ("late", {}))
    )
    for site in (daily, whole):
        load(site, states, moments)
        send(site, workbooks, workbooks)
        rekey(site)

    wrong = states | {shuffled[1]: states[shuffled[2]]}  # a second state for its time replaces it
    load(late, wrong, shuffled[:5])
    send(late, workbooks, list(workbooks)[1::2])
    load(late, states, shuffled[5:11])
    rekey(late)
    send(late, workbooks, list(workbooks)[::2])
    load(late, states, [shuffled[1], *shuffled[11:]])
    late.dim.verify()
    assert versions(late) == versions(whole)

    for day in sorted({*DAYS, *(day for day in workbooks if day > DAYS[0])}):
        assert on(whole, day) == on(daily, day), day
    assert questions(whole) == questions(daily) != []
    bridges = [site.dim.bridge(DAYS[0], DAYS[-1], by="area").collect() for site in (whole, daily)]
    assert sorted(bridges[0], key=str) == sorted(bridges[1], key=str)
    assert whole.dim.tie(DAYS[4]) == daily.dim.tie(DAYS[4])

    # A study that no workbook names is as the master had it, at each moment. The dates are those of the zone.
    untouched = set(KEYS[2:]) - {row[0] for rows in workbooks.values() for row in rows}
    rows = [row[1:] for row in versions(whole) if row[1] in untouched]
    for at, state in states.items():
        in_force = {row[0]: row[1:3] for row in rows if instant(row[-2]) <= at < instant(row[-1])}
        assert in_force == {key: values[:2] for key, values in state.items() if key in untouched}
    assert all(instant(row[-2]).astimezone(ZONE).date() == row[-4] for row in rows)
