"""The columns in `drop_cols` reach neither the ledger nor the history, whichever way the master comes."""

import shutil
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinical_scd2 import InputError
from support.masters import COLUMNS, FEED, FEED_COLUMNS, warnings
from support.site import TODAY, ago, write_rows

HEADER = ("id", "budget", "status", "Extracted At")
STAMPED = f"{COLUMNS}, `Extracted At` string"
BASELINE = ago(50)


def studies(budget, stamp):
    return [("S-1", budget, "A", f"secret {stamp}"), ("S-8", 8, "A", f"secret {stamp}")]


def columns_of(rows):
    return pa.table(dict(zip(HEADER, map(list, zip(*rows, strict=True)), strict=True)))


class Csv:
    suffix = ".csv"

    def __init__(self, site):
        self.site = site
        site.configure(master=None)

    def path(self, day):
        (folder := self.site.home / "exports" / "study").mkdir(parents=True, exist_ok=True)
        return folder / f"master_{day}{self.suffix}"

    def put(self, day, rows):
        write_rows(self.path(day), [HEADER, *rows])


class Excel(Csv):
    suffix = ".xlsx"


class Parquet(Csv):
    suffix = ".parquet"

    def put(self, day, rows):
        pq.write_table(columns_of(rows), self.path(day))


class Delta:
    def __init__(self, site):
        self.site = site

    def put(self, day, rows):
        self.site.write_table(rows, STAMPED, on=day)


class Plain(Delta):
    """A folder of Parquet, which has no past: each state is today's."""

    def put(self, day, rows):
        shutil.rmtree(folder := self.site.folder("p.master"), ignore_errors=True)
        folder.mkdir(parents=True)
        pq.write_table(columns_of(rows), folder / "part-0.parquet")


class Snapshots:
    def __init__(self, site):
        self.site, self.days = site, {}
        site.configure(snapshot_column="day")

    def put(self, day, rows):
        self.days[day] = rows
        self.site.write_table([(*row, day) for day, own in self.days.items() for row in own], f"{STAMPED}, day date")


class Feed:
    def __init__(self, site):
        self.site, self.days = site, {}
        site.configure(feed=FEED)

    def put(self, day, rows):
        self.days[day] = rows
        events = [(*row[:3], day, day.toordinal(), "U", row[3]) for day, own in self.days.items() for row in own]
        self.site.write_table(events, f"{FEED_COLUMNS}, `Extracted At` string")


@pytest.fixture
def site(site):
    site.configure(baseline_date=BASELINE)
    return site


def budgets(site):
    rows = site.dim.history().where("id = 'S-1'").orderBy("effective_start_date").collect()
    return [(row.budget, row.effective_start_date) for row in rows]


def assert_never_stored(site, text="secret"):
    for table in ("p.history", "p.history_ledger"):
        assert text not in str(site.table(table).collect())


def stored_rows(site):
    return site.table("p.history_ledger").where("kind = 'master'").count()


@pytest.mark.parametrize("kind", [Csv, Excel, Parquet, Delta, Snapshots, Feed])
def test_a_dropped_column_is_never_stored_and_makes_no_version(site, kind):
    site.configure(compare_cols="*", drop_cols="extracted_at")
    master = kind(site)
    for back, budget in [(3, 1), (2, 1), (1, 2)]:
        master.put(ago(back), studies(budget, back))
    site.dim.run(ago(3))
    site.dim.run()
    assert budgets(site) == [(1, BASELINE), (2, ago(1))]
    assert site.dim.history().columns[:4] == ["id", "budget", "status", "effective_start_date"]
    assert stored_rows(site) == 3
    assert_never_stored(site)


@pytest.mark.parametrize("kind", [Plain, Snapshots, Feed])
def test_rows_that_are_written_again_with_another_stamp_are_no_new_state(site, kind):
    site.configure(drop_cols="extracted_at")
    master = kind(site)
    master.put(ago(1), studies(1, "monday"))
    site.dim.run()
    master.put(ago(1), studies(1, "tuesday"))
    assert not site.dim.run().changed
    assert_never_stored(site)


def test_rows_that_differ_only_in_a_dropped_column_count_once(site):
    site.configure(drop_cols="extracted_at")
    Feed(site).put(ago(1), studies(1, "sent") + studies(1, "sent again"))
    site.dim.run()
    assert budgets(site) == [(1, BASELINE)]


def test_a_dropped_column_need_not_fit_a_type_and_may_have_a_name_of_the_history(site):
    site.configure(drop_cols=["seen", "etl_updated_timestamp"], types={"budget": "int", "seen": "date"})
    header = (*HEADER[:3], "Seen", "etl_updated_timestamp")
    site.dim.load(site.export(ago(2), [("S-1", 1, "A", "never", "secret")], header))
    unreadable = pa.table({"id": ["S-1"], "budget": [2], "status": ["A"], "seen": [timedelta(1)]})
    pq.write_table(unreadable, path := site.home / f"m_{ago(1)}.parquet")
    site.dim.load(path)
    assert budgets(site) == [(1, BASELINE), (2, ago(1))]
    assert_never_stored(site)


