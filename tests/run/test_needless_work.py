"""A run does no work that its inputs do not call for."""

import re

import pytest

from clinical_scd2 import Dimension
from clinical_scd2.intake.request import Request, RunCommand
from clinical_scd2.ledger.store import Store
from clinical_scd2.run.steps import snapshot, steps_of
from support.site import ago

ROWS = [("S-1", 1000, "Active"), ("S-2", 2000, "Active"), ("S-3", 3000, "Active")]
ADD = ("id", "budget (add)")


class EngineStarted(Exception):
    pass


@pytest.fixture
def cold(site, monkeypatch):
    """Return a function that runs as a new process does, and raises EngineStarted where that would start one."""

    def start(*_):
        raise EngineStarted

    monkeypatch.setattr("clinical_scd2.dimension_reader.open_session", start)
    for name in ("running_sail", "running_session"):
        monkeypatch.setattr(f"clinical_scd2.dimension.{name}", lambda: None)
    return lambda **options: Dimension.open(site.config, site.home).run(**options)


@pytest.mark.parametrize("master", ["exports", "table"])
def test_only_a_run_with_something_to_do_starts_an_engine(site, cold, monkeypatch, master):
    monkeypatch.setattr("clinical_scd2.run.upkeep.COMPACT_EVERY", 2)
    site.configure(**{"master": None, "exports": "exports"} if master == "exports" else {})

    def master_has(days_ago, rows):
        site.export(ago(days_ago), rows) if master == "exports" else site.write_table(rows, on=ago(days_ago))

    def is_needed():
        commits = site.commits()
        try:
            said = str(cold())
        except EngineStarted:
            assert site.commits() == commits
            return True
        assert said == str(site.dim.run()) and site.commits() == commits
        return False

    master_has(9, ROWS)
    for news in (
        lambda: None,
        lambda: site.workbook(f"a_{ago(8)}.csv", ADD, ("S-1", 50)),
        lambda: master_has(7, [*ROWS, ("S-4", 5, "New")]),
        lambda: site.sql("DELETE FROM $table WHERE id = 'S-2'"),
    ):
        news()
        assert is_needed()
        site.dim.run()
        assert not is_needed()
    assert not Dimension.open(site.config, site.home).status().needs_a_person  # it reads compacted files too

    master_has(6, [("S-1", 1070, "Active"), *ROWS[1:]])
    assert site.dim.run().open_questions and is_needed()


def test_a_type_that_is_beyond_sail_refuses_no_run_without_an_engine(site, cold, monkeypatch):
    site.configure(master=None, exports="exports")
    site.export(ago(9), ROWS)
    site.dim.run()
    monkeypatch.setattr("clinical_scd2.run.planning.sail_handles", lambda kind: kind != "int")  # as if it were float
    assert "Nothing new" in str(cold())
    site.sql("DELETE FROM $table WHERE id = 'S-2'")
    with pytest.raises(EngineStarted):
        cold()


def test_a_dry_run_says_once_that_it_is_one(site, cold, monkeypatch, caplog):
    site.configure(master=None, exports="exports")
    site.export(ago(9), ROWS)
    site.dim.run()
    site.workbook(f"a_{ago(8)}.csv", ADD, ("S-1", 50))
    monkeypatch.setattr("clinical_scd2.dimension_reader.open_session", lambda *_: site.spark)
    with caplog.at_level("INFO", "clinical_scd2"):
        cold(dry_run=True)
    assert caplog.text.count("Dry run") == 1


def test_the_past_is_replayed_for_edited_studies_alone(site):
    site.configure(master=None, exports="exports")
    site.export(ago(9), ROWS)
    site.dim.run()
    site.export(ago(7), [(key, budget, "Closed") for key, budget, _ in ROWS[:2]] + ROWS[2:])
    site.workbook(f"a_{ago(8)}.csv", ADD, ("S-1", 50))

    trial = snapshot(Store(site.spark, site.dim.config, site.home), Request(RunCommand()), {})
    source = steps_of(trial)[0].updated_source_df
    assert dict(source.groupBy("id").count().collect()) == {"S-1": 4, "S-2": 1}
    site.dim.run()
    site.dim.verify()


@pytest.mark.sail_only
def test_a_day_sends_sail_next_to_no_sql_text(site, monkeypatch):
    """Sail keeps 18 kB for ever of each text that it parses, so a process that makes many runs would grow."""
    site.configure(master=None, exports="exports")
    site.export(ago(9), ROWS)
    site.dim.run()
    site.workbook(f"a_{ago(8)}.csv", ADD, ("S-1", 50))
    site.export(ago(7), [(key, budget + 7, "Closed") for key, budget, _ in ROWS])
    plan, texts = type(site.spark.range(1)._plan).__mro__[1], []
    to_proto = plan.to_proto

    def noting(self, *arguments, **options):
        proto = to_proto(self, *arguments, **options)
        texts.extend(re.findall(r'expression_string {\s*expression: "(.{0,40})', str(proto)))
        return proto

    monkeypatch.setattr(plan, "to_proto", noting)
    assert site.dim.run().open_questions
    assert [text[:4] for text in texts] == ["batc", "sha2"]  # the text of the rows for the chain
