"""Many features at once, in real DAG runs with the default engine. The homes are prepared on Sail.

Each run is held to known figures, and the first two also to what `scd2 run` makes of a copy of the home.
"""

import shutil
from decimal import Decimal

import pytest

from clinical_scd2 import Dimension
from clinical_scd2.job.protocol import TASKS
from support import feeds
from support.command import Command
from support.mail import SECRET, mail_server
from support.masters import COLUMNS, append, at
from support.site import Site, april, write_rows

pytestmark = [pytest.mark.slow, pytest.mark.sail_only]

RED = dict.fromkeys(TASKS, "success") | {"needs_attention": "failed"}
SHARED = {"airflow": {"retries": 0}, "approval": {"above": 5000}}
ABROAD = {f"F-{number}": 1000 + 137 * number for number in range(12)}  # these show the rate


@pytest.fixture
def mailbox():
    with mail_server() as server:
        yield server


@pytest.fixture
def run_both(airflow, mailbox, monkeypatch, capsys):
    """Return a function that runs the main DAG on a home, and `scd2 run` on a copy, and compares the two."""

    def run_both(site, moment, exit_code):
        copy = Site(site.spark, shutil.copytree(site.home, site.home.with_name("copy")), **site.settings)
        until = moment if site.dim.config.grain == "timestamp" else moment.date()
        ended = Command(copy, monkeypatch, capsys)("run", "--date", until.isoformat())
        assert ended.code == exit_code, ended.err
        run = airflow.run(site.config, site.home, {"SCD2_NOTIFY": mailbox.url}, logical_date=moment)
        assert run.states == RED, run.errors
        assert SECRET not in run.log
        assert results(site) == results(copy)
        site.dim.verify()
        return run

    return run_both


def results(site):
    """Return all that people see of a home, without what tells one run from another."""
    dim = site.dim
    frames = [
        dim.history().drop("etl_updated_timestamp"),
        dim.questions(all=True),
        dim.unbooked(),
        dim.approvals(all=True).select("kind", "name", "effect", "status"),
        dim.bridge(april(1), april(30)),
    ]
    receipts = sorted(file.name for file in site.home.glob("outbox/study/[!.]*"))
    return [sorted(map(str, df.collect())) for df in frames], receipts


def export(site, stamp, header, amounts, *others):
    rows = [(study, amount, *others) for study, amount in amounts.items()]
    write_rows(site.home / "exports" / "study" / f"studies_{stamp}.csv", [header, *rows])


def test_a_quarters_end_and_then_a_re_key_that_waits(airflow, mailbox, run_both, spark, tmp_path):
    site = Site(spark, tmp_path / "my home", master=None, currency="USD", **SHARED)
    site.configure(compare_cols=["budget", "status", "phase"], types={"budget": "decimal(18,2)"})
    unmoved = {"giver": 900, "taker": 100, "large": 1}
    opening = ABROAD | unmoved | {"open": 2000, "booked": 3000, "gone": 500, "old": 700}
    export(site, april(1), ("id", "budget", "status", "phase"), opening, "Active", "II")
    added = [("open", 100, ""), ("booked", 200, ""), ("gone", 50, ""), ("old", 70, ""), ("come", 400, "yes")]
    site.workbook("finance_2026-04-03.csv", ("id", "budget", "new_study"), *added)
    site.dim.run(april(3), site.file("large_2026-04-03.csv", ("id", "budget"), ("large", 9000)))
    Dimension.open(site.config, site.home, spark, user="cfo").approve(site.dim.approvals().first().id, reason="seen")
    site.dim.rekey("old", "new", on=april(10), reason="renumbered")

    site.configure(renamed={"cost": "budget"}, retired_cols=["phase"], max_master_age_days=7)
    revalued = {study: amount * Decimal("1.1") for study, amount in ABROAD.items()}
    closing = revalued | unmoved | {"open": 2200, "booked": 3520, "new": 700, "come": 0}
    export(site, "2026-04-10T0900", ("id", "cost", "status"), closing | {"taker": 77}, "Active")
    export(site, "2026-04-10T1615", ("id", "cost", "status"), closing, "Active")
    rows = [("giver", 300, "taker", ""), ("later", 40, "", "yes")]
    site.workbook("moves_2026-04-08.xlsx", ("id", "cost", "transfer_to", "new_study"), *rows)
    site.workbook("euros_2026-04-12.csv", ("id", "cost", "currency"), ("giver", 5, "EUR"))

    run = run_both(site, at(30), exit_code=2)

    today = {row.id: (row.cost, row.phase) for row in site.dim.history(as_of=april(30)).collect()}
    costs = revalued | {
        "giver": 600,
        "taker": 400,
        "large": 9001,
        "open": 2300,
        "booked": 3520,
        "new": 770,
        "come": 400,
    }
    assert today == {study: (cost, None if study in ("new", "come") else "II") for study, cost in costs.items()}
    assert site.dim.bridge(april(1), april(30)).first().revalued == Decimal("2104.20") + 200 + 320
    assert [(row.id, row.open) for row in site.dim.unbooked().where("id = 'later'").collect()] == [("later", 40)]
    for waits in ("euros_2026-04-12.csv was not applied", "2026-04-10", "max_master_age_days", '"gone"'):
        assert waits in run.errors[0]
    assert [title for title, _ in mailbox.mails] == [
        "study: 1 question needs an answer, 1 input was refused, 1 master is overdue"
    ]
    ((_, announced),) = run.asset_events

    # This run changes no version, so its event is for what was changed outside the DAGs.
    site.dim.retract("moves_2026-04-08.xlsx", "the wrong study")
    form = {"action": "rekey", "old_key": "large", "new_key": "taker", "day": "2026-04-20", "reason": "merged"}
    run = airflow.run(site.config, site.home, {"SCD2_NOTIFY": mailbox.url}, actions=True, run_conf=form)

    assert run.states == {"run": "success", "needs_attention": "failed"}, run.errors
    (waiting,) = site.dim.approvals().collect()
    assert (waiting.kind, waiting.sent_by, waiting.effect) == ("rekey", "dag_test", 2 * 9001)
    assert waiting.id in run.errors[0]
    assert mailbox.mails[1][0] == "study: 1 input waits for approval"
    assert [extra["version"] for _, extra in run.asset_events] == [announced["version"] + 1]


