"""Random steps of every kind, with kills and restores between them. What was signed and what is limited must hold."""

import random
import shutil
from contextlib import suppress

import pytest

from clinical_scd2 import InputError, MismatchError
from clinical_scd2.run import publish
from support.site import april

COLUMNS = ("id", "budget", "status", "area")
LEAST, MOST = 950, 1250  # the master itself stays between these


class Killed(Exception):
    pass


class Year:
    """Takes random steps, and remembers what each close signed."""

    def __init__(self, site, seed, monkeypatch):
        self.site, self.chance, self.monkeypatch = site, random.Random(seed), monkeypatch
        self.names, self.signed, self.seals = [], {}, []

    def day(self):
        return april(self.chance.randint(2, 20))

    def export(self, day=None):
        choice = self.chance.choice
        present = ["S-1", "S-2", "S-3", *(["S-4"] if day or self.chance.random() < 0.5 else [])]
        rows = [(study, choice([1000, 1000, 1040, 1100]), choice("AAB"), choice("xy")) for study in present]
        self.names.append(str(day := day or self.day()))
        self.site.dim.load(self.site.export(day, rows, COLUMNS))

    def workbook(self):
        self.names.append(name := f"a_{self.day()}.csv")
        is_set = self.chance.random() < 0.3
        amounts = [1000, 1140, 1300] if is_set else [40, 60, 100, -40, -100]
        rows = [(study, self.chance.choice(amounts), self.chance.choice(["", "C"])) for study in ("S-1", "S-4")]
        header = ("id", "budget (set)" if is_set else "budget", "status")
        self.within_limits(lambda: self.site.dim.run(workbooks=self.site.file(name, header, *rows)))

    def answer(self):
        self.site.dim.answer(self.chance.choice(["yes", "no"]), reason="random")

    def retract(self):
        name = self.chance.choice(self.names)
        step = lambda: self.site.dim.retract(name, reason="random")  # noqa: E731
        self.within_limits(step) if name.endswith(".csv") else step()

    def close(self):
        day = april(self.chance.choice([6, 9, 12]))
        self.site.dim.answer("no", reason="so that it can be closed")
        self.seals.append(self.site.dim.close(day, reason="random").seal)
        self.signed = self.figures(day.day) | self.signed

    def reopen(self):
        day = self.chance.choice([4, 8])
        self.site.dim.reopen(april(day), reason="random")
        self.signed = {each: figures for each, figures in self.signed.items() if each < day}

    def change_a_setting(self):
        setting, value = self.chance.choice(
            [
                ("compare_cols", ["budget"]),
                ("compare_cols", ["budget", "status", "area"]),
                ("master_books_additions", self.site.settings["master_books_additions"] is False),
                ("baseline_date", april(1)),
            ]
        )
        before = self.site.settings[setting]
        self.site.configure(**{setting: value})
        try:
            self.site.dim.rebuild()
        except InputError:
            self.site.configure(**{setting: before})

    def kill(self):
        def die(*_):
            raise Killed

        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(publish, self.chance.choice(["write_outputs", "add_publication"]), die)
            self.chance.choice([self.export, self.workbook])()
        self.check_queries()
        self.site.dim.run()

    def restore(self):
        ledger, older, newer = self.site.folder("p.history_ledger"), self.site.home / "older", self.site.home / "newer"
        shutil.copytree(ledger, older)
        self.export(april(self.chance.randint(21, 28)))
        ledger.rename(newer), older.rename(ledger)
        with pytest.raises(MismatchError, match="--older-ledger"):
            self.site.dim.run()
        if self.chance.random() < 0.5:
            shutil.rmtree(ledger), newer.rename(ledger)
        else:
            shutil.rmtree(newer), self.site.dim.rebuild(older_ledger=True)

    def days(self, *columns):
        rows = self.site.dim.history().collect()
        return {
            day: {row.id: [row[name] for name in columns] for row in rows if row[-4] <= april(day) < row[-3]}
            for day in range(1, 29)
        }

    def figures(self, last_day):
        columns = self.site.dim.replay().index.compared
        return {day: (columns, values) for day, values in self.days(*columns).items() if day <= last_day}

    def within_limits(self, step):
        before = self.days("budget")
        step()
        for day, totals in self.days("budget").items():
            for study, (total,) in totals.items():
                assert min(LEAST, *before[day][study]) <= total <= max(MOST, *before[day][study])

    def check_queries(self):
        """The bridge's totals must be those of the ledger from which it takes the additions."""
        (bridge,) = self.site.dim.bridge("2025-12-31", april(28)).collect()
        replayed = self.site.dim.replay().history(self.site.dim.replay().index.commits[-1].at)
        assert bridge.closing == sum(row.budget for row in replayed.where("is_active_flag = 1").collect())

    def check(self):
        for columns in {tuple(columns) for columns, _ in self.signed.values()}:
            now = self.days(*columns)
            assert all(now[day] == values for day, (own, values) in self.signed.items() if tuple(own) == columns)
        self.site.dim.verify(self.seals[-1] if self.seals else None)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "master_books"), [(seed, seed % 3 > 0) for seed in range(1, 7)])
def test_what_is_signed_and_what_is_limited_holds_after_each_step(site, seed, master_books, monkeypatch):
    limits = {"budget": {"min": LEAST, "max": MOST}}
    site.configure(master=None, log="p.log", gold="p.gold", master_books_additions=master_books, limits=limits)
    year = Year(site, seed, monkeypatch)
    steps = [year.export, year.workbook] * 4 + [
        year.answer,
        year.retract,
        year.close,
        year.change_a_setting,
        year.kill,
    ] * 2
    year.export(april(5))
    for step in year.chance.sample([*steps, year.reopen, year.restore], len(steps) + 2):
        with suppress(InputError):
            step()
        year.check()
        assert {each.id for each in site.dim.run(dry_run=True).open_questions} == {
            row.log_id for row in site.dim.questions().collect()
        }
    assert len(site.dim.replay().index.commits) > 7
