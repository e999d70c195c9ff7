"""Folder tables: odd paths, the log as Python reads it, and the parts of Delta that Sail lacks."""

import json
import os

import pytest
from pyspark.sql import functions as F
from upath import UPath

from clinical_scd2 import InputError
from clinical_scd2.core.location import address, located
from clinical_scd2.frames.building import small_frame
from clinical_scd2.storage.delta_log import CatalogLog, FolderLog
from clinical_scd2.storage.engines.spark import SparkEngine
from clinical_scd2.storage.errors import is_damaged
from clinical_scd2.storage.tables import DELETE, MergeSource, Tables
from clinical_scd2.storage.workspace import Workspace, read_parquet
from support.site import slow


def frame(spark, *rows, name="v"):
    return small_frame(spark, {"id": "int", name: "string"}, rows)


def rows(df):
    return sorted(map(tuple, df.collect()), key=str)


def once(version):
    return {"txnAppId": "test", "txnVersion": str(version), "mergeSchema": "true"}


@pytest.mark.both_engines
@pytest.mark.parametrize("home", ["My Files/Études [2026] 100% a:b ${x} it's #1?", slow("_x/{a,b}*/a%20b")])
def test_any_path_works_and_nothing_lands_beside_it(spark, tmp_path, home):
    tables, name = Tables(spark, tmp_path / home / "warehouse"), "${x}"
    workspace = Workspace(spark, tmp_path / home / "runs", "run")
    tables.create("p.études", workspace.frame("a", {"id": "int", name: "string"}, [(1, "a")]), {})
    changes = workspace.read(workspace.save("b", frame(spark, (1, "b"), (2, "c"), name=name)))
    tables.merge("p.études", MergeSource(changes.withColumn(DELETE, F.lit(False))), ["id"])
    tables.compact("p.études")
    assert rows(tables.read("p.études")) == [(1, "b"), (2, "c")]
    assert rows(workspace.read(workspace.write("c", {"id": "int"}, [(3,)]))) == [(3,)]
    assert rows(workspace.read(workspace.save("d", changes.limit(0)))) == []
    inside = tmp_path / home
    assert [
        path for path in tmp_path.rglob("*") if inside not in path.parents and not inside.is_relative_to(path)
    ] == []


@pytest.mark.both_engines
def test_a_missing_file_is_never_read_as_no_rows(spark, tmp_path):
    with pytest.raises(Exception, match="gone"):
        read_parquet(spark, tmp_path / "gone", schema="id int").collect()


@pytest.mark.sail_only
def test_a_transaction_is_written_once_by_either_engine(engines, tmp_path):
    Tables(engines.use("sail"), tmp_path).create("t", frame(engines.use("sail"), (0, "first")), {})
    for engine, version in [("sail", 1), ("sail", 1), ("spark", 1), ("spark", 2), ("sail", 2), ("sail", 3)]:
        spark = engines.use(engine)
        Tables(spark, tmp_path).append("t", frame(spark, (version, engine)), once(version))
    assert rows(Tables(spark, tmp_path).read("t")) == [(0, "first"), (1, "sail"), (2, "spark"), (3, "sail")]


@pytest.mark.sail_only
def test_spark_reads_what_sail_compacted_or_gave_column_mapping(engines, tmp_path):
    spark = engines.use("sail")
    tables = Tables(spark, tmp_path)
    tables.create("ledger", frame(spark, (0, "a")), {"delta.appendOnly": "true"})
    tables.append("ledger", frame(spark, (1, "b"), name="later"), once(1))
    tables.create("history", frame(spark, (0, "a")), {})
    assert FolderLog(tmp_path / "history").protocol["minReaderVersion"] == 1
    tables.replace("history", frame(spark, (0, "b"), name="a b"))
    tables.merge("history", MergeSource(frame(spark, (1, "c"), name="a b").withColumn(DELETE, F.lit(False))), ["id"])
    for name in ("ledger", "history"):
        tables.compact(name)
        assert (len(FolderLog(tmp_path / name).files), tables.commits(name)[-1].changes_data) == (1, False)
    for engine in ("sail", "spark"):
        tables = Tables(engines.use(engine), tmp_path)
        assert rows(tables.read("ledger")) == [(0, "a", None), (1, None, "b")]
        assert rows(tables.read("history").select("id", "a b")) == [(0, "b"), (1, "c")]
        assert rows(tables.read("history", 1)) == [(0, "a")]


