"""A close is refused while an input may still change its days, and it names the studies that left."""

import pytest

from support.masters import Exports, Overwritten, Snapshots, refusal, warnings
from support.site import ago, april

HEADER = ("id", "budget", "effective_date")
STUDIES = [(f"S-{number}", 100 * number, "A") for number in range(1, 6)]


def test_a_close_waits_for_each_file_that_may_belong_to_its_days(site):
    master = Exports(site)
    master.put(april(1), STUDIES)
    site.dim.run()
    master.put(april(9), [*STUDIES, ("S-6", 600, "A")])
    master.put(april(20), [*STUDIES, ("S-6", 601, "A")])
    site.workbook("due_2026-04-05.csv", HEADER, ("S-1", 7, ""))
    site.workbook("back_2026-04-15.csv", HEADER, ("S-2", 20, "2026-04-06"))
    site.workbook("later_2026-04-16.csv", HEADER, ("S-3", 300, ""))
    undated = site.workbook("april.csv", HEADER, ("S-4", 1, ""))

    def close():
        return site.dim.close(april(10), reason="signed")

    assert "applied: due_2026-04-05.csv, back_2026-04-15.csv, master_2026-04-09.csv, april.csv." in refusal(close)
    refusal(site.dim.run)
    assert "applied: april.csv." in refusal(close)
    undated.unlink()
    assert close().taken.closes[0].totals == {"budget": 2127}


@pytest.mark.parametrize("kind", [Overwritten, Snapshots])
def test_a_close_waits_for_what_the_master_table_says_of_its_days(site, kind):
    site.configure(baseline_date=ago(50))
    master = kind(site)
    master.put(ago(5), STUDIES)
    site.dim.run(ago(5))
    master.put(ago(3), [*STUDIES, ("S-6", 600, "A")])
    site.dim.close(ago(4), reason="before the change")
    assert "p.master has changes" in refusal(lambda: site.dim.close(ago(2), reason="signed"))
    site.dim.run()
    assert site.dim.close(ago(2), reason="signed").taken.closes[0].totals == {"budget": 2100}


@pytest.mark.both_engines
def test_a_close_names_the_studies_that_left_since_the_last_one(site):
    master = Exports(site)
    master.put(april(1), STUDIES)
    master.put(april(3), [STUDIES[0], ("S-2", 201, "A"), ("S-3b", 300, "A")])
    master.put(april(5), [STUDIES[0], ("S-2", 201, "A"), ("S-3b", 300, "A"), STUDIES[3]])
    master.put(april(20), [("S-2", 201, "A"), ("S-3b", 300, "A"), STUDIES[3]])
    site.configure(max_removed_share=1)
    site.dim.run()
    site.dim.rekey("S-3", "S-3b", on=april(3), reason="renumbered")
    assert site.dim.close(april(10), reason="signed").notes[:3] == [
        "2 studies left the master on the days that this closes, with budget 900. "
        "Check that they really left, and were not missing from an export.",
        '"S-5" left on 2026-04-03.',
        '"S-4" left on 2026-04-03.',
    ]
    assert warnings(site.dim.close(april(15), reason="signed")) == []


def test_studies_that_left_with_no_money_have_a_plain_zero(site):
    master = Exports(site)
    master.put(april(1), [*STUDIES, ("S-6", 0, "A")])
    master.put(april(3), STUDIES)
    site.dim.run()
    assert "with budget 0. Check" in str(site.dim.close(april(10), reason="signed"))
