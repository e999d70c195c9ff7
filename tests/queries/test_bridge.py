import random
from collections import Counter, defaultdict
from datetime import date, timedelta
from decimal import Decimal

import pytest

from clinical_scd2.core.errors import InputError
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import DAY, END, OPEN_END, START
from clinical_scd2.queries.bridge import ADDED, FIGURES, bridge, movements
from clinical_scd2.replay.cells import COLUMN

BUDGET = {"budget": "decimal(18,2)"}


def jan(number):
    return OPEN_END if number is None else date(2025, 12, 31) + timedelta(days=number)


def tables(spark, versions, edits, additive=BUDGET, key="study", other="status"):
    """Versions are (study, *amounts, other, start, end), and edits (study, day, column, amount)."""
    columns = {key: "string", **additive, other: "string", START: "date", END: "date"}
    history = small_frame(spark, columns, [[*row[:-2], jan(row[-2]), jan(row[-1])] for row in versions])
    fields = {key: "string", DAY: "date", COLUMN: "string", ADDED: "string"}
    return (
        history,
        small_frame(spark, fields, [[study, jan(day), *rest] for study, day, *rest in edits]),
        [key],
        additive,
    )


def rows(df):
    return [tuple(row) for row in df.drop("revalued").collect()]


VERSIONS = [
    ("S-1", 1000, "Planned", 1, 5),
    ("S-1", 1250, "Active", 5, None),  # a workbook adds 200, and the master 50
    ("S-2", 300, "Active", 1, 7),  # leaves
    ("S-3", 75, None, 6, None),  # enters with 70, and a workbook adds 5
    ("S-4", 40, "Active", 1, None),  # a workbook adds 10, and the master takes 10 off
]
EDITS = [("S-1", 5, "budget", "200"), ("S-3", 6, "budget", "5"), ("S-4", 8, "budget", "10")]


def test_an_addition_counts_under_added_alone(spark):
    assert sorted(rows(movements(*tables(spark, VERSIONS, EDITS)).where(f"{DAY} > '2026-01-01'"))) == [
        ("S-1", jan(5), "budget", 0, 0, 200, 50),
        ("S-2", jan(7), "budget", 0, -300, 0, 0),
        ("S-3", jan(6), "budget", 70, 0, 5, 0),
        ("S-4", jan(8), "budget", 0, 0, 10, -10),
    ]


@pytest.mark.both_engines
def test_a_study_carries_its_amount_to_its_new_group(spark):
    result = bridge(*tables(spark, VERSIONS, EDITS), jan(1), OPEN_END, by="Status")

    assert result.columns == [
        "column",
        "status",
        "opening",
        "entered",
        "left",
        "added",
        "master_moves",
        "closing",
        "revalued",
    ]
    assert rows(result) == [
        ("budget", None, 0, 70, 0, 5, 0, 75),
        ("budget", "Active", 340, 1000, -300, 210, 40, 1290),
        ("budget", "Planned", 1000, 0, -1000, 0, 0, 0),
    ]


def test_a_key_may_be_the_group_and_be_called_like_a_leg(spark):
    result = bridge(*tables(spark, VERSIONS[:3], EDITS[:1], key="Left", other="a.`b`"), jan(4), jan(5), by="Left")

    assert result.columns[:2] == ["column", "by_Left"]
    assert rows(result) == [("budget", "S-1", 1000, 0, 0, 200, 50, 1250), ("budget", "S-2", 300, 0, 0, 0, 0, 300)]


def test_days_before_the_history_give_zeros(spark):
    assert rows(bridge(*tables(spark, VERSIONS, EDITS), jan(-9), jan(0))) == [("budget", 0, 0, 0, 0, 0, 0)]


@pytest.mark.both_engines
def test_floats_and_long_decimals_are_summed_exactly(spark):
    additive = {"rate": "double", "fine": "decimal(38,18)"}
    versions = [("S-1", 0.1, "1000000000.000000000000000001", "", 1, 2), ("S-1", 0.3, "2", "", 2, None)]
    history, *rest = tables(spark, versions, [("S-1", 2, "rate", "0.2")], {"rate": "double", "fine": "string"})
    history = history.withColumn("fine", history["fine"].cast(additive["fine"]))

    assert rows(bridge(history, *rest[:2], additive, jan(1), jan(2))) == [
        ("rate", Decimal("0.1"), 0, 0, Decimal("0.2"), 0, Decimal("0.3")),
        ("fine", Decimal("1000000000.000000000000000001"), 0, 0, 0, Decimal("-999999998.000000000000000001"), 2),
    ]


