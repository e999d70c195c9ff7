"""Two quarters on the command line, against figures that are kept apart: what each study's budget really is."""

import calendar
import random
from decimal import Decimal

import pytest

from support.command import Command
from support.site import write_rows

CENT = Decimal("0.01")


class Firm:
    """A master that books late and revalues each quarter, and a finance team that knows the truth."""

    def __init__(self, site, scd2, monkeypatch):
        self.site, self._scd2, self._monkeypatch, self.dice = site, scd2, monkeypatch, random.Random(7)
        self.master = {f"S-{n}": Decimal(self.dice.randrange(10**7, 9 * 10**8)) * CENT for n in range(150)}
        self.unbooked = []  # (study, amount)
        self.columns, self.sent = ["budget", "status"], 0

    def scd2(self, *arguments, by="ann", ends=0):
        self._monkeypatch.setenv("LOGNAME", by)
        ended = self._scd2(*arguments)
        assert ended.code == ends, ended.out + ended.err
        return ended.out

    @property
    def truth(self):
        return {study: budget + sum(a for s, a in self.unbooked if s == study) for study, budget in self.master.items()}

    def export(self, stamp):
        rows = [(study, budget, "Active")[: 1 + len(self.columns)] for study, budget in self.master.items()]
        write_rows(self.site.home / "exports" / f"master_2026-{stamp}.csv", [("id", *self.columns), *rows])

    def send(self, day, rows, *, ends=0):
        header = ("id", self.columns[0], "transfer_to", "new_study", "reference")
        numbered = [(*row, *[None] * (4 - len(row)), f"PO-{self.sent + at}") for at, row in enumerate(rows)]
        self.sent += len(rows)
        self.scd2("run", "--workbook", self.site.file(f"finance_2026-{day}.xlsx", header, *numbered), ends=ends)
        for study, amount, receiver, *_ in numbered:
            self.unbooked += [(study, -amount), (receiver, amount)] if receiver else [(study, amount)]

    def book(self):
        due = [each for each in self.unbooked if each[0] in self.master and self.dice.random() < 0.6]
        for study, amount in due:
            self.master[study] += amount
            self.unbooked.remove((study, amount))

    def rekey(self, old, new):
        self.master[new] = self.master.get(new, 0) + self.master.pop(old)
        self.unbooked = [(new if study == old else study, amount) for study, amount in self.unbooked]

    def shown(self, day):
        return {row["id"]: row[self.columns[0]] for row in self._scd2.records("show", "--as-of", day)}


@pytest.mark.parametrize(
    "spark", ["sail", pytest.param("spark", marks=pytest.mark.slow)], indirect=True, scope="session"
)
def test_it_ends_right_to_the_cent_and_each_month_stays_as_it_was_signed(site, monkeypatch, capsys):
    site.configure(
        master=None, exports="exports", types={"budget": "decimal(18,2)"}, currency="EUR", approval={"above": 1_000_000}
    )
    command = Command(site, monkeypatch, capsys)
    firm, signed = Firm(site, command, monkeypatch), {}
    firm.export("01-02")
    firm.scd2("run")
    for month in range(1, 7):
        end = f"{month:02}-{calendar.monthrange(2026, month)[1]}"
        funded = firm.dice.sample(
            [study for study in firm.master if study[2:].isdigit() and 10 < int(study[2:]) < 90], 22
        )
        firm.send(f"{month:02}-18", [(study, Decimal(firm.dice.randrange(10**5, 10**7)) * CENT) for study in funded])
        if month == 1:
            firm.send(
                "01-20",
                [("S-1", Decimal(2_000_500)), ("S-2", Decimal(40_000), "S-3"), ("NEW-1", Decimal(75_000), None, "yes")],
                ends=3,
            )
            firm.scd2("close", "2026-01-31", "--reason", "too early", ends=2)
            firm.scd2("approve", command.records("approvals")[0]["id"], "--reason", "board", by="cfo")
        if month == 2:  # the budget itself is renamed
            firm.columns[0] = "budget_eur"
            names = {"compare_cols": ["budget_eur", "status"], "additive_cols": ["budget_eur"]}
            site.configure(renamed={"budget_eur": "budget"}, types={"budget_eur": "decimal(18,2)"}, **names)
            firm.master["NEW-1"] = Decimal(0)
        if month == 4:  # a column is dropped, and a study with an open addition gets a new key
            firm.columns.pop()
            site.configure(compare_cols=["budget_eur"], retired_cols=["status"])
            firm.rekey(funded[0], "T-1")
            firm.export("04-20")
            assert "really leave" in firm.scd2("run", ends=3)
            firm.scd2("rekey", funded[0], "T-1", "--date", "2026-04-20", "--reason", "renumbered")
        if month == 5:  # two studies are merged, on a day with two exports
            firm.export("05-20T0600")
            firm.rekey(funded[0], funded[1])
            firm.export("05-20T1615")
            firm.scd2("run", ends=3)
            firm.scd2("rekey", funded[0], funded[1], "--date", "2026-05-20", "--reason", "merged", ends=3)
            firm.scd2("approve", command.records("approvals")[0]["id"], "--reason", "seen", by="cfo")
        if month % 3 == 0:
            rates = [Decimal(firm.dice.uniform(0.93, 1.07)) for _ in range(3)]
            firm.master = {
                study: (old * rates[at % 3]).quantize(CENT) for at, (study, old) in enumerate(firm.master.items())
            }
        firm.book()
        firm.export(end)
        assert ("revalued" in firm.scd2("run")) == (month % 3 == 0)
        assert (command.records("questions"), firm.shown(f"2026-{end}")) == ([], firm.truth)
        closed = firm.scd2("close", f"2026-{end}", "--reason", "signed")
        signed[f"2026-{end}"] = firm.truth, closed.split("Seal: ")[1].split()[0]

    for day, (truth, seal) in signed.items():
        assert firm.shown(day) == truth
        firm.scd2("verify", "--seal", seal)
    (bridge,) = command.records("bridge", "--from", "2026-01-02", "--to", "2026-06-30")
    assert (bridge["closing"], bridge["left"], bridge["entered"]) == (sum(firm.truth.values()), 0, 0)
    assert bridge["revalued"] == bridge["master_moves"]
