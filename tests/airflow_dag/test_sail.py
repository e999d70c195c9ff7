"""The real job in each task, on a worker with no Java."""

from datetime import UTC, datetime

from airflow_dag.small_dimension import AFTER_FIRST_WORKBOOK, SmallDimension
from clinical_scd2.job.protocol import TASKS


def test_the_good_workbook_is_published_and_the_bad_one_needs_attention(airflow, tmp_path):
    dimension = SmallDimension(tmp_path, 'engine = "sail"\nretries = 0')
    dimension.send("sites_2026-04-11.csv", "S-3,12k,\n")
    no_java = {"JAVA_HOME": str(tmp_path)}

    run = airflow.run(dimension.config, dimension.home, no_java, logical_date=datetime(2026, 4, 11, tzinfo=UTC))

    assert run.states == dict.fromkeys(TASKS, "success") | {"needs_attention": "failed"}, run.errors
    assert "sites_2026-04-11.csv was not applied" in run.errors[0]
    assert [(asset, extra["inserted"]) for asset, extra in run.asset_events] == [("lab.study_scd2", 2)]
    assert dimension.history() == AFTER_FIRST_WORKBOOK
