from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

from clinical_scd2.report.model import OtherChange
from report.portfolio import APR_11, APR_15, EMPTY, REPORT, all_text, change, version
from report.reading import listed, texts


def test_a_search_matches_within_one_value_and_shows_it(visit):
    asked = change("S-4", APR_11, "set", column="status", value="Paused", requested_by="Ann Del")
    versions = [*REPORT.versions, version("S-5", "1", "Planned", "Delta", APR_11)]
    page = visit(replace(REPORT, versions=versions, changes=[*REPORT.changes, asked]))

    for words, key, note, marked in [
        ("ann del", "S-4", "Requested by: Ann Del · 11 Apr 2026", ["Ann Del"]),
        ("BETA", "S-2", "Drug: Béta", ["Béta"]),
        ("sites two", "S-1", "Reason: Two more sites · 11 Apr 2026", ["Two", "sites"]),
        ("1200", "S-1", "Budget: 1,200.00 · 11 Apr 2026", ["1,200"]),
        ("-900", "S-1", "Budget: -900.00 · 15 Apr 2026 retracted", ["-900"]),
        ("po-12", "S-1", "Reference: PO-12 · 11 Apr 2026", ["PO-12"]),
    ]:
        page.fill("#search", words)
        assert (listed(page), texts(page, ".match"), texts(page, "mark")) == ([key], [note], marked)
    for words in ("sites alpha", "( ["):
        page.fill("#search", words)
        assert listed(page) == []


def test_the_address_holds_the_view_and_back_restores_it(visit):
    def seen(page):
        controls = [page.input_value(name) for name in ("#to", "#search", "#scope")]
        return controls, listed(page), texts(page, "#study-key"), texts(page, "#total-amount")

    page = visit(REPORT)
    views = [seen(page)]
    for act in (
        lambda: page.fill("#to", "2026-04-30"),
        lambda: page.locator("#search").press_sequentially("s-"),
        lambda: page.select_option("#scope", "in-force"),
        lambda: page.click("#studies th >> text=Budget"),
        lambda: page.click("#studies >> text=S-4"),
    ):
        act()
        views.append(seen(page))
    assert views[-1] == (["2026-04-30", "s-", "in-force"], ["S-1", "S-4", "S-2"], ["S-4"], ["1,220.30"])
    assert seen(visit(REPORT, "#" + page.url.partition("#")[2])) == views.pop()
    while views:
        # Over BiDi, Playwright's own go_back waits for a load that never comes.
        page.evaluate("new Promise((done) => { addEventListener('popstate', () => done()); history.back(); })")
        assert seen(page) == views.pop()

    garbled = visit(REPORT, "#to=2026-02-31&from=x&scope=constructor&sort=%&study=S-9&leg=__proto__&column=no&at=no")
    assert seen(garbled) == seen(page)
    assert texts(garbled, "#unknown") == [
        "This report does not list a study “S-9”. "
        "This report covers 1 Jan 2026 to 1 May 2026, and not “x” or “2026-02-31”."
    ]


def test_a_timeline_says_who_changed_what_and_explains_its_tags(visit):
    page = visit(REPORT, "#study=S-1")

    latest, raised, opening = texts(page, ".timeline li")
    assert "1,200.00 → 1,100.00 -100.00" in latest
    assert "sent twice" in latest
    assert texts(page, ".timeline s") == ["-900.00 to Budget"]
    assert raised == (
        "11 Apr 2026 version 2 Budget 1,000.00 → 1,200.00 +200.00 Status Planned → Active +200.00 to Budget "
        "Two more sites requested by Clinical Operations, approved by Finance reference PO-12 · ticket: FIN-7 "
        "finance_2026-04-11.xlsx Changes!B2 · recorded 1 May 2026, 12:00:00 UTC by scheduler"
    )
    assert opening.startswith("1 Jan 2026 version 1, assumed until 11 Apr 2026")
    assert texts(page, "#study .legend") == ["retracted Its file was withdrawn, so this does not count."]
    assert texts(page, ".remark .tag") == ["unbooked", "ahead"]


