"""The rules of a workbook that need the ledger."""

import shutil

import pytest

from clinical_scd2 import InputError
from support.site import OPEN, april

STUDIES = [("S-1", 100, "A"), ("S-2", 200, "A"), ("S-3", 300, "A")]
ADD = ("id", "budget", "reason")


@pytest.fixture(autouse=True)
def _master(site):
    site.dim.load(site.export(april(1), STUDIES))


def refusals(site, *arguments, **options):
    with pytest.raises(InputError) as refused:
        site.dim.run(*arguments, **options)
    return {message.split(" was not applied")[0]: message for message in refused.value.summary.refusals}


def active(site):
    return [row.budget for row in site.dim.history().where("is_active_flag = 1").orderBy("id").collect()]


def test_bad_files_block_no_good_one(site):
    good = site.workbook("a_2026-04-05.xlsx", ADD, ("S-1", 10, "Sites"), ("s-1", 5, "Labs"))
    site.workbook("b_2026-04-05.csv", ("id", "status"), ("S-2", "B"))
    site.workbook("c_2026-04-05.csv", ADD, ("S-1", 10, "Another site"))  # accepted, and held: it may be a repeat
    shutil.copy(good, site.inbox / "copy_2026-04-06.xlsx")
    bad = {
        "copy_2026-04-06.xlsx": ((), "it is a copy of a_2026-04-05.xlsx"),
        "d_2026-04-05_v2.csv": (
            (ADD, ("S-3", 1, ""), ("S-1", "10.0", "sites")),
            "B3  a_2026-04-05.xlsx (Changes!B2) already adds",
        ),
        "e_2026-04-05.csv": ((("id", "status"), ("S-2", "C")), "their order would matter"),
        "f_2026-04-05.csv": ((("id", "budget (set)"), ("S-1", 7)), "their order would matter"),
        "g_2026-04-05.csv": ((ADD, ("S-3", 1, ""), ("S-33", 1, "")), 'A3  no study "S-33". Did you mean "S-3"?'),
        "h_2026-04-05.csv": ((("id", "budget", "effective_date"), ("S-3", 1, "2026-01-01")), "not after the baseline"),
        "i_2026-04-05.csv": (
            (ADD, ("S-2", 1, ""), ("S-3", 2**31 - 9, "")),
            'B3  the total budget of "S-3" on 2026-04-05',
        ),
        "undated.csv": ((ADD, ("S-3", 1, "")), "needs a date in its name"),
    }
    for name, (rows, _) in bad.items():
        if rows:
            site.workbook(name, *rows)
    site.workbook("later_2026-04-30.csv", ADD, ("S-3", 1, ""))
    for ignored in ("~$a_2026-04-05.xlsx", ".hidden_2026-04-05.csv", "notes.txt"):
        (site.inbox / ignored).write_text("ignored")

    for _ in range(2):  # each run tries the refused files again
        messages = refusals(site, april(10))
        assert messages.keys() == bad.keys()
        assert [name for name, (_, cause) in bad.items() if cause not in messages[name]] == []
    assert site.history() == [
        ("S-1", 100, "A", "01-01", "04-05"),
        ("S-1", 115, "A", "04-05", OPEN),
        ("S-2", 200, "A", "01-01", "04-05"),
        ("S-2", 200, "B", "04-05", OPEN),
        ("S-3", 300, "A", "01-01", OPEN),
    ]


