"""What each page shows and does, beyond the month that the browser lives."""

import re
from io import BytesIO

import pytest
from openpyxl import load_workbook

from clinical_scd2.web.app import create_app
from support.site import TODAY
from web.office import MONTH_END, STUDIES, Client, HeaderLogin, confirmation, on, text_of

APPROVAL = {"above": 500, "approvers": ["directors"]}


def typed(office, *rows, **fields):
    columns = dict(zip(("study", "header", "value", "reason"), map(list, zip(*rows, strict=True)), strict=True))
    return office.ana.post("/type", data=columns | fields)


def waiting_id(office):
    return office.site.dim.status().waiting_approvals[0].id


def test_a_file_is_previewed_and_taken_in_alone(office):
    office.site.workbook(f"inbox_{on(3)}.csv", ("id", "budget"), ("S-2", 999))

    preview = office.ana.upload(f"a_{on(5)}.csv", "s-1,50,sites")

    assert "Change of the total +50 Studies that change 1" in text_of(preview)
    assert "1,000 +50 1,050" in text_of(preview)
    assert len(office.commits()) == 1
    office.ana.confirm(preview)
    assert (office.budgets(), office.commits()[-1].by) == ({"S-1": 1050, "S-2": 2000, "S-3": 3000}, "ana")
    assert "sent before" in text_of(office.ana.upload(f"a_{on(5)}.csv", "s-1,50,sites"))


def test_each_problem_is_at_its_cell_and_nothing_can_be_confirmed(office):
    office.site.configure(limits={"budget": {"min": 0}})

    page = office.ana.upload("a.csv", "S1,50,x\nS-2,12k,y")

    assert 'A2 No study "S1". Did you mean "S-1"?' in text_of(page) and 'B3 "12k" is not an amount' in text_of(page)
    assert 'name="shown"' not in page.text
    assert 'B2 budget of "S-1" would be -1' in text_of(office.ana.upload("a.csv", "S-1,-1001,x"))


def test_typed_rows_become_a_workbook_and_come_back_after_a_slip(office):
    slip = typed(office, ("S-1", "budget (add)", "12k", "=1+1"))
    assert 'Row 1, Budget (add) "12k" is not an amount' in text_of(slip)
    assert 'value="12k"' in office.ana.get("/send", params=slip.url.params).text

    rows = ("S-1", "budget (add)", "25", "=1+1"), ("", "budget (add)", "", ""), ("S-3", "status (set)", "Active", "")
    office.ana.confirm(typed(office, *rows, effective_date=on(4)))

    assert office.site.log("id", "effective_date") == [("S-1", on(4)), ("S-3", on(4))]
    assert office.budgets()["S-1"] == 1025
    file = office.ana.get("/download", params={"save": office.commits()[-1].workbooks[0].id})
    assert {cell.data_type for cell in load_workbook(BytesIO(file.content)).active[2] if cell.value} == {"s"}


def test_the_search_puts_an_exact_key_first_and_the_template_is_todays(office):
    office.master(2, [*STUDIES, ("AS-1", 5, "50% done")])

    def found(text):
        return [each["key"] for each in office.ana.get("/studies", params={"q": text}).json()]

    assert (found("s-1"), found("plan"), found("%")) == (["S-1", "AS-1"], ["S-3"], ["AS-1"])
    template = office.ana.get("/template")
    assert f"changes_{TODAY}_" in template.headers["content-disposition"]
    assert list(load_workbook(BytesIO(template.content))["Studies"].values)[-1] == STUDIES[-1]