def test_a_study_that_leaves_later_is_in_force_on_a_past_day(visit):
    past = replace(REPORT, as_of=APR_15, days=REPORT.days[:3], versions=REPORT.versions[5:6], changes=[])
    page = visit(past, "#study=S-3")

    assert texts(page, "#study h3") == ["1 Jan 2026 version 1, assumed until 11 Apr 2026", "Values on 15 Apr 2026"]


def test_the_keyboard_goes_from_a_study_to_its_timeline_and_back(visit):
    page = visit(REPORT)
    page.fill("#search", "S-2")
    for key in ("Enter", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "story"

    page.keyboard.press("Escape")
    page.wait_for_url("**#search=S-2")
    assert texts(page, "#studies :focus") == ["S-2"]


def test_users_text_stays_text(visit):
    text = "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp; #a=%41+ {{ 1 }} \x1b[31m\u202e"
    shown = text.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
    page = visit(all_text(text))
    page.fill("#search", "<img")
    page.click("#questions .key")

    assert page.locator("img").count() == 0
    places = ["#studies .key", "#study-key", ".logged q", ".breakdown tbody td", "#ahead .key", "#behind .prose b"]
    assert texts(page, "#questions .prose")[0].startswith(shown)
    for place in [*places, "#questions code", "#unbooked .who", "#files .lead b", "#closes code"]:
        assert texts(page, place)[0] == shown


def test_an_exact_key_comes_first_however_its_parts_and_apostrophes_are_typed(visit):
    keys = [("S-11", "NL"), ("S-1", "NL"), ("S-1", "NL2"), ("O'Hara", "1")]
    versions = [
        version("", "1", "Active", "A", APR_11 if key == ("S-1", "NL") else APR_15)._replace(key=key) for key in keys
    ]
    page = visit(replace(EMPTY, versions=sorted(versions, key=lambda each: each.key)))
    for typed, first in [
        ("s-1,NL", "S-1 / NL"),
        ("S-1, nl", "S-1 / NL"),
        ("S-1 / NL", "S-1 / NL"),
        ("o\u2019hara", '"O\'Hara" / 1'),
    ]:
        page.fill("#search", typed)
        assert listed(page)[:1] == [first]

    page = visit(
        replace(EMPTY, versions=[version("S-1", "1", "A", "A", APR_11), version("S-11", "1", "A", "A", APR_15)])
    )
    page.fill("#search", "S-1")
    for _ in range(2):
        page.keyboard.press("Enter")
    assert texts(page, "#study-key") == ["S-1"]


def test_a_past_day_holds_for_a_study_too_and_a_search_tells_of_later_ones(visit):
    page = visit(REPORT, "#to=2026-04-12&search=S-4&study=S-1")
    assert texts(page, "#story .headline") == ["1,200.00 Budget on 12 Apr 2026"]
    assert texts(page, "#story h3")[:2] == ["Unsettled on 1 May 2026", "15 Apr 2026 version 3, after 12 Apr 2026"]

    page.click("#leave")
    assert texts(page, "#later") == ["1 study that matches came after 12 Apr 2026. Go to 1 May 2026"]
    page.click("#later a")
    assert (listed(page), texts(page, "#later")) == (["S-4"], [])


def test_a_date_of_the_last_update_is_listed_but_never_slips(visit):
    days = [APR_11 + timedelta(days=number) for number in range(21)]
    seen = [OtherChange(("S-1",), new, "area", str(old), str(new)) for old, new in pairwise(days)]
    due = [change._replace(new=f"2027{change.new[4:]}") for change in seen]
    for changes, pictures in ((seen, 0), (due, 1)):
        page = visit(replace(REPORT, other_changes=changes))
        assert (page.locator(".slips").count(), "Area 1" in texts(page, "#changed-columns a")) == (pictures, True)
