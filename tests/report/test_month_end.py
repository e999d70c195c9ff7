"""The report of a real ledger."""

import time

import pytest
from openpyxl import load_workbook

from clinical_scd2 import InputError
from report.reading import texts
from support.site import april


def test_a_signed_report_agrees_with_the_bridge_and_can_be_made_again(site, visit, tmp_path):
    site.dim.load(site.export(april(1), [("S-1", 1000, "Active"), ("S-2", 300, "Active")]))
    site.dim.close(april(2), reason="Signed")
    header = ("id", "budget", "requested_by", "effective_date")
    site.workbook("late_2026-05-03.xlsx", header, ("S-1", 100, "Supply", april(10)), ("S-2", 7, "Sites", april(11)))
    site.workbook("typo_2026-04-12.xlsx", header[:2], ("S-9", 5))
    with pytest.raises(InputError):
        site.dim.run()
    site.dim.load(site.export(april(20), [("S-1", 1040, "Active"), ("S-2", 307, "Active"), ("S-3", 50, "Planned")]))
    signed, again = tmp_path / "signed.html", tmp_path / "again.html"
    site.dim.report(signed, as_of=april(30))

    page = visit(signed.read_text(encoding="utf-8"), "#study=S-1")
    assert texts(page, ".step b") == ["1,300", "+50", "0", "+107", "0", "1,457"]
    assert tuple(site.dim.bridge(april(2), april(30)).first()) == ("budget", 1300, 50, 0, 107, 0, 1457, 0)
    assert texts(page, ".requesters span") == ["Supply +100", "Sites +7"]
    assert texts(page, "#standing b") == ["1", "+100", "1", "2 Apr 2026", "20 Apr 2026"]
    assert [name[:4] for name in texts(page, "#files .lead b")] == ["typo", "late", "mast", "mast"]
    assert texts(page, ".logged p")[0] == "The master moved Budget by +40, to 1,040 held"

    *_, start, _, as_of, _, known_at = texts(page, "footer code")[0].split()
    time.sleep(1)  # the report states its moment to the second
    site.dim.answer({site.dim.questions().first().log_id: "no"}, reason="Other money")
    site.dim.report(again, as_of=as_of, known_at=known_at, start=start)
    assert again.read_bytes() == signed.read_bytes()

    site.dim.report(tmp_path / "now.xlsx", as_of=april(30))
    assert ("Budget", 1300, 1497, 197) in load_workbook(tmp_path / "now.xlsx")["Summary"].values
