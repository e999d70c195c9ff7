"""The five named formats of a feed.

Delta's rows come from a real change data feed. Those of the other four were made from their makers' docs, and none of
those tools has run here.
"""

import tomllib
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pyarrow as pa
import pytest

from support.command import Command
from support.masters import COLUMNS, append, at, refusal, warnings, write_parquet
from support.site import OPEN, SCD2, april, slow

# In every format, S-1 rises in two steps on 04-05, S-2 is deleted on 04-07, and S-3 stays.
EXPECTED = [
    ("S-1", 100, "A", "01-01", "04-05"),
    ("S-1", 150, "A", "04-05", OPEN),
    ("S-2", 200, "A", "01-01", "04-07"),
    ("S-3", 300, "A", "01-01", OPEN),
]
OPENING = [("S-1", 100, "A"), ("S-2", 200, "A"), ("S-3", 300, "A")]
NOT_SENT = "__debezium_unavailable_value"
FOREVER = at(1).replace(year=9999, month=12, day=31)


@pytest.fixture
def proposed(site, monkeypatch, capsys):
    """Run `scd2 init` on the master, check the columns that it chooses, and return its format."""

    def init():
        new = site.home / "new.toml"
        bare = SimpleNamespace(command=lambda *given: [SCD2, "--config", str(new), "--home", str(site.home), *given])
        ended = Command(bare, monkeypatch, capsys)("init", "p.master")
        assert ended.code == 0, ended.err
        written = tomllib.loads(new.read_text())
        assert (written["keys"], written["additive_cols"]) == (["id"], ["budget"])
        assert not {"drop_cols", "delete_column"} & written.keys()
        return written["feed"]["format"]

    return init


def ms(moment):
    return int(moment.timestamp() * 1000)


def debezium_flat(site):
    """PostgreSQL's events, flattened. The snapshot has no position and no time of its own."""
    rows = [(*row, "r", None, 0, ms(at(1)), "false") for row in OPENING] + [
        ("S-1", 150, NOT_SENT, "u", 1000, ms(at(5)), ms(at(6)), "false"),
        ("S-1", 120, "A", "u", 999, ms(at(5)), ms(at(6)), "false"),
        ("S-2", None, None, "d", 1001, ms(at(7)), ms(at(7)), "true"),
        ("S-2", None, None, None, None, None, None, None),
    ]
    append(site, rows, f"{COLUMNS}, __op string, __lsn bigint, __source_ts_ms bigint, __ts_ms bigint, __deleted string")


def debezium_envelope(site):
    """MySQL's events. An update gives S-2 another key, under which it is then deleted."""
    row = "struct<id:string,budget:int,status:string>"
    events = [(None, own, "r", ("bin.000009", 4, 0, ms(at(1)))) for own in OPENING] + [
        (OPENING[0], ("S-1", 120, "A"), "u", ("bin.000009", 900, 0, ms(at(5)))),
        (("S-1", 120, "A"), ("S-1", 150, "A"), "u", ("bin.000010", 4, 0, ms(at(5)))),
        (OPENING[1], ("S-9", 200, "A"), "u", ("bin.000010", 90, 0, ms(at(7)))),
        (("S-9", 200, "A"), None, "d", ("bin.000010", 95, 0, ms(at(7)))),
    ]
    schema = f"before {row}, after {row}, op string, source struct<file:string,pos:bigint,row:int,ts_ms:bigint>"
    append(site, [(*event, ms(at(9))) for event in events], f"{schema}, ts_ms bigint")


def dms(site):
    """A full load without Op, and changes in folders by date. The times are in UTC."""
    site.configure(timezone="Europe/Amsterdam")
    folder, names = site.folder("p.master"), ("Op", "landed", "id", "budget", "status")
    files = {
        "LOAD00000001.parquet": [("2026-04-01 09:00:00.000000", *row) for row in OPENING],
        "2026/04/04/20260404-233000123.parquet": [
            ("U", "2026-04-04 23:30:00.000002", "S-1", 150, "A"),
            ("U", "2026-04-04 23:30:00.000001", "S-1", 120, "A"),
        ],
        "2026/04/07/20260407-090000123.parquet": [("D", "2026-04-07 09:00:00.000000", "S-2", None, None)],
    }
    for name, rows in files.items():
        write_parquet(
            folder / name, **dict(zip(names[-len(rows[0]) :], map(list, zip(*rows, strict=True)), strict=True))
        )


