"""Random states, edits, corrections and retractions, in a random order, against the plain-Python model."""

import random
from datetime import date

import pytest

from support import model
from support.site import april, slow

BASELINE = date(2026, 1, 1)
COLUMNS = ("budget", "status", "area")
KEYS = [f"S-{number:03}" for number in range(300)]
# Few values, so that the master often lands on one that an edit made.
VALUES = {"budget": [None, 0, 10, 20, 30], "status": [None, "A", "B"], "area": [None, "x", "y"]}


class World:
    """What has been sent so far."""

    def __init__(self, site, seed):
        self.site = site
        self.random = random.Random(seed)
        self.states = {}
        self.workbooks = {}
        self.saves = 0

    def state(self, day):
        like = self.random.choice(list(self.states.values()) or [{}])
        state = {}
        for key in (key for key in KEYS if self.random.random() < 0.85):
            fresh = {column: self.random.choice(VALUES[column]) for column in COLUMNS}
            state[key] = fresh | {
                name: value for name, value in like.get(key, {}).items() if self.random.random() < 0.6
            }
        self.states[day] = state
        rows = [(key, *(values[column] for column in COLUMNS)) for key, values in state.items()]
        return self.site.export(day, self.random.sample(rows, len(rows)), ("id", *COLUMNS))

    def load(self, *days):
        self.site.dim.load([self.state(april(day)) for day in days])

    def send(self, *days):
        for day in days:
            self._save(f"changes_{april(day)}.csv", day)
        self.site.dim.run(april(28))

    def _save(self, name, last_day):
        self.saves += 1
        taken = {edit[:3] for other, edits in self.workbooks.items() if other != name for edit in edits}
        edits, rows = [], [("id", "budget (add)", "budget (set)", "status", "effective_date", "reason")]
        for key in sorted({key for state in self.states.values() for key in state}):
            for _ in range(self.random.choice([0, 1, 1, 2])):
                day = april(self.random.choice([last_day, last_day, self.random.randint(1, last_day)]))
                column, op, at = self.random.choice(
                    [("budget", "add", 1)] * 3 + [("budget", "set", 2), ("status", "set", 3)]
                )
                value = self.random.choice([-10, 10, 20] if op == "add" else VALUES[column])
                if (key, day, column) not in taken:
                    taken.add((key, day, column))
                    edits.append(model.Edit(key, day, column, op, value, name, str(self.saves)))
                    cells = ["(clear)" if value is None else value] * 4
                    rows.append((key, *(cells[place] if place == at else "" for place in (1, 2, 3)), day, self.saves))
        self.workbooks[name] = edits
        self.site.workbook(name, *rows)

    def retract_workbook(self, day):
        self.site.dim.retract(f"changes_{april(day)}.csv", reason="test")
        del self.workbooks[f"changes_{april(day)}.csv"]

    def retract_state(self, day):
        self.site.dim.retract(april(day), reason="test")
        del self.states[april(day)]

    def expected(self):
        edits = [edit for edits in self.workbooks.values() for edit in edits]
        return model.history(self.states, edits, BASELINE, COLUMNS, COLUMNS[:2], additive=["budget"])

    def published(self):
        rows = self.site.dim.history().orderBy("id", "effective_start_date").collect()
        return {tuple(row[:6]): row.etl_updated_timestamp for row in rows}, [tuple(row[:6]) for row in rows]


def steps(world):
    """Each kind of arrival once, shuffled; the last two move forward in time."""
    days = world.random.sample(range(2, 21, 2), 6)
    yield lambda: world.load(*days[:2])
    yield lambda: world.send(days[0], days[3] + 1)
    late = [
        lambda: world.load(*days[2:5]),
        lambda: world.load(days[1], 1),
        lambda: world.send(days[0], days[2]),
        lambda: world.retract_workbook(days[3] + 1),
        lambda: world.retract_state(days[0]),
    ]
    yield from world.random.sample(late, len(late))
    yield lambda: world.load(23, 25)


@pytest.mark.parametrize("seed", [1, slow(2)])
def test_the_history_is_the_models_after_every_arrival(site, seed):
    site.configure(gold="p.gold", log="p.log", max_removed_share=0.5)
    world, stamps = World(site, seed), {}
    for step in steps(world):
        step()
        now, rows = world.published()
        assert rows == world.expected()
        assert all(now[row] == stamps[row] for row in now.keys() & stamps.keys())  # rule 4
        assert sorted(site.table("p.log").collect(), key=str) == sorted(site.dim.log().collect(), key=str)
        stamps = now
    site.dim.verify()
