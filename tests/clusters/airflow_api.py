"""Airflow's REST API, as far as the tests use it."""

from functools import cached_property
from urllib.parse import quote

import httpx

from clusters.spark_servers import wait_for


class AirflowApi:
    def __init__(self, url, password):
        self.url, self.password = url, password

    @cached_property
    def _client(self):
        """Logged in once. It keeps no connection, which the server might close just as it is used."""
        limits = httpx.Limits(max_keepalive_connections=0)
        client = httpx.Client(base_url=self.url, trust_env=False, timeout=120, limits=limits)
        login = client.post("/auth/token", json={"username": "admin", "password": self.password})
        client.headers["Authorization"] = f"Bearer {login.raise_for_status().json()['access_token']}"
        return client

    def call(self, method, path, **body):
        answer = self._client.request(method, f"/api/v2/{path}", json=body or None)
        assert answer.is_success, answer.text
        return answer.json()

    def unpause(self, dag):
        wait_for(lambda: dag in [each["dag_id"] for each in self.call("GET", "dags")["dags"]])
        self.call("PATCH", f"dags/{dag}", is_paused=False)

    def trigger(self, dag, logical_date=None, **conf):
        """Waits for the run, and returns it."""
        run_id = self.call("POST", f"dags/{dag}/dagRuns", logical_date=logical_date, conf=conf)["dag_run_id"]
        return self.finished_run(dag, run_id)

    def finished_run(self, dag, run_id):
        return next(run for run in self.finished_runs(dag) if run["dag_run_id"] == run_id)

    def finished_backfill(self, backfill):
        """Waits until another backfill may start, and returns all backfill runs of the DAG."""
        wait_for(lambda: self.call("GET", f"backfills/{backfill['id']}")["completed_at"])
        return [run for run in self.finished_runs(backfill["dag_id"]) if run["run_type"] == "backfill"]

    def runs(self, dag):
        return self.call("GET", f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]

    def finished_runs(self, dag, at_least=1):
        def finished():
            runs = self.runs(dag)
            return len(runs) >= at_least and all(run["state"] in ("success", "failed") for run in runs) and runs

        return wait_for(finished)

    def tasks(self, dag, run_id="~"):
        return self.call("GET", f"dags/{dag}/dagRuns/{quote(run_id)}/taskInstances?limit=100")["task_instances"]

    def clear(self, dag, run_id, *task_ids):
        """Clears those tasks alone, and waits for them."""
        options = {"dry_run": False, "only_failed": False, "dag_run_id": run_id, "task_ids": task_ids}
        self.call("POST", f"dags/{dag}/clearTaskInstances", **options)
        return self.finished_runs(dag)
