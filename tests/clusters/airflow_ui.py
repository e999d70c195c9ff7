"""Airflow's UI in a real browser, as a person uses it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from clusters.spark_servers import PATIENCE_SECONDS


class AirflowUi:
    def __init__(self, page, api, dag):
        self.page, self.api, self.dag = page, api, dag

    def open(self, path=""):
        self.page.goto(f"{self.api.url}/dags/{self.dag}{path}")

    def form(self):
        self.open()
        self.page.get_by_role("button", name="Trigger").first.click()
        return self.page.get_by_role("dialog")

    def trigger(self, action="run", dry_run=False, **fields):
        """Fills in the form, waits for the run and returns it."""
        before, form = len(self.api.runs(self.dag)), self.form()
        form.get_by_role("combobox", name="Action").fill(action)
        self.page.keyboard.press("Enter")
        for name, text in fields.items():
            form.locator(f"[name=element_{name}]").fill(text)
        if dry_run:
            form.locator("label").filter(has_text="Dry run").first.click()
        form.get_by_role("button", name="Trigger").click()
        return self.api.finished_runs(self.dag, at_least=before + 1)[-1]

    def log(self, run, task, until):
        """The text of a task's page, once it shows `until`."""
        self.open(f"/runs/{run['dag_run_id']}/tasks/{task}")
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
