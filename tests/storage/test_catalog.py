"""Where tables live, and what stops a stale write where there is no lock."""

import pytest

from clinical_scd2 import InputError
from clinical_scd2.config.dimension import Config
from clinical_scd2.storage.errors import STALE_WRITE, is_damaged, is_lost_race, is_out_of_reach
from clinical_scd2.storage.tables import DELETE, MergeSource, Tables
from support.site import SETTINGS


def row(spark, study, minute):
    return spark.sql(
        f"SELECT '{study}' id, DATE'2026-01-01' effective_start_date, DATE'9999-12-31' effective_end_date, "
        f"TIMESTAMP'2026-01-01 00:{minute:02}:00' etl_updated_timestamp, false {DELETE}"
    )


@pytest.fixture
def catalog(spark):
    spark.sql("CREATE DATABASE fence")
    yield Tables(spark, None)
    spark.sql("DROP DATABASE fence CASCADE")


@pytest.mark.spark_only
@pytest.mark.parametrize("vectors", ["false", pytest.param("true", marks=pytest.mark.slow)])
def test_a_stale_write_fails_and_changes_nothing(spark, catalog, vectors):
    name = "fence.history"
    catalog.create(name, row(spark, "S-1", 0).drop(DELETE), {"delta.enableDeletionVectors": vectors})
    catalog.merge(name, MergeSource(row(spark, "S-1", 1)), ["id"], pinned=0)
    for stale in (
        lambda: catalog.merge(name, MergeSource(row(spark, "S-2", 2)), ["id"], pinned=0),
        lambda: catalog.replace(name, row(spark, "S-2", 2).drop(DELETE).limit(0), pinned=0),
    ):
        with pytest.raises(Exception, match=STALE_WRITE) as found:
            stale()
        assert is_lost_race(found.value)
    assert catalog.commits(name)[-1].version == 1
    catalog.replace(name, row(spark, "S-3", 3).drop(DELETE), pinned=1)
    assert [each.id for each in catalog.read(name).collect()] == ["S-3"]


@pytest.mark.spark_only
@pytest.mark.parametrize(
    ("settings", "folder"),
    [
        ({"history": "default.h"}, "warehouse"),
        ({"history": "fence.h"}, None),
        ({"history": "fence.h", "warehouse": "lake/tables"}, "lake/tables"),
        ({"warehouse": "catalog"}, None),
    ],
)
def test_where_a_new_dimension_lives(spark, catalog, tmp_path, settings, folder):
    assert Tables.of(spark, Config(**SETTINGS | settings), tmp_path).warehouse == (folder and tmp_path / folder)


@pytest.mark.both_engines
def test_errors_are_told_by_their_class_and_never_by_users_text(spark, tmp_path):
    def meaning(action):
        with pytest.raises(Exception) as found:
            action()
        return is_lost_race(found.value), is_out_of_reach(found.value), is_damaged(found.value)

    text = f"[DELTA_CONCURRENT_APPEND] [FAILED_READ_FILE.FILE_NOT_EXIST] {STALE_WRITE}"
    assert meaning(lambda: spark.sql(f"SELECT `{text}`").collect()) == (False, False, False)
    assert not is_lost_race(InputError(text))

    tables = Tables(spark, tmp_path)
    tables.create("t", spark.range(0, 9, 1, 1), {"scd2.owner": "test"})
    assert meaning(lambda: tables.read("t", 5).collect()) == (False, True, False)
    [file] = tmp_path.glob("t/*.parquet")
    file.write_bytes(file.read_bytes()[:200])
    assert meaning(lambda: tables.read("t").collect()) == (False, False, True)
    file.unlink()
    assert meaning(lambda: tables.read("t").collect()) == (False, True, True)
