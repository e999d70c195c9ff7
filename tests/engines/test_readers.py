"""The examples of docs/engines.md, with the real Polars, deltalake and DuckDB in an environment of their own."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from clinical_scd2 import Dimension
from clinical_scd2.samples import seed
from clinical_scd2.shipped import DEFAULT_CONFIG
from clinical_scd2.storage.delta_log import FolderLog
from clinical_scd2.storage.tables import Tables
from support.manual import ROOT, snippets
from support.site import TODAY

pytestmark = pytest.mark.slow
*PLAIN, FOR_ALL_FEATURES = snippets("engines.md", "python")
HISTORY = "scd2-demo/warehouse/purgo_playground/clinical_study_scd2"
READERS = ["polars", "deltalake", "pandas", "pyarrow", "duckdb==1.5.5", "duckdb-extension-delta==1.5.5"]
# DuckDB's extension comes from that package, so that the test downloads nothing else.
LOAD_EXTENSION = """
import duckdb, pathlib, duckdb_extension_delta
[extension] = pathlib.Path(duckdb_extension_delta.__file__).parent.rglob("delta.duckdb_extension")
duckdb.sql(f"SET autoinstall_known_extensions = false; LOAD '{extension}'")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, uv = tmp_path_factory.mktemp("readers"), [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder / "bin/python", *READERS], check=True)

    def printed(example, cwd):
        script = f"{LOAD_EXTENSION if 'duckdb' in example else ''}\n{example}"
        done = subprocess.run([folder / "bin/python", "-c", script], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [line for line in done.stdout.split() if not line.startswith("study_roll_number")]

    return printed


@pytest.mark.both_engines
def test_each_reader_opens_a_new_history_with_no_options(spark, tmp_path, run, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    home = tmp_path / "scd2-demo"
    seed(spark, home)
    dimension = Dimension.open(DEFAULT_CONFIG, home, spark)
    [workbook] = dimension.config.inbox_folder(home).iterdir()
    workbook.rename(tmp_path / workbook.name)
    dimension.run()
    dimension.run(workbooks=[tmp_path / workbook.name])  # a MERGE
    [version] = dimension.history(as_of=TODAY).where("study_roll_number = 'SRN-1003'").collect()
    assert version.effective_start_date == TODAY
    for example in PLAIN:
        assert run(example, tmp_path) == [f"SRN-1003,{TODAY},{version.budget_latest_estimate_amt}"]


@pytest.mark.sail_only
def test_each_reader_opens_a_history_that_deltalake_compacted_or_gave_column_mapping(spark, tmp_path, run, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    home = tmp_path / "scd2-demo"
    seed(spark, home)
    dimension = Dimension.open(DEFAULT_CONFIG, home, spark)
    dimension.run()
    tables, name = Tables(spark, home / "warehouse"), dimension.config.history
    before = [run(example, tmp_path) for example in PLAIN]
    tables.append(name, tables.read(name).where("study_roll_number = 'SRN-1001'"), {})
    tables.compact(name)
    assert (tables.commits(name)[-1].operation, len(FolderLog(tmp_path / HISTORY).files)) == ("OPTIMIZE", 1)
    assert all(before) and [run(example, tmp_path) for example in PLAIN] == before

    tables.replace(name, tables.read(name).selectExpr("*", "1 AS `a b`"))
    assert run(FOR_ALL_FEATURES, tmp_path) == [str(tables.read(name).count())]
    assert run(PLAIN[-1], tmp_path) == before[-1]


def test_a_history_with_column_mapping_and_deletion_vectors_can_be_read_too(tmp_path, run):
    with zipfile.ZipFile(next(ROOT.glob("tests/**/format-1.zip"))) as store:
        store.extractall(tmp_path / "old")
    shutil.copytree(next(tmp_path.glob("old/**/p/history")), tmp_path / HISTORY)
    [count] = run(FOR_ALL_FEATURES, tmp_path)
    assert int(count) > 0
    assert run(f"print(duckdb.sql(\"SELECT count(*) FROM delta_scan('{HISTORY}')\").fetchone()[0])", tmp_path) == [
        count
    ]
