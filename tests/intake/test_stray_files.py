"""Files that come back, share a name, or were never meant for the inbox."""

import shutil

import pytest

from clinical_scd2 import InputError
from clinical_scd2.run.outbox import update
from support.site import april

ADD = ("id", "budget", "requested_by")


@pytest.fixture
def loaded(site):
    site.dim.load(site.export(april(1), [("S-1", 100, "A"), ("S-2", 200, "A"), ("S-3", 300, "A")]))
    return site


def active(site):
    return [row[1] for row in site.history(as_of=april(30))]


def receipts(site):
    return {path.name: path.read_text() for path in site.home.glob("outbox/study/*.txt")}


def test_a_retracted_workbook_stays_out_under_any_name_until_its_content_or_date_changes(loaded):
    sent = loaded.workbook("w_2026-04-05.csv", ADD, ("S-1", 50, ""))
    loaded.dim.run()
    shutil.copy(sent, loaded.inbox / "w_2026-04-05 (1).csv")
    loaded.dim.retract(sent.name, reason="wrong")
    renamed = sent.rename(loaded.inbox / "RETRACTED_w_2026-04-05.csv")
    loaded.dim.run()
    assert active(loaded) == [100, 200, 300]
    assert "which was retracted" in receipts(loaded)[f"{renamed.name}.unread.txt"]
    renamed.rename(loaded.inbox / "w_2026-04-06.csv")
    loaded.dim.run()
    assert active(loaded) == [150, 200, 300]


@pytest.mark.parametrize(("first", "second"), [("ann", "bob"), ("", "")])
def test_a_second_sender_cannot_take_a_name_unless_that_is_meant(loaded, first, second):
    loaded.workbook("fin_2026-04-05.csv", ADD, ("S-1", 500, first), ("S-2", 40, first))
    loaded.dim.run()
    loaded.workbook("fin_2026-04-05.csv", ADD, ("S-2", 7, second), ("S-3", 9, second))
    with pytest.raises(InputError, match="scd2 run --replace fin_2026-04-05.csv"):
        loaded.dim.run()
    assert active(loaded) == [600, 240, 300]
    loaded.dim.run(replace="fin_2026-04-05.csv")
    assert active(loaded) == [100, 207, 309]
    withdrawn = receipts(loaded)["fin_2026-04-05.csv.accepted.txt"].partition("no longer count")[2]
    assert [line.split() for line in withdrawn.splitlines()[4:]] == [
        ["S-1", "budget", "2026-04-05", "+500"],
        ["S-2", "budget", "2026-04-05", "+40"],
    ]


def test_rows_that_are_kept_with_0_let_a_sender_withdraw_them(loaded):
    loaded.workbook("fin_2026-04-05.csv", ADD, ("S-1", 500, "ann"), ("S-2", 40, "ann"))
    loaded.dim.run()
    loaded.workbook("fin_2026-04-05.csv", ADD, ("S-1", 0, "ann"), ("S-2", 0, "ann"), ("S-3", 9, "bob"))
    loaded.dim.run()
    assert active(loaded) == [100, 200, 309]


def test_nothing_is_kept_of_a_refused_file_and_its_refusal_ends_when_it_goes(loaded, tmp_path):
    stray = loaded.workbook("patients_2026-04-01.csv", ("id", "budget", "diagnosis"), ("Secret Name", "Secret", "Flu"))
    with pytest.raises(InputError, match="Secret"):
        loaded.dim.run()
    assert loaded.dim.replay().index.refused_now.keys() == {stray.name}
    stray.unlink()
    assert not loaded.dim.run().changed

    assert "Secret" not in str(loaded.table("p.history_ledger").collect())
    assert not [path for path in loaded.home.rglob("*") if path.is_file() and b"Secret" in path.read_bytes()]
    (listed,) = loaded.dim.inputs().where("status = 'refused'").collect()
    assert (listed.name, len(listed.sha256), "A2 no study" in listed.reason) == (stray.name, 64, True)
    loaded.dim.report(tmp_path / "report.html")
    assert "1 refused and since mended" in (tmp_path / "report.html").read_text()
    loaded.workbook("a_2026-04-05.csv", ADD, ("S-1", 5, ""))
    assert not loaded.dim.run().index.refused_now


def test_a_file_that_is_not_read_gets_a_receipt(loaded):
    names = ["c_2026-04-07.txt", "scan.pdf", "all.zip", "typo_2062-04-07.csv"]
    for name in (*names, "desktop.ini"):
        (loaded.inbox / name).write_text("id,budget\nS-1,5\n")
    summary = str(loaded.dim.run())
    assert all(name in summary for name in names)
    assert receipts(loaded).keys() == {f"{name}.unread.txt" for name in names}
    (loaded.inbox / names[0]).rename(loaded.inbox / "c_2026-04-07.csv")
    loaded.dim.run()
    assert receipts(loaded).keys() == {"c_2026-04-07.csv.accepted.txt", *(f"{name}.unread.txt" for name in names[1:])}


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), RuntimeError("The bucket is down")])
def test_the_next_run_writes_what_the_outbox_could_not_take(loaded, monkeypatch, error):
    loaded.workbook("a_2026-04-05.csv", ADD, ("S-1", 5, ""))
    loaded.dim.run()
    loaded.workbook("a_2026-04-05.csv", ADD, ("S-1", 6, ""))
    loaded.workbook("b_2026-04-06.csv", ADD, ("S-2", 7, ""))

    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(update, "write_whole", fail)
        assert "could not be written" in str(loaded.dim.run())
        loaded.dim.close(april(2), reason="another commit")
    assert not loaded.dim.run().changed
    assert [text.splitlines()[1] for _, text in sorted(receipts(loaded).items())] == [
        "Net amount of budget: +6",
        "Net amount of budget: +7",
    ]


def test_the_tables_state_counts_again_once_the_export_is_retracted(site):
    site.write_table([("S-1", 100, "A")], on=april(1))
    site.dim.run(april(1))
    site.dim.load(site.export(april(1), [("S-1", 111, "A")]))
    site.dim.retract("master_2026-04-01.csv", reason="wrong")
    assert [(row.kind, row.status) for row in site.dim.inputs().where("date = '2026-04-01'").collect()] == [
        ("table", "accepted"),
        ("export", "retracted"),
    ]
