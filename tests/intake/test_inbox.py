"""The inbox as people use it: copies, taken names, subfolders, and files that a run need not read again."""

import datetime as dt
import os
import shutil
import time

import pytest

from clinical_scd2 import InputError
from clinical_scd2.intake import fingerprints
from clinical_scd2.intake import settings as header
from clinical_scd2.intake.workbooks.keys import _is_slip
from support.site import ago, april

ADD = ("id", "budget", "reason", "reference")


@pytest.fixture
def loaded(site):
    site.dim.load(site.export(april(1), [("S-1", 100, "A"), ("S-2", 200, "A")]))
    return site


def refused(site):
    with pytest.raises(InputError) as error:
        site.dim.run()
    return [(each.source, each.code) for each in error.value.summary.refused]


def active(site):
    return [row[1] for row in site.history(as_of=april(30))]


def test_the_original_goes_before_its_copy_and_either_may_stay(loaded):
    original = loaded.workbook("f_2026-04-05.xlsx", ADD, ("S-1", 10, "", ""))
    copy = shutil.copy(original, loaded.inbox / "f_2026-04-05 (1).xlsx")
    assert refused(loaded) == [(copy.name, "copy_of_workbook")]
    original.unlink()
    assert not loaded.dim.run().changed
    copy.rename(loaded.inbox / "f_2026-04-28.xlsx")
    assert refused(loaded) == [("f_2026-04-28.xlsx", "copy_of_workbook")]
    assert active(loaded) == [110, 200]


def test_a_second_sender_does_not_withdraw_the_firsts_money(loaded):
    loaded.workbook("f_2026-04-05.csv", ADD, ("S-1", 10, "", ""))
    loaded.dim.run()
    for rows in ([], [("S-2", 20, "", "")]):
        loaded.workbook("f_2026-04-05.csv", ADD, *rows)
        assert refused(loaded) == [("f_2026-04-05.csv", "name_taken")]
    assert active(loaded) == [110, 200]
    loaded.dim.retract("f_2026-04-05.csv", reason="it was about the wrong study")
    loaded.dim.run()
    assert active(loaded) == [100, 220]


def test_two_references_are_two_sums(loaded):
    loaded.workbook("a_2026-04-05.csv", ADD, ("S-1", 10, "Sites", "PO-1"))
    loaded.workbook("b_2026-04-05.csv", ADD, ("S-1", 10, "Sites", "PO-2"))
    assert loaded.dim.run().open_questions == []
    assert loaded.log("reference", "new_value") == [("PO-1", "110"), ("PO-2", "120")]


def test_an_inbox_that_is_set_must_exist_and_its_subfolders_are_named(loaded):
    loaded.workbook("April/a_2026-04-05.csv", ADD, ("S-1", 10, "", ""))
    assert any("subfolder of the inbox: April/a_2026-04-05.csv" in note for note in loaded.dim.run().notes)
    loaded.configure(inbox="inbx")
    with pytest.raises(InputError, match="inbx"):
        loaded.dim.run()


def test_a_run_hashes_only_changed_files_and_a_backfill_knows_the_applied_ones(loaded, monkeypatch):
    path = loaded.workbook("a_2026-04-05.csv", ADD, ("S-1", 10, "", ""))
    time.sleep(0.05)
    loaded.dim.run()
    with monkeypatch.context() as patch:
        patch.delattr(fingerprints.hashlib, "file_digest")
        assert not any("waits" in note for note in loaded.dim.run(april(2)).notes)
    before = path.stat()
    loaded.workbook(path.name, ADD, ("S-1", 20, "", ""))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert loaded.dim.run().net_change == {"budget": 10}


def test_a_delta_master_is_read_back_to_the_earliest_addition(site):
    site.configure(baseline_date=None)
    site.write_table([("S-1", 100, "A")], on=ago(6))
    site.write_table([("S-1", 110, "A")], on=ago(2))
    site.workbook(f"a_{ago(1)}.csv", ("id", "budget", "effective_date"), ("S-1", 10, ago(4)))
    assert site.dim.run().open_questions == []
    assert [(row.budget, row.effective_start_date) for row in site.dim.history().orderBy("budget").collect()] == [
        (100, ago(104)),
        (110, ago(4)),
    ]


def test_a_clock_that_is_behind_the_ledger_is_refused(loaded, monkeypatch):
    class Behind(dt.datetime):
        @classmethod
        def now(cls, tz=None):
            return dt.datetime.fromtimestamp(time.time() - 3 * 86400, tz)

    monkeypatch.setattr(header, "dt", type("dt", (), {"datetime": Behind, "UTC": dt.UTC}))
    with pytest.raises(InputError, match="This machine's clock says"):
        loaded.dim.run()


@pytest.mark.parametrize(
    ("typed", "is_slip"),
    [
        *[(typed, True) for typed in ("SRN-1O42", "srn 1042", "SRN-1024", "SRN-10422", "SRN-142", "SNR-1042")],
        *[(typed, False) for typed in ("SRN-1043", "SRN-9999", "ABC-1042", "X")],
    ],
)
def test_only_a_slip_gets_a_suggestion(typed, is_slip):
    assert _is_slip(typed, "SRN-1042") == is_slip


def test_a_csv_file_that_a_copy_broke_off_is_refused(site):
    site.dim.load(site.export("2026-04-01", [("S-1", 100, "A")]))
    path, head = site.inbox / "a_2026-04-05.csv", b"id,reason,budget\nS-1,"
    whole = head + b"x" * (4096 - len(head) - 3) + b",25000\n"
    path.write_bytes(whole[:4096])
    with pytest.raises(InputError, match="at a size at which a failed copy stops"):
        site.dim.run()
    path.write_bytes(whole)
    site.dim.run()
    path.write_bytes(whole[:-2])
    with pytest.raises(InputError, match="the earlier save of this name up to the middle of a row"):
        site.dim.run()
    path.write_bytes(whole[:-1])
    site.dim.run()
    assert site.history("budget")[-1][0] == 25100
