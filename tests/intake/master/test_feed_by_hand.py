"""A feed that is set up by hand is read rightly, or the run names the column and the setting."""

from decimal import Decimal

import pytest

from clinical_scd2.config.sections import FeedSettings
from clinical_scd2.intake.master.new_state import content_id
from support.masters import COLUMNS, append, at, refusal, warnings
from support.site import OPEN, april, slow

FEED = {"sequence_by": "lsn", "date_column": "at", "delete_column": "op", "delete_values": ["d"]}
EVENTS = f"{COLUMNS}, op string, lsn bigint, at timestamp"
TEXT_LSN = EVENTS.replace("lsn bigint", "lsn string")
NOT_SENT = "__debezium_unavailable_value"

# Each pair is an earlier and a later place.
PLACES = [
    ("0/FFFFA8", "0/1000060"),
    ("F/FFFFFFFF", "10/0"),
    ("9", "10"),
    ("ff", "1A0"),
    ("-10", "-9"),
    ("-1", "0"),
    ("9.5", "10.25"),
    ("1.25", "1.5"),
    ("2", "2.01"),
    ("v9", "v10"),
    ("mysql-bin.000003:9154", "mysql-bin.000003:10154"),
    ("00000027:00000758:0005", "00000027:00000a58:0002"),
    ('["999","1001"]', '["1001","1002"]'),
    ("2026-04-05T09:00:00Z", "2026-04-05T09:00:00.250Z"),
    ("2026-04-05T10:00:00+02:00", "2026-04-05T09:00:00Z"),
    ("2026-04-05 09:00:00.123456001", "2026-04-05 09:00:00.123456002"),
    ("05/04/2026 9:00:00", "05/04/2026 10:00:00"),
]


@pytest.fixture
def site(site):
    site.configure(feed=FEED)
    return site


def test_a_feed_that_uses_no_new_setting_keeps_the_names_of_its_contents():
    as_released = {"sequence_by": ["lsn"], "date_column": "at", "delete_column": "op", "delete_values": ["d"]}
    assert content_id(FeedSettings(**FEED).identity) == content_id(as_released)


def test_text_in_a_sequence_is_ordered_by_what_it_says(site):
    rows = [
        (first, budget, "A", "u", lsn, at(5)) for first, second in PLACES for budget, lsn in enumerate([first, second])
    ]
    append(site, rows, TEXT_LSN)
    assert warnings(site.dim.run()) == []
    assert dict(row[:2] for row in site.history()) == {first: 1 for first, _ in PLACES}


def test_text_that_has_no_order_is_refused_where_it_would_decide(site):
    doubts = [
        ("insert", "update"),
        ("12:30 PM", "1:00 PM"),
        ("30/04/2026 09:00", "01/05/2026 08:00"),
        ("09:00:00Z", "09:00:00.250Z"),
        ("0/10", "11"),
        ("f47ac10b-58cc-4372-a567-0e02b2c3d479", "0b9e6d2c-1c1e-4f6a-9d0e-7c1f2a3b4c5d"),
    ]
    rows = [
        (f"S-{n}", budget, "A", "u", lsn, at(5)) for n, pair in enumerate(doubts) for budget, lsn in enumerate(pair)
    ]
    append(site, [*rows, ("same", 1, "A", "u", "x", at(5)), ("same", 1, "A", "u", "y", at(5))], TEXT_LSN)
    lines = refusal(site.dim.run).splitlines()[1:]
    assert [line.split('"')[1] for line in lines] == [f"S-{n}" for n in range(len(doubts))]
    assert "have the lsn insert and update" in lines[0] and "sequence_by" in lines[0]


@pytest.mark.parametrize("sequence", [slow(["_commit_version"]), ["_commit_version", "_change_type"]])
def test_the_row_from_before_an_update_never_wins(site, sequence):
    site.configure(feed=FEED | {"sequence_by": sequence, "delete_column": "_change_type", "delete_values": "delete"})
    rows = [(100, "insert", 1, at(1)), (100, "update_preimage", 2, at(5)), (150, "update_postimage", 2, at(5))]
    append(
        site,
        [("S-1", "A", *row) for row in rows],
        "id string, status string, budget int, _change_type string, _commit_version int, at timestamp",
    )
    site.dim.run()
    assert site.history("id", "budget") == [("S-1", 100, "01-01", "04-05"), ("S-1", 150, "04-05", OPEN)]


def test_another_tools_word_for_that_row_is_asked_for(site):
    site.configure(feed=FEED | {"sequence_by": ["lsn", "op"], "delete_values": "-D"})
    append(
        site,
        [("S-1", 100, "A", "+I", 1, at(1)), ("S-1", 100, "A", "-U", 2, at(5)), ("S-1", 150, "A", "+U", 2, at(5))],
        EVENTS,
    )
    assert "op holds +I, +U, -U, and no setting says what such a row does" in refusal(site.dim.run)
    site.configure(feed=site.settings["feed"] | {"update_values": ["+I", "+U", "-U"]})
    assert "list its value of op in before_values" in refusal(site.dim.run)
    site.configure(feed=site.settings["feed"] | {"update_values": ["+I", "+U"], "before_values": "-U"})
    site.dim.run()
    assert site.history("id", "budget") == [("S-1", 100, "01-01", "04-05"), ("S-1", 150, "04-05", OPEN)]
    append(site, [("S-1", 150, "A", "-U", 3, at(6)), ("S-1", 160, "A", "+U", 3, at(6))], EVENTS)
    assert warnings(site.dim.run()) == []
    append(site, [("S-1", 160, "A", "purge", 4, at(7))], EVENTS)
    assert "op holds purge, and no setting" in refusal(site.dim.run)


