"""Random renames, retired columns, re-keys and merges, among random states and additions, in any order of arrival."""

import random
from collections import Counter

import pytest

from clinical_scd2 import InputError
from support.site import Site, april, slow

STUDIES = [f"S-{number:02}" for number in range(40)]
DAYS = (2, 6, 10, 14, 18, 22)


class Story:
    """What really happened. Each addition has an amount of its own, and the master books it whole or not at all."""

    def __init__(self, seed):
        chance = random.Random(seed)
        budgets, statuses = {key: 1000 * chance.randint(1, 99) for key in STUDIES}, dict.fromkeys(STUDIES, "A")
        unbooked, amounts = {key: [] for key in STUDIES}, iter(chance.sample(range(1, 999), 400))
        self.states, self.additions, self.rekeys, self.truth = {}, {}, [], {}
        for day in DAYS:
            for old in chance.sample(sorted(budgets), 2) if day > 2 else ():
                new = chance.choice([f"N-{len(self.rekeys)}", chance.choice(sorted(budgets.keys() - {old}))])
                budgets[new] = budgets.get(new, 0) + budgets.pop(old)
                unbooked[new] = unbooked.get(new, []) + unbooked.pop(old)
                statuses.setdefault(new, statuses[old])
                self.rekeys.append((old, new, day))
            for key in budgets:
                if unbooked[key] and chance.random() < 0.3:
                    budgets[key] += unbooked[key].pop(0)
            self.states[day] = [(key, budget, statuses[key]) for key, budget in budgets.items()]
            self.additions[day + 1] = [
                (key, amount := next(amounts), amount) for key in chance.sample(sorted(budgets), 20)
            ]
            for key, amount, _ in self.additions[day + 1]:
                unbooked[key].append(amount)
            self.truth[day + 1] = {key: budget + sum(unbooked[key]) for key, budget in budgets.items()}


def live(site, story, chance):
    """Send the story in a random order. Half way, the budget gets a new name, and the newest state lacks the status."""
    site.configure(master=None, log="p.log", max_removed_share=1)

    def load(day):
        header = ("id", "cost" if site.settings.get("renamed") and chance.random() < 0.5 else "budget", "status")
        width = 2 if day == DAYS[-1] else 3
        site.configure(retired_cols=["status"] if width == 2 else site.settings.get("retired_cols"))
        site.dim.load(site.export(april(day), [row[:width] for row in story.states[day]], header[:width]))

    def send(day):
        rows = story.additions[day]
        site.dim.run(workbooks=site.file(f"a_{april(day)}.csv", ("id", "budget", "reference"), *rows))

    def rekey(old, new, day):
        site.dim.rekey(old, new, on=april(day), reason="random")

    load(DAYS[0])
    steps = [(load, day) for day in DAYS[1:]] + [(send, day + 1) for day in DAYS]
    steps += [(rekey, *each) for each in story.rekeys] + [(lambda: site.configure(renamed={"cost": "budget"}),)]
    chance.shuffle(steps)
    for step, *arguments in steps:
        try:
            step(*arguments)
        except InputError as error:  # it names a key that has not come yet
            assert "no study" in str(error)
            steps.append((step, *arguments))
    site.dim.run()
    site.dim.verify()


@pytest.mark.parametrize("seed", [slow(1), slow(2), slow(3)])
def test_the_history_is_the_truth_in_any_order(spark, tmp_path, seed):
    story, histories = Story(seed), []
    for order in (1, 2):
        live(site := Site(spark, tmp_path / str(order), types={"budget": "int"}), story, random.Random(seed * order))
        histories.append(site.history("id", "cost", "status"))
    assert histories[0] == histories[1]
    assert site.dim.questions().count() == 0
    for day, truth in story.truth.items():
        assert {row[0]: row[1] for row in site.history("id", "cost", as_of=april(day))} == truth
    (bridge,) = site.dim.bridge(april(1), april(30)).collect()
    added = sum(amount for rows in story.additions.values() for _, amount, _ in rows)
    assert (bridge.entered, bridge.left, bridge.added, bridge.master_moves) == (0, 0, added, 0)


def test_a_rekey_by_itself_moves_no_total_and_no_closed_day(site):
    story, chance = Story(4), random.Random(4)
    site.configure(master=None)
    moved = [(key, budget + chance.choice([0, 0, 5]), status) for key, budget, status in story.states[2]]
    site.dim.load([site.export(april(2), story.states[2]), site.export(april(12), moved)])
    site.dim.run(workbooks=site.file("a_2026-04-03.csv", ("id", "budget", "reference"), *story.additions[3]))
    site.dim.answer("no", reason="separate")
    seal = site.dim.close(april(12), reason="signed").seal

    def totals():
        rows, sums = site.dim.history().collect(), Counter()
        for day in range(1, 30):
            sums[day] = sum(
                row.budget for row in rows if row.effective_start_date <= april(day) < row.effective_end_date
            )
        return sums

    before, keys = totals(), chance.sample([key for key, _, _ in story.additions[3]], 3)
    for old, new, day in [(keys[0], "N", 20), (keys[1], keys[2], 16), (keys[2], keys[0], 14)]:
        assert site.dim.rekey(old, new, on=april(day), reason="random").open_questions == []
        assert totals() == before
    site.dim.verify(seal)
