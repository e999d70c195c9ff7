"""The command, the API and the report show the same records, with keys in their own types and order."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from clinical_scd2.queries.cells import UNBOOKED_FIELDS, unbooked_additions
from clinical_scd2.queries.records import as_frame
from clinical_scd2.report.gather import gather
from clinical_scd2.report.page import PAGE_LIMITS
from support.command import Command
from support.site import Site, april

KEYS = {"site no.": "int", "amount": "decimal(5,2)", "date": "date", "at": "timestamp", "main": "boolean"}


@pytest.fixture(scope="module")
def story(spark, tmp_path_factory):
    """As text, site 10 would sort before site 9."""
    settings = {"keys": list(KEYS), "compare_cols": ["budget"], "types": KEYS | {"budget": "decimal(18,2)"}}
    site = Site(spark, tmp_path_factory.mktemp("keys"), timezone="Asia/Tokyo", **settings)
    header, rest = (*KEYS, "budget"), ("1.5", "2025-02-01", "2025-02-01 10:00:00+00:00", "false")
    site.dim.load(site.export(april(1), [(number, *rest, 1000) for number in (10, 9)], header))
    site.workbook("a_2026-04-05.csv", header, *[(number, *rest, number) for number in (10, 9)])
    site.dim.run()
    return site


def test_keys_have_the_historys_types_and_order_everywhere(story, monkeypatch, capsys):
    scd2, published = Command(story, monkeypatch, capsys), story.dim.published()
    rest = (Decimal("1.50"), date(2025, 2, 1), datetime(2025, 2, 1, 10, tzinfo=UTC), False)
    assert [each.key for each in unbooked_additions(published.replay, april(5))] == [(9, *rest), (10, *rest)]

    listed, shown = scd2.records("unbooked"), scd2.records("show", "--as-of", april(5))
    for row in (*listed, *shown):  # a frame's instants are printed in the session's zone, and a record's in UTC
        row["at"] = datetime.fromisoformat(row["at"])
    assert [[row[key] for key in KEYS] for row in listed] == [[row[key] for key in KEYS] for row in shown]
    assert [(row["site no."], str(row["log_amount"])) for row in listed] == [(9, "9.00"), (10, "10.00")]

    df = story.dim.unbooked()
    assert (df.columns, df.dtypes[1:6]) == (list(listed[0]), list(KEYS.items()))
    assert [row[1:6] for row in df.collect()] == sorted(row[:5] for row in story.dim.history(april(5)).collect())

    report = gather(published, PAGE_LIMITS)
    assert [each.key for each in report.unbooked] == [each.key for each in report.versions if each.start == april(5)]


def test_records_that_pass_through_a_file_keep_their_types_and_order(story):
    replay = story.dim.replay()
    first, _ = unbooked_additions(replay, april(5))
    ages = list(range(20_001, 0, -1))
    many = as_frame(replay, [first._replace(days=days) for days in ages], UNBOOKED_FIELDS)
    one = as_frame(replay, [first._replace(days=ages[0])], UNBOOKED_FIELDS)

    assert (many.dtypes, many.first()) == (one.dtypes, one.first())
    assert [row.days for row in many.collect()] == ages
