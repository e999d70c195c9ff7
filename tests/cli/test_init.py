"""`scd2 init` writes a dimension from a look at its master."""

import io
import re
import tomllib
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.command import Command
from support.site import SCD2, ago, april, write_rows

HEADER = ("Study ID", "Site", "Budget", "Patients", "Share", "Start", "Blinded", "Status")
ROWS = [
    ("001", "010", "1,200.50", "12", "0.125", "2026-01-05", "true", "Active"),
    ("002", "020", "300", "NULL", "0.5", "", "false", "Planned"),
    ("003", "010", "", "7", "1", "2026-02-13", "true", "Active"),
]
TYPES = {
    "Budget": "decimal(18,2)",
    "Patients": "bigint",
    "Share": "decimal(18,4)",
    "Start": "date",
    "Blinded": "boolean",
}


@pytest.fixture
def scd2(site, monkeypatch, capsys):
    """In a working folder of its own, with no --config unless the test gives one."""
    monkeypatch.chdir(site.home)
    bare = SimpleNamespace(command=lambda *given: [SCD2, "--home", str(site.home), *map(str, given)])
    return Command(bare, monkeypatch, capsys)


def written(site, name):
    return tomllib.loads((site.home / name).read_text(encoding="utf-8"))


def test_a_folder_of_exports_gives_a_dimension_that_runs(site, scd2):
    for day in (1, 2):
        write_rows(site.home / "Weekly files" / f"m_{april(day)}.csv", [("Portfolio",), HEADER, *ROWS[: day + 1]])
    assert scd2("init", "Weekly files").code == 0
    settings = written(site, "weekly_files.toml")
    assert (settings["keys"], settings["additive_cols"], settings["types"]) == (["Study ID"], ["Budget"], TYPES)

    assert scd2("--config", "weekly_files.toml", "run").code == 0
    shown = scd2.records("--config", "weekly_files.toml", "show")
    assert [(row["Study ID"], row["Site"], row["Budget"]) for row in shown] == [
        ("001", "010", Decimal("1200.50")),
        ("002", "020", 300),
        ("003", "010", None),
    ]
    again = scd2("init", "Weekly files", "--compare", "Status")
    assert (again.code, written(site, "weekly_files.toml")) == (2, settings)
    assert "never overwritten" in again.err


def test_excel_semicolons_and_parquet(site, scd2):
    excel = [("nr", 'the "cost"\\', "since"), (1, 10, date(2026, 1, 5)), (2, 20.5, None), (None, 30.5)]
    write_rows(site.home / "a.xlsx", excel)
    (site.home / "b.csv").write_bytes("nr;waarde;naam\n1;€ 1.200,50;é\n2;€ 7,5;é\n".encode("cp1252"))
    pq.write_table(pa.table({"nr": [1, 2], "cost": [1.5, 2.25], "weight": [0.1, 0.1]}), site.home / "c.parquet")
    assert "not in the encoding UTF-8" in scd2("init", "b.csv").err
    for file, options, types in [
        ("a.xlsx", (), {'the "cost"\\': "decimal(18,2)", "since": "date"}),
        ("b.csv", ("--encoding", "cp1252"), {"waarde": "decimal(18,2)"}),
        ("c.parquet", (), {"cost": "decimal(18,2)"}),
    ]:
        config = f"dimensions/{file[0]}.toml"
        assert scd2("--config", config, "init", file, *options).code == 0
        settings = written(site, config)
        assert (settings["keys"], settings["additive_cols"], settings["types"]) == (["nr"], [*types][:1], types)
    for file in ("b.csv", "c.parquet"):
        assert scd2("--config", f"dimensions/{file[0]}.toml", "load", file).code == 0


def test_without_a_terminal_a_question_needs_an_option(site, scd2):
    rows = [("study", "site", "budget", "cost"), ("S-1", "A", 1, 5), ("S-1", "B", 2, 6), ("S-2", "A", 3, 7)]
    write_rows(site.home / "m.csv", rows)
    for options, message in [
        ((), 'Unique here: "study", "site". Answer with --key COL'),
        (("--key", "study"), '"study" cannot be the key'),
        (("--key", "studdy"), 'Did you mean "study"?'),
        (("--key", "study,site"), 'add their amounts? These hold numbers: "budget", "cost". Answer with --additive'),
        (("--key", "study,site", "--additive", "site"), '"site" cannot be additive'),
    ]:
        ended = scd2("init", "m.csv", *options)
        assert (ended.code, message in ended.err, (site.home / "m.toml").exists()) == (2, True, False), ended.err
    assert scd2("init", "m.csv", "--key", "study", "--key", "SITE", "--additive", "none").code == 0
    assert (written(site, "m.toml")["keys"], written(site, "m.toml")["additive_cols"]) == (["study", "site"], [])


