"""`scd2 serve` and `make web` in Chromium."""

import os
from contextlib import ExitStack

import pytest

from tools.laptop.web import seed
from web.month import SIGNATURES, Person, live_a_month, signatures
from web.office import serving


def test_two_people_live_a_month_each_with_a_server_of_their_own(office, browser, tmp_path):
    office.site.configure(approval={"above": 500, "approvers": ["cfo"]})
    with ExitStack() as stack:
        people = []
        for name, width in (("ana", 1280), ("cfo", 390)):
            _, link = stack.enter_context(serving(office.site.config, office.site.home, os.environ | {"LOGNAME": name}))
            people.append(Person(browser.new_page(viewport={"width": width, "height": 800})))
            people[-1].page.goto(link)

        live_a_month(*people, office.master, tmp_path)

    assert signatures(office) == SIGNATURES


@pytest.mark.sail_only
def test_the_samples_have_something_on_each_page_and_fit_a_phone(spark, browser, tmp_path):
    config = seed(tmp_path / "samples", "cfo")
    waits = {
        "Overview": "ties to the master",
        "Send": "Drop a workbook here",
        "Questions": "Total if included",
        "Approvals": "Review and approve",
        "Files": "refused",
        "Month’s end": "3 questions need an answer",
    }
    with serving(config, config.parent, os.environ | {"LOGNAME": "cfo"}) as (_, link):
        cfo = Person(browser.new_page(viewport={"width": 360, "height": 740}))
        cfo.page.goto(link)
        for page, text in waits.items():
            cfo.go(page)
            cfo.sees(text)
            assert cfo.page.evaluate("document.documentElement.scrollWidth") == 360
