"""What Sail does only for large tables gives the same results. The limits are lowered, so that small ones show it."""

import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder

from clinical_scd2.frames.building import small_frame
from clinical_scd2.storage.delta_log import FolderLog
from clinical_scd2.storage.engines.choose import engine_of
from clinical_scd2.storage.parquet import read_folder
from clinical_scd2.storage.tables import DELETE, MergeSource, Tables
from support.site import Site, april, slow

pytestmark = pytest.mark.sail_only
LIMITS = {
    "storage.tables.LARGE_TABLE_BYTES": 1,
    "run.trial.CELLS_A_SLICE": 150,
    "replay.replay._ROWS_WITHOUT_SPLIT": 0,
    "intake.rates._MOVES_WORTH_SAVING": 0,
    "run.upkeep.COMPACT_EVERY": 3,
}


def story(site):
    """Return the tables after a revaluation, a workbook, a study that leaves, a late export and a rebuild."""
    studies = [(f"S-{at}", 1000 + 137 * at * at, "A") for at in range(12)]
    revalued = [(key, round(budget * 1.1), status) for key, budget, status in studies]
    site.dim.load(site.export(april(1), studies))
    assert "revalued" in [finding.code for finding in site.dim.load(site.export(april(5), revalued)).findings]
    site.workbook("finance_2026-04-06.csv", ("id", "budget"), ("S-1", 50))
    site.dim.run()
    site.dim.load(site.export(april(9), [*revalued[1:], ("S-99", 5, "B")]))
    site.dim.load(site.export(april(3), [*studies[:2], ("S-2", 7, "C"), *studies[3:]]))
    site.dim.verify()
    site.configure(compare_cols=["budget"])
    site.dim.rebuild()
    site.dim.verify()
    return site.history(), site.log()


def test_slices_and_deletion_vectors_change_no_result(spark, tmp_path, monkeypatch):
    settings = {"master": None, "gold": "p.gold", "log": "p.log", "types": {"budget": "int"}}
    expected = story(Site(spark, tmp_path / "small", **settings))
    for name, limit in LIMITS.items():
        monkeypatch.setattr(f"clinical_scd2.{name}", limit)
    site = Site(spark, tmp_path / "large", **settings)

    assert story(site) == expected
    assert FolderLog(site.folder("p.history")).properties["delta.enableDeletionVectors"] == "true"
    assert any(path.suffix == ".bin" for path in site.folder("p.history").rglob("*"))


@pytest.mark.parametrize("reader", ["sail", "deltalake", slow("spark")])
def test_deleted_rows_stay_deleted_through_compaction_and_vacuum(engines, tmp_path, reader):
    tables, types = Tables(engines.use("sail"), tmp_path), {"id": "int", "text": "string"}

    def ids():
        if reader == "deltalake":
            rows = QueryBuilder().register("t", DeltaTable(tmp_path / "t")).execute("SELECT id FROM t").read_all()
            return sorted(pa.table(rows)["id"].to_pylist())
        found = sorted(row.id for row in Tables(engines.use(reader), tmp_path).read("t").collect())
        engines.use("sail")
        return found

    tables.create("t", small_frame(tables.spark, types, [(at, "old") for at in range(5)]), {})
    tables.set_properties("t", {"delta.enableDeletionVectors": "true"})
    for goes in range(3):
        changes = small_frame(
            tables.spark, types | {DELETE: "boolean"}, [(goes, None, True), (10 + goes, "new", False)]
        )
        tables.merge("t", MergeSource(changes, fits_in_memory=True), ["id"])
    assert sum(bool(file.get("deletionVector")) for file in FolderLog(tmp_path / "t").files) == 1
    tables.vacuum("t", 0)
    assert ids() == [3, 4, 10, 11, 12]

    tables.compact("t")
    tables.vacuum("t", 0)
    assert (ids(), len(FolderLog(tmp_path / "t").files)) == ([3, 4, 10, 11, 12], 1)


def test_a_nan_among_equal_numbers_stays_a_nan(site, tmp_path):
    rows = pa.table({"id": ["S-1", "S-2"], "budget": [1, 2], "status": ["A", "A"], "share": [0.5, math.nan]})
    (folder := tmp_path / "plain").mkdir()
    pq.write_table(rows, export := folder / "studies_2026-04-01.parquet")
    site.configure(master=None)
    site.dim.load(export)
    site.workbook("finance_2026-04-06.csv", ("id", "budget"), ("S-1", 50))
    site.dim.run()

    table = read_folder(engine_of(site.spark), folder, "plain", lambda: tmp_path / "copies")
    for df in (table, site.dim.history()):
        assert {(row.id, str(row.share)) for row in df.collect()} == {("S-1", "0.5"), ("S-2", "nan")}