def airbyte(site):
    """A stream in the mode Incremental Append, which delivers one change twice."""
    changes = [(*row, None, "1970-01-01T00:00:00Z", None, at(1)) for row in OPENING] + [
        ("S-1", 120, "A", 999.0, "2026-04-05T09:00:00Z", None, at(6)),
        ("S-1", 150, "A", 1000.0, "2026-04-05T09:00:00Z", None, at(6)),
        ("S-1", 150, "A", 1000.0, "2026-04-05T09:00:00Z", None, at(8)),
        ("S-2", None, None, 1001.0, "2026-04-07T09:00:00Z", "2026-04-07T09:00:00Z", at(8)),
    ]
    cdc = "_ab_cdc_lsn double, _ab_cdc_updated_at string, _ab_cdc_deleted_at string"
    own = "_airbyte_extracted_at timestamp, _airbyte_raw_id string, _airbyte_meta string"
    append(site, [(*row, str(n), '{"changes": []}') for n, row in enumerate(changes)], f"{COLUMNS}, {cdc}, {own}")


def fivetran(site, through=9):
    """History mode, as the table stands on a day: each sync rewrites the versions that have ended."""
    just = timedelta(milliseconds=1)
    versions = [
        (OPENING[0], at(1), at(5, 0) - just),
        (("S-1", 120, "A"), at(5, 0), at(5) - just),
        (("S-1", 150, "A"), at(5), FOREVER),
        (OPENING[1], at(1), at(7)),
        (OPENING[2], at(1), FOREVER),
    ]
    now = at(through, 23)
    rows = [(*row, start, FOREVER if end > now else end, end > now, now) for row, start, end in versions if start < now]
    own = "_fivetran_start timestamp, _fivetran_end timestamp, _fivetran_active boolean, _fivetran_synced timestamp"
    site.write_table(rows, f"{COLUMNS}, {own}")


@pytest.mark.parametrize(
    ("name", "write"),
    [("debezium", debezium_flat), ("dms", dms), ("airbyte", airbyte), ("fivetran", fivetran)],
)
def test_a_format_needs_no_further_setting_and_init_recognises_it(site, proposed, name, write):
    write(site)
    site.configure(feed={"format": name}, compare_cols="*")
    assert warnings(site.dim.run()) == []
    assert site.history() == EXPECTED
    assert site.dim.history().columns[:4] == ["id", "budget", "status", "effective_start_date"]
    assert not site.dim.run().changed
    assert proposed() == name


@pytest.mark.spark_only
@pytest.mark.parametrize(
    ("name", "write"),
    [("debezium", debezium_envelope), slow("dms", dms), slow("airbyte", airbyte), slow("fivetran", fivetran)],
)
def test_spark_reads_them_alike_and_debeziums_envelope_too(site, proposed, name, write):
    write(site)
    assert proposed() == name
    site.configure(feed={"format": name}, compare_cols="*")
    assert warnings(site.dim.run()) == []
    assert site.history() == EXPECTED


@pytest.mark.sail_only
def test_deltas_change_data_as_deltalake_gives_it(site, tmp_path, proposed):
    from deltalake import DeltaTable, write_deltalake  # it comes with Sail

    source = tmp_path / "source"
    table = pa.table(dict(zip(("id", "budget", "status"), zip(*OPENING, ("S-8", 8, "A"), strict=True), strict=True)))
    write_deltalake(source, table, configuration={"delta.enableChangeDataFeed": "true"})
    DeltaTable(source).update(new_values={"budget": 150}, predicate="id = 'S-1'")
    DeltaTable(source).update(new_values={"id": "S-9"}, predicate="id = 'S-8'")
    write_deltalake(source, DeltaTable(source).to_pyarrow_table(engine="datafusion"), mode="overwrite")
    DeltaTable(source).delete("id = 'S-2'")
    changes = pa.table(DeltaTable(source).load_cdf(starting_version=0).read_all()).to_pydict()
    assert set(changes["_change_type"]) == {"insert", "update_preimage", "update_postimage", "delete"}
    days = [at((1, 5, 5, 6, 7)[version]) for version in changes["_commit_version"]]  # all were committed just now
    write_parquet(site.folder("p.master") / "changes.parquet", **changes | {"_commit_timestamp": days})

    site.configure(feed={"format": proposed()})
    assert warnings(site.dim.run()) == []
    assert site.history() == [*EXPECTED, ("S-8", 8, "A", "01-01", "04-05"), ("S-9", 8, "A", "04-05", OPEN)]


