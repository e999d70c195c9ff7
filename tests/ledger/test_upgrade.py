"""A store of format 1 in which the old rule had guessed keeps its published figures."""

import json
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import pytest

from clinical_scd2 import Dimension, MismatchError
from support.ledgers import replacing, rewrite
from support.site import OPEN


@pytest.fixture
def published(site):
    """The old release's history after each of two runs, by the moment."""
    ZipFile(Path(__file__).parents[1] / "core" / "stores" / "format-1-guesses.zip").extractall(site.home)
    site.dim = Dimension.open(site.config, site.home, site.spark)
    stored = json.loads((site.home / "published.json").read_text())
    return {moment: list(map(tuple, rows)) for moment, rows in stored.items()}


def test_the_first_run_records_the_guesses_and_corrects_what_no_answer_keeps(site, published):
    *_, newest = published.values()
    site.dim.verify()
    summary = site.dim.run()
    assert summary.open_questions == []
    assert [
        (each.facts["study"], each.facts["day"]) for each in summary.findings if each.code == "upgrade_corrects"
    ] == [(["cancelled"], "2026-03-13")]
    assert [row for row in site.history() if row[0] != "cancelled"] == [row for row in newest if row[0] != "cancelled"]
    assert ("cancelled", 1050, "A", "03-13", OPEN) in site.history()
    assert {moment: site.history(known_at=moment) for moment in published} == published
    assert not site.dim.run().changed
    site.dim.verify()
    assert sorted(site.table("p.log").collect(), key=str) == sorted(site.dim.log().collect(), key=str)

    guesses = {row.id: row for row in site.dim.questions(all=True).where("answered_by = 'upgrade'").collect()}
    assert {study: row.answer for study, row in guesses.items()} == {
        "booked": "yes",
        "early": "no",
        "part": "yes",
        "twice": "no",
    }
    site.dim.answer({guesses["booked"].log_id: 100}, reason="only the 100 was booked")
    assert site.history(as_of=date(2026, 3, 31))[0][:2] == ("booked", 1300)
    assert [row.net for row in site.dim.inputs().where("name = 'a_2026-01-19.csv'").collect()] == ["budget +55"]


def test_the_chain_covers_what_the_store_held_at_its_upgrade(site, published):
    site.dim.run()
    rewrite(site, replacing("900", "901"))
    with pytest.raises(MismatchError, match="broken at commit 4 .* or those of the commits before it"):
        site.dim.verify()


def test_questions_and_reports_need_no_upgrade(site, published):
    commits = site.commits()
    guesses = site.dim.questions(all=True).where("answered_by = 'upgrade'")
    assert sorted(row.id for row in guesses.collect()) == ["booked", "early", "part", "twice"]
    site.dim.report(site.home / "report.html")
    assert site.dim.run(dry_run=True).taken.answers
    assert site.commits() == commits


@pytest.mark.parametrize("command", ["answer", "close", "retract", "rebuild"])
def test_any_command_that_writes_upgrades_first(site, published, command):
    *_, newest = published.values()
    early = site.dim.questions(all=True).where("id = 'early'").first().log_id
    arguments = {
        "answer": ({early: "yes"}, "why"),
        "close": ("2026-03-31", "why"),
        "retract": ("a_2026-01-19.csv", "why"),
        "rebuild": (),
    }
    assert "upgrade_answers" in [each.code for each in getattr(site.dim, command)(*arguments[command]).findings]
    assert [row for row in site.history() if row[0] == "part"] == [row for row in newest if row[0] == "part"]
    site.dim.verify()
