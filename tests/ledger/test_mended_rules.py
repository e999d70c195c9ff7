"""A store of format 2 whose closed month rests on rules that were mended since."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from clinical_scd2 import Dimension, InputError

SIGNED = [11.80, 1450, 1520, 12.00, 1000]
BELIEVED = [11.80, 1450, 1520, 11.80, 1200]


@pytest.fixture
def old(site):
    ZipFile(Path(__file__).parents[1] / "core" / "stores" / "format-2-closed.zip").extractall(site.home)
    site.dim = Dimension.open(site.config, site.home, site.spark)
    site.facts = json.loads((site.home / "facts.json").read_text())
    return site


def budgets(site, day, **when):
    return [float(row[1]) for row in site.history(as_of=day, **when)]


def test_closed_days_keep_their_figures_and_open_days_are_corrected(old):
    assert old.dim.late_changes(old.facts["seal"]) == []
    assert budgets(old, "2026-04-30") == BELIEVED

    first = old.dim.run()
    assert [(each.facts["study"], each.facts["day"]) for each in first.findings if each.code == "upgrade_corrects"] == [
        (["S-4"], "2026-04-16")
    ]
    assert [question.keys for question in first.new_questions] == [("S-4",)]
    assert not old.dim.run().changed
    old.dim.answer({old.facts["open"]: "no"}, reason="separate")
    old.dim.rebuild()

    assert budgets(old, "2026-03-31") == SIGNED
    assert budgets(old, "2026-04-30") == [11.80, 1450, 1520, 12.75, 1212]
    assert budgets(old, "2026-04-30", known_at=old.facts["at"]) == BELIEVED
    assert old.dim.late_changes(old.facts["seal"]) == []
    with pytest.raises(InputError, match="are closed"):
        old.dim.answer({old.facts["answered"]: "no"}, reason="too late")

    old.dim.answer("no", reason="separate")
    old.dim.verify(old.dim.close("2026-04-30", reason="April").seal)
    assert budgets(old, "2026-03-31") == SIGNED


def test_a_reopened_day_is_judged_by_todays_rules(old):
    summary = old.dim.reopen("2026-03-12", reason="look again")
    assert {question.keys for question in summary.new_questions} == {("S-1",), ("S-4",)}
    assert budgets(old, "2026-03-31") == [12.75, 1450, 1520, 12.00, 1000]
    old.dim.verify(old.facts["seal"])


def test_a_close_that_the_upgrade_blocks_names_the_way_on(old):
    old_questions = old.dim.questions().count()
    with pytest.raises(InputError, match="which the next run will list"):
        old.dim.close("2026-04-30", reason="April")
    old.dim.run()
    assert old.dim.questions().count() == old_questions + 1
