"""A month in the browser alone, as two people: ana sends, corrects and answers, and the cfo approves and closes."""

import re
from zipfile import ZipFile

from openpyxl import load_workbook
from playwright.sync_api import expect

from web.office import MONTH_END, on

PATIENCE_MS = 120_000


class Person:
    """Somebody at the app, in a browser's `page`, or in a `frame` of it."""

    def __init__(self, page, frame=None):
        self.page, self.app, self.trouble = page, frame or page.main_frame, []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: "Content Security" in message.text and self.trouble.append(message.text))
        page.on("pageerror", lambda error: frame or self.trouble.append(error))

    def click(self, name, within="main"):
        control = self.app.locator(within).locator("a, button").filter(has_text=name).first
        with self.app.expect_navigation():
            control.click()

    def go(self, name):
        self.click(name, "header nav")

    def sees(self, *texts):
        for text in texts:
            expect(self.app.locator("main")).to_contain_text(text, timeout=20_000)
        assert self.trouble == []
        assert not re.search(r"scd2 | --[a-z]", self.app.locator("main").inner_text())

    def drop(self, file):
        with self.app.expect_navigation():
            self.app.locator("[type=file]").set_input_files(file)

    def download(self, name, folder):
        with self.page.expect_download() as started:
            self.app.get_by_role("link", name=name).first.click()
        started.value.save_as(file := folder / started.value.suggested_filename)
        return file

    def confirm(self, reason=None):
        if reason:
            self.app.get_by_label("Reason").fill(reason)
        self.click("Confirm")


def filled(file, *rows):
    """Types a study, an amount, a day and a reason into each row of a template, as in Excel."""
    book = load_workbook(file)
    columns = [cell.value for cell in book["Changes"][1]]
    for number, row in enumerate(rows, 2):
        for header, value in zip(("id", "budget (add)", "effective_date", "reason"), row, strict=True):
            book["Changes"].cell(number, columns.index(header) + 1, value)
    book.save(file)
    return file


def live_a_month(ana, cfo, master_arrives, folder):
    """The three studies total 6,000, and more than 500 needs the cfo. `master_arrives` takes a day and its rows."""
    ana.sees("6,000", "ties to the master")
    ana.go("Send")
    template = ana.download("Download today’s template", folder)
    ana.drop(filled(template, ("S-1", "1oo", on(5), "Sites"), ("S-2", 20, on(5), "Travel")))
    ana.sees("Changes!B2", '"1oo" is not an amount')
    ana.drop(filled(template, ("S-1", 100, on(5), "Sites")))
    ana.sees("+120", "1,100")
    ana.confirm()
    ana.click("See its receipt")
    ana.drop(
        filled(ana.download("Download", folder / "again"), ("S-1", 100, on(5), "Sites"), ("S-2", 200, on(5), "Travel"))
    )
    ana.sees("+180", "What differs from today", "would no longer count")
    ana.confirm()

    ana.go("Send")  # this one by keyboard alone
    ana.app.get_by_label("Takes effect on").fill(str(on(8)))
    ana.app.get_by_label("Study").press_sequentially("S-3")
    ana.sees("S-3: Planned · 3,000")
    for typed in ("", "900", "Second cohort"):
        ana.page.keyboard.press("Tab")
        ana.page.keyboard.type(typed)
    with ana.app.expect_navigation():
        ana.page.keyboard.press("Enter")
    ana.sees("3,900", "needs a second person")
    ana.confirm()
    ana.go("Approvals")
    ana.sees("so somebody else must approve it")

    master_arrives(26, [("S-1", 1040, "Active"), ("S-2", 2350, "Active"), ("S-3", 3000, "Planned")])
    cfo.go("Month’s end")
    cfo.sees("2 questions need an answer", "Waiting for approval")
    expect(cfo.app.get_by_role("button", name="Review and close")).to_be_disabled()
    ana.go("Questions")
    ana.app.get_by_role("button", name="Why?").first.click()
    expect(ana.app.get_by_text("Does the master's +350 include that +200?")).to_be_visible()
    ana.page.keyboard.press("Escape")
    ana.app.get_by_role("button", name="Included", exact=True).click()
    ana.app.get_by_label("S-1: the part that is included").fill("40")
    ana.click("Preview 2 answers")
    ana.sees("40 is included", "1,100", "2,350")
    ana.confirm("Asked the study teams")

    cfo.go("Overview")
    cfo.sees("6,450", "For you to decide")
    cfo.go("Approvals")
    cfo.click("Review and approve")
    cfo.sees("+900", "Second cohort")
    cfo.confirm("Agreed by the board")
    cfo.go("Month’s end")
    cfo.sees("+1,200", "+150", "7,350")
    cfo.click("Review and close")
    cfo.confirm("Signed")
    with ZipFile(cfo.download("Download the evidence", folder)) as pack:
        seal = pack.read("seal.txt").decode()
        assert f"The days up to {MONTH_END} were closed by cfo" in seal and "budget 7,350" in seal
        assert "Asked the study teams" in pack.read("answers.csv").decode()
        assert any(name.endswith(template.name) for name in pack.namelist())
    cfo.go("Overview")
    cfo.click("Open the report")
    expect(cfo.app.locator("#chart svg")).to_be_visible()
    assert cfo.trouble == []


def signatures(office):
    return [(commit.command, commit.by.partition("@")[0]) for commit in office.commits() if commit.command != "load"]


SIGNATURES = [*[("send", "ana")] * 3, ("answer", "ana"), ("approve", "cfo"), ("close", "cfo")]
