from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from report.portfolio import APR_11, BASELINE, REPORT, all_text, change, file, version
from report.reading import listed, printed, texts

OFF_SCREEN = """() => [...document.querySelectorAll('main :not(.scrolls *), #story *')]
    .filter(each => each.getBoundingClientRect().right > innerWidth).map(each => each.outerHTML)"""


def test_on_a_phone_the_money_and_the_search_box_are_on_screen(visit):
    for report in (REPORT, all_text("long" * 100)):
        page = visit(report, "#search=l", width=390)
        page.click("#search")
        page.click("#studies .key")

        assert page.evaluate(OFF_SCREEN) == []
        assert page.evaluate("document.body.scrollWidth") == 390


def test_a_long_list_says_how_much_of_it_is_shown_on_screen_and_on_paper(visit):
    versions = [version(f"T-{number}", "1", "Active", "Alpha", APR_11) for number in range(250)]
    page = visit(replace(REPORT, versions=versions, version_count=900))

    assert "250 of the 900 versions" in texts(page, "main > .notice")[0]
    assert texts(page, "#studies .pager span") == ["The first 12 of 250 studies"]
    page.click("#studies >> text=Show more")
    assert len(listed(page)) == 112

    whole = " ".join(printed(page))
    first, paper = whole.partition("What changed")[0], whole.partition("Studies on 1 May")[2]
    assert all(text in first for text in ("1,220.30", "Studies that left -300.00", "S-3", "S-4", "Two more sites"))
    assert (paper.count("T-"), "The first 200 of 250 studies" in paper) == (200, True)

    page.fill("#search", "t-249")
    assert listed(page) == ["T-249"]


def test_an_open_study_is_printed_alone_and_whole(visit):
    days = [BASELINE + timedelta(days=number) for number in range(40)]
    changes = [change("S-2", day, "add", column="budget", value="1", reason=f"Visit {day}") for day in days]
    sheets = printed(visit(replace(REPORT, changes=changes), "#study=S-2"))

    paper = " ".join(sheets)
    assert len(sheets) > 1
    assert all(f"Visit {day}" in paper for day in days)
    assert "as known at 1 May 2026" in sheets[0]
    assert "S-1" not in paper
    assert "1,220.30" not in paper


def test_large_text_never_breaks_a_total(visit):
    page = visit(
        replace(REPORT, days=[day._replace(totals=[Decimal("123456789012.34")]) for day in REPORT.days]), width=260
    )
    lines = """(node) => {
        const range = document.createRange();
        range.selectNodeContents(node);
        return [range.getClientRects().length, node.scrollWidth <= node.clientWidth];
    }"""
    assert page.locator("#total-amount").evaluate(lines) == [1, True]


def test_the_reader_is_back_in_place_after_printing(visit):
    files = [file(f"f{number}.xlsx", APR_11, "accepted") for number in range(100)]
    page = visit(replace(REPORT, inputs=files), "#at=studies")
    before = page.evaluate("scrollY")
    page.evaluate("dispatchEvent(new Event('beforeprint')); scrollTo(0, 0); dispatchEvent(new Event('afterprint'))")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert page.evaluate("scrollY") == before > 0