@pytest.mark.sail_only
def test_upkeep_on_sail_never_takes_a_path_with_escapes_for_its_neighbour(spark, tmp_path):
    escaped, plain = Tables(spark, tmp_path / "a%20b"), Tables(spark, tmp_path / "a b")
    for tables in (escaped, plain):
        for name, properties in (("ledger", {"delta.appendOnly": "true"}), ("history", {})):
            tables.create(name, frame(spark, (0, "a")), properties)
            tables.append(name, frame(spark, (1, "b")), {})
    for name, files in (("ledger", 2), ("history", 1)):
        escaped.compact(name)
        assert (len(FolderLog(escaped.folder(name)).files), rows(escaped.read(name))) == (files, [(0, "a"), (1, "b")])
    escaped.replace("history", frame(spark, (2, "c"), name="a b"))
    assert rows(escaped.read("history").select("a b")) == [("c",)]
    assert [plain.commits(name)[-1].version for name in ("ledger", "history")] == [1, 1]


@pytest.mark.sail_only
def test_compaction_on_sail_tells_a_damaged_file_and_commits_nothing(spark, tmp_path):
    tables = Tables(spark, tmp_path)
    tables.create("t", frame(spark, (0, "a")), {})
    tables.append("t", frame(spark, (1, "b")), {})
    next(tmp_path.glob("t/*.parquet")).write_bytes(b"cut short")
    with pytest.raises(Exception) as found:
        tables.compact("t")
    assert (is_damaged(found.value), tables.commits("t")[-1].version) == (True, 1)


@pytest.mark.spark_only
def test_spark_turns_features_on_only_when_they_are_needed(spark, tmp_path, monkeypatch):
    tables = Tables(spark, tmp_path)
    tables.create("t", frame(spark, (0, "a")), {})
    tables.speed_up_merges("t")
    assert tables.properties("t") == {}
    monkeypatch.setattr("clinical_scd2.storage.tables.LARGE_TABLE_BYTES", 1)
    tables.speed_up_merges("t")
    tables.replace("t", frame(spark, (0, "b"), name="a b"))
    assert {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name"}.items() <= tables.properties(
        "t"
    ).items()
    assert tables.data_commits_after("t", 0) == (3, 1)
    assert rows(tables.read("t").select("a b")) == [("b",)]


@pytest.mark.spark_only
@pytest.mark.parametrize(
    "properties", [{}, slow({"delta.enableInCommitTimestamps": "true", "delta.checkpointPolicy": "v2"})]
)
def test_python_reads_the_log_as_spark_does_also_once_it_is_cleaned(spark, tmp_path, properties):
    tables, folder = Tables(spark, tmp_path), tmp_path / "t"
    tables.create("t", frame(spark, (0, "a")), properties | {"delta.checkpointInterval": "2", "scd2.owner": "test"})
    tables.append("t", frame(spark, (1, "b")), once(5))
    tables.compact("t")
    tables.append("t", frame(spark, (2, "c")), {})
    os.utime(FolderLog(folder).commit_file(3), (1e9, 1e9))  # as a copy may leave it
    theirs = CatalogLog(spark, tables.sql_name("t"))
    assert tables.commits("t") == theirs.commits(newest=9)
    size = theirs.size
    for version in (0, 1):
        FolderLog(folder).commit_file(version).unlink()
    ours = FolderLog(folder)
    assert (ours.properties["scd2.owner"], ours.size, ours.last_transaction("test")) == ("test", size, 5)
    assert sum(json.loads(file["stats"])["numRecords"] for file in ours.files) == 3


def test_an_azure_address_keeps_its_account():
    """Only the spelling is tested. Nothing here reaches Azure."""
    url = "abfss://lake@acct.dfs.core.windows.net/scd2"
    folder = UPath(url) / "warehouse"
    assert address(folder) == SparkEngine(None).path(folder) == f"{url}/warehouse"
    assert address(UPath(address(folder))) == f"{url}/warehouse"
    with pytest.raises(InputError, match="container@account.dfs.core.windows.net"):
        located("abfss://lake@acct.example/scd2")
