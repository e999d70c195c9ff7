"""A store of each released format opens whole. These files are never written again."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from clinical_scd2 import Dimension, InputError
from support.site import OPEN, april

HISTORY = [
    ("S-1", 100, "A", "01-01", "04-05"),
    ("S-1", 110, "A", "04-05", "04-09"),
    ("S-1", 110, "B", "04-09", OPEN),
    ("S-2", 200, "A", "01-01", "04-09"),
    ("S-3", 300, None, "01-01", OPEN),
]


@pytest.mark.parametrize("number", (1, 2))
def test_an_old_store_answers_and_carries_on(site, number):
    ZipFile(Path(__file__).parents[1] / "core" / "stores" / f"format-{number}.zip").extractall(site.home)
    site.dim = Dimension.open(site.config, site.home, site.spark)
    assert site.history() == HISTORY
    site.dim.verify()  # gold's stored keys included
    assert site.log("id", "value", "status", "source", where="op IN ('add', 'set')") == [
        ("S-1", "99", "replaced", "a_2026-04-05.xlsx"),
        ("S-1", "10", "applied", "a_2026-04-05.xlsx"),
        ("S-3", "wrong", "retracted", "b_2026-04-06.csv"),
    ]
    commits = [json.loads(row.record) for row in site.table("p.history_ledger").where("kind = 'commit'").collect()]
    (before_correction,) = [commit["at"] for commit in commits if commit["sequence"] == 2]
    assert site.history("budget", known_at=before_correction, as_of=april(5))[0] == (199, "04-05", OPEN)

    # Its inputs are still known, and its rows still hash as they did.
    untouched = site.commits()
    site.dim.run()
    site.dim.load(site.home / "exports" / "master_2026-04-09.csv")
    assert site.commits() == untouched
    stored_rows = site.table("p.history_ledger").where("kind = 'master'").count()
    site.dim.load(site.export(april(12), [("S-1", 110, "B"), ("S-3", 301, None)]))
    assert site.table("p.history_ledger").where("kind = 'master'").count() == stored_rows + 1
    assert site.history()[-2:] == [("S-3", 300, None, "01-01", "04-12"), ("S-3", 301, None, "04-12", OPEN)]


@pytest.mark.parametrize("number", (1, 2))
def test_an_old_store_is_backed_up_and_restored(site, number):
    ZipFile(Path(__file__).parents[1] / "core" / "stores" / f"format-{number}.zip").extractall(site.home)
    site.dim = Dimension.open(site.config, site.home, site.spark)
    site.dim.backup(site.home / "backups")
    site.dim.load(site.export(april(12), [("S-1", 110, "B"), ("S-3", 300, None)]))
    site.dim.backup(site.home / "backups")
    shutil.rmtree(site.home / "warehouse")
    site.dim.restore(site.home / "backups")
    assert site.history() == HISTORY
    site.dim.verify()


def test_format_2_keeps_its_answers_refusals_and_seal(site):
    ZipFile(Path(__file__).parents[1] / "core" / "stores" / "format-2.zip").extractall(site.home)
    site.dim = Dimension.open(site.config, site.home, site.spark)
    site.dim.verify(seal=(site.home / "seal.txt").read_text())
    assert [(row.status, row.answer, row.answer_reason) for row in site.dim.questions(all=True).collect()] == [
        ("answered", "yes", "booked")
    ]
    assert [row.name for row in site.dim.inputs().where("status = 'refused'").collect()] == ["c_2026-04-07.csv"]
    with pytest.raises(InputError, match="are closed"):
        site.dim.retract("a_2026-04-05.xlsx", reason="too late")
