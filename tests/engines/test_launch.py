"""Spark's settings on one machine."""

import subprocess
import sys

import pytest

from clinical_scd2.runtime import launch
from clinical_scd2.storage.warehouse import data_places
from support.bucket import KEY, SECRET, s3_environment


@pytest.fixture(autouse=True)
def _no_downloads(monkeypatch):
    monkeypatch.setattr(launch, "delta_jars", lambda: ["delta.jar"])
    monkeypatch.setattr(launch, "s3_jars", lambda: ["s3.jar"])


def test_only_a_tables_current_files_make_it_large(site, monkeypatch):
    for budget in range(3):
        site.write_table([("S-1", budget, "A")])
    size = max(file.stat().st_size for file in site.folder("p.master").glob("*.parquet"))
    for limit, adaptive in ((2 * size, "false"), (size // 2, None)):
        monkeypatch.setattr(launch, "SMALL_DATA_BYTES", limit)
        assert launch.local_launch(site.home).conf.get("spark.sql.adaptive.enabled") == adaptive


def test_a_large_first_export_gets_the_settings_for_large_data_until_a_run_has_seen_it(site, monkeypatch):
    config = site.dim.config
    export = config.exports_folder(site.home) / "master_2026-04-01.csv"
    export.parent.mkdir(parents=True)
    export.write_text("id,budget,status\nS-1,1,A\n" + "\n" * 100_000)
    monkeypatch.setattr(launch, "SMALL_DATA_BYTES", 90_000)

    def is_for_large_data():
        places = data_places(config, site.home)
        return "spark.sql.adaptive.enabled" not in launch.local_launch(site.home, places=places).conf

    assert is_for_large_data()
    site.dim.run()
    assert not is_for_large_data()


@pytest.mark.parametrize(("gigabytes", "page"), [(4, "1m"), (23, "3m"), (500, "63m")])
def test_pages_are_the_smallest_with_which_a_task_can_use_all_memory(monkeypatch, gigabytes, page):
    monkeypatch.setattr(launch, "memory_bytes", lambda: gigabytes << 30)
    assert launch.local_launch().conf["spark.buffer.pageSize"] == page


def test_s3_gets_its_jars_only_when_needed_and_no_credentials_in_the_settings(tmp_path, monkeypatch):
    for name, value in s3_environment(tmp_path, 9).items():
        monkeypatch.setenv(name, value)
    assert "s3" not in launch.local_launch(tmp_path).conf["spark.driver.extraClassPath"]
    conf = launch.local_launch(tmp_path, urls=["s3://lake/runs"]).conf
    assert "s3.jar" in conf["spark.driver.extraClassPath"]
    assert KEY not in str(conf) and SECRET not in str(conf)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_child_that_is_forked_beside_sail_starts_no_threads():
    """That is how pyspark starts Java, and gRPC's threads would crash the child now and then."""
    program = """
import os, subprocess, time
from clinical_scd2.runtime.sail import sail_session
sail_session().range(1).collect()
for _ in range(5):
    time.sleep(0.3)
    subprocess.run(["true"], preexec_fn=lambda: os.write(1, b"%d " % len(os.listdir("/proc/self/task"))), check=True)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["1"] * 5, "")


@pytest.mark.parametrize(("v2", "v1"), [("max", str(1 << 28)), (str(1 << 28), None), (None, str(1 << 28))])
def test_a_containers_limit_counts_under_either_cgroup(tmp_path, monkeypatch, v2, v1):
    files = [tmp_path / file.name for file in launch._MEMORY_LIMITS]
    for file, limit in zip(files, (v2, v1), strict=True):
        if limit:
            file.write_text(f"{limit}\n")
    monkeypatch.setattr(launch, "_MEMORY_LIMITS", files)
    assert launch.memory_bytes() == 1 << 28