def test_a_value_that_was_not_sent_is_the_last_one(site):
    append(
        site,
        [("S-1", 100, "Active", "c", 1, at(1)), ("S-2", 1, "A", "c", 2, at(1)), ("S-2", 2, None, "u", 3, at(2))],
        EVENTS,
    )
    site.dim.run()
    append(site, [(key, 150 + n, NOT_SENT, "u", 4 + n, at(5)) for n, key in enumerate(["S-1", "S-1", "S-2"])], EVENTS)
    site.dim.run()
    assert site.history(as_of=april(5)) == [("S-1", 151, "Active", "04-05", OPEN), ("S-2", 152, None, "04-05", OPEN)]
    append(site, [("S-3", 1, NOT_SENT, "u", 9, at(6))], EVENTS)
    assert "not sent in status, and no earlier row has the value" in refusal(site.dim.run)


def test_dates_that_contradict_the_sequence_are_warned_of_once(site):
    append(site, [("S-1", 100, "Planned", "c", 1, at(1)), ("S-1", 150, "Active", "u", 3, at(5))], EVENTS)
    assert warnings(site.dim.run()) == []
    append(site, [("S-1", 900, "Closed", "r", 50, at(3))], EVENTS)
    assert 'A row of "S-1" is dated 2026-04-03, but its lsn 50 comes after that of a row dated 2026-04-05' in str(
        site.dim.run()
    )
    append(site, [("S-1", 160, "Active", "u", 51, at(9))], EVENTS)
    assert warnings(site.dim.run()) == []
    append(site, [("S-1", 900, "Closed", "r", 60, at(1, 0).replace(year=1970, month=1))], EVENTS)
    assert "is dated 1970-01-01, which stands for no date" in refusal(site.dim.run)


def test_deletions_that_no_setting_names_do_not_pass_unseen(site):
    append(
        site,
        [("S-1", 1, "A", "insert", 1, at(1)), ("S-2", 1, "A", "insert", 2, at(1)), ("S-1", 1, "A", "delete", 3, at(5))],
        EVENTS,
    )
    assert 'op holds "delete" among other operations, and delete_values does not list that' in refusal(site.dim.run)
    site.configure(feed={"sequence_by": "lsn", "date_column": "at"})
    assert '"op" seems to hold operations' in refusal(site.dim.run)
    site.configure(feed=FEED | {"delete_values": "delete"})
    site.dim.run()
    assert site.history("id") == [("S-1", "01-01", "04-05"), ("S-2", "01-01", OPEN)]


def test_a_snapshots_rows_need_no_sequence(site):
    snapshot = [(key, 100, "A", "r", None, at(1)) for key in ("S-1", "S-2", "S-3")]
    append(site, [*snapshot, ("S-1", 150, "A", "u", 2, at(5)), ("S-3", 7, "A", "u", 1, at(1, 10))], EVENTS)
    assert warnings(site.dim.run()) == []
    assert [row[:2] for row in site.history()] == [("S-1", 100), ("S-1", 150), ("S-2", 100), ("S-3", 7)]


def test_a_time_of_deletion_may_be_text(site):
    site.configure(feed=FEED | {"delete_values": []})
    rows = [
        ("S-1", 1, "A", None, 1, at(1)),
        ("S-2", 1, "A", "", 2, at(1)),
        ("S-1", None, None, "2026-04-05T09:00:00Z", 3, at(5)),
    ]
    append(site, rows, EVENTS)
    site.dim.run()
    assert site.history("id") == [("S-1", "01-01", "04-05"), ("S-2", "01-01", OPEN)]


@pytest.mark.parametrize("kind", ["date", slow("timestamp")])
def test_a_row_may_come_twice_with_another_value_of_the_loaders(site, kind):
    site.configure(feed={"sequence_by": "at", "date_column": "at"}, compare_cols="*")
    when = april if kind == "date" else at
    rows = [("S-1", 100, "A", "a1", when(1)), ("S-1", 150, "A", "b2", when(5)), ("S-1", 150, "A", "c3", when(5))]
    append(site, rows, f"{COLUMNS}, raw_id string, at {kind}")
    assert "They differ in raw_id." in refusal(site.dim.run)
    site.configure(ignore_cols="raw_id")
    site.dim.run()
    assert site.history("id", "budget") == [("S-1", 100, "01-01", "04-05"), ("S-1", 150, "04-05", OPEN)]


def test_amounts_that_are_text_take_their_type_and_an_addition(site):
    site.configure(types={})
    rows = [
        ("S-1", "100.00", "a", "c", 1, at(1)),
        ("S-1", "100.0", "a", "u", 2, at(3)),
        ("S-1 ", "150.50", "a", "u", 3, at(5)),
    ]
    append(site, rows, schema := EVENTS.replace("budget int", "budget string"))
    site.dim.run()
    site.configure(types={"budget": "decimal(18,2)"})
    site.workbook("f_2026-04-09.csv", ("id", "budget (add)"), ("S-1", 50))
    (asked,) = site.dim.run().new_questions  # whether the master's rise of 50.50 already shows it
    site.dim.answer({asked.id: "no"}, reason="separate")
    assert [row[1] for row in site.history()] == [100, Decimal("150.50"), Decimal("200.50")]
    assert not site.dim.run().changed
    append(site, [("S-1", "12k", "a", "u", 4, at(10))], schema)
    assert 'budget  "12k" does not fit decimal(18,2)' in refusal(site.dim.run)
