"""With only the inbox and the outbox."""

from functools import partial

import pytest

from clinical_scd2 import InputError
from clinical_scd2.intake.request import Request, RunCommand
from clinical_scd2.ledger.store import Store
from clinical_scd2.run.runner import Run
from support.sheets import fill_in
from support.site import april

ADD = ("id", "budget", "reason")


@pytest.fixture
def outbox(site):
    site.dim.load(site.export(april(1), [("S-1", 1000, "A"), ("S-2", 2000, "A")]))
    return site.home / "outbox" / "study"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def active(site):
    return [row.budget for row in site.dim.history().where("is_active_flag = 1").orderBy("id").collect()]


def ids(site):
    return {row.id: row.log_id for row in site.dim.questions().collect()}


def test_each_file_has_one_receipt_that_follows_its_fate(site, outbox):
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 1500, "Sites"))
    site.workbook("b_2026-04-07.csv", ADD, ("S-1", 1500, "Sites"), ("S-2", 7, "Labs"))
    site.workbook("c_2026-04-07.csv", ADD, ("S-2", "12k", ""))
    for _ in range(2):
        commits = site.commits()
        with pytest.raises(InputError):
            site.dim.run()
    assert site.commits() == commits  # the refusal is recorded once
    receipts = ["a_2026-04-05.csv.accepted.txt", "b_2026-04-07.csv.held.txt", "c_2026-04-07.csv.refused.txt"]
    assert names(outbox) == [*receipts, "questions.xlsx"]
    accepted, held, refused = ((outbox / name).read_text() for name in receipts)
    assert "Net amount of budget: +1,500" in accepted
    assert accepted.splitlines()[-1].split() == ["S-1", "budget", "2026-04-05", "+1,500", "1,000", "2,500"]
    assert "1 row is held" in held and "Net amount of budget: +7" in held
    assert 'B2  "12k" is not an amount' in refused

    fill_in(outbox / "questions.xlsx", site.inbox / "questions.xlsx", {ids(site)["S-1"]: "No"})
    site.workbook("c_2026-04-07.csv", ("id", "status"), ("S-2", "B"))
    assert site.dim.run().open_questions == []
    assert active(site) == [4000, 2007]
    site.dim.retract("a_2026-04-05.csv", reason="sent in error")
    assert names(outbox) == [
        "a_2026-04-05.csv.retracted.txt",
        "b_2026-04-07.csv.accepted.txt",
        "c_2026-04-07.csv.accepted.txt",
        "questions.xlsx.accepted.txt",
    ]
    assert not site.dim.run().changed
    listed = [(row.name, row.status) for row in site.dim.inputs().where("kind != 'export'").collect()]
    assert sorted(listed) == [
        ("a_2026-04-05.csv", "retracted"),
        ("b_2026-04-07.csv", "accepted"),
        ("c_2026-04-07.csv", "accepted"),
        ("c_2026-04-07.csv", "refused"),
        ("questions.xlsx", "accepted"),
    ]
    site.dim.verify()


def test_a_sheet_answers_only_what_it_was_asked(site, outbox):
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 100, ""), ("S-2", 100, ""))
    site.dim.run()
    assert len(site.dim.load(site.export(april(9), [("S-1", 1040, "A"), ("S-2", 2040, "A")])).new_questions) == 2
    asked = ids(site)
    fill_in(outbox / "questions.xlsx", outbox / "questions.xlsx", dict.fromkeys(asked.values(), "yes"))

    site.workbook("b_2026-04-07.csv", ADD, ("S-2", 500, ""))  # S-2's question is now about more money
    assert site.dim.run().new_questions == []
    (kept,) = outbox.glob("questions filled in*")
    kept.rename(site.inbox / kept.name)
    summary = site.dim.run()
    assert [each.facts["id"] for each in summary.findings if each.code == "answer_outdated"] == [asked["S-2"]]
    assert (active(site), ids(site)) == ([1040, 2600], {"S-2": asked["S-2"]})

    (outbox / "questions.xlsx").unlink()
    site.dim.run()
    fill_in(outbox / "questions.xlsx", site.inbox / "questions.xlsx", {asked["S-2"]: 9999})
    with pytest.raises(InputError, match="questions.xlsx was not applied"):
        site.dim.run()
    assert active(site) == [1040, 2600]


def test_a_revaluation_is_read_and_answered_in_one_step(site):
    studies = [f"S-{number}" for number in range(500)]
    site.dim.load(site.export(april(1), [(study, 10_000, "A") for study in studies]))
    site.workbook("a_2026-04-05.csv", ADD, *[(study, 700, "") for study in studies])
    site.dim.run()
    summary = site.dim.load(site.export(april(9), [(study, 10_310, "A") for study in studies]))
    assert len(summary.new_questions) == 500 and len(str(summary).splitlines()) < 40
    assert site.dim.answer("no", reason="revaluation", file="master_2026-04-09.csv").net_change == {"budget": 155_000}
    assert set(active(site)) == {11_010}


def test_what_is_written_after_the_commit_counts_its_rows_once(site, outbox):
    """The stages run in processes of their own, so `publish` replays again, with the new rows in the ledger."""
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 10, "Sites"))
    site.dim.run()
    site.configure(log="p.log")
    site.workbook("b_2026-04-07.csv", ("id", "budget", "status"), ("S-1", 7, "B"))
    request = Request(RunCommand())
    for stage in (Run.snapshot_historical, partial(Run.middle_task, task="build_source"), Run.publish):
        stage(Run(Store(site.spark, site.dim.config, site.home), request))
    assert "Net amount of budget: +7\n" in (outbox / "b_2026-04-07.csv.accepted.txt").read_text()
    assert (outbox / "b_2026-04-07.csv.accepted.txt").read_text().count("S-1") == 2
    site.dim.verify()