def test_a_workbook_is_replaced_retracted_and_brought_back(site):
    name = "a_2026-04-05.csv"
    site.configure(gold="p.gold")
    site.workbook(name, ADD, ("S-1", 10, "typo"), ("S-2", 20, "dropped"))
    site.workbook("b_2026-04-07.csv", ADD, ("S-1", 1, "later"))
    site.dim.run()
    (site.inbox / "b_2026-04-07.csv").unlink()

    # A correction from outside the inbox stands, although the inbox still has the old file.
    corrected = site.file(name, ADD, ("S-1", 50, "right"))
    summary = site.dim.run(workbooks=corrected)
    assert "The past is restated from 2026-04-05." in summary.changes
    assert any('"S-2" from 2026-04-05: removed' in note for note in summary.notes)
    moved = site.workbook("c_2026-04-05.csv", ADD, ("S-2", 20, "dropped"))
    assert f"{name} (B3) once added 20" in refusals(site)[moved.name]
    assert active(site) == [151, 200, 300]

    site.dim.retract(name, reason="sent in error")
    site.dim.run()
    assert active(site) == [101, 220, 300]
    site.dim.run(workbooks=corrected)
    assert active(site) == [151, 220, 300]
    assert site.log("id", "value", "old_value", "new_value", "status", "source", "cell", "withdrawn_reason") == [
        ("S-1", "10", None, None, "replaced", name, "B2", None),
        ("S-1", "50", None, None, "retracted", name, "B2", "sent in error"),
        ("S-1", "50", "100", "150", "applied", name, "B2", None),
        ("S-1", "1", "150", "151", "applied", "b_2026-04-07.csv", "B2", None),
        ("S-2", "20", None, None, "replaced", name, "B3", None),
        ("S-2", "20", "200", "220", "applied", moved.name, "B2", None),
    ]
    kept = site.table("p.history_ledger").where("kind = 'file'").select("bytes").collect()
    assert sum(bytes(row.bytes) == corrected.read_bytes() for row in kept) == 2


def test_an_undated_workbook_keeps_its_date(site):
    path = site.file("changes.csv", ADD, ("S-1", 10, ""))
    site.dim.run(april(5), workbooks=[path])
    assert "To correct it, run it with --date 2026-04-05" in refusals(site, april(6), workbooks=[path])[path.name]
    assert active(site) == [110, 200, 300]
    with pytest.raises(InputError, match='no file or state of the master "change.csv" .* Did you mean "changes.csv"'):
        site.dim.retract("change.csv", reason="misspelt")
    with pytest.raises(InputError, match="the master's only state"):
        site.dim.retract("2026-04-01", reason="nothing would be left")


def test_the_master_catches_up_overrides_or_lacks_the_study(site):
    site.configure(log="p.log")
    rows = [("S-1", 10, ""), ("S-2", "", "B"), ("S-3", 30, "")]
    site.workbook("a_2026-04-05.csv", ("id", "budget", "status"), *rows)
    site.dim.run()
    moved = [("S-1", 110, "A"), ("S-2", 200, "C")]
    summary = site.dim.load([site.export(april(4), STUDIES[:2]), site.export(april(6), moved)])
    waiting = (
        'Waiting until the master has the study: a_2026-04-05.csv B4 (add 30 to budget of "S-3", dated 2026-04-05).'
    )
    assert (
        'Overridden by the master on 2026-04-06: a_2026-04-05.csv C3 (set B as status of "S-2", dated 2026-04-05).'
        in summary.notes
    )
    assert waiting in summary.notes
    assert [(each.source, each.place) for each in summary.overridden] == [("a_2026-04-05.csv", "C3")]
    assert [each.facts["study"] for each in summary.waiting] == [["S-3"]]
    assert waiting in site.dim.run().notes

    summary = site.dim.load(site.export(april(8), [*moved, ("S-3", 300, "B")]))
    assert waiting not in summary.notes
    assert summary.restated_from is None
    assert site.history()[-2:] == [("S-3", 300, "A", "01-01", "04-04"), ("S-3", 330, "B", "04-08", OPEN)]
    assert site.log("id", "op", "column", "old_value", "new_value", "status") == [
        ("S-1", "add", "budget", "100", "110", "applied"),
        ("S-1", "change", "budget", "100", "110", "caught up"),
        ("S-2", "set", "status", "A", "B", "overridden"),
        ("S-2", "change", "status", "B", "C", "applied"),
        ("S-3", "leave", None, None, None, "applied"),
        ("S-3", "enter", None, None, None, "applied"),
        ("S-3", "change", "status", "A", "B", "applied"),
        ("S-3", "add", "budget", "300", "330", "applied"),
    ]
    assert sorted(site.table("p.log").collect(), key=str) == sorted(site.dim.log().collect(), key=str)