def test_an_amount_too_large_to_sum_is_never_left_out(spark):
    history, *rest = tables(spark, [("S-1", "1e30", "", 1, 2), ("S-1", "NaN", "", 2, 3)], [], {"rate": "string"})
    frames = history.withColumn("rate", history["rate"].cast("double")), *rest[:2], {"rate": "double"}

    assert rows(movements(frames[0].where(f"{START} > '2026-01-01'"), *frames[1:])) == []
    with pytest.raises(Exception, match="does not fit"):
        rows(bridge(*frames, jan(1), jan(2)))


def test_a_bridge_that_cannot_be_made_is_refused(spark):
    history, added, keys, additive = tables(spark, VERSIONS, EDITS)
    with pytest.raises(InputError, match="is after its last"):
        bridge(history, added, keys, additive, jan(2), jan(1))
    with pytest.raises(InputError, match='Did you mean "status"'):
        bridge(history, added, keys, additive, jan(1), jan(2), by="staus")
    with pytest.raises(InputError, match="additive_cols"):
        bridge(history, added, keys, {}, jan(1), jan(2))


def story(chance, names):
    """Random days in the life of 25 studies: the versions, the edits, and each leg as it was made."""
    versions, edits, made = [], [], []
    for study in (f"S-{number}" for number in range(25)):
        amounts, status, present, shown = dict.fromkeys(names), None, False, None
        for day in range(1, 21):
            was_present, old_status = present, status
            present = present != (chance.random() < 0.2)
            if present and chance.random() < 0.2:
                status = chance.choice(["Planned", "Active", None])
            for name in names:
                before = amounts[name] or 0
                if was_present and (not present or status != old_status):
                    made.append((day, name, old_status, "left", -before))
                if not present:
                    continue
                if chance.random() < 0.2:
                    amounts[name] = chance.choice([None, before - 5, before + 5, 700])
                if not was_present:
                    made.append((day, name, status, "entered", amounts[name] or 0))
                else:
                    made.append((day, name, status, "entered", before if status != old_status else 0))
                    made.append((day, name, status, "master_moves", (amounts[name] or 0) - before))
                for amount in chance.choices([5, -5], k=chance.choice([0, 0, 0, 1, 2])):
                    amounts[name] = (amounts[name] or 0) + amount
                    edits.append((study, day, name, str(amount)))
                    made.append((day, name, status, "added", amount))
            now = [study, *amounts.values(), status] if present else None
            if now != shown and shown:
                versions[-1][-1] = day
            if now != shown and now:
                versions.append([*now, day, None])
            shown = now
    return versions, edits, made


@pytest.mark.parametrize("seed", range(4))
def test_the_legs_add_up_between_any_two_days_and_equal_a_plain_count(spark, seed):
    chance, additive = random.Random(seed), {**BUDGET, "sites": "int"}
    versions, edits, made = story(chance, list(additive))
    start, end = sorted(chance.sample(range(22), 2))
    expected = defaultdict(Counter)
    for day, name, status, leg, amount in made:
        if day <= end:
            expected[name, status].update({"opening" if day <= start else leg: amount, "closing": amount})

    frames = tables(spark, versions, edits, additive)
    groups = {row[:2]: row[2:] for row in rows(bridge(*frames, jan(start), jan(end), by="status"))}
    assert groups == {group: tuple(sums[name] for name in FIGURES[:-1]) for group, sums in expected.items()}

    moved = rows(movements(*frames))
    for column, opening, *legs, closing in rows(bridge(*frames, jan(start), jan(end))):
        between = [row[3:] for row in moved if row[2] == column and jan(start) < row[1] <= jan(end)]
        assert legs == [sum(leg) for leg in zip(*between, strict=True)]
        assert legs[2:] == [sum(sums[at] for (name, _), sums in groups.items() if name == column) for at in (3, 4)]
        assert opening + sum(legs) == closing
        # What adds up on every day adds up between any two.
        for day in range(22):
            in_force = [row for row in versions if row[-2] <= day < (row[-1] or 99)]
            total = sum(row[1 + list(additive).index(column)] or 0 for row in in_force)
            assert sum(sum(row[3:]) for row in moved if row[2] == column and row[1] <= jan(day)) == total
