"""A large sum needs a second person, by whichever way an ordinary user might try to get round that."""

from datetime import timedelta

import pytest
from openpyxl import load_workbook

from clinical_scd2 import Dimension, InputError
from clinical_scd2.core.people import is_named_in, is_same_login
from clinical_scd2.intake import rates
from clinical_scd2.intake.approval import effects
from support.command import Command

ADD = ("id", "budget (add)", "reference")


class Office:
    def __init__(self, site):
        self.site = site
        site.configure(master=None, exports="exports", approval={"above": 1000})
        site.export("2026-04-01", [(f"S-{n}", 5000, "Active") for n in range(1, 5)])
        site.dim.run()

    def __getitem__(self, user):
        return Dimension.open(self.site.config, self.site.home, self.site.spark, user=user)

    def send(self, day, *rows, header=ADD, name="finance", by="ann"):
        return self[by].run(workbooks=self.site.file(f"{name}_2026-04-{day:02}.csv", header, *rows))

    @property
    def waiting(self):
        return [(row.kind, row.sent_by, row.effect) for row in self.site.dim.approvals().collect()]

    def approve(self, by="bob"):
        return self[by].approve([row.id for row in self.site.dim.approvals().collect()], reason="seen")

    def budget(self, study="S-1", day="2026-12-01"):
        return self.site.dim.history(as_of=day).where(f"id = '{study}'").first().budget

    def receipt(self, name):
        (file,) = (self.site.home / "outbox" / "study").glob(f"{name}.*.txt")
        return file.name.split(".")[-2], file.read_text()


@pytest.fixture
def office(site):
    return Office(site)


@pytest.mark.both_engines
def test_a_workbook_waits_whole_and_then_counts_from_its_own_date(office):
    summary = office.send(10, ("S-1", 1001, "a"), ("S-2", 5, "b"))
    assert (summary.needs_a_person, office.waiting) == (True, [("workbook", "ann", 1006)])
    assert (office.budget(), office.budget("S-2")) == (5000, 5000)
    assert office.receipt("finance_2026-04-10.csv")[0] == "waiting"
    with pytest.raises(InputError, match="waits for approval: finance_2026-04-10.csv"):
        office["ann"].close("2026-04-10", "April")
    office["ann"].close("2026-04-09", "early April")

    office.approve()
    assert (office.budget(day="2026-04-10"), office.budget("S-2"), office.waiting) == (6001, 5005, [])
    assert office.receipt("finance_2026-04-10.csv")[0] == "accepted"
    assert office.site.log("recorded_by")[0] == ("ann, approved by bob",)
    assert not office.send(11, ("S-1", 1000, "c")).needs_a_person  # what was approved does not add up
    assert office["ann"].retract("finance_2026-04-10.csv", "wrong").needs_a_person
    office.site.dim.verify()


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (ADD, [("S-1", 600, "a"), ("S-1", 401, "b")]),
        (ADD, [("S-1", 600, "a"), ("S-1", -600, "a")]),
        (("id", "budget", "effective_date"), [("S-1", 600, "2026-04-02"), ("s-1", 500, "2026-04-09")]),
        (("id", "budget (set)"), [("S-1", 3999)]),
        (("id", "budget (set)"), [("S-1", "(clear)")]),
        (("id", "budget", "transfer_to"), [("S-2", 600, "S-1"), ("S-3", 600, "S-1")]),
        (("id", "budget", "new_study"), [("S-9", 1001, "yes")]),
    ],
    ids=["rows", "signs", "back-dated", "set", "clear", "transfers", "new study"],
)
def test_a_sum_in_any_form_waits(office, header, rows):
    assert office.send(10, *rows, header=header).needs_a_person
    assert office.budget() == 5000


def test_a_sum_that_is_split_over_files_days_and_saves_adds_up_for_a_week(office, monkeypatch):
    assert not office.send(10, ("S-1", 500, "a"), ("S-2", 1000, "b")).needs_a_person
    assert not office.send(10, ("S-1", 900, "a"), ("S-2", 1000, "b")).needs_a_person  # 400 more
    assert office.send(2, ("S-1", 101, "c"), by="carl").needs_a_person
    assert office.send(10, ("S-1", 1001, "a"), ("S-2", 1000, "b")).needs_a_person
    assert office.budget() == 5900  # the earlier save keeps counting

    monkeypatch.setattr(effects, "REMEMBERED_FOR", timedelta(0))
    assert not office.send(20, ("S-1", 999, "d")).needs_a_person
    assert len(office.waiting) == 2  # that was decided at intake


def test_a_set_cannot_hide_behind_a_workbook_that_waits(office):
    office.site.workbook("a_2026-04-10.csv", ADD, ("S-1", 9000, "a"))
    office.site.workbook("b_2026-04-11.csv", ("id", "budget (set)"), ("S-1", 14000))
    office.site.dim.run()
    assert (office.waiting, office.budget()) == ([("workbook", None, 9000)] * 2, 5000)


