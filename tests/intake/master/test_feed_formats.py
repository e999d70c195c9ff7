"""The five named formats of a feed.

Delta's rows come from a real change data feed. Those of the other four were made from their makers' docs, and none of
those tools has run here.
"""

import tomllib
from decimal import Decimal
from types import SimpleNamespace

import pyarrow as pa
import pytest

from support.command import Command
from support.feeds import (
    EXPECTED,
    OPENING,
    airbyte,
    debezium_envelope,
    debezium_flat,
    dms,
    fivetran,
    ms,
)
from support.masters import COLUMNS, append, at, refusal, warnings, write_parquet
from support.site import OPEN, SCD2, april, slow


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
