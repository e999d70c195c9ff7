"""What can be asked of a history, in Python and on the command line."""

import csv
import io
import json
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support.command import Command
from support.site import OPEN, SCD2, Site, april, versions

ODD_KEY = "O'Hara [red]"
ODD_TEXT = ["=1+1", "<script>", "\x1b[31mred"]


@pytest.fixture(scope="module")
def story(spark, tmp_path_factory):
    """A budget is raised by 10, and later that is corrected to 25. S-2 is absent from 04-03 to 04-07."""
    site = Site(
        spark, tmp_path_factory.mktemp("story"), gold="p.gold", timezone="Asia/Tokyo", types={"budget": "decimal(20,2)"}
    )
    steady = [
        ("S-1", 100, "A"),
        (ODD_KEY, "123456789012345678.91", ODD_TEXT[0]),
        ("S-3", 1, ODD_TEXT[1]),
        ("S-4", 1, ODD_TEXT[2]),
    ]
    both = [*steady, ("S-2", 200, "A")]
    site.dim.load([site.export(april(1), both), site.export(april(3), steady), site.export(april(7), both)])
    site.workbook(
        "a_2026-04-05.csv", ("id", "budget", "reason", "requested_by", "Ticket"), ("S-1", 10, "Sites", "Finance", "F-7")
    )
    site.dim.run()
    site.before_correction = datetime.now(UTC)
    site.keys_before = set(map(tuple, site.table("p.gold").select("study_key", "id", "effective_start_date").collect()))
    site.workbook("a_2026-04-05.csv", ("id", "budget"), ("S-1", 25))
    site.dim.run()
    return site


@pytest.fixture
def scd2(story, monkeypatch, capsys):
    return Command(story, monkeypatch, capsys)


def test_what_was_true_what_was_believed_and_why_they_differ(story, scd2):
    def records(*arguments):
        return json.loads(scd2(*arguments, "--key", "s-1", "--format", "json")[1])

    then = story.before_correction.isoformat()
    assert [row["budget"] for row in records("show", "--as-of", "2026-04-04")] == [100]
    assert [row["budget"] for row in records("show", "--as-of", "2026-04-05")] == [125]
    assert [row["budget"] for row in records("show", "--as-of", "2026-04-05", "--known-at", then)] == [110]
    why = records("log", "--since", then)
    assert [(row["value"], row["status"], row["reason"], row["requested_by"], row["notes"]) for row in why] == [
        ("10", "replaced", "Sites", "Finance", '{"Ticket": "F-7"}'),
        ("25", "applied", None, None, None),
    ]
    assert story.history(known_at="2020-01-01") == []


@pytest.mark.spark_only
def test_what_was_believed_outlives_a_vacuum(story):
    story.spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    try:
        for table in ("p.history", "p.history_ledger"):
            story.sql("VACUUM $table RETAIN 0 HOURS", table)
    finally:
        story.spark.conf.unset("spark.databricks.delta.retentionDurationCheck.enabled")
    believed = story.dim.history(known_at=story.before_correction).where("id = 'S-1'")
    assert versions(believed, "budget") == [(100, "01-01", "04-05"), (110, "04-05", OPEN)]


def test_gold_has_stable_keys_and_an_unknown_record_that_moves_no_total(story):
    stored = story.table("p.gold")
    assert sorted(stored.collect()) == sorted(story.dim.gold().collect())
    assert set(map(tuple, stored.select("study_key", "id", "effective_start_date").collect())) == story.keys_before
    unknown = [tuple(row[:7]) for row in stored.where("study_key < 0").collect()]
    assert unknown == [(-1, "-1", None, "Onbekend", date(1900, 1, 1), date(3000, 12, 31), 0)]
    assert stored.select("study_key").distinct().count() == story.dim.history().count() + 1