def test_a_correction_keeps_the_name_and_shows_what_differs_and_a_retraction_ends_it(office):
    office.site.dim.run(on(5), office.site.file("a.csv", ("id", "budget"), ("S-1", 50), ("S-2", 60), ("S-3", 70)))

    preview = office.ana.upload("a (1).csv", "S-1,55,x", "/correct", name="a.csv")

    assert "What differs from today Study What changes Now Afterwards S-1 Budget 1,050 1,055 S-2" in text_of(preview)
    assert "Corrected a.csv" in office.ana.confirm(preview)
    assert office.commits()[-1].workbooks[0].date == on(5)
    assert re.search(
        r"1,000 \+55 1,055 .* no longer count .* counts .* replaced", office.ana.read("/file", name="a.csv")
    )
    retraction = office.ana.post("/retract", data={"name": "a.csv"})
    assert "Give a reason" in text_of(office.ana.post("/confirm", data=confirmation(retraction, " ")))
    office.ana.confirm(retraction)
    assert office.budgets() == {"S-1": 1000, "S-2": 2000, "S-3": 3000}


def test_a_refused_file_of_the_inbox_is_corrected_in_the_app_for_good(office):
    name = office.site.workbook(f"a_{on(5)}.csv", ("id", "budget"), ("S-1", "12k")).name
    with pytest.raises(Exception, match="12k"):
        office.site.dim.run()
    assert '"12k" is not an amount' in office.ana.read("/file", name=name)

    office.ana.confirm(office.ana.upload("mended.csv", "S-1,12,x", "/correct", name=name))

    assert not office.site.dim.run().refused
    assert (office.budgets()["S-1"], office.site.dim.status().refused) == (1012, [])


def test_sixty_questions_are_paged_and_filtered_and_an_answer_says_whose_it_replaces(office):
    many = [(f"M-{number}", 1000 + 7 * number, "Active") for number in range(60)]
    office.master(2, many)
    office.ana.confirm(office.ana.upload(f"a_{on(25)}.csv", "\n".join(f"{key},100,r{key}x" for key, *_ in many)))
    office.master(27, [(key, budget + 40, status) for key, budget, status in many])

    def ids(**fields):
        return re.findall(r'name="part:(\w+)"', office.ana.get("/questions", params=fields).text)

    assert (len(ids()), len(ids(page=2)), len(ids(q="rM-7x"))) == (50, 10, 1)
    assert "1,049 1,089 +40 +100 rM-7x 1,089 1,189" in office.ana.read("/questions", q="rM-7x")
    (id,) = ids(q="rM-7x")
    assert "is more than is open" in text_of(office.ana.post("/questions", data={f"part:{id}": "500"}))
    ours, theirs = (each.post("/questions", data={f"part:{id}": "25"}) for each in (office.ana, office.cfo))
    assert "25 is included +40 1,164 75" in text_of(ours)
    office.cfo.confirm(office.cfo.post("/questions", data={f"answer:{id}": "no"}))
    assert "replaces “Separate money” by cfo" in office.ana.confirm(ours)
    assert "the effect has changed" in office.cfo.confirm(theirs)
    assert "Separate money, said cfo" in office.ana.read("/questions", answered=1)
    office.ana.confirm(office.ana.post("/questions", data={f"answer:{id}": "yes" for id in ids()}))
    assert len(ids()) == 9


def test_a_study_that_left_offers_a_re_key_which_can_be_retracted(office):
    office.ana.confirm(office.ana.upload(f"a_{on(5)}.csv", "S-1,50,x"))
    office.master(10, [("S-1A", 1000, "Active"), *STUDIES[1:]])
    page = office.ana.get("/questions")
    assert f"/rekey?old=S-1&amp;day={on(10)}" in page.text and 'value="no"' not in page.text

    office.ana.confirm(office.ana.post("/rekey", data={"old": "S-1", "new": "S-1A", "day": on(10)}))

    assert (office.budgets()["S-1A"], "No question is open" in office.ana.read("/questions")) == (1050, True)
    assert "Retract" in office.ana.read("/file", name="rekey S-1 to S-1A")
    assert "S-1A Budget 1,050 1,000" in text_of(office.ana.post("/retract", data={"name": "rekey S-1 to S-1A"}))


