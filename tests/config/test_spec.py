"""A dimension's file as people type it."""

from datetime import date
from decimal import Decimal

import pytest

from clinical_scd2 import InputError
from clinical_scd2.config.dimension import Config
from clinical_scd2.readers.workbook.schema import WorkbookSchema

START = 'name = "s"\nhistory = "a.h"\nkeys = "study"\nadditive_cols = "BUDGET"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, compared='["budget", "status"]'):
        (tmp_path / "s.toml").write_text(f"{START}compare_cols = {compared}\n{text}\n", encoding="utf-8")
        return Config.read(tmp_path / "s.toml")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "[limits]\nbudget = {max = 1_000.1}",
        "[limits.Budget]\nmax = 1000.10",
        'limits = {BUDGET = {max = "1000.1"}}',
        "limits.budget.max = 1.0001e3",
    ],
)
def test_a_limit_may_be_written_in_any_way(read, text):
    assert {name: each.max for name, each in read(text).limits.items()} == {"budget": Decimal("1000.1")}


def test_a_column_may_be_in_any_case_and_a_list_may_be_one_name(read):
    config = read('[types]\nBudget = "DECIMAL(18, 2)"\n[choices]\nStatus = "Active"')
    assert (config.keys, config.additive_cols) == (["study"], ["budget"])
    assert (config.types, config.choices) == ({"budget": "decimal(18,2)"}, {"status": ["Active"]})


def test_a_quoted_date_a_windows_path_and_numbers_as_choices_are_read(read):
    config = read("baseline_date = \"2026-01-01\"\ninbox = 'C:\\temp\\new'\n[choices]\nstatus = [1, 2]")
    assert (config.baseline_date, config.inbox, config.choices) == (
        date(2026, 1, 1),
        r"C:\temp\new",
        {"status": ["1", "2"]},
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r'inbox = "C:\Users\ann"', "single quotes"),
        (r'inbox = "C:\temp\new"', "single quotes"),
        ("timezone =\u00a0'UTC'", r"timezone =\\xa0"),
        ("[limits]\nbudget = 0", "name the limit"),
        ("[limits]\nbudgt = {min = 0}", 'Did you mean "budget"'),
        ("[limits]\nbudget = {min = 0}\nBudget = {max = 5}", "stands twice"),
        ('[types]\nstatus = "text"\n[limits]\nstatus = {min = 0}', "not a number"),
        ("[choices]\nbudget = [1, 2]", "to which workbooks add"),
        ('drop_cols = "Status"', 'drop_cols names "status", which must be read for compare_cols'),
        ('drop_cols = "study"', "must be read for keys"),
        ('master = "a.m"\nsnapshot_column = "day"\ndrop_cols = "day"', "must be read for snapshot_column"),
        ("[choices]\nstatus = []", "at least 1"),
        ('[types]\ntimezone = "Europe/Amsterdam"', "above the first"),
        ('[choices]\nrequired = ["reason"]', "above the first"),
        ('[limits.budget]\nmin = 0\ninbox = "in"', "above the first"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[limits]\nstatus = {min = 0}", "of type string"),
        ("[limits]\nSites = {min = 0}", 'Did you mean "sites"'),
        ('[choices]\nstatos = "Active"', 'Did you mean "status"'),
    ],
)
def test_a_control_that_would_never_apply_is_refused_once_the_master_is_known(read, text, cause):
    with pytest.raises(InputError, match=cause):
        WorkbookSchema.of(
            read(text, '"*"'), {"study": "string", "BUDGET": "double", "status": "string", "sites": "int"}
        )


@pytest.mark.parametrize("text", ['drop_cols = "budget"', 'drop_cols = "sites"\n[limits]\nsites = {min = 0}'])
def test_a_column_that_workbooks_change_cannot_be_dropped_from_under_a_star(read, text):
    with pytest.raises(InputError, match="which must be read for"):
        read(text, '"*"')
