"""`run` takes in the dated exports of a folder, as it takes workbooks from the inbox."""

import hashlib
import time

import pytest

from clinical_scd2 import InputError
from support.masters import Exports
from support.site import OPEN, april, write_rows

HEADER = ("id", "budget", "status")


def budgets(site):
    return [version[1:3] for version in site.history("id", "budget")]


def test_a_file_waits_is_replaced_and_stays_out_once_retracted(site):
    exports = Exports(site)
    for day in (1, 5):
        exports.put(april(day), [("S-1", day, "A")])
    (exports.folder / "README.txt").write_text("The weekly exports.")
    assert "master_2026-04-05.csv waits for a run of 2026-04-05 or later." in site.dim.run(april(2)).notes
    site.dim.run()
    exports.put(april(5), [("S-1", 6, "A")])
    site.dim.run()
    assert budgets(site) == [(1, "01-01"), (6, "04-05")]

    site.dim.retract("master_2026-04-05.csv", reason="wrong")
    assert not site.dim.run().changed
    exports.put(april(5), [("S-1", 5, "A")])
    (exports.folder / "master_2026-04-01.csv").unlink()
    site.dim.run()
    assert budgets(site) == [(1, "01-01"), (5, "04-05")]


def test_the_folder_undoes_no_correction_and_a_date_has_one_file(site):
    exports = Exports(site)
    first = exports.put(april(1), [("S-1", 1, "A")])
    site.dim.run()
    second = write_rows(exports.folder / "master_2026-04-01_v2.csv", [HEADER, ("S-1", 2, "A")])
    undated = write_rows(exports.folder / "master.csv", [HEADER, ("S-1", 2, "A")])
    for _ in range(2):
        with pytest.raises(
            InputError, match=r"(?s)master.csv was not.*needs a date.*_v2.csv was not.*2 different files"
        ) as error:
            site.dim.run()
    assert not error.value.summary.changed  # a refusal is recorded once
    undated.unlink()

    site.dim.load(second)
    assert not site.dim.run().changed
    assert first.exists()
    assert budgets(site) == [(2, "01-01")]


def test_old_files_are_not_read_again(site, monkeypatch):
    exports = Exports(site)
    exports.put(april(1), [("S-1", 1, "A")])
    time.sleep(0.05)  # a file that has just been written is hashed again
    site.dim.run()
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(
        hashlib, "file_digest", lambda stream, name: hashed.append(stream.name) or file_digest(stream, name)
    )
    new = exports.put(april(2), [("S-1", 2, "A")])
    site.dim.run()
    assert set(hashed) == {str(new)}


def test_a_folder_that_is_set_must_exist_and_the_default_need_not(site):
    site.configure(master=None)
    with pytest.raises(InputError, match=r"There is no export dated .* or earlier in .*exports/study"):
        site.dim.run()
    site.dim.load(site.export(april(1), [("S-1", 1, "A")]))
    assert not site.dim.run().changed
    site.configure(exports="exprots")
    with pytest.raises(InputError, match="exprots"):
        site.dim.run()


def test_load_takes_a_folder_of_exports_and_run_the_folders_that_spark_writes(site):
    exports = Exports(site)
    site.export(april(1), [("S-1", 1, "A")])
    site.dim.load(site.export(april(2), [("S-1", 2, "A")]).parent)
    parts = exports.folder / "as_of=2026-04-03"
    parts.mkdir(parents=True)
    (parts / "_SUCCESS").touch()
    (parts / "part-00000.csv").write_text('id,budget,status\nS-1,3,"Arm \\"B\\" open"\n')
    (parts / "part-00001.csv").write_text("id,budget,status\nS-2,4,A\n")
    site.dim.run()
    assert site.history()[1:] == [
        ("S-1", 2, "A", "04-02", "04-03"),
        ("S-1", 3, 'Arm "B" open', "04-03", OPEN),
        ("S-2", 4, "A", "04-03", OPEN),
    ]
