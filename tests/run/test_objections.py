"""What only a trial replay finds against a workbook."""

import pytest

from clinical_scd2 import InputError
from support.site import april

STUDIES = [("S-1", 100, "A"), ("S-2", 200, "A"), ("S-3", 300, "A")]
ADD = ("id", "budget", "effective_date")


def refused_codes(site):
    with pytest.raises(InputError) as refused:
        site.dim.run()
    return {(each.source[0], each.place): each.code for each in refused.value.summary.refused}


def test_limits_bind_workbooks_by_the_total_at_a_days_end(site):
    site.configure(limits={"budget": {"min": 0, "max": 1000, "max_change": 600}})
    site.dim.load(site.export(april(1), [*STUDIES, ("S-4", -50, "A"), ("S-5", 500, "A"), ("S-6", 100, "A")]))
    site.workbook("z_2026-04-20.csv", ADD, ("S-6", -90, ""))
    site.dim.run()
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", -101, ""))
    site.workbook("b_2026-04-05.csv", ADD, ("S-2", -500, ""), ("S-2", 400, ""), ("S-4", 10, ""))
    site.workbook("c_2026-04-05.csv", ("id", "budget (set)"), ("S-3", 901))
    site.workbook("d_2026-04-05.csv", ADD, ("S-5", 501, ""))
    site.workbook("e_2026-04-05.csv", ADD, ("S-6", -20, ""))  # the cut of 04-20 would then go below 0
    assert refused_codes(site) == {
        ("a", "B2"): "below_min",
        ("c", "B2"): "change_too_large",
        ("d", "B2"): "above_max",
        ("e", "B2"): "below_min",
    }
    assert [row[1] for row in site.history(as_of=april(30))] == [100, 100, 300, -40, 500, 10]


def test_an_export_in_the_inbox_doubles_nothing(site):
    site.dim.load(site.export(april(1), STUDIES))
    site.workbook("a_2026-04-05.csv", ("id", "budget", "status"), *STUDIES[:2], ("S-3", 310, "A"))
    assert refused_codes(site) == {("a", ""): "totals_as_additions"}
    site.workbook("a_2026-04-05.csv", ("id", "budget (add)", "status"), *STUDIES)
    assert site.dim.run().net_change == {"budget": 600}


def test_a_sound_workbook_is_not_blamed_for_a_total_that_a_refused_one_made(site):
    site.configure(limits={"budget": {"max": 1000, "max_change": 600}})
    site.dim.load(site.export(april(1), STUDIES))
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 890, ""))
    site.workbook("b_2026-04-06.csv", ADD, ("S-1", 20, ""))
    assert refused_codes(site) == {("a", "B2"): "change_too_large"}
    assert site.history(as_of=april(30))[0][1] == 120


def test_limits_do_not_bind_the_values_that_an_adoption_keeps(site):
    site.configure(limits={"budget": {"max_change": 10}})
    site.write_table([("S-1", 100, "A")])
    schema = "id string, budget int, status string, since date, until date"
    site.write_table([("S-1", 900, "A", april(1), None)], schema, name="p.old")
    site.dim.adopt("p.old", "since", "until", keep="table")
    assert site.history()[-1][1] == 900


@pytest.fixture
def floored(site):
    site.configure(limits={"budget": {"min": 0}})
    site.dim.load(site.export(april(1), STUDIES))
    return site


def send(site, name, *amounts):
    site.workbook(name, ("id", "budget", "reason"), *[("S-1", amount, f"{name} {amount}") for amount in amounts])


def test_a_correction_or_a_retraction_cannot_pass_a_limit(floored):
    send(floored, "a_2026-04-05.csv", 100), send(floored, "b_2026-04-10.csv", -150)
    floored.dim.run()
    with pytest.raises(InputError, match="Nothing was retracted: .* would be -50 on 2026-04-10"):
        floored.dim.retract("a_2026-04-05.csv", reason="wrong")
    send(floored, "a_2026-04-05.csv", 10)
    assert refused_codes(floored) == {("a", "B2"): "below_min"}
    send(floored, "b_2026-04-10.csv", -60)  # as the message says: correct the other workbook
    floored.dim.run()
    assert floored.history(as_of=april(30))[0][1] == 50


def test_a_held_row_does_not_make_up_for_a_cut(floored):
    send(floored, "a_2026-04-05.csv", 50)
    floored.dim.run()
    send(floored, "b_2026-04-10.csv", 50, -180)
    assert refused_codes(floored) == {("b", "B3"): "below_min"}


def test_an_answer_cannot_pass_a_limit(floored):
    send(floored, "a_2026-04-05.csv", -40), send(floored, "b_2026-04-10.csv", -40)
    floored.dim.run()
    send(floored, "c_2026-04-12.csv", -55)
    floored.dim.run()
    with pytest.raises(InputError, match="Nothing was answered: .* would be -35"):
        floored.dim.answer("no", reason="separate")
    floored.dim.answer("yes", reason="sent twice")
    assert floored.history(as_of=april(30))[0][1] == 5


def test_the_master_may_pass_a_limit(floored):
    send(floored, "a_2026-04-05.csv", -80)
    floored.dim.run()
    floored.dim.load(floored.export(april(9), [("S-1", -10, "A"), *STUDIES[1:]]))
    floored.dim.answer("no", reason="the master's own cut")
    floored.dim.retract("a_2026-04-05.csv", reason="wrong")
    assert floored.history(as_of=april(30))[0][1] == -10


def test_of_several_workbooks_only_the_one_that_passes_the_limit_is_refused(floored):
    for name, amount in (("a_2026-04-05", -30), ("b_2026-04-06", -90), ("c_2026-04-07", -20), ("d_2026-04-08", -40)):
        send(floored, f"{name}.csv", amount)
    assert refused_codes(floored) == {("b", "B2"): "below_min"}
    assert floored.history(as_of=april(30))[0][1] == 10