@pytest.mark.slow
@pytest.mark.spark_only
def test_deltas_change_data_as_spark_gives_it(site):
    site.tables.create("p.source", site.spark.createDataFrame(OPENING, COLUMNS), {"delta.enableChangeDataFeed": "true"})
    site.sql("UPDATE $table SET budget = 150 WHERE id = 'S-1'", "p.source")
    site.sql("DELETE FROM $table WHERE id = 'S-2'", "p.source")
    site.tables.create("p.master", site.tables.change_data("p.source", range(3)), {})
    site.configure(feed={"format": "delta"})
    site.dim.run()
    assert [row[:2] for row in site.history()] == [("S-1", 150), ("S-3", 300)]


def test_fivetran_may_rewrite_the_versions_that_end(site):
    site.configure(feed={"format": "fivetran"})
    for day in (2, 6, 8):
        fivetran(site, day)
        site.dim.run()
    assert site.history() == EXPECTED


def test_fivetrans_soft_deletes_leave_the_past_to_the_ledger(site):
    site.configure(feed={"format": "fivetran"}, compare_cols="*")
    rows = {key: (key, *values, False, at(day)) for day, (key, *values) in enumerate(OPENING, 1)}
    for change in [
        (),
        ("S-1", 120, "A", False, at(5)),
        ("S-1", 150, "A", False, at(5, 10)),
        ("S-2", 200, "A", True, at(7)),
    ]:
        rows |= {change[0]: change} if change else {}
        site.write_table(list(rows.values()), f"{COLUMNS}, _fivetran_deleted boolean, _fivetran_synced timestamp")
        assert warnings(site.dim.run()) == []
    assert site.history() == EXPECTED
    assert not site.dim.run().changed
    site.dim.verify()


def test_debeziums_dates_and_decimals_take_their_types(site):
    site.configure(feed={"format": "debezium"}, types={"budget": "decimal(18,2)", "start": "date", "seen": "timestamp"})
    schema = "id string, budget string, status string, start int, seen bigint, __op string, __source_ts_us bigint"
    append(site, [("S-1", "100.50", "A", 20544, ms(at(2)) * 1000, "c", ms(at(1)) * 1000)], schema)
    site.dim.run()
    stored = site.dim.history().selectExpr("budget", "start", "unix_millis(seen) AS seen").first()
    assert tuple(stored) == (Decimal("100.50"), april(1), ms(at(2)))
    for operation, message in [("x", "which is no operation of this format"), ("t", "the whole table was emptied")]:
        append(site, [(None, None, None, None, None, operation, ms(at(3)) * 1000)], schema)
        assert f'__op holds "{operation}"' in (said := refusal(site.dim.run)) and message in said


def test_a_value_that_airbyte_emptied_is_warned_of_and_an_amount_is_refused(site):
    site.configure(feed={"format": "airbyte"})
    meta = '{"changes": [{"field": "budget", "change": "NULLED", "reason": "DESTINATION_TYPECAST_ERROR"}]}'
    append(site, [("S-1", None, "A", at(1), meta)], f"{COLUMNS}, _airbyte_extracted_at timestamp, _airbyte_meta string")
    assert "Airbyte emptied or cut an amount in 1 row" in refusal(site.dim.run)
    site.configure(additive_cols=[])
    assert warnings(site.dim.run()) == ["feed_values_lost"]


def test_a_table_of_another_kind_is_refused_with_what_it_lacks(site):
    site.write_table(OPENING)
    for name, lacking in [
        ("debezium", "__op"),
        ("dms", "date_column"),
        ("delta", "remove [feed]"),
        ("airbyte", "the time"),
        ("fivetran", "_synced"),
    ]:
        site.configure(feed={"format": name})
        assert lacking in refusal(site.dim.run)


def test_dms_may_have_a_sequence_and_the_key_from_before_a_change(site):
    site.configure(feed={"format": "dms"}, compare_cols="*", max_removed_share=1)
    rows = [(None, at(1), "S-1", 1, "A", "", None), ("U", at(5), "S-2", 3, "A", "10", "S-2")]
    rows.append(("U", at(5), "S-2", 2, "A", "9", "S-1"))
    append(site, rows, f"Op string, landed timestamp, {COLUMNS}, AR_H_CHANGE_SEQ string, BI_id string")
    site.dim.run()
    assert site.history() == [("S-1", 1, "A", "01-01", "04-05"), ("S-2", 3, "A", "04-05", OPEN)]
    assert site.dim.history().columns[:4] == ["id", "budget", "status", "effective_start_date"]
