"""Airflow's UI in a real browser, as a person uses it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from clusters.spark_servers import PATIENCE_SECONDS


class AirflowUi:
    """The pages of a dimension's two DAGs. `dag` is the id of the main one."""

    def __init__(self, page, api, dag):
        self.page, self.api, self.dag, self.actions = page, api, dag, f"{dag}.actions"

    def open(self, dag, path=""):
        self.page.goto(f"{self.api.url}/dags/{dag}{path}")

    def form(self, dag=None):
        """Opens the trigger form of `dag`, or of the page that is shown."""
        if dag:
            self.open(dag)
        self.page.get_by_test_id("trigger-dag-button").first.click()
        dialog = self.page.get_by_role("dialog")
        expect(dialog.get_by_text("Advanced Options")).to_be_visible()
        return dialog

    def run(self):
        """Triggers the main DAG, waits for the run and returns it."""
        return self.submit(self.form(self.dag), self.dag)

    def act(self, action="run", dry_run=False, **fields):
        """Fills in the form of the actions DAG, waits for the run and returns it."""
        form = self.form(self.actions)
        form.get_by_role("combobox", name="Action").fill(action)
        self.page.keyboard.press("Enter")
        for name, text in fields.items():
            form.locator(f"[name=element_{name}]").fill(text)
        if dry_run:
            form.locator("label").filter(has_text="Dry run").first.click()
        return self.submit(form, self.actions)

    def submit(self, form, dag):
        with self.page.expect_response(lambda each: each.request.method == "POST") as sent:
            form.get_by_role("button", name="Trigger").click()
        return self.api.finished_run(dag, sent.value.json()["dag_run_id"])

    def backfill_form(self, first, last):
        """Opens the main DAG's backfill form, from midnight to midnight of two days."""
        form = self.form(self.dag)
        form.get_by_text("Backfill", exact=True).click()
        for day in (first, last):
            form.get_by_text("Select date and time").first.click()
            self.page.get_by_placeholder("YYYY/MM/DD").last.fill(f"{day:%Y/%m/%d}")
            self.page.get_by_placeholder("HH:mm").last.fill("00:00")
            form.get_by_text("Date Range").click()
        return form

    def backfill(self, form):
        """Sends a backfill form, and returns the DAG's backfill runs once they have ended."""
        with self.page.expect_response("**/api/v2/backfills") as sent:
            form.get_by_role("button", name="Run Backfill").click()
        return self.api.finished_backfill(sent.value.json())

    def log(self, run, task, until):
        """The text of a task's page, once it shows `until`."""
        self.open(run["dag_id"], f"/runs/{run['dag_run_id']}/tasks/{task}")
        expect(self.page.get_by_text(until).last).to_be_visible()
        return self.page.locator("body").inner_text()


@contextmanager
def logged_in(api, dag):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    expect.set_options(timeout=PATIENCE_SECONDS * 200)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 1400}, locale="en-US", timezone_id="UTC")
        page.set_default_timeout(PATIENCE_SECONDS * 200)
        page.goto(api.url)
        page.locator("[name=username]").fill("admin")
        page.locator("[name=password]").fill(api.password)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{api.url}/")
        yield AirflowUi(page, api, dag)
