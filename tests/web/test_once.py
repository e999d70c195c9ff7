"""A double click, a stale page, two people at once and a kill each apply a thing once or not at all."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait

import httpx
import psutil
import pytest

from clinical_scd2.intake.request import Request, SendCommand
from clinical_scd2.ledger.store import Store
from clinical_scd2.run import publish
from clinical_scd2.run.runner import Run
from clinical_scd2.web.app import Workers
from clinical_scd2.web.worker import Worker
from web.office import Office, confirmation, serving, text_of


def test_a_double_click_applies_once_and_both_clicks_say_done(office):
    preview = office.ana.upload("a.csv", "S-1,50,sites")

    with ThreadPoolExecutor() as clicks:
        pages = list(clicks.map(office.ana.confirm, [preview] * 2))

    assert all("Done Took in a.csv: 1 change, +50 By ana" in page for page in pages)
    assert (office.budgets()["S-1"], len(office.commits())) == (1050, 2)
    assert "Done" in text_of(office.ana.get(str(preview.url)))


def test_of_two_people_at_once_the_second_is_shown_the_effect_anew(office):
    first, second = office.ana.upload("a.csv", "S-1,50,sites"), office.cfo.upload("b.csv", "S-1,70,drug")
    elsewhere = office.cfo.upload("c.csv", "S-2,5,travel")
    office.ana.confirm(first)

    again = office.cfo.post("/confirm", data=confirmation(second))

    assert again.status_code == 409
    assert "the effect has changed" in text_of(again) and "It raises 1 question" in text_of(again)
    assert "Done" in office.cfo.confirm(elsewhere)
    assert office.budgets() == {"S-1": 1050, "S-2": 2005, "S-3": 3000}
    assert "It raised 1 question" in office.cfo.confirm(again)


def test_a_confirmation_without_its_preview_does_nothing(office):
    fields = confirmation(office.ana.upload("a.csv", "S-1,50,sites"))

    assert office.ana.post("/confirm", data={"draft": fields["draft"]}).status_code == 409
    assert len(office.commits()) == 1


def test_a_worker_that_dies_with_a_request_is_replaced(office):
    preview = office.ana.upload("a.csv", "S-1,50,sites")
    doomed = office.workers.slow.process
    doomed.send_signal(signal.SIGSTOP)

    with ThreadPoolExecutor() as browser:
        page = browser.submit(office.ana.confirm, preview)
        wait([page], timeout=0.3)
        doomed.kill()

    assert "Done" in page.result()
    assert office.budgets()["S-1"] == 1050


def test_a_write_that_was_cut_off_after_its_commit_is_finished_and_not_repeated(office):
    preview, site = office.ana.upload("a.csv", "S-1,50,sites"), office.site
    fields = confirmation(preview)
    command = SendCommand("a.csv", b"id,budget (add),reason\nS-1,50,sites\n")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(publish, "write_outputs", lambda *_: 1 / 0)
        request = Request(command, False, "ana", f"web-{fields['draft']}", fields["shown"])
        Run(Store(site.spark, site.dim.config, site.home), request).whole()

    assert "Recorded, but not in the figures yet" in text_of(office.ana.get(str(preview.url)))
    assert "An earlier run is not published yet" in text_of(office.cfo.upload("b.csv", "S-2,5,travel"))
    assert "Done" in text_of(office.ana.post("/confirm", data={"draft": fields["draft"]}))
    assert (office.budgets()["S-1"], len(office.commits())) == (1050, 2)


def test_a_worker_that_has_grown_answers_and_is_then_replaced(site, monkeypatch):
    monkeypatch.setenv("SCD2_WORKER_MB", "1")
    worker = Worker()
    office = Office(site, Workers(worker, worker))

    assert "6,000" in office.ana.read("/")
    grown = worker.process
    assert "6,000" in office.ana.read("/")
    assert grown.poll() == 0


def test_a_killed_server_leaves_no_worker_and_its_write_is_applied_once(office):
    site, own = office.site, {"Sec-Fetch-Site": "same-origin"}
    store = Store(site.spark, site.dim.config, site.home)
    with httpx.Client(trust_env=False, follow_redirects=True, headers=own, timeout=120) as client:
        with serving(site.config, site.home, os.environ) as (server, link), ThreadPoolExecutor() as browser:
            url = str(client.get(link).url)
            fields = confirmation(client.post(f"{url}send", files={"file": ("a.csv", b"id,budget\nS-1,50\n")}))
            workers = psutil.Process(server.pid).children()
            with store.lock():
                wait([browser.submit(client.post, f"{url}confirm", data=fields)], timeout=0.5)
                server.kill()
        with serving(site.config, site.home, os.environ) as (_, link):
            page = client.post(f"{client.get(link).url}confirm", data=fields)

    assert "Done" in text_of(page)
    assert (office.budgets()["S-1"], len(office.commits())) == (1050, 2)
    _, alive = psutil.wait_procs(workers, timeout=5)
    assert (len(workers), [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]) == (2, [])
