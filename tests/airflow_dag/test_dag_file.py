"""What the scheduler gets from the DAG file and the [airflow] table."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from airflow_dag.plain_airflow import write_config
from clinical_scd2.core.errors import InputError
from clinical_scd2_airflow.dimensions import job_home, read_dimensions
from tools.laptop.environment import DAGS, airflow_environment

ON_DATABRICKS = 'engine = "databricks"\nwheel = "/Volumes/a/b/c/x.whl"\n'
IN_A_VOLUME = 'inbox = "/Volumes/a/b/c/inbox"\nruns = "/Volumes/a/b/c/runs"'
RELEASED_DAG_FILE = '''"""One Airflow DAG for each TOML file that SCD2_CONFIG names."""
import os
from pathlib import Path

from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2_airflow.dag import scd2_dags

config = Path(os.environ.get("SCD2_CONFIG") or DEFAULT_CONFIG)
home = Path(os.environ.get("SCD2_HOME") or DEFAULT_HOME)

globals().update({dag.dag_id: dag for dag in scd2_dags(config, home)})
'''
BOTH_DAGS = ["scd2_clinical_study", "scd2_clinical_study.actions"]
NOON = datetime(2026, 4, 11, 12, tzinfo=UTC)


def test_with_no_settings_eight_tasks_run_daily_and_retry_with_backoff(airflow):
    dags, errors = airflow.load({}, next_run_after=NOON)

    assert (list(dags), errors) == (BOTH_DAGS, "")
    dag = dags["scd2_clinical_study"]
    assert dag["downstream"] == {
        "snapshot_historical": {"build_source"},
        "build_source": {"detect_changes"},
        "detect_changes": {"expire", "insert", "preserve"},
        "expire": {"publish"},
        "insert": {"publish"},
        "preserve": {"publish"},
        "publish": {"needs_attention"},
        "needs_attention": set(),
    }
    assert dag["next_run"] == datetime(2026, 4, 12, tzinfo=UTC)
    assert dag["retries"] == {(2, timedelta(minutes=1), 2.0), (0, timedelta(minutes=1), 2.0)}
    assert dag["limits"] == {(1, "default_pool")}
    for told in (
        "clinical_study_scd2",
        "inbox/clinical_study",
        "outbox/clinical_study",
        "exports/clinical_study",
        "scd2_clinical_study.actions",
        "study_roll_number",
        "template",
    ):
        assert told in dag["doc"]


def test_only_the_dag_that_cannot_be_backfilled_has_a_form(airflow):
    main, actions = airflow.load({})[0].values()

    assert (main["can_backfill"], main["form"]) == (True, [])
    assert not actions["can_backfill"]
    assert {"action", "dry_run", "allow_removals"} < set(actions["form"])
    assert actions["downstream"] == {"run": {"needs_attention"}, "needs_attention": set()}


def test_tasks_are_described_without_names_from_the_code(airflow):
    for dag in airflow.load({})[0].values():
        assert [doc for doc in dag["task_docs"] if not doc or "_" in doc] == []


def test_unpausing_an_hour_after_the_scheduled_time_starts_no_run(airflow):
    dags, _ = airflow.load({}, next_run_after=NOON.replace(hour=1))

    assert dags["scd2_clinical_study"]["next_run"] == datetime(2026, 4, 12, tzinfo=UTC)


def test_a_copy_of_the_released_dag_file_still_loads(airflow, tmp_path):
    (tmp_path / "scd2.py").write_text(RELEASED_DAG_FILE)

    dags, errors = airflow.load({}, folder=tmp_path)
    _, url_errors = airflow.load({"SCD2_HOME": "s3://bucket/scd2"}, folder=tmp_path)

    assert (list(dags), errors) == (BOTH_DAGS, "")
    assert "Pass it to scd2_dags as text" in url_errors


def test_the_home_may_be_a_url(airflow):
    dags, errors = airflow.load({"SCD2_HOME": "s3://bucket/scd2"})

    assert errors == ""
    assert "s3://bucket/scd2/inbox/clinical_study" in dags["scd2_clinical_study"]["doc"]


@pytest.mark.parametrize(
    ("runs", "outbox"),
    [
        ("/Volumes/a/b/c/runs", "/Volumes/a/b/c/outbox/clinical_study"),
        ("/Volumes/a/b/c/", "/Volumes/a/b/c/outbox/clinical_study"),
        ("s3://bucket/scd2/runs", "s3://bucket/scd2/outbox/clinical_study"),
    ],
)
def test_on_databricks_the_default_folders_lie_beside_runs(tmp_path, runs, outbox):
    folders = f'inbox = "/Volumes/a/b/senders"\nruns = "{runs}"'
    (config,) = read_dimensions(write_config(tmp_path / "study.toml", ON_DATABRICKS, top=folders))

    assert str(config.outbox_folder(job_home(config, tmp_path))) == outbox


def test_a_folder_gives_each_file_its_dags_with_its_own_settings(airflow, tmp_path):
    write_config(tmp_path / "a.toml", 'schedule = "0 6 * * *"\npool = "spark"', top='timezone = "Asia/Tokyo"')
    sites = write_config(tmp_path / "b.toml", 'schedule = "manual"\none_task = true')
    sites.write_text(sites.read_text().replace("clinical_study", "site"))
    (tmp_path / ".#a.toml").write_text("an editor's lock file")

    dags, errors = airflow.load({"SCD2_CONFIG": tmp_path}, next_run_after=NOON)

    assert errors == ""
    assert {name: (len(dag["downstream"]), dag["next_run"], dag["limits"]) for name, dag in dags.items()} == {
        "scd2_clinical_study": (8, datetime(2026, 4, 11, 21, tzinfo=UTC), {(1, "spark")}),
        "scd2_clinical_study.actions": (2, None, {(1, "spark")}),
        "scd2_site": (2, None, {(1, "default_pool")}),
        "scd2_site.actions": (2, None, {(1, "default_pool")}),
    }


@pytest.mark.parametrize(
    ("table", "shown"),
    [
        ("retrys = 1", 'airflow.retrys  no such setting. Did you mean "retries"?'),
        ('schedule = "dayly"', 'airflow.schedule  "dayly" is not a schedule'),
    ],
)
def test_a_bad_setting_is_an_import_error_in_the_ui(airflow, tmp_path, table, shown):
    dags, errors = airflow.load({"SCD2_CONFIG": write_config(tmp_path / "study.toml", table)})

    assert dags == {}
    assert shown in errors


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('cluster_id = "0411-x"', 'cluster_id goes with engine = "databricks"'),
        ('engine = "connect"\nspark_conf = {a = 1}', 'spark_conf goes with engine = "spark-submit"'),
        ('engine = "sail"\nconnection = "cluster"', "Remove connection"),
        ('engine = "databricks"', "needs wheel"),
        (ON_DATABRICKS + 'cluster_id = "x"\nnew_cluster = {num_workers = 1}', "exclude each other"),
        (ON_DATABRICKS, "runs  Databricks needs a folder in a Volume"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read_dimensions(write_config(tmp_path / "study.toml", table))


def test_a_folder_needs_dimensions_that_differ(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.toml file"):
        read_dimensions(tmp_path)
    write_config(tmp_path / "a.toml")
    write_config(tmp_path / "copy.toml")
    with pytest.raises(InputError, match=r"name  a\.toml has the same one"):
        read_dimensions(tmp_path)


def test_the_databricks_engine_loads_with_no_spark_installed(tmp_path):
    config = write_config(tmp_path / "study.toml", ON_DATABRICKS, top=IN_A_VOLUME)
    script = (
        "import runpy, sys;"
        "sys.modules.update(dict.fromkeys(['pyspark', 'delta', 'airflow.providers.apache.spark.hooks']));"
        "print(type(runpy.run_path(sys.argv[1])['scd2_clinical_study'].get_task('publish')).__name__)"
    )
    env = airflow_environment(tmp_path, config, tmp_path)

    printed = subprocess.check_output([sys.executable, "-c", script, DAGS / "scd2.py"], env=env, text=True)

    assert printed.splitlines()[-1] == "DatabricksJobOperator"


def test_default_arguments_and_callbacks_reach_both_dags(airflow, tmp_path):
    (tmp_path / "own.py").write_text(
        "from clinical_scd2.shipped import DEFAULT_CONFIG\n"
        "from clinical_scd2_airflow.dag import scd2_dags  # an Airflow DAG file\n"
        "own = {'pool': 'finance', 'on_failure_callback': print}\n"
        "scd2_dags(DEFAULT_CONFIG, '/data', default_args=own, on_success_callback=print, on_failure_callback=[print])\n"
    )

    dags, errors = airflow.load({}, folder=tmp_path)

    assert (list(dags), errors) == (BOTH_DAGS, "")
    assert all((dag["limits"], dag["callbacks"]) == ({(1, "finance")}, {True}) for dag in dags.values())
