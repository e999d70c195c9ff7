"""With `--format json` each command prints one JSON value, also when it fails."""

import json
from decimal import Decimal

import pytest
import typer

from clinical_scd2.cli.app import app
from support.command import Command
from support.site import april

ADD = ("id", "budget (add)", "new_study")


@pytest.fixture
def scd2(site, monkeypatch, capsys):
    site.configure(master=None, exports="exports", approval={"above": 5000}, types={"budget": "decimal(18,2)"})

    def run(*arguments):
        ended = Command(site, monkeypatch, capsys)(*arguments, "--format", "json")
        return ended.code, json.loads(ended.out, parse_float=Decimal)

    return run


def test_every_command_that_ends_takes_it():
    commands = typer.main.get_command(app).commands
    lacking = [
        name for name, command in commands.items() if not any("--format" in each.opts for each in command.params)
    ]
    assert set(lacking) <= {"serve"}


def test_a_month_can_be_driven_by_a_program(site, scd2):
    site.export(april(1), [("S-1", 1000, "Active"), ("S-2", 2000, "Active")])
    site.workbook("a_2026-04-03.csv", ADD, ("S-1", "50.10", ""), ("NEW", 9, "yes"))
    bad = site.workbook("bad_2026-04-04.csv", ADD, ("S-9", 1, ""))
    site.workbook("large_2026-04-20.csv", ADD, ("S-2", 9000, ""))
    site.export(april(5), [("S-1", 1070, "Active"), ("S-2", 2000, "Active")])

    code, run = scd2("run")
    assert (code, run["exit_code"], run["error"]["kind"], run["published"]) == (2, 2, "refused", True)
    assert [(each["kind"], each["date"][5:]) for each in run["inputs"]] == [
        ("export", "04-01"),
        ("export", "04-05"),
        ("workbook", "04-03"),
    ]
    (refusal,) = (each for each in run["findings"] if each["severity"] == "refusal")
    assert (refusal["source"], refusal["place"], '"S-9"' in refusal["sentence"]) == (bad.name, "A2", True)
    assert (run["net_change"], run["counts"]["inserted"]) == ({"budget": Decimal("50.10")}, 1)
    (question,), (submission,) = run["questions"], run["submissions"]
    assert (question["key"], question["amount"], question["is_new"], submission["effect"]) == (
        {"id": "S-1"},
        70,
        True,
        9000,
    )

    code, status = scd2("status")
    assert (code, status["open_questions"], status["refused"]) == (3, [question["id"]], [bad.name])
    bad.unlink()
    code, answered = scd2("answer", question["id"], "yes", "--reason", "checked")
    assert (code, answered["error"], answered["questions"], answered["inputs"][0]["answer"]) == (0, None, [], "yes")
    assert scd2("reject", submission["id"], "--reason", "no")[1]["submissions"] == []
    seal = scd2("close", april(10), "--reason", "signed")[1]["seal"]
    assert scd2("verify", "--seal", seal)[1]["verified"]
    code, status = scd2("status")
    assert (code, status["seal"], status["last_close"], status["needs_a_person"]) == (0, seal, "2026-04-10", False)

    assert scd2("show", "--key", "new") == (0, [])
    assert [entry["status"] for entry in scd2("log", "--key", "new")[1]] == ["waiting"]


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        (["status"], "refused", "There is no history"),
        (["close", "Friday", "--reason", "r"], "refused", "is not a date"),
        (["close", "2026-04-30"], "usage", "--reason"),
        (["evidence", "2026-04-30", "pack.tar"], "refused", ".zip"),
    ],
)
def test_an_error_is_an_object_too(scd2, arguments, kind, words):
    code, printed = scd2(*arguments)
    assert (code, printed["exit_code"], printed["error"]["kind"]) == (2, 2, kind)
    assert words in printed["error"]["message"]