def test_a_terminal_is_asked_until_the_answer_fits(site, scd2, monkeypatch):
    rows = [("study", "code", "budget", "cost", "status"), ("S-1", "X1", 1, 5, "A"), ("S-2", "X2", 2, 6, "A")]
    write_rows(site.home / "m.csv", rows)
    typed = io.StringIO("status\ncode\nbudget, cost\n\n")
    typed.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", typed)
    assert '"status" cannot be the key' in scd2("init", "m.csv").err
    settings = written(site, "m.toml")
    assert (settings["keys"], settings["compare_cols"], settings["additive_cols"]) == (
        ["code"],
        *[["budget", "cost"]] * 2,
    )


def test_a_table_and_a_table_of_snapshots(site, scd2):
    rows = [("S-1", 1, "A", april(1)), ("S-2", 1, "A", april(1)), ("S-1", 2, "A", april(2)), ("S-2", 1, "A", april(2))]
    site.write_table(rows, "id string, budget int, status string, as_of date", name="p.trials")
    assert "no table p.trails" in scd2("init", "p.trails").err
    assert "There is no file or folder m.csv" in scd2("init", "m.csv").err
    assert "--snapshot-column" in scd2("init", "p.trials").err
    assert scd2("init", "p.trials", "--snapshot-column", "as_of").code == 0
    assert scd2("--config", "trials.toml", "run").code == 0
    assert [row["budget"] for row in scd2.records("--config", "trials.toml", "show")] == [1, 2, 1]

    site.write_table([row[:3] for row in rows[:2]], name="p.plain")
    assert scd2("init", "p.plain").code == 0
    assert {name: written(site, "plain.toml")[name] for name in ("master", "history", "keys")} == {
        "master": "p.plain",
        "history": "p.plain_scd2",
        "keys": ["id"],
    }


def test_a_value_outside_a_proposed_type_names_a_setting_that_takes_it_in(site, scd2):
    for day, phase, budget in [(1, "2", "100"), (2, "2b", "100.1255")]:
        write_rows(site.home / "m" / f"m_{april(day)}.csv", [("study", "budget", "phase"), ("S-1", budget, phase)])
        if day == 1:
            assert scd2("init", "m", "--key", "study").code == 0
        ended = scd2("--config", "m.toml", "run")
    advised = re.findall(r"Set (.*) under \[types\]", ended.err)
    assert (ended.code, advised) == (2, ['"budget" = "decimal(38,10)"', '"phase" = "string"'])

    config = site.home / "m.toml"
    config.write_text(re.sub("budget = .*\nphase = .*", "\n".join(advised), config.read_text()))
    assert scd2("--config", "m.toml", "run").code == 0
    shown = scd2.records("--config", "m.toml", "show")
    assert [(row["budget"], row["phase"]) for row in shown] == [(100, "2"), (Decimal("100.1255"), "2b")]


def test_an_aligned_export_with_guarded_keys_and_a_footer(site, scd2):
    lines = ["|nr     |patients|status  |", "|-------|--------|--------|", '|="0042"|      12|Active  |']
    (site.home / "m.csv").write_text("\n".join([*lines, '|="0043"|       7|Planned |', "", "Acme"]))
    ended = scd2("init", "m.csv")
    assert (ended.code, ended.err, written(site, "m.toml")["types"]) == (0, "", {"patients": "bigint"})


@pytest.mark.parametrize(("age", "line"), [(1, "max_master_age_days = 14"), (15, "# max_master_age_days = 14")])
def test_the_masters_greatest_age_is_twice_the_longest_gap_and_a_flag_is_named(site, scd2, age, line):
    for back in (0, 3, 10):
        write_rows(
            site.home / "m" / f"m_{ago(age + back)}.csv",
            [("id", "budget", "Is Deleted"), ("S-1", 1, "N"), ("S-2", 1, "Y")],
        )
    assert scd2("init", "m").code == 0
    assert line in (site.home / "m.toml").read_text().splitlines()
    assert written(site, "m.toml")["delete_column"] == "Is Deleted"
