"""The plugin in a real Airflow, as `make airflow` starts it, with three more users."""

import json
import secrets

import httpx
import pytest

from clinical_scd2.web.app import ROUTES
from clusters.laptop_server import laptop_airflow
from support.site import Site, write_rows
from web.month import SIGNATURES, Person, live_a_month, signatures
from web.office import Office, confirmation, on, text_of

pytestmark = pytest.mark.slow

USERS = {"admin": "admin", "ana": "user", "cfo": "user", "auditor": "viewer"}
DAG = "scd2_study"


@pytest.fixture(scope="module")
def office(spark, workers, tmp_path_factory):
    office = Office(Site(spark, tmp_path_factory.mktemp("home")), workers)
    airflow = {"engine": "sail", "schedule": "manual", "retries": 0}
    office.site.configure(approval={"above": 500, "approvers": ["cfo", "ana"]}, airflow=airflow)
    return office


@pytest.fixture(scope="module")
def api(office, tmp_path_factory):
    folder = tmp_path_factory.mktemp("airflow")
    (home := folder / "airflow-home").mkdir()
    (home / "passwords.json").write_text(json.dumps({name: f"{name}'s password" for name in USERS}))
    users = ",".join(f"{name}:{role}" for name, role in USERS.items())
    settings = f"[core]\nsimple_auth_manager_users = {users}\n[api_auth]\njwt_secret = {secrets.token_hex(64)}\n"
    (home / "airflow.cfg").write_text(settings)
    with laptop_airflow(folder, {"SCD2_CONFIG": office.site.config, "SCD2_HOME": office.site.home}) as (_, api):
        yield api


def client_of(api, name):
    client = httpx.Client(base_url=api.url, trust_env=False, timeout=120, headers={"Origin": api.url})
    if name:
        token = client.post("/auth/token", json={"username": name, "password": f"{name}'s password"}).json()
        client.cookies["_token"] = token["access_token"]
    return client


def in_the_menu(browser, api, name):
    page = browser.new_page(viewport={"width": 1400, "height": 900}, locale="en-US")
    page.set_default_timeout(120_000)
    page.goto(api.url)
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(f"{name}'s password")
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Finance").click()
    page.frame_locator("iframe").locator("main").wait_for()
    return Person(page, page.locator("iframe").element_handle().content_frame())


def test_two_people_live_a_month_and_the_next_run_announces_it(office, api, browser, tmp_path):
    def versions():
        return [event["extra"]["version"] for event in api.call("GET", "assets/events")["asset_events"]]

    def master_arrives(day, rows):
        write_rows(
            office.site.home / "exports" / "study" / f"master_{on(day)}.csv", [("id", "budget", "status"), *rows]
        )
        run = api.trigger(DAG)
        log = api.call("GET", f"dags/{DAG}/dagRuns/{run['dag_run_id']}/taskInstances/needs_attention/logs/1")
        assert (run["state"], f"{api.url}/scd2/study" in str(log)) == ("failed", True)

    api.unpause(DAG)
    ana, cfo = (in_the_menu(browser, api, name) for name in ("ana", "cfo"))

    live_a_month(ana, cfo, master_arrives, tmp_path)

    assert [each for each in signatures(office) if each[0] != "run"] == SIGNATURES
    assert len(versions()) == 1
    assert [api.trigger(DAG)["state"] for _ in range(2)] == ["success"] * 2
    assert len(set(versions())) == len(versions()) == 2


def test_each_route_for_an_anonymous_visitor_a_viewer_and_a_user(api):
    anonymous, viewer, user = (client_of(api, name) for name in (None, "auditor", "ana"))

    for route in ROUTES:
        first, second, third = (
            each.request(route.method, f"/scd2/study{route.path}").status_code for each in (anonymous, viewer, user)
        )
        assert (first, second == 403, third in (200, 303, 400, 404)) == (401, route.right != "read", True), route
    assert [each.get("/scd2/").status_code for each in (anonymous, viewer)] == [401, 303]
    assert user.post("/scd2/study/close", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403


def test_the_trigger_form_knows_a_sender_of_the_app_and_approves_rejects_and_re_keys(office, api):
    ana, cfo = client_of(api, "ana"), client_of(api, "cfo")

    def sent(name, row):
        preview = ana.post(
            "/scd2/study/send", files={"file": (name, f"id,budget\n{row}\n".encode())}, follow_redirects=True
        )
        assert "waits for approval" in text_of(
            ana.post("/scd2/study/confirm", data=confirmation(preview), follow_redirects=True)
        )
        return office.site.dim.status().waiting_approvals[-1].id

    def triggered(client, **conf):
        body = {"logical_date": None, "conf": conf | {"reason": "by the form"}}
        run = client.post(f"/api/v2/dags/{DAG}.actions/dagRuns", json=body).raise_for_status().json()
        return api.finished_run(f"{DAG}.actions", run["dag_run_id"])["state"]

    before = office.budgets()
    first, second = sent("first.csv", "S-1,601"), sent("second.csv", "S-2,702")

    assert triggered(ana, action="approve", approvals=first) == "failed"
    assert triggered(cfo, action="approve", approvals=first) == "success"
    assert triggered(cfo, action="reject", approvals=second) == "success"
    assert office.budgets() == before | {"S-1": before["S-1"] + 601}
    day = str(office.site.dim.status().last_run.date())
    assert triggered(ana, action="rekey", old_key="S-3", new_key="S-3A", day=day) == "failed"  # it waits for approval
    assert triggered(cfo, action="approve", approvals=office.site.dim.status().waiting_approvals[0].id) == "success"
    assert office.budgets()["S-3A"] == before["S-3"]
