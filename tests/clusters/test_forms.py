"""What Airflow's own forms offer and send, in a real browser, with the real job on Sail."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from airflow_dag.command_line import shown_history
from airflow_dag.small_dimension import AFTER_FIRST_WORKBOOK, CONFIG, FIRST_WORKBOOK, HEADER, SmallDimension
from clusters.airflow_ui import logged_in
from clusters.laptop_server import laptop_airflow

pytestmark = pytest.mark.slow

SETTINGS = 'engine = "sail"\none_task = true\n'
DAY = datetime.now(UTC).date() - timedelta(days=1)
YEARLY = f'schedule = "0 0 {DAY.day} {DAY.month} *"'  # DAY is the latest scheduled day, so no run comes by itself.


def test_a_dry_run_never_commits_and_a_backfill_is_never_dry(tmp_path):
    dimension = SmallDimension(tmp_path, SETTINGS + YEARLY)
    env, before = {"SCD2_CONFIG": dimension.config, "SCD2_HOME": dimension.home}, dimension.history()

    with laptop_airflow(tmp_path, env) as (_, api), logged_in(api, "scd2_study") as ui:
        # A dry run has a DAG of its own, which offers no backfill and leaves the schedule paused.
        expect(ui.form(ui.actions).get_by_role("radio", name="Backfill")).to_be_disabled()
        ui.log(ui.act(dry_run=True), "run", until="Dry run: nothing was committed.")
        assert (dimension.history(), api.call("GET", f"dags/{ui.dag}")["is_paused"]) == (before, True)

        # The backfill form has no field that it could drop.
        form = ui.backfill_form(DAY, DAY)
        expect(form.get_by_role("button", name="Run Backfill")).to_be_enabled()
        expect(form.locator("[name^=element_]")).to_have_count(0)
        expect(form.get_by_text("Dry run")).to_have_count(0)

        # A day that is backfilled with a dry conf is red, also when the form backfills it again.
        day = dict.fromkeys(["from_date", "to_date"], f"{DAY}T00:00:00Z")
        dry = api.call("POST", "backfills", dag_id=ui.dag, dag_run_conf={"dry_run": True}, **day)
        api.unpause(ui.dag)
        assert [run["state"] for run in api.finished_backfill(dry)] == ["failed"]
        (run,) = ui.backfill(again(ui))
        assert run["state"] == "failed"
        assert "Traceback" not in ui.log(run, "run", until="conf asks for dry_run")
        assert dimension.history() == before

        # Without that conf it is a real run.
        form = again(ui)
        form.get_by_text("Override parameters on existing runs").click()
        assert [(run["state"], run["conf"]) for run in ui.backfill(form)] == [("success", {})]
        assert dimension.history() == AFTER_FIRST_WORKBOOK

        # The main DAG still obeys the conf of a trigger.
        retraction = {"action": "retract", "target": "finance_2026-04-11.csv", "reason": "sent in error"}
        ui.log(api.trigger(ui.dag, dry_run=True, **retraction), "run", until="Dry run: nothing was committed.")
        assert dimension.history() == AFTER_FIRST_WORKBOOK
        assert api.trigger(ui.dag, **retraction)["state"] == "success"
        assert dimension.history() == before
        assert len(api.call("GET", "assets/events")["asset_events"]) == 2


def again(ui):
    form = ui.backfill_form(DAY, DAY)
    form.get_by_text("All Runs").click()
    return form


def test_a_newcomer_follows_the_dags_pages_in_a_new_home(tmp_path):
    config, home = tmp_path / "study.toml", tmp_path / "home"
    config.write_text(CONFIG.replace('master = "lab.study"', "") + SETTINGS + 'schedule = "manual"')

    with (
        laptop_airflow(tmp_path, {"SCD2_CONFIG": config, "SCD2_HOME": home}) as (_, api),
        logged_in(api, "scd2_study") as ui,
    ):
        ui.open(ui.dag)
        ui.page.get_by_role("button", name="Dag Docs").click()
        page = ui.page.get_by_role("dialog")
        expect(page).to_contain_text("To give it the master")
        exports, inbox, outbox = (home / name for name in re.findall(rf"{home}/(\w+/study)", page.inner_text()))
        (exports / "studies_2026-04-10.csv").write_text(HEADER + "S-1,1000,Planned\nS-2,,Active\nS-3,300,Active\n")
        (inbox / "finance_2026-04-11.csv").write_text(HEADER + FIRST_WORKBOOK)
        with ui.page.context.expect_page() as tab:
            page.get_by_role("link", name=ui.actions).click()
        expect(tab.value).to_have_url(f"{api.url}/dags/{ui.actions}")
        tab.value.close()

        form = ui.form(ui.actions)
        expect(form.get_by_text("Last day to close, or first day to open")).to_be_visible()
        form.get_by_role("combobox", name="Action").press("Backspace")
        expect(form.get_by_text("This field is required")).to_be_visible()
        expect(form.get_by_role("button", name="Trigger")).to_be_disabled()

        assert ui.run()["state"] == "success"

    assert shown_history(config, home, ["id", "budget", "status"]) == AFTER_FIRST_WORKBOOK
    assert [file.name for file in outbox.iterdir()] == ["finance_2026-04-11.csv.accepted.txt"]