def test_an_adopted_table_loses_the_column_and_the_versions_that_it_alone_made(site):
    site.configure(compare_cols="*", drop_cols="extracted_at")
    spans = [(1, ago(9), ago(8)), (1, ago(8), ago(7)), (2, ago(7), None)]
    rows = [("S-1", budget, "A", f"secret {start}", start, end) for budget, start, end in spans]
    site.write_table(rows, f"{STAMPED}, valid_from date, valid_to date", name="p.old")
    Delta(site).put(None, studies(2, "today")[:1])
    states = site.dim.adopt("p.old", "valid_from", "valid_to").taken.states
    assert [state.date for state in states if state.origin == "adopted"] == [ago(9), ago(7)]
    assert budgets(site) == [(1, ago(9)), (2, ago(7))]
    assert_never_stored(site)


@pytest.mark.parametrize("kind", [Csv, Delta, Snapshots, Feed])
def test_set_later_it_leaves_closed_days_and_retractions_alone(site, kind):
    master = kind(site)
    master.put(ago(6), studies(1, "old"))
    master.put(ago(3), studies(999, "old"))
    site.dim.run(ago(6))
    site.dim.run()
    site.dim.retract(ago(3), reason="a slip")
    site.dim.close(ago(5), reason="the month")

    site.configure(drop_cols="extracted_at")
    assert not site.dim.run().changed
    master.put(ago(1), studies(2, "new"))
    notes = site.dim.run().notes
    assert sum("drop_cols leaves out Extracted At" in note for note in notes) == 1
    assert budgets(site) == [(1, BASELINE), (2, ago(1))]
    assert_never_stored(site, "secret new")
    assert not site.dim.run().changed
    site.dim.verify()


def test_set_later_it_brings_no_retracted_content_of_a_plain_table_back(site):
    site.dim.load(site.export(ago(3), studies(1, "old"), HEADER))
    Plain(site).put(TODAY, studies(999, "old"))
    site.dim.run()
    site.dim.retract(TODAY, reason="a slip")
    site.configure(drop_cols="extracted_at")
    assert not site.dim.run().changed


def test_a_feed_that_was_read_under_another_setting_takes_late_rows_and_misses_lost_ones(site):
    feed = Feed(site)
    feed.put(ago(4), studies(1, "old"))
    feed.put(ago(2), studies(2, "old"))
    site.dim.run()
    site.configure(drop_cols="extracted_at")
    feed.put(ago(4), [*studies(1, "old"), ("S-9", 9, "A", "secret new")])
    site.dim.run()
    assert len(site.history(as_of=ago(4))) == 3
    assert_never_stored(site, "secret new")

    feed.put(ago(2), studies(2, "old")[:1])
    with pytest.raises(InputError, match="no longer has 1 row"):
        site.dim.run()
    feed.put(ago(2), studies(2, "old"))
    site.configure(drop_cols=[])
    site.dim.run()
    assert "secret new" in str(site.dim.history().collect())


@pytest.mark.parametrize("kind", [Csv, Delta])
def test_a_column_that_is_compared_through_a_star_is_not_dropped_unseen(site, kind):
    site.configure(compare_cols="*")
    master = kind(site)
    master.put(ago(3), studies(1, 3))
    master.put(ago(2), studies(1, 2))
    site.dim.run(ago(3))
    site.dim.run()
    master.put(ago(1), studies(2, 1))
    site.configure(drop_cols="extracted_at")
    commits = site.commits()
    with pytest.raises(InputError, match='"Extracted At", which the history compares.* ignore_cols too and run `scd2'):
        site.dim.run()
    assert site.commits() == commits

    site.configure(ignore_cols="Extracted At")
    site.dim.rebuild()
    site.dim.run()
    assert budgets(site) == [(1, BASELINE), (2, ago(1))]


@pytest.mark.parametrize("kind", [Csv, Parquet, Delta, Feed])
def test_a_name_that_drops_nothing_lets_no_unnamed_column_in(site, kind):
    site.configure(drop_cols="export_time")
    kind(site).put(ago(2), studies(1, 2))
    with pytest.raises(
        InputError, match='no column "export_time", which drop_cols names, and would store Extracted At'
    ):
        site.dim.run()
    site.configure(drop_cols="extracted_at")
    site.dim.run()
    assert budgets(site) == [(1, BASELINE)]
    assert_never_stored(site)


def test_a_dropped_column_may_go_but_not_come_under_another_name(site):
    site.configure(master=None, drop_cols="extracted_at")
    site.dim.load(site.export(ago(4), studies(1, 4), HEADER))
    assert warnings(site.dim.load(site.export(ago(3), [row[:3] for row in studies(2, 3)]))) == []
    renamed = site.export(ago(2), studies(3, 2), (*HEADER[:3], "stamp"))
    with pytest.raises(InputError, match="would store stamp for good"):
        site.dim.load(renamed)
    assert_never_stored(site)
    site.configure(types={"budget": "int", "stamp": "string"}, drop_cols=["extracted_at", "patient"])
    assert warnings(site.dim.load(renamed)) == ["dropped_nothing"]
