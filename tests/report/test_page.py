from dataclasses import replace

from clinical_scd2.report.model import Day
from clinical_scd2.report.page import render_page
from report.portfolio import APR_11, APR_15, BASELINE, REPORT, SPEC, all_text, version


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def listed(page):
    return texts(page, "#studies .key")


def test_the_overview_states_both_times_the_totals_and_draws_them(visit):
    page = visit(render_page(REPORT))

    assert texts(page, "header dd") == ["1 May 2026", "1 May 2026, 12:00:00 UTC", "11 Apr 2026"]
    assert texts(page, ".tiles .card")[0] == "Budget 1,220.30 -79.70 on the opening total"
    assert texts(page, ".breakdown tbody tr") == ["Active 2 1,150.10", "Planned 1 70.20"]
    assert texts(page, "#ahead tfoot tr") == ["Budget, net -49.90"]
    assert page.locator("#chart .point").count() == 5
    assert page.evaluate("chart.data[0].y") == [1300, 1550.1, 1450.1, 1220.3, 1220.3]
    page.click("#measures >> text=Studies")
    assert page.evaluate("chart.data[0].y") == [3] * 5


def test_studies_are_searched_narrowed_and_sorted(visit):
    page = visit(render_page(REPORT))
    assert listed(page) == ["S-3", "S-4", "S-1", "S-2"]

    for words, found in [("BETA", ["S-2"]), ("planned", ["S-4", "S-1"]), ("sites alpha", ["S-1"]), ("(", [])]:
        page.fill("#search", words)
        assert listed(page) == found
    page.fill("#search", "")
    assert texts(page, "#studies td:nth-child(5)") == ["-300.00", "+70.20", "+100.00", "+50.10"]
    page.select_option("#scope", "inForce")
    page.click("#studies th >> text=Budget")
    assert listed(page) == ["S-1", "S-4", "S-2"]


def test_a_timeline_says_who_changed_what_and_why(visit):
    page = visit(render_page(REPORT))
    assert texts(page, ".timeline li")[0].startswith("20 Apr 2026 closed Left the master")

    page.click("#ahead >> text=S-1")
    latest, raised, opening = texts(page, ".timeline li")
    assert "1,200.00 → 1,100.00 -100.00" in latest
    assert "sent twice" in latest
    assert texts(page, ".timeline s") == ["-900.00 to Budget"]
    assert raised == (
        "11 Apr 2026 version 2 Budget 1,000.00 → 1,200.00 +200.00 Status Planned → Active +200.00 to Budget "
        "Two more sites requested by Clinical Operations ticket: FIN-7 "
        "finance_2026-04-11.xlsx Changes!B2 · recorded 1 May 2026, 12:00:00 UTC by scheduler"
    )
    assert opening.startswith("1 Jan 2026 version 1, assumed until 11 Apr 2026")


def test_users_text_stays_text(visit):
    text = "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp; {{ 1 }} \x1b[31m\u202e"
    shown = text.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
    page = visit(render_page(all_text(text)))

    assert page.locator("img").count() == 0
    for place in ("#studies .key", "#study h2", ".why q", ".breakdown h2", ".breakdown tbody td", "#ahead .key"):
        assert texts(page, place)[0] == shown


def test_a_long_list_is_drawn_in_pages_and_searched_whole(visit):
    versions = [version(f"S-{number}", "1", "Active", "Alpha", APR_11) for number in range(250)]
    page = visit(render_page(replace(REPORT, versions=versions, version_count=900)))

    assert "250 of the 900 versions" in texts(page, "main > .notice")[0]
    page.click("#more")
    assert len(listed(page)) == 200
    page.fill("#search", "s-249")
    assert listed(page) == texts(page, "#study h2") == ["S-249"]


def test_a_study_that_leaves_later_is_in_force_on_a_past_day(visit):
    page = visit(render_page(replace(REPORT, as_of=APR_15, versions=REPORT.versions[5:6], changes=[])))

    assert texts(page, "#study h3")[-1] == "Values in force"
    assert page.locator(".timeline li").count() == 1


def test_an_empty_report_with_no_additive_column_opens(visit):
    nothing = {"versions": [], "changes": [], "ahead": [], "breakdowns": {}, "study_count": 0, "version_count": 0}
    spec = SPEC.model_copy(update={"additive_cols": []})
    page = visit(render_page(replace(REPORT, spec=spec, days=[Day(BASELINE, 0, [])], **nothing)))

    assert texts(page, "#found") == ["0 of 0 studies"]
    assert texts(page, "#measures button") == ["Studies"]
