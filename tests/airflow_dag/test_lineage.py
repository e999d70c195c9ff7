"""What OpenLineage's own provider emits for a real run under the scheduler."""

import json

import pytest

from airflow_dag.small_dimension import SmallDimension
from clusters.laptop_server import laptop_airflow
from clusters.spark_servers import wait_for


@pytest.mark.slow
def test_the_publishing_task_names_its_inputs_and_outputs(tmp_path):
    dimension = SmallDimension(tmp_path, 'engine = "sail"\nschedule = "manual"\none_task = true')
    file, home = tmp_path / "events.json", dimension.home
    transport = {"OPENLINEAGE__TRANSPORT__TYPE": "file", "OPENLINEAGE__TRANSPORT__LOG_FILE_PATH": file}
    env = {"SCD2_CONFIG": dimension.config, "SCD2_HOME": home, "OPENLINEAGE__TRANSPORT__APPEND": "true", **transport}

    def completed():
        events = map(json.loads, file.read_text().splitlines())
        return [each for each in events if (each["job"]["name"], each["eventType"]) == ("scd2_study.run", "COMPLETE")]

    with laptop_airflow(tmp_path, env) as (_, api):
        api.unpause("scd2_study")
        assert api.trigger("scd2_study")["state"] == "success"
        (event,) = wait_for(completed)

    inputs, outputs = ([(each["namespace"], each["name"]) for each in event[side]] for side in ("inputs", "outputs"))
    assert inputs == [("file", f"{home}/exports/study"), ("file", f"{home}/inbox/study")]
    assert outputs == [("file", f"{home}/warehouse/lab/study_scd2{suffix}") for suffix in ("", "_ledger")]
