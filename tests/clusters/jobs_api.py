"""A loopback stand-in for the Databricks Jobs API. Requests and answers pass through the SDK's own models."""

import inspect
import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import parse_qsl, urlsplit

from databricks.sdk.service import jobs

from airflow_dag.plain_airflow import connection

TOKEN = "stand-in"
TASK_RUN_OFFSET = 1000  # a task's run has an id of its own, and only that one has output


@dataclass
class Submitted:
    request: dict
    output: jobs.RunOutput | None = None
    cancelled: bool = False


@dataclass
class JobsApi:
    """`execute(request)` gives a run's RunOutput, or None to leave it running."""

    execute: object = None
    runs: list[Submitted] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    lose_answers: dict[str, int] = field(default_factory=dict)  # for an endpoint, how many more become a 503
    polled: Event = field(default_factory=Event)

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        Thread(target=self._server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert self.faults == []

    @property
    def connection(self):
        address = {"schema": "http", "host": "127.0.0.1", "port": self._server.server_port}
        return connection("databricks_default", conn_type="databricks", password=TOKEN, **address)

    def submit(self, **request):
        _check(request)
        tokens = [run.request["idempotency_token"] for run in self.runs]
        if request["idempotency_token"] in tokens:
            return {"run_id": tokens.index(request["idempotency_token"]) + 1}
        run = Submitted(request)
        self.runs.append(run)
        Thread(target=lambda: setattr(run, "output", self.execute(request)), daemon=True).start()
        return {"run_id": len(self.runs)}

    def get(self, run_id):
        run = self.runs[int(run_id) - 1]
        self.polled.set()
        state = jobs.RunState(life_cycle_state=jobs.RunLifeCycleState.RUNNING, state_message="")
        if run.cancelled or run.output:
            result = "CANCELED" if run.cancelled else "FAILED" if run.output.error else "SUCCESS"
            state.life_cycle_state, state.result_state = jobs.RunLifeCycleState.TERMINATED, jobs.RunResultState(result)
        task = jobs.RunTask(run.request["tasks"][0]["task_key"], run_id=int(run_id) + TASK_RUN_OFFSET, state=state)
        return jobs.Run(run_page_url=f"{self.url}/run/{run_id}", state=state, tasks=[task]).as_dict()

    def get_output(self, run_id):
        assert int(run_id) > TASK_RUN_OFFSET
        return (self.runs[int(run_id) - TASK_RUN_OFFSET - 1].output or jobs.RunOutput()).as_dict()

    def cancel(self, run_id):
        self.runs[int(run_id) - 1].cancelled = True
        return {}


def _check(request):
    """A field that the SDK's models do not know is lost on the way through them."""
    inspect.signature(jobs.JobsAPI.submit).bind(None, **request)
    assert len(request["idempotency_token"]) <= 64
    environments = request.get("environments", [])
    assert [jobs.JobEnvironment.from_dict(each).as_dict() for each in environments] == environments
    (task,) = request["tasks"]
    assert jobs.SubmitTask.from_dict(task).as_dict() == task
    assert len({"environment_key", "existing_cluster_id", "new_cluster"} & set(task)) == 1
    assert len({"parameters", "named_parameters"} & set(task["python_wheel_task"])) == 1
    if "environment_key" in task:
        assert "libraries" not in task
        assert task["environment_key"] in [each["environment_key"] for each in environments]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        api, url = self.server.api, urlsplit(self.path)
        endpoint = url.path.removeprefix("/api/2.2/jobs/runs/").replace("-", "_")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            assert self.headers["Authorization"] == f"Bearer {TOKEN}"
            status, answer = 200, getattr(api, endpoint)(**body, **dict(parse_qsl(url.query)))
        except Exception as fault:
            api.faults.append(f"{self.path} {body}: {fault!r}")
            status, answer = 400, {"error_code": "INVALID_PARAMETER_VALUE"}
        if api.lose_answers.get(endpoint):
            api.lose_answers[endpoint] -= 1
            status, answer = 503, {"error_code": "TEMPORARILY_UNAVAILABLE"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