def test_a_feed_at_the_grain_of_timestamps_and_a_workbook_that_waits(mailbox, run_both, spark, tmp_path):
    site = Site(spark, tmp_path / "my home", grain="timestamp", feed={"format": "debezium"}, **SHARED)
    site.configure(timezone="Europe/Amsterdam")

    def send(*events):
        rows = [(*row, int(moment.timestamp()), int(moment.timestamp()) * 1000) for *row, moment in events]
        append(site, rows, f"{COLUMNS}, __op string, __lsn bigint, __source_ts_ms bigint")

    send(*((f"S-{number}", 100 * number, "A", "c", at(1)) for number in (1, 2, 3)))
    site.dim.run(april(2))
    send(
        ("S-1", 110, "A", "u", at(5, 8)),
        ("S-1", 120, "A", "u", at(5, 14, 30)),
        ("S-2", None, None, "d", at(6)),
        ("S-1", 130, "A", "u", at(7, 13)),  # an hour after the run's own moment
    )
    site.workbook("small_2026-04-05.csv", ("id", "budget"), ("S-3", 30))
    site.workbook("large_2026-04-06.csv", ("id", "budget"), ("S-3", 9000))

    run = run_both(site, at(7, 12), exit_code=3)

    starts = site.dim.history().selectExpr("id", "budget", "unix_seconds(effective_start_timestamp)", "is_active_flag")
    baseline, midnight = at(1).replace(year=2025, month=12, day=31, hour=23), at(4, 22)
    assert sorted(map(tuple, starts.collect())) == [
        ("S-1", 100, baseline.timestamp(), 0),
        ("S-1", 110, at(5, 8).timestamp(), 0),
        ("S-1", 120, at(5, 14, 30).timestamp(), 1),
        ("S-2", 200, baseline.timestamp(), 0),
        ("S-3", 300, baseline.timestamp(), 0),
        ("S-3", 330, midnight.timestamp(), 1),
    ]
    assert "large_2026-04-06.csv moves 9,000.00 in 1 study" in run.errors[0]
    assert [title for title, _ in mailbox.mails] == ["study: 1 input waits for approval"]
    assert len(run.asset_events) == 1


def test_a_second_person_approves_one_workbook_and_rejects_another(airflow, spark, tmp_path):
    site = Site(spark, tmp_path / "my home", master=None, **SHARED)
    site.dim.load(site.export(april(1), [("S-1", 100, "A"), ("S-2", 200, "A")]))
    for study, amount in (("S-1", 9000), ("S-2", 8000)):
        site.dim.run(april(3), site.file(f"{study}_2026-04-03.csv", ("id", "budget"), (study, amount)))

    events = []
    for action, waiting in zip(("approve", "reject"), site.dim.approvals().orderBy("name").collect(), strict=True):
        form = {"action": action, "approvals": waiting.id, "reason": "checked"}
        run = airflow.run(site.config, site.home, actions=True, run_conf=form)
        assert run.state == "success", run.errors
        events.append(len(run.asset_events))

    assert events == [1, 0]
    assert sorted(row.status for row in site.dim.approvals(all=True).collect()) == ["approved", "rejected"]
    assert {row.id: row.budget for row in site.dim.history(as_of=april(3)).collect()} == {"S-1": 9100, "S-2": 200}
    site.dim.verify()


@pytest.mark.parametrize("name", ["dms", "delta", "airbyte", "fivetran"])
def test_each_other_format_of_a_feed(airflow, spark, tmp_path, name):
    site = Site(spark, tmp_path / "my home", feed={"format": name}, airflow={"retries": 0, "one_task": True})
    getattr(feeds, name)(site)

    run = airflow.run(site.config, site.home, logical_date=at(30))

    assert run.state == "success", run.errors
    assert site.history() == feeds.EXPECTED
