"""Real DAG runs around a scripted spark-submit."""

import json
import os
import sys

from airflow_dag.plain_airflow import connection, write_config
from clinical_scd2.job.protocol import Reply, Task

SCRIPT = """\
import json, pathlib, sys
folder = pathlib.Path(__file__).parent
with open(folder / "calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
answers = json.loads((folder / "answers").read_text())
output, code, reply = answers[min(len((folder / "calls").read_text().splitlines()), len(answers)) - 1]
print(output)
pathlib.Path(sys.argv[-2].removeprefix("--reply=")).write_text(reply)
sys.exit(code)
"""
CLUSTER = connection("cluster", conn_type="spark", host="local[1]")


def replies(output="", **fields):
    return output, 0, Reply(**fields).line()


def crashes(output, code):
    return output, code, ""


class ScriptedJob:
    def __init__(self, airflow, folder):
        self.airflow, self.folder = airflow, folder
        self.config = folder / "study.toml"
        (folder / "spark-submit").write_text(f"#!{sys.executable} -S\n{SCRIPT}")
        (folder / "spark-submit").chmod(0o755)

    def run(self, *answers, one_task=True, top="", schedule="@daily", env=CLUSTER, **options):
        """Each call gets the next of `answers`, and the last one stays."""
        (self.folder / "answers").write_text(json.dumps(answers or [replies()]))
        (self.folder / "calls").write_text("")
        table = f"""
            connection = "cluster"
            one_task = {json.dumps(one_task)}
            schedule = "{schedule}"
            retries = 1
            retry_delay_seconds = 1
            spark_conf = {{"spark.jars" = "ours.jar", "spark.executor.cores" = 2}}
        """
        path = {"PATH": f"{self.folder}{os.pathsep}{os.defpath}"}
        return self.airflow.run(write_config(self.config, table, top), self.folder, env | path, **options)

    @property
    def calls(self):
        """Those of the last run."""
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]

    @property
    def tasks(self):
        return [Task.decode(call[-1].removeprefix("--task=")) for call in self.calls]
