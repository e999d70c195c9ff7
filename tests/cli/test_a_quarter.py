"""A quarter on the command line: each row of the money rules' table is one study."""

from datetime import date
from decimal import Decimal

import pytest

from support.command import Command

ADD = ("id", "budget", "reason", "requested_by")
STUDIES = ("booked", "cancelled", "corrected", "early", "larger", "own", "part", "rounded")
MOVES = {
    date(2026, 1, 2): {},
    date(2026, 1, 9): {"early": 75},
    date(2026, 1, 23): {"booked": 100, "rounded": 33, "part": 40, "larger": 25},
    date(2026, 1, 30): {"own": Decimal("12.50")},
    date(2026, 3, 13): {"cancelled": 50},
}
FIRST = {"booked": 200, "rounded": "33.33", "part": 100, "own": 200, "larger": 20, "early": 75, "cancelled": 50}
SECOND = {"booked": 100, "rounded": 500, "cancelled": -50}


@pytest.fixture
def scd2(site, monkeypatch, capsys):
    site.configure(types={"budget": "decimal(18,2)"}, baseline_date=None)
    return Command(site, monkeypatch, capsys)


def exports(site, moves):
    master = dict.fromkeys(STUDIES, 1000)
    for day, moved in moves.items():
        master = {study: budget + moved.get(study, 0) for study, budget in master.items()}
        yield site.export(day, [(study, budget, "A") for study, budget in master.items()])


def budgets(scd2, day="2026-03-31"):
    return {row["id"]: row["budget"] for row in scd2.records("show", "--as-of", day)}


def test_the_totals_are_those_by_hand(site, scd2, tmp_path):
    first, *later = exports(site, MOVES)
    assert f"Put workbooks in {site.inbox}" in scd2("load", first).out
    site.workbook("f_2026-01-12.xlsx", ADD, *[(study, amount, "Sites", "Finance") for study, amount in FIRST.items()])
    site.workbook("f_2026-01-19.xlsx", ADD, *[(study, amount, "Labs", "Finance") for study, amount in SECOND.items()])
    site.workbook("g_2026-02-16.xlsx", ADD, ("corrected", 45, "Travel", "Finance"))
    ran = scd2("run")
    assert (ran.code, "f_2026-01-19.xlsx, 3 changes, budget +550.00" in ran.out) == (0, True)

    site.workbook("g_2026-02-16_corrected.xlsx", ADD, ("corrected", 54, "Travel", "Finance"))
    assert [scd2("load", *later).code, scd2("run").code, scd2("run").code] == [3, 3, 0]
    shown = {"booked": 1300, "rounded": 1533, "part": 1100, "own": 1200, "larger": 1020, "early": 1075}
    assert budgets(scd2) == shown | {"corrected": 1045, "cancelled": 1050}
    asked = {row["id"]: row for row in scd2.records("questions")}
    amounts = {"early": 75, "larger": 25, "part": 40, "own": Decimal("12.50"), "corrected": 54}
    assert {study: row["amount"] for study, row in asked.items()} == amounts
    assert all(row["log_id"] in scd2("questions").out for row in asked.values())
    assert "5 questions are open up to 2026-03-31" in scd2("close", "2026-03-31", "--reason", "Q1").err

    def answer(study, verdict):
        return scd2("answer", asked[study]["log_id"], verdict, "--reason", "checked")

    assert (answer("part", 101).code, answer("part", -5).code, answer("part", "perhaps").code) == (2, 2, 2)
    assert [answer("part", 40).code, answer("larger", "YES").code] == [0, 0]
    assert scd2("retract", "g_2026-02-16.xlsx", "--reason", "corrected").code == 0
    assert "Recorded 2 answers" in scd2("answer", "--all", "no", "--reason", "separate").out
    answered = {"larger": 1025, "early": 1150, "own": Decimal("1212.50"), "corrected": 1054, "cancelled": 1050}
    assert budgets(scd2) == shown | answered
    assert (budgets(scd2, "2026-01-12")["early"], budgets(scd2, "2026-01-29")["own"]) == (1150, 1200)
    assert scd2.records("questions") == []

    still_open = [(row["id"], row["open"], row["days"]) for row in scd2.records("unbooked", "--as-of", "2026-03-31")]
    january = [("booked", 200, 78), ("early", 75, 78), ("own", 200, 78), ("part", 60, 78), ("rounded", 500, 71)]
    assert still_open == [*january, ("corrected", 54, 43)]
    assert len(scd2.records("unbooked", "--as-of", "2026-03-31", "--older-than", 71)) == 4
    legs = {"entered": 0, "left": 0, "added": Decimal("1282.33"), "master_moves": Decimal("142.17")}
    total = sum((shown | answered).values())
    assert scd2.records("bridge", "--from", "2026-01-02", "--to", "2026-03-31") == [
        {"column": "budget", "opening": 8000, **legs, "closing": total, "revalued": 0}
    ]

    closed = scd2("close", "2026-03-31", "--reason", "Q1").out
    assert f"Closed the days up to 2026-03-31: 8 studies, budget {total:,}" in closed
    seal = closed.partition("Seal: ")[2][:64]
    assert "the close of 2026-03-31" in scd2("verify", "--seal", seal).out
    assert scd2("verify", "--seal", "0" * 64).code == 1

    assert [(row["status"], row["net"]) for row in scd2.records("inputs", "g_2026-02-16.xlsx")] == [
        ("retracted", "budget +45.00")
    ]
    scd2("inputs", "f_2026-01-12.xlsx", "--save", tmp_path / "back")
    assert (tmp_path / "back" / "f_2026-01-12.xlsx").read_bytes() == (site.inbox / "f_2026-01-12.xlsx").read_bytes()
    log = scd2("log", "--key", "rounded").out
    assert "+500.00 = 1,533.33" in log and max(map(len, log.splitlines())) < 160
