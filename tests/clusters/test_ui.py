"""`make airflow` and its UI in a real browser. The job is scripted behind the Databricks stand-in."""

import stat
from datetime import date, datetime
from zoneinfo import ZoneInfo

import psutil
import pytest
from databricks.sdk.service.jobs import RunOutput
from playwright.sync_api import expect

from airflow_dag.plain_airflow import write_config
from clinical_scd2.job.protocol import Form, Reply, Task
from clusters.airflow_ui import logged_in
from clusters.jobs_api import JobsApi
from clusters.laptop_server import laptop_airflow

pytestmark = pytest.mark.slow

DAG = "scd2_clinical_study"
REFUSAL = 'finance.xlsx was not applied; nothing changed.\n  Changes!B9  "<b>12k</b>" is not an amount.'
ZONE = "Pacific/Auckland"


def task_of(request):
    return Task.decode(request["tasks"][0]["python_wheel_task"]["named_parameters"]["task"])


def refuse_retractions(request):
    if task_of(request).form.action == "retract":
        return RunOutput(error=f"InputError\n{Reply(refusal=REFUSAL).line()}")
    return RunOutput(logs=Reply().line())


@pytest.fixture(scope="module")
def databricks():
    with JobsApi(refuse_retractions) as api:
        yield api


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ui")


@pytest.fixture(scope="module")
def server(folder, databricks):
    """Its DAG is unpaused. A second one, scd2_minutely, is paused."""
    (folder / "dimensions").mkdir()
    config = write_config(
        folder / "dimensions" / "study.toml",
        'engine = "databricks"\nwheel = "/Volumes/a/x.whl"\none_task = true\npoll_seconds = 1',
        top=f'inbox = "/Volumes/a/inbox"\nruns = "/Volumes/a/runs"\ntimezone = "{ZONE}"',
    )
    minutely = config.read_text().replace('"clinical_study"', '"minutely"').replace("_scd2", "_minutely")
    config.with_name("minutely.toml").write_text(f'{minutely}\nschedule = "* * * * *"')
    with laptop_airflow(folder, {"SCD2_CONFIG": config.parent} | databricks.connection) as (launcher, api):
        api.unpause(DAG)
        yield launcher, api


@pytest.fixture
def ui(server):
    with logged_in(server[1], DAG) as ui:
        yield ui


def test_it_listens_on_loopback_only_and_keeps_its_secrets_private(server, folder):
    launcher, api = server
    family = psutil.Process(launcher.pid).children(recursive=True)

    sockets = [each for each in psutil.net_connections() if each.pid in {process.pid for process in family}]
    assert {f"http://{each.laddr.ip}:{each.laddr.port}" for each in sockets if each.status == "LISTEN"} == {api.url}
    for name in ("passwords.json", "airflow.cfg", "airflow.db"):
        assert stat.S_IMODE((folder / "airflow-home" / name).stat().st_mode) == 0o600


def test_a_scheduled_run_has_its_zones_date_and_a_clear_submits_it_again(server, databricks):
    _, api = server
    api.unpause("scd2_minutely")
    scheduled = api.finished_runs("scd2_minutely")[0]
    api.call("PATCH", "dags/scd2_minutely", is_paused=True)
    assert (scheduled["run_type"], scheduled["state"]) == ("scheduled", "success")
    assert (
        task_of(databricks.runs[0].request).date
        == datetime.fromisoformat(scheduled["logical_date"]).astimezone(ZoneInfo(ZONE)).date()
    )
    assert api.runs(DAG) == []  # unpausing alone starts no run

    run = api.trigger(DAG, logical_date="2026-03-01T11:30:00Z")
    api.clear(DAG, run["dag_run_id"], "run")

    tasks = [task_of(each.request) for each in databricks.runs]
    first, again = [task for task in tasks if task.config.name != "minutely"]
    assert first.date == date(2026, 3, 2)
    assert again == first.model_copy(update={"first_asked": datetime.fromisoformat(run["run_after"])})


def test_the_form_retracts_and_the_log_shows_the_refusal_and_the_link(ui, databricks):
    run = ui.act("retract", dry_run=True, target="finance.xlsx", reason="sent {{ twice }}")

    task = task_of(databricks.runs[-1].request)
    assert task.form == Form(action="retract", dry_run=True, target="finance.xlsx", reason="sent {{ twice }}")
    assert (task.by, run["state"]) == ("admin", "failed")
    ui.log(run, "run", until='Changes!B9  "<b>12k</b>" is not an amount.')
    ui.page.goto(f"{ui.page.url}/details")
    link = ui.page.get_by_role("link", name="See Databricks Job Run")
    expect(link).to_have_attribute("href", f"{databricks.url}/run/{len(databricks.runs)}")


def test_the_form_backfills_by_the_zones_dates(ui, databricks):
    before = len(databricks.runs)

    ui.backfill(ui.backfill_form(date(2026, 4, 10), date(2026, 4, 12)))  # in UTC, whose noon is midnight in Auckland

    tasks = [task_of(run.request) for run in databricks.runs[before:]]  # The latest scheduled run may be among them.
    assert [task.date for task in tasks if task.by == "admin"] == [date(2026, 4, 11), date(2026, 4, 12)]