def test_a_file_from_the_inbox_needs_two_logins_and_neither_may_have_asked_for_it(office):
    office.site.workbook("a_2026-04-10.csv", (*ADD, "requested_by"), ("S-1", 9000, "a", "Zoë Lee; Dan Roy"))
    office["ann"].run()
    assert not office["ann"].run().changed
    for requester in ("zoe.lee", "ZLee@example.org", "CORP\\droy"):
        with pytest.raises(InputError, match="as a requester"):
            office.approve(requester)
    assert "needs a second approval" in str(office.approve("ann"))
    with pytest.raises(InputError, match="has approved a_2026-04-10.csv already"):
        office.approve("Ann")
    assert office.budget() == 5000

    (first,) = office.site.dim.approvals().collect()
    office.site.workbook("a_2026-04-10.csv", ADD, ("S-1", 90000, "a"))
    office["ann"].run()
    with pytest.raises(InputError, match="no longer waits: it was replaced"):
        office["bob"].approve(first.id, reason="the first content")
    office.approve("bob")
    office.approve("carl")
    assert office.budget() == 95000
    assert not office["ann"].run().changed


def test_only_a_listed_other_person_approves_and_a_rejected_file_stays_out(office):
    office.site.configure(approval={"above": 1000, "approvers": ["cfo", "ann.lee"]})
    office.send(10, ("S-1", 9000, "a"), by="Ann Lee")
    for by, why in (("ann.lee", "somebody else must"), ("bob", "not among the approvers")):
        with pytest.raises(InputError, match=why):
            office.approve(by)
    office["CFO"].reject(office.site.dim.approvals().first().id, reason="not this year")
    assert office.receipt("finance_2026-04-10.csv") == (
        "rejected",
        "finance_2026-04-10.csv was rejected by CFO: not this year\nTo send it again, change it.\n",
    )
    office.site.workbook("again_2026-04-10.csv", ADD, ("S-1", 9000, "a"))
    assert not office["bob"].run().needs_a_person
    with pytest.raises(InputError, match="rejected by CFO"):
        office.send(10, ("S-1", 9000, "a"))
    assert office.send(10, ("S-1", 8000, "a")).needs_a_person
    assert [row.status for row in office.site.dim.approvals(all=True).collect()] == ["rejected", "waiting"]


def test_what_would_be_refused_does_not_wait_and_an_approval_is_checked_again(office):
    office["ann"].close("2026-04-05", "early April")
    with pytest.raises(InputError, match="are closed"):
        office.send(4, ("S-1", 9000, "a"))
    assert "scd2" not in office.receipt("finance_2026-04-04.csv")[1]
    office.send(10, ("S-1", 9000, ""))
    office.send(10, ("S-1", 9000, ""), ("S-2", 1, ""), name="twin")
    with pytest.raises(InputError, match="already adds 9000"):
        office.approve()
    office.site.configure(limits={"budget": {"max": 6000}})
    with pytest.raises(InputError, match="may not be above 6,000"):
        office["bob"].approve(office.site.dim.approvals().first().id, reason="seen")
    assert office.budget() == 5000


def test_answers_wait_from_a_command_from_a_sheet_and_bit_by_bit(office):
    office.send(10, ("S-1", 700, "a"), ("S-2", 700, "b"))
    office.site.export("2026-04-20", [("S-1", 5900, "A"), ("S-2", 5900, "A"), ("S-3", 5000, "A"), ("S-4", 5000, "A")])
    first, _ = office["ann"].run().open_questions
    assert office["ann"].answer("no", "separate").needs_a_person
    assert "waits for approval already" in str(office["ann"].answer("no", "once more"))
    assert (office.waiting, office.budget()) == ([("answers", "ann", 1800)], 5700)

    assert not office["ann"].answer({first.id: "no"}, "one of them").needs_a_person
    assert office["ann"].answer({first.id: "yes"}, "on second thoughts").needs_a_person
    with pytest.raises(InputError, match="has changed since it was sent"):
        office.approve()
    office["ann"].reject([row.id for row in office.site.dim.approvals().collect()], reason="taken back")

    office.site.configure(approval={"above": 100})
    book = load_workbook(office.site.home / "outbox" / "study" / "questions.xlsx")
    book["Questions"]["C2"] = "no"
    book.save(office.site.inbox / "answers.xlsx")
    assert office["ann"].run().needs_a_person
    assert not office["ann"].run().changed
    office.approve("ann")
    office.approve("bob")
    assert (office.budget(), office.budget("S-2")) == (6600, 6600)
    office.site.dim.verify()


