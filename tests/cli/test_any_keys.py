"""The money commands, with keys that are named like their own columns, and with each kind of number."""

import pytest

from support.command import Command
from support.sheets import fill_in
from support.site import april, slow


@pytest.mark.parametrize(
    ("keys", "kind"),
    [({"date": "date", "amount": "int"}, "double"), slow({"status": "decimal(5,2)", "answer": "string"}, "bigint")],
)
def test_a_question_is_asked_answered_and_closed(site, monkeypatch, capsys, keys, kind):
    site.configure(keys=list(keys), compare_cols=["budget"], types=keys | {"budget": kind}, log="p.log", gold="p.gold")
    scd2, header = Command(site, monkeypatch, capsys), (*keys, "budget")
    study = ("2025-02-01", 7) if "date" in keys else ("1.5", "x")
    exports = [site.export(april(day), [(*study, total)], header) for day, total in ((1, 1000), (9, 1040))]
    assert scd2("load", *exports).code == 0
    site.workbook("a_2026-04-05.csv", header, (*study, 100))
    outbox, commits = site.home / "outbox" / "study", site.commits()
    assert scd2("run", "--dry-run").code == 3
    assert (site.commits(), outbox.exists()) == (commits, False)
    assert scd2("run").code == 3
    (question,) = scd2.records("questions")
    assert question["id"] in scd2("questions", "--all").out

    fill_in(outbox / "questions.xlsx", site.inbox / "questions.xlsx", {question["id"]: 40})
    assert scd2("run").code == 0
    assert [each["open"] for each in scd2.records("unbooked", "--older-than", 1)] == [60]
    assert "budget 1,100" in scd2("close", april(10), "--reason", "signed").out
    site.workbook("b_2026-04-08.csv", (*keys, "budget (set)"), (*study, 5))
    refused = scd2("run")
    assert refused.code == 2 and "C2  it would change" in refused.err
    (legs,) = scd2.records("bridge", "--from", april(1), "--to", april(10))
    assert (legs["added"], legs["master_moves"], legs["closing"]) == (100, 0, 1100)
    for command in (["log"], ["inputs"], ["report", site.home / "r.xlsx"], ["verify"]):
        assert (ended := scd2(*command)).code == 0, ended.err
