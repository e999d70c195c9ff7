"""`scd2 check` and `scd2 template`."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from typer.testing import CliRunner

from clinical_scd2 import InputError
from clinical_scd2.cli.app import app
from clinical_scd2.config.dimension import Config
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from clinical_scd2.readers.workbook.template import StudyList, template_bytes
from clinical_scd2.shipped import SAMPLES

CONFIG = """
name = "study"
master = "a.study"
history = "a.study_scd2"
keys = ["id"]
compare_cols = ["budget", "status"]
additive_cols = ["budget"]
types = { budget = "decimal(18,2)" }
choices = { status = ["Active", "Active, not recruiting", "=1+1"] }
"""


@pytest.fixture
def scd2(tmp_path):
    config = tmp_path / "study.toml"
    config.write_text(CONFIG)
    return lambda *words: CliRunner().invoke(
        app, ["--config", str(config), "--home", str(tmp_path / "home"), *map(str, words)], catch_exceptions=False
    )


def test_check_prints_one_record_a_change(scd2, tmp_path):
    path = tmp_path / "finance_2026-04-11.csv"
    path.write_text("id,budget,status,effective_date\nS-1,-0.10,=1+1,\nS-2,(clear),,2026-04-01\n")
    assert scd2("check", path, "--format", "csv").stdout.splitlines() == [
        "id,column,op,value,effective_date",
        "S-1,budget,add,-0.1,2026-04-11",
        "S-1,status,set,'=1+1,2026-04-11",
        "S-2,budget,set,,2026-04-01",
    ]
    records = json.loads(scd2("check", path, "--format", "json").stdout)
    assert records[0] == {"id": "S-1", "column": "budget", "op": "add", "value": -0.1, "effective_date": "2026-04-11"}
    assert scd2("check", path).stdout.splitlines()[-1].split() == [
        "S-2",
        "budget",
        "set",
        "(clear)",
        "2026-04-01",
        "B3",
    ]


def test_check_refuses_with_every_problem_and_obeys_no_escape(scd2, tmp_path):
    path = tmp_path / "finance.csv"
    path.write_text("id,budget\nS-1,\x1b[2J\n,5\n")
    with pytest.raises(InputError) as raised:
        scd2("check", path)
    assert str(raised.value).splitlines()[1:] == [
        '  B2  "\\x1b[2J" is not an amount. Type a number, such as 12000.',
        "  A3  this row has a change but no study. Fill in the key, or delete the row.",
    ]


def test_check_counts_the_remarks_that_it_cuts(scd2, tmp_path):
    path = tmp_path / "finance_2026-04-11.csv"
    path.write_text("A title\n" * 23 + "id,budget\nS-1,5\n")
    assert scd2("check", path).stderr.splitlines()[19:21] == [
        'A20 "A title" stands above the header, and is skipped.',
        "... and 3 more remarks.",
    ]


def test_check_reads_the_shipped_sample_without_spark():
    script = "import sys; sys.modules['pyspark'] = None; from clinical_scd2.cli.app import main; main()"
    command = [sys.executable, "-c", script, "check", SAMPLES / "finance_changes.xlsx", "--format", "json"]
    records = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (len(records), sum(each["value"] for each in records if each["op"] == "add")) == (12, 1_770_500.5)


def test_check_gives_the_same_result_in_an_ascii_locale(tmp_path):
    path = tmp_path / "finance_2026-04-11.csv"
    path.write_text("study_roll_number,drug_latest_name,Région\nS-1,Bêta,Île\n", encoding="utf-8")
    command = [sys.executable, "-c", "from clinical_scd2.cli.app import main; main()", "check", path, "--format", "csv"]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.run(command, capture_output=True, check=True, env=ascii_only).stdout
    assert output.decode().splitlines()[1] == "S-1,drug_latest_name,set,Bêta,2026-04-11"


def test_a_template_needs_no_engine_until_there_is_a_history(tmp_path):
    script = "import sys; sys.modules['pyspark'] = None; from clinical_scd2.cli.app import main; main()"
    subprocess.run([sys.executable, "-c", script, "--home", tmp_path, "template", tmp_path / "a.xlsx"], check=True)
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").sheetnames == ["Changes", "Guide"]


def test_a_template_lists_the_studies_of_the_history(tmp_path):
    def scd2(*words):
        command = [sys.executable, "-c", "from clinical_scd2.cli.app import main; main()", "--home", tmp_path, *words]
        return subprocess.run(command, capture_output=True, check=True, text=True)

    export, path = tmp_path / "studies_2026-04-01.csv", tmp_path / "finance_2026-04-11.xlsx"
    header = "study_roll_number,title,budget_latest_estimate_amt,study_conduct_status,drug_latest_name"
    export.write_text(f"{header}\nS-2,Second,,Planned,\nS-1,First,1200.50,Active,Alpha\n")
    scd2("load", export)
    scd2("template", path)
    listed = openpyxl.load_workbook(path)["Studies"].iter_rows(min_row=5, values_only=True)
    assert list(listed) == [("S-1", 1200.5, "Active", "Alpha"), ("S-2", None, "Planned", None)]
    assert scd2("check", path).stderr.startswith(f"{path.name}: 0 changes")


def test_a_template_guides_the_typing_and_starts_with_no_changes(scd2, tmp_path):
    path = tmp_path / "new.xlsx"
    scd2("template", path)
    book = openpyxl.load_workbook(path)
    sheet = book["Changes"]
    rules = {str(rule.sqref)[0]: (rule.type, rule.formula1) for rule in sheet.data_validations.dataValidation}
    assert [cell.value for cell in sheet[1]] == [
        "id",
        "budget (add)",
        "status",
        "effective_date",
        "reason",
        "requested_by",
        "reference",
        "approved_by",
        "transfer_to",
        "new_study",
    ]
    assert sheet.column_dimensions["A"].number_format == "@"
    assert rules == {
        "B": ("custom", 'IF(ISNUMBER(B2),ROUND(B2,2)=B2,B2="(clear)")'),
        "C": ("list", "Choices!$A$1:$A$4"),
        "D": ("date", "DATE(1990,1,1)"),
        "J": ("list", '"yes"'),
    }
    assert [(cell.value, cell.data_type) for cell in book["Choices"]["A"][2:]] == [("=1+1", "s"), ("(clear)", "s")]
    assert json.loads(scd2("check", path, "--format", "json").stdout) == []


@pytest.mark.parametrize(
    ("name", "cause"), [("old.xlsx", "exists"), ("a.csv", "end in .xlsx"), ("no/a.xlsx", "Cannot")]
)
def test_a_template_overwrites_nothing_and_names_a_bad_path(scd2, tmp_path, name, cause):
    (tmp_path / "old.xlsx").write_text("someone's work")
    with pytest.raises(InputError, match=cause):
        scd2("template", tmp_path / name)
    assert (tmp_path / "old.xlsx").read_text() == "someone's work"


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_template_filled_in_and_saved_by_libreoffice_reads_back(scd2, tmp_path):
    path = tmp_path / "finance_2026-04-11.xlsx"
    studies = StudyList(
        date(2026, 4, 1), ["id", "budget", "status"], [("007", Decimal("274.66"), "é, b"), (8, 0, None)]
    )
    path.write_bytes(template_bytes(WorkbookSchema.of(Config.read(tmp_path / "study.toml")), studies))
    book = openpyxl.load_workbook(path)
    book["Changes"].append(["007", "=1000.1-1000", "active, not recruiting", date(2026, 4, 2)])
    book.save(path)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    saving = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "saved", path]
    subprocess.run(saving, capture_output=True, check=True)
    assert scd2("check", tmp_path / "saved" / path.name, "--format", "csv").stdout.splitlines()[1:] == [
        "007,budget,add,0.1,2026-04-02",
        '007,status,set,"Active, not recruiting",2026-04-02',
    ]
