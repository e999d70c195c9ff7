"""A file that is sent alone, and a write that is held to its preview."""

import pytest

from clinical_scd2.intake.request import AsIfApprovedCommand, Request, SendCommand
from clinical_scd2.ledger.store import Store
from clinical_scd2.run.preview import EffectChangedError
from clinical_scd2.run.runner import Run
from support.site import ago, april


def run(site, command, **request):
    return Run(Store(site.spark, site.dim.config, site.home), Request(command, **request))


def test_a_correction_is_held_to_the_cells_that_its_preview_showed(site):
    site.dim.load(site.export(april(1), [("S-1", 1000, "Active"), ("S-2", None, "Active")]))
    run(site, SendCommand("a_2026-04-20.csv", b"id,budget\nS-1,50\nS-2,7\n")).whole()
    correction = SendCommand("a_2026-04-20.csv", b"id,budget\nS-1,60\n", corrects=True)

    preview = run(site, correction, dry_run=True).preview()

    assert [(row.before, row.change, row.after) for row in preview.rows] == [(1000, "+60", 1060)]
    assert preview.cells == [(("S-1",), "budget", 1050, 1060), (("S-2",), "budget", 7, None)]
    run(site, SendCommand("b_2026-04-02.csv", b"id,budget\nS-1,1\n")).whole()
    with pytest.raises(EffectChangedError):
        run(site, correction, shown=preview.fingerprint).whole()
    shown = run(site, correction, dry_run=True).preview().fingerprint
    assert run(site, correction, shown=shown).whole().net_change == {"budget": 3}


def test_the_next_run_reads_a_master_table_back_to_a_file_that_was_sent_alone(site):
    site.configure(baseline_date=ago(100))
    site.write_table([("S-1", 1000, "Active")], on=ago(6))  # Spark 4 travels back only a week
    site.write_table([("S-1", 1050, "Active")], on=ago(2))
    site.dim.run()

    run(site, SendCommand(f"a_{ago(4)}.csv", b"id,budget\nS-1,50\n")).whole()
    site.dim.run()

    assert ([row[1] for row in site.history("id", "budget")], site.dim.questions().count()) == ([1000, 1050], 0)


def test_only_a_dry_run_counts_what_is_not_approved():
    with pytest.raises(ValueError, match="Only a dry run"):
        Request(AsIfApprovedCommand("a1"))


def test_a_first_run_weighs_its_workbooks_before_it_has_a_baseline(site):
    site.configure(baseline_date=None, approval={"above": 500})
    site.write_table([("S-1", 1000, "Active")], on=ago(30))
    site.workbook(f"a_{ago(20)}.csv", ("id", "budget"), ("S-1", 900))

    assert len(site.dim.run().new_submissions) == 1
