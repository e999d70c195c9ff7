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


@pytest.mark.parametrize("number", (1, 2, 3))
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


@pytest.mark.parametrize("number", (1, 2, 3))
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


@pytest.mark.parametrize("number", (2, 3))
def test_an_old_store_keeps_its_answers_refusals_and_seal(site, number):
    ZipFile(Path(__file__).parents[1] / "core" / "stores" / f"format-{number}.zip").extractall(site.home)
    site.dim = Dimension.open(site.config, site.home, site.spark)
    site.dim.verify(seal=(site.home / "seal.txt").read_text())
    assert [(row.status, row.answer, row.answer_reason) for row in site.dim.questions(all=True).collect()] == [
        ("answered", "yes", "booked")
    ]
    assert [row.name for row in site.dim.inputs().where("status = 'refused'").collect()] == ["c_2026-04-07.csv"]
    with pytest.raises(InputError, match="are closed"):
        site.dim.retract("a_2026-04-05.xlsx", reason="too late")


def test_format_3_keeps_its_times_rates_approvals_and_new_names(site):
    ZipFile(Path(__file__).parents[1] / "core" / "stores" / "format-3-decisions.zip").extractall(site.home)
    dim = Dimension.open(site.config, site.home, site.spark, user="second")
    dim.verify(seal=(site.home / "seal.txt").read_text())

    def on(when, *studies):
        rows = dim.history(as_of=when).collect()
        return {row.id: (row.budget, row.state) for row in rows if row.id in studies}

    assert on("2026-04-03T08:59", "S-0", "S-99") == {"S-0": (16_000, "A")}
    assert on("2026-04-03T16:00", "S-0", "S-99") == {"S-0": (17_000, "A"), "S-99": (40, "A")}
    assert on(april(7), "S-0", "S-1", "S-100") == {"S-0": (17_000, "B"), "S-100": (12_507, "A")}
    assert dim.bridge(april(1), april(5)).first().revalued == 81_322
    (waiting,) = dim.approvals().collect()
    dim.approve(waiting[0], reason="seen")
    assert on(april(8), "S-2") == {"S-2": (17_028 + 7000, "A")}
    dim.verify()
