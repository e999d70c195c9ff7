"""From a folder of real exports to a DAG run and a report, with no TOML written by hand."""

import shutil

from airflow_dag.command_line import scd2, shown_history

COMPARED = ["Status", "Enrollment", "Interventions"]


def test_init_run_the_dag_and_a_report(airflow, shared, tmp_path):
    registry, folder = shared / "data" / "registry", tmp_path / "registry"
    config, home, newest = tmp_path / "registry.toml", tmp_path / "my home", "studies_2020-08-12.csv"
    shutil.copytree(registry, folder, ignore=shutil.ignore_patterns(newest))
    folder.chmod(0o755)

    scd2(config, home, "init", folder, *(word for name in COMPARED for word in ("--compare", name)))
    scd2(config, home, "run")
    shutil.copy(registry / newest, folder)
    run = airflow.run(config, home)
    scd2(config, home, "report", tmp_path / "report.html")

    assert (run.errors, run.state) == ([], "success")
    versions = shown_history(config, home, ["NCT Number"])
    assert (len(versions), sum(is_active == "1" for *_, is_active in versions)) == (4063, 2984)
    assert "NCT04324606" in (tmp_path / "report.html").read_text(encoding="utf-8")
