import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from clinical_scd2.report.page import render_page

PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox", "firefox-esr")}


@pytest.fixture(scope="module")
def browser():
    """Chromium, or with SCD2_TEST_BROWSER=firefox an ordinary Firefox, which Playwright drives over WebDriver BiDi."""
    name = os.environ.get("SCD2_TEST_BROWSER", "chromium")
    program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if not program:
        pytest.skip(f"needs {name} on PATH")
    with sync_playwright() as playwright:
        if name == "firefox":
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. The test fails if the page requests anything, logs an error or opens a dialog."""
    # West of Greenwich, a date read as midnight UTC would show as the day before.
    context = browser.new_context(offline=True, timezone_id="America/Los_Angeles")
    path, trouble = tmp_path / "report.html", []

    def open_page(report, address="", width=1280):
        """`report` is a Report, or a page's text."""
        path.write_text(report if isinstance(report, str) else render_page(report), encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 844})
        page.on(
            "request", lambda request: request.url.partition("#")[0] == path.as_uri() or trouble.append(request.url)
        )
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    context.close()
    assert trouble == []