def test_without_a_list_of_approvers_nobody_approves_but_the_sender_may_take_it_back(office):
    office.site.configure(approval={"above": 500})
    assert "waits for approval" in office.ana.confirm(office.ana.upload("a.csv", "S-1,900,x"))

    for verdict in ("approve", "reject"):
        page = office.cfo.post("/approval", data={"id": waiting_id(office), "verdict": verdict})
        assert "No approvers are named" in text_of(page)
        forced = {"draft": page.url.params["draft"], "reason": "x", "shown": "x"}
        assert "No approvers are named" in text_of(office.cfo.post("/confirm", data=forced))
    assert "1,000 +900 1,900" in office.client("reader").read("/approval", id=waiting_id(office))
    assert "Rejected" in office.ana.confirm(
        office.ana.post("/approval", data={"id": waiting_id(office), "verdict": "reject"})
    )
    assert office.budgets()["S-1"] == 1000


def test_a_file_from_the_inbox_needs_two_of_the_group_who_each_see_its_effect(office):
    office.site.configure(approval=APPROVAL)
    office.site.workbook(f"a_{on(5)}.csv", ("id", "budget"), ("S-1", 900))
    office.site.dim.run()
    id = waiting_id(office)
    assert "not among the approvers" in text_of(office.ana.post("/approval", data={"id": id}))

    for client, budget in ((office.cfo, 1000), (office.client("ben"), 1900)):
        preview = client.post("/approval", data={"id": id})
        assert "1,000 +900 1,900" in text_of(preview)
        client.confirm(preview)
        assert office.budgets()["S-1"] == budget


def test_a_close_is_held_to_its_total_and_a_reopening_waits_for_approval(office):
    office.site.configure(approval=APPROVAL)
    assert "is not over" in text_of(office.cfo.post("/close", data={"day": TODAY}))
    preview = office.cfo.post("/close", data={"day": MONTH_END})
    office.ana.confirm(office.ana.upload(f"a_{on(5)}.csv", "S-1,50,x"))
    again = office.cfo.post("/confirm", data=confirmation(preview))
    assert (again.status_code, "6,050" in text_of(again)) == (409, True)
    office.cfo.confirm(again)
    assert "are closed" in text_of(office.ana.upload(f"b_{on(6)}.csv", "S-2,50,x"))

    assert "waits for approval" in office.ana.confirm(office.ana.post("/reopen", data={"day": on(1)}))
    assert "Open again" in office.ana.read("/approval", id=waiting_id(office))
    office.cfo.confirm(office.cfo.post("/approval", data={"id": waiting_id(office)}))

    assert re.search("Review and close .* reopened", office.cfo.read("/month"))
    assert "is open" in office.cfo.read("/evidence", day=MONTH_END)


def test_a_dimension_with_a_compound_key_and_no_money_has_every_page(site, workers):
    site.configure(master=None, keys=["id", "land"], compare_cols=["status"], additive_cols=[], types={})
    site.dim.load(site.export(on(1), [("S,1", "NL", "Active")], ("id", "land", "status")))
    app = create_app(lambda: site.dim.config, str(site.home), HeaderLogin(), workers=workers)
    ana = Client(app, headers={"X-Person": "ana", "Sec-Fetch-Site": "same-origin"})
    (found,) = ana.get("/studies", params={"q": "nl"}).json()

    ana.confirm(ana.post("/type", data={"study": found["key"], "header": "status (set)", "value": "Done"}))

    assert site.history("id", "status")[-1][:2] == ("S,1", "Done")
    assert {ana.get(path).status_code for path in ("/", "/send", "/questions", "/approvals", "/files", "/month")} == {
        200
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"history": "p.other"}, "There is no history here"),
        ({"warehouse": "catalog"}, "cannot reach the tables"),
        ({"airflow": {"engine": "databricks", "wheel": "/Volumes/a/b/c/x.whl"}}, "cannot reach the tables"),
        ({"compare_cols": ["budget"]}, "compare_cols changed since the history was built"),
    ],
)
def test_what_no_page_can_mend_is_said_without_a_command(office, settings, message):
    office.site.configure(**settings)

    assert message in text_of(office.ana.upload("a.csv", "S-1,5,x"))
