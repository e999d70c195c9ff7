"""Notices, to a real SMTP server on loopback."""

import sys

import pytest

from clinical_scd2 import InputError
from support.mail import SECRET, mail_server
from support.site import april

HEADER = ("id", "budget")


@pytest.fixture
def servers():
    with mail_server() as first, mail_server() as second:
        yield first, second


@pytest.fixture
def asking(site):
    """The next load of the master raises a question."""
    site.configure(master=None, web={"url": "https://finance.example.org/"})
    site.dim.load(site.export(april(1), [("S-1", 1000, "Active"), ("S-2", 5, "Active")]))
    site.dim.run(workbooks=site.file("a_2026-04-05.csv", HEADER, ("S-1", 100)))
    return lambda: site.dim.load(site.export(april(9), [("S-1", 1040, "Active"), ("S-2", 5, "Active")]))


def test_one_message_tells_what_newly_waits_with_its_links(site, asking, servers, monkeypatch):
    monkeypatch.setenv("SCD2_NOTIFY", servers[0].url)
    site.configure(approval={"above": 500})
    site.dim.run()
    assert servers[0].mails == []

    asking()
    site.workbook("<!channel>_2026-04-10.csv", HEADER, ("S-1", "12k"))
    site.workbook("large_2026-04-10.csv", HEADER, ("S-2", 900))
    for dry_run in (True, False, False):
        with pytest.raises(InputError):
            site.dim.run(dry_run=dry_run)
        site.dim.close(april(2), "a command that does not look at the inbox")
        assert len(servers[0].mails) == 2 - dry_run

    assert servers[0].mails == [
        ("study: 1 question needs an answer", "1 question needs an answer: S-1 https://finance.example.org/questions"),
        (
            "study: 1 input waits for approval, 1 input was refused",
            "1 input waits for approval: large_2026-04-10.csv https://finance.example.org/approvals "
            "1 input was refused: __channel__2026-04-10.csv https://finance.example.org/files",
        ),
    ]


def test_a_failed_delivery_is_reported_and_tried_again_and_its_url_is_kept_nowhere(
    site, asking, servers, monkeypatch, caplog
):
    monkeypatch.setenv("SCD2_NOTIFY", f"{servers[0].url}, {servers[1].url} nonsense://{SECRET}")
    servers[1].is_full = True

    first = asking()
    servers[1].is_full = False
    second = site.dim.run()

    assert first.changed and "address number 2 (mailto) of SCD2_NOTIFY was not delivered" in str(first)
    assert "number 2" not in str(second) and "number 3 (nonsense)" in str(second)
    assert [len(each.mails) for each in servers] == [1, 1]
    kept = b"".join(file.read_bytes() for file in site.home.rglob("*") if file.is_file())
    logged = [each.getMessage() for each in caplog.records if each.name != "mail.log"]  # that is the test's server
    assert SECRET not in f"{first}{second}{logged}{kept}{site.table('p.history_ledger').collect()}"


def test_without_apprise_a_run_says_what_to_install(asking, servers, monkeypatch):
    monkeypatch.setenv("SCD2_NOTIFY", servers[0].url)
    monkeypatch.setitem(sys.modules, "apprise", None)

    assert "the extra [notify] is not installed" in str(asking())
