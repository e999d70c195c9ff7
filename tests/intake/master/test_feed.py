"""A master that is an append-only table of changes."""

from datetime import UTC, datetime

import pytest

from clinical_scd2 import InputError
from support.masters import COLUMNS, FEED, FEED_COLUMNS, Feed, append
from support.site import OPEN, april

ANCHOR = ("anchor", 0, "A", april(1), 0, "U")

# After the cases of Spark's Auto CDC for Type 2. Each is what three deliveries bring, and the versions that result.
# `a5` sets the status a on April 5, and `-5` deletes the study on that day.
CASES = {
    "two updates at once": (["a5 b9", "", ""], "a5-9 b9-"),
    "in and out at once": (["a5 -9", "", ""], "a5-9"),
    "a whole life at once": (["a5 b9 -12 c20", "", ""], "a5-9 b9-12 c20-"),
    "the same value again": (["a5", "a9", "b12"], "a5-12 b12-"),
    "a deletion of nothing": (["-5", "", ""], ""),
    "earlier than all": (["a9", "b5", ""], "b5-9 a9-"),
    "late, inside a version": (["a5 c20", "b9", ""], "a5-9 b9-20 c20-"),
    "a late deletion inside a version": (["a5 b20", "-9", ""], "a5-9 b20-"),
    "two late ones split two versions": (["a2 b5 c12 d20", "x9 y15", ""], "a2-5 b5-9 x9-12 c12-15 y15-20 d20-"),
    "late, inside a run of one value": (["a5 a9 a15", "c20", "b12"], "a5-12 b12-15 a15-20 c20-"),
    "twice at once": (["a5 a5", "", ""], "a5-"),
    "twice, a delivery apart": (["a5", "", "a5"], "a5-"),
    "the deletion comes before its study": (["-20", "a5", ""], "a5-20"),
    "back after a deletion": (["a5 -9", "", "a20"], "a5-9 a20-"),
}


def event(study, text):
    day = int(text[1:])
    return (study, None, None, april(day), day, "D") if text[0] == "-" else (study, 1, text[0], april(day), day, "U")


def refusal(site):
    with pytest.raises(InputError) as refused:
        site.dim.run()
    return str(refused.value)


def test_rows_may_come_late_and_twice(site):
    feed = Feed(site)
    site.configure(max_removed_share=1)
    for at in range(3):
        feed.send([ANCHOR, *(event(name, text) for name, (sent, _) in CASES.items() for text in sent[at].split())])
        site.dim.run()
    found = dict.fromkeys(CASES, "")
    for name, status, start, end in site.history("id", "status"):
        if name != "anchor":
            found[name] = f"{found[name]} {status}{int(start[3:])}-{'' if end == OPEN else int(end[3:])}".strip()
    assert found == {name: versions for name, (_, versions) in CASES.items()}
    assert site.dim.history().columns[:4] == ["id", "budget", "status", "effective_start_date"]
    site.dim.verify()


def test_a_bad_row_stops_the_feed_and_nothing_is_lost(site):
    feed = Feed(site)
    feed.send([ANCHOR, ("S-1", 1, "A", april(2), 1, "U")])
    site.dim.run()
    feed.send([("S-2", 2, "A", april(3), 2, "U")])
    for row, message in [
        (("S-1", 9, "bad", april(3), 1, "U"), 'different rows of "S-1" have the seq 1'),
        (("S-2", 9, "bad", april(3), None, "U"), 'a row of "S-2" has an empty seq, and another row'),
        (("S-1", 9, "bad", None, 5, "U"), 'a row of "S-1" has an empty day'),
        ((" ", 9, "bad", april(3), 5, "U"), "a row of 2026-04-03 has an empty id"),
    ]:
        feed.send([row])
        assert message in refusal(site)
        site.sql("DELETE FROM $table WHERE status = 'bad'", "p.master")
    assert len(site.history()) == 2
    site.dim.run()
    assert site.history("id", "budget")[:2] == [("S-1", 1, "04-02", OPEN), ("S-2", 2, "04-03", OPEN)]


def test_a_rewritten_feed_is_refused_until_its_rows_are_back(site):
    feed, row = Feed(site), ("S-1", 1, "A", april(2), 1, "U")
    feed.send([ANCHOR, row])
    site.dim.run()
    site.write_table([ANCHOR, ("S-1", 7, "A", april(2), 2, "U"), ("S-2", 2, "A", april(2), 3, "U")], FEED_COLUMNS)
    assert "no longer has 1 row that earlier runs took in, dated from 2026-04-02" in refusal(site)
    feed.send([row])
    site.dim.run()
    assert site.history("id", "budget")[:2] == [("S-1", 7, "04-02", OPEN), ("S-2", 2, "04-02", OPEN)]

    site.write_table([ANCHOR, row], FEED_COLUMNS)  # back to what an earlier run saw
    assert "no longer has 2 rows" in refusal(site)


def test_a_feed_may_gain_a_column(site):
    Feed(site).send([ANCHOR, ("S-1", 1, "A", april(2), 1, "U")])
    site.dim.run()
    append(site, [("S-1", 2, "A", april(3), 2, "U", "II")], f"{FEED_COLUMNS}, phase string")
    assert [state.date for state in site.dim.run().taken.states] == [april(3)]
    assert site.history("id", "phase") == [
        ("S-1", None, "04-02", "04-03"),
        ("S-1", "II", "04-03", OPEN),
        ("anchor", None, "01-01", OPEN),
    ]


def test_a_sequence_may_be_text_and_a_date_an_instant(site):
    site.configure(
        feed={"sequence_by": ["LSN"], "date_column": "ts_ms", "delete_column": "gone"}, timezone="Europe/Amsterdam"
    )
    noon, night = (int(datetime(2026, 4, 1, hour, tzinfo=UTC).timestamp() * 1000) for hour in (12, 23))
    schema = f"{COLUMNS}, ts_ms bigint, lsn string, gone string"
    rows = [("S-1", 9, "A", noon, "9", None), ("S-1", 10, "A", noon, "10", "false"), ("S-2", 1, "A", noon, "11", "0")]
    append(site, [*rows, ("S-2", 1, "A", night, "12", "true")], schema)
    site.dim.run()
    assert site.history("id", "budget") == [("S-1", 10, "01-01", OPEN), ("S-2", 1, "01-01", "04-02")]

    append(site, [("S-1", 1, "A", night, "13", "DELETE")], schema)
    assert 'gone holds "DELETE", which is neither yes nor no. List the values' in refusal(site)
    site.configure(feed=FEED | {"date_column": "ts"})
    assert 'it has no column "ts"' in refusal(site)


def test_a_late_deletion_of_most_studies_is_allowed_on_its_own_day(site):
    feed = Feed(site)
    feed.send([(f"S-{at}", 1, "A", april(1), at, "U") for at in range(4)] + [("S-0", 2, "A", april(9), 9, "U")])
    site.dim.run()
    feed.send([(f"S-{at}", None, None, april(5), 5 + at, "D") for at in (1, 2, 3)])
    assert "p.master (2026-04-05) was not applied" in refusal(site)
    site.dim.run(allow_removals=True)
    assert site.history("id")[2:] == [(f"S-{at}", "01-01", "04-05") for at in (1, 2, 3)]