def test_a_retraction_a_merge_and_any_reopening_wait(office):
    office.site.export("2026-04-20", [(f"S-{n}", 5400, "Active") for n in range(1, 5)])
    office["ann"].run()
    office["ann"].retract("2026-04-20", "a test export")
    office["ann"].rekey("S-4", "S-3", on="2026-04-25", reason="merged")
    assert office.waiting == [("retraction", "ann", 1600), ("rekey", "ann", 10800)]
    office.approve()
    assert (office.budget(), office.budget("S-3")) == (5000, 10000)

    office["ann"].close("2026-04-30", "April")
    assert office["ann"].reopen("2026-04-30", "a slip").index.closed_through.day == 30
    assert office.approve().index.closed_through.day == 29
    office.site.dim.verify()


def test_the_command_exits_with_3_and_lists_what_waits(office, monkeypatch, capsys):
    scd2 = Command(office.site, monkeypatch, capsys)
    monkeypatch.setenv("LOGNAME", "ann")
    ended = scd2("run", "--workbook", office.site.file("a_2026-04-10.csv", ADD, ("S-1", 9000, "a")))
    (waits,) = scd2.records("approvals")
    assert (ended.code, waits["name"], waits["effect"]) == (3, "a_2026-04-10.csv", 9000)
    assert f"scd2 approve|reject {waits['id']}" in ended.out
    assert scd2("approve", waits["id"], "--reason", "mine").code == 2
    monkeypatch.setenv("LOGNAME", "bob")
    assert (scd2("approve", waits["id"], "--reason", "seen").code, office.budget()) == (0, 14000)


@pytest.mark.parametrize(
    ("login", "name", "is_same", "is_named"),
    [
        ("ann.lee", "Lee, Ann", True, True),
        ("annlee", "Ann.Lee@example.org", True, True),
        ("alee", "Ann Lee", False, True),
        ("ann", "Bob Roy and Ann Lee", False, True),
        ("ann.lee", "Adam Lee", False, False),
        ("bob", "", False, False),
    ],
)
def test_spellings_of_a_name(login, name, is_same, is_named):
    assert (is_same_login(login, name), is_named_in(login, name)) == (is_same, is_named)


def test_nobody_cancels_what_waits_by_sending_a_file_of_the_same_name(office):
    office.send(10, ("S-1", 9000, "a"))
    with pytest.raises(InputError, match="give it another name"):
        office.send(10, ("S-2", 5, "b"), by="bob")

    office.send(11, ("S-2", 700, "b"), ("S-3", 700, "c"))
    office.site.export("2026-04-20", [(f"S-{n}", 6900 if n in (2, 3) else 5000, "Active") for n in range(1, 5)])
    office["ann"].run()
    for by, row in (("ann", 2), ("bob", 3)):
        book = load_workbook(office.site.home / "outbox" / "study" / "questions.xlsx")
        book["Questions"].cell(row, 3, "no")
        book.save(sheet := office.site.home / "questions.xlsx")
        office[by].run(workbooks=sheet)
    assert office.waiting == [("workbook", "ann", 9000), ("answers", "ann", 1900), ("answers", "bob", 1900)]


def test_putting_back_the_save_that_counts_takes_back_the_one_that_waits(office):
    for amount, waiting in ((500, 0), (9000, 1), (500, 0)):
        office.site.workbook("a_2026-04-10.csv", ADD, ("S-1", amount, "a"))
        office["ann"].run()
        assert (len(office.waiting), office.budget()) == (waiting, 5500)
    assert not office["ann"].run().changed


def test_a_set_is_weighed_with_the_days_rate_which_is_searched_for_once(site, monkeypatch):
    searches, master_moves = [], rates.master_moves
    monkeypatch.setattr(rates, "master_moves", lambda *given: searches.append(given) or master_moves(*given))
    site.configure(master=None, exports="exports", approval={"above": 1000})
    for day, rate in (("01", 10), ("10", 11)):
        site.export(f"2026-04-{day}", [(f"S-{n}", rate * (500 + 70 * n), "Active") for n in range(12)])
    site.workbook("a_2026-04-05.csv", ADD, ("S-0", 100, "PO-1"))
    site.workbook("b_2026-04-12.csv", ("id", "budget (set)"), ("S-0", 6400))

    summary = site.dim.run()

    assert (summary.open_questions, summary.new_submissions, len(searches)) == ([], [], 1)
    assert site.history("id", "budget")[3] == ("S-0", 6400, "04-12", "open")


def test_the_log_table_has_the_time_at_which_an_approval_was_committed(office):
    office.site.configure(log="p.log")
    office.send(5, ("S-1", 2000, "PO-1"))
    office.approve()
    office.site.dim.verify()
    office["ann"].retract("finance_2026-04-05.csv", reason="sent in error")
    office.approve()
    office.site.dim.verify()
