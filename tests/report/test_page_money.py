from dataclasses import replace
from datetime import date
from decimal import Decimal

from clinical_scd2.report.model import DayTotals, Movement, bridge_lines
from clinical_scd2.report.page import render_page
from report.portfolio import APR_11, BASELINE, EMPTY, MAY_1, REPORT, SPEC, change, file, legs
from report.reading import texts


def steps(page):
    return texts(page, ".step b")


def test_any_two_days_give_their_totals_and_what_is_behind_each_leg(visit):
    page = visit(REPORT)
    assert texts(page, "#total .headline") == ["1,220.30 -79.70 since 1 Jan 2026"]
    assert steps(page) == ["1,300.00", "+70.20", "-300.00", "+150.10", "0.00", "1,220.30"]
    assert texts(page, ".requesters span") == ["Clinical Operations +200.00", "No requester -49.90"]
    assert texts(page, "#behind tbody tr")[0] == (
        "S-1 +200.00 11 Apr 2026 Clinical Operations: Two more sites "
        "finance_2026-04-11.xlsx · PO-12 · approved by Finance"
    )
    page.click("#step-left")
    assert texts(page, "#behind tbody tr") == ["S-3 -300.00 20 Apr 2026 lab.trial"]

    page.fill("#from", "2026-04-11")
    page.fill("#to", "2026-04-19")
    assert texts(page, "#total-name") == ["Budget on 19 Apr 2026"]
    assert steps(page) == ["1,550.10", "0.00", "0.00", "-100.00", "0.00", "1,450.10"]
    assert texts(page, "#studies tbody tr")[0] == "S-1 1,100.00 -100.00 Active Alpha 15 Apr 2026"

    page.fill("#to", "2026-06-01")
    assert texts(page, "#out-of-range") == ["Pick a day from 1 Jan 2026 to 1 May 2026."]
    assert texts(page, "#total-name") == ["Budget on 19 Apr 2026"]


def test_the_chart_gives_the_total_of_the_very_day_under_the_pointer(visit):
    page = visit(REPORT)
    box = page.locator(".plot").bounding_box()

    def point_at(day):
        share = ((day - BASELINE).days + 0.5) / ((MAY_1 - BASELINE).days + 1)
        page.mouse.move(box["x"] + share * box["width"], box["y"] + 50)

    for day, tip in [(date(2026, 4, 10), "10 Apr 20261,300.00"), (APR_11, "11 Apr 20261,550.10")]:
        point_at(day)
        assert texts(page, ".tip") == [tip]
    page.mouse.down()
    point_at(date(2026, 3, 1))
    page.mouse.up()
    assert page.url.endswith("#from=2026-03-01&to=2026-04-11")


def test_legs_stay_whole_and_exact_when_their_lists_are_cut(visit):
    huge = Decimal("9007199254740993000.01")
    days = [
        DayTotals(BASELINE, 1, [huge], [legs(entered=huge)]),
        DayTotals(APR_11, 1, [huge + Decimal("0.1")], [legs(added="0.1")]),
        DayTotals(MAY_1, 1, [huge + Decimal("0.3")], [legs(added="0.2")]),
    ]
    page = visit(replace(EMPTY, days=days, movements=[Movement(("S-9",), APR_11, "budget", legs(added="0.1"))]))

    assert steps(page)[3:] == ["+0.30", "0.00", "9,007,199,254,740,993,000.31"]
    assert texts(page, "#behind tbody tr") == ["S-9 +0.10 11 Apr 2026", "All others +0.20"]


def test_edits_are_lines_of_their_own_only_if_they_come_to_the_bridges_amount():
    edits = [
        change("S-1", APR_11, "add", column="budget", value="50", requested_by="Supply"),
        change("S-1", APR_11, "set", column="budget", old_value="60", new_value="10", requested_by="Finance"),
        change("S-1", APR_11, "add", column="budget", value="7", requested_by="Nobody yet", status="held"),
    ]

    def behind(added, changes):
        report = replace(REPORT, movements=[Movement(("S-1",), APR_11, "budget", legs(added=added))], changes=changes)
        return [(line.amount, line.requested_by) for line in bridge_lines(report)]

    assert behind(0, edits) == [(50, "Supply"), (-50, "Finance")]
    assert behind(9, edits) == [(9, "Supply; Finance")]


def test_what_is_unsettled_is_in_plain_sight_even_without_scripts(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(render_page(REPORT))

    assert steps(page) == ["1,300.00", "+70.20", "-300.00", "+150.10", "0.00", "1,220.30"]
    assert texts(page, "#standing b") == ["1", "-9.90", "1", "1 Jan 2026", "20 Apr 2026"]
    assert texts(page, "#standing .alert span") == ["Open questions", "Refused files"]
    assert texts(page, "#questions tbody tr") == [
        "S-2 +12.50 held 20 Apr 2026 Does the master's +12.50 include +50.10? Id q1"
    ]
    assert texts(page, ".ages b") == ["-60.00", "+50.10", "0.00", "0.00"]
    assert texts(page, "#unbooked .money") == ["+50.10", "-60.00 of -100.00"]
    assert texts(page, "#closes .money") == ["1,400.00 restated by +50.10", "1,300.00"]
    assert texts(page, "#files .tag") == texts(page, "#files dt") == ["refused", "retracted", "accepted"]
    assert texts(page, ".breakdown tbody tr") == ["Active 1,150.10 2", "Planned 70.20 1", "All 1,220.30 3"]
    page.close()


def test_a_refused_file_needs_no_look_once_it_is_mended():
    refused = file("a.xlsx", APR_11, "refused")
    mended = refused._replace(status="accepted", recorded_at=refused.recorded_at.replace(hour=13))

    assert 'class="alert"' in render_page(replace(EMPTY, inputs=[refused], refused=[refused.name]))
    assert 'class="alert"' not in render_page(replace(EMPTY, inputs=[refused, mended], refused=[]))


def test_an_empty_portfolio_is_small_enough_to_mail_and_opens(visit):
    assert len(render_page(EMPTY).encode()) < 100_000
    assert steps(visit(EMPTY)) == ["0.00"] * 6

    config = SPEC.model_copy(update={"additive_cols": []})
    page = visit(replace(EMPTY, config=config, as_of=BASELINE, days=[DayTotals(BASELINE, 0, [], [])]))
    assert texts(page, "#total .headline") == ["0 0 since 1 Jan 2026"]
    assert texts(page, "#studies .pager") == ["No studies"]


def test_to_stays_while_from_is_being_typed(visit):
    page = visit(REPORT, "#from=2026-02-28&to=2026-03-31")
    page.fill("#from", "2026-04-28")  # on the way to another day
    assert (page.input_value("#to"), len(texts(page, "#out-of-order"))) == ("2026-03-31", 1)
    page.fill("#from", "2026-01-28")
    assert (page.url.partition("#")[2], texts(page, "#days .notice")) == ("from=2026-01-28&to=2026-03-31", [])

    page.fill("#from", "2026-04-28")
    page.focus("#to")
    assert (page.input_value("#from"), page.input_value("#to")) == ("2026-04-28", "2026-05-01")
    page.fill("#to", "2027-01-01")
    page.focus("#search")
    assert (page.input_value("#to"), texts(page, "#days .notice")) == ("2026-05-01", [])


def test_the_bridge_stays_while_studies_are_counted(visit):
    page = visit(REPORT, "#column=")
    assert (texts(page, "#total-amount"), texts(page, "#bridge h2")) == (["3"], ["Why Budget moved"])
    assert steps(page)[0] == "1,300.00"