def test_lookup_gives_each_fact_one_key(story):
    key = {(study, start): surrogate for surrogate, study, start in story.keys_before}
    opening, raised = key["S-1", date(2026, 1, 1)], key["S-1", april(5)]
    facts = [
        ("S-1", april(4), opening),
        ("S-1", april(5), raised),
        ("S-1", april(5), raised),
        ("S-1", date(2025, 1, 1), -1),
        ("S-1", None, -1),
        ("S-2", april(3), -1),
        ("S-9", april(5), -1),
        (None, april(5), -1),
    ]
    found = story.dim.lookup(story.spark.createDataFrame(facts, "id string, visit date, expected long"), on="visit")
    assert found.columns == ["id", "visit", "expected", "study_key"]
    assert sorted(map(tuple, found.collect()), key=str) == sorted([(*fact, fact[2]) for fact in facts], key=str)

    # Midnight in Tokyo is 15:00 UTC.
    instants = [("S-1", datetime(2026, 4, 4, hour, tzinfo=UTC)) for hour in (14, 15)]
    found = story.dim.lookup(story.spark.createDataFrame(instants, "id string, at timestamp"), on="at")
    assert [row.study_key for row in found.orderBy("at").collect()] == [opening, raised]


def test_users_text_stays_text(scd2):
    table = scd2("show")[1]
    assert all(text in table for text in (ODD_KEY, "=1+1", "<script>", "\\x1b[31mred")) and "\x1b" not in table
    (row,) = csv.DictReader(io.StringIO(scd2("show", "--key", ODD_KEY, "--format", "csv")[1]))
    assert (row["id"], row["status"]) == (ODD_KEY, "'=1+1")
    exact = json.loads(scd2("show", "--format", "json")[1], parse_float=Decimal)
    assert {row["status"] for row in exact} == {"A", *ODD_TEXT}
    assert exact[0]["budget"] == Decimal("123456789012345678.91")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "--workbook", "missing.xlsx"), "missing.xlsx was not applied"),
        (("run", "--date", "2999-01-01"), "is in the future"),
        (("show", "--as-of", "30 June"), '"30 June" is not a date. Write it as 2026-04-11.'),
        (("show", "--known-at", "noon"), '"noon" is not a time'),
        (("retract", "a_2026-04-05.csv", "--reason", " "), "needs a reason"),
        (("show", "--key", "S-77"), 'The history has no study "S-77"'),
        (("log", "--key", "S-77"), 'The history has no study "S-77"'),
        (("show", "--known-at", "2020-01-01"), "Nothing was known at that time"),
        (("inputs", "a_2026-04-06.csv"), 'Did you mean "a_2026-04-05.csv"'),
        (("answer", "qnone", "yes", "--reason", "x"), 'There is no question, move or addition "qnone"'),
        (("answer", "yes", "--reason", "x"), "by their ids, or with --all"),
        (("verify", "--seal", "abc"), "is not a seal"),
        (("report", "history.pdf"), ".html"),
    ],
)
def test_bad_input_is_exit_2_with_nothing_on_stdout(scd2, arguments, message):
    code, stdout, stderr = scd2(*arguments)
    assert (code, stdout) == (2, "")
    assert message in stderr


def test_show_makes_no_noise_and_ends_quietly_in_a_closed_pipe(story):
    process = subprocess.Popen(story.command("show"), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("Starting Spark ...\n" * (story.tables.engine == "spark"), 0)


def test_a_misspelt_setting_is_refused_without_spark(tmp_path):
    config = tmp_path / "study.toml"
    config.write_text('name = "s"\nmaster = "a.b"\nhistory = "a.c"\nkeys = ["id"]\ncompare_col = ["x"]')
    refused = subprocess.run([SCD2, "--config", config, "run"], capture_output=True, text=True)
    assert refused.returncode == 2
    assert refused.stderr.splitlines() == [
        f"{config} was not applied; nothing changed.",
        "  compare_cols  this setting is required. Add it.",
        '  compare_col  no such setting. Did you mean "compare_cols"?',
    ]


def test_help_imports_nothing_heavy():
    probe = (
        "import sys, clinical_scd2.cli.app; print({'pyspark', 'pydantic', 'openpyxl', 'airflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"
