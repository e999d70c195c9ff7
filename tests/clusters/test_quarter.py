"""A finance team's quarter, with only the shared folders and Airflow's UI. The totals are worked out by hand."""

import csv
import io
import re
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from airflow_dag.command_line import scd2
from clusters.airflow_ui import logged_in
from clusters.laptop_server import laptop_airflow
from support.site import write_rows

pytestmark = pytest.mark.slow

CONFIG = """
name = "study"
history = "lab.study_scd2"
keys = ["study"]
compare_cols = ["budget", "status"]
additive_cols = ["budget"]
types = {budget = "decimal(18,2)"}

[airflow]
engine = "sail"
schedule = "manual"
one_task = true
"""
GREEN, RED = {"run": "success", "needs_attention": "success"}, {"run": "success", "needs_attention": "failed"}


class Team:
    def __init__(self, folder):
        self.config, self.home = folder / "study.toml", folder / "home"
        self.inbox, self.outbox = self.home / "inbox" / "study", self.home / "outbox" / "study"
        self.config.write_text(CONFIG)

    def export(self, day, *budgets):
        rows = [(f"S-{number}", budget, "Active") for number, budget in enumerate(budgets, 1)]
        write_rows(self.home / "exports" / "study" / f"master_2026-{day}.csv", [("study", "budget", "status"), *rows])

    def send(self, name, *rows):
        write_rows(self.inbox / name, [("study", "budget"), *rows])

    def answer_in_the_sheet(self, study, answer):
        book = load_workbook(self.outbox / "questions.xlsx")
        header, row = book["Questions"].iter_rows()
        cells = {title.value: cell for title, cell in zip(header, row, strict=True)}
        assert cells["study"].value == study
        cells["answer"].value, cells["reason"].value = answer, "first instalment"
        book.save(self.inbox / "questions.xlsx")

    def verdict(self, name):
        (receipt,) = (file.name for file in self.outbox.iterdir() if name in file.name)
        return re.search("accepted|held|refused", receipt.lower())[0]

    def budgets(self, day):
        """What a reader of the history finds."""
        shown = scd2(self.config, self.home, "show", "--as-of", f"2026-{day}", "--format", "csv")
        return [Decimal(row["budget"]) for row in csv.DictReader(io.StringIO(shown))]


def states(ui, run):
    return {task["task_id"]: task["state"] for task in ui.api.tasks(run["dag_id"], run["dag_run_id"])}


def test_additions_bookings_questions_a_refusal_and_a_close(tmp_path):
    team = Team(tmp_path)
    env = {"SCD2_CONFIG": team.config, "SCD2_HOME": team.home}

    with laptop_airflow(tmp_path, env) as (_, api), logged_in(api, "scd2_study") as ui:
        # The master books S-1's addition, rounds S-2's first one, and pays a part of S-3's.
        team.export("01-02", 1000, 1000, 1000, 1000)
        team.send("finance_2026-01-12.xlsx", ("S-1", 200), ("S-2", 33.33), ("S-3", 100), ("S-4", 500))
        team.send("finance_2026-01-19.xlsx", ("S-2", 500))
        team.export("01-23", 1200, 1033, 1040, 1000)
        run = ui.run()
        assert states(ui, run) == RED
        assert "Traceback" not in ui.log(run, "needs_attention", until="S-3")
        assert team.verdict("finance_2026-01-19") == "accepted"

        # The 40 is confirmed. Meanwhile S-4 moves by 12.50, and a workbook has a slip.
        team.answer_in_the_sheet("S-3", 40)
        team.export("02-20", 1200, 1033, 1040, 1012.5)
        team.send("sites_2026-03-02.xlsx", ("S-1", "12k"))
        run = ui.run()
        log = ui.log(run, "needs_attention", until="S-4")
        assert (states(ui, run), team.verdict("sites_2026-03-02")) == (RED, "refused")
        assert "sites_2026-03-02.xlsx was not applied" in log
        assert team.budgets("03-31") == [1200, 1533, 1100, 1500]

        (question,) = set(re.findall(r"\bq\w{12}\b", log))
        assert states(ui, ui.act("answer", questions=question, answer="no", reason="a fee")) == GREEN
        assert not (team.outbox / "questions.xlsx").exists()

        team.send("sites_2026-03-02.xlsx", ("S-1", 12000))
        assert (states(ui, ui.run()), team.verdict("sites_2026-03-02")) == (GREEN, "accepted")

        run = ui.act("close", day="2026-03-31", reason="signed by the controller")
        assert states(ui, run) == GREEN
        seal = re.search(r"\b[0-9a-f]{64}\b", ui.log(run, "run", until="17,345.50"))[0]

        team.send("late_2026-03-30.xlsx", ("S-3", 7))
        assert (states(ui, ui.run()), team.verdict("late_2026-03-30")) == (RED, "refused")

    assert team.budgets("01-20") == [1200, Decimal("1533.33"), 1100, 1500]
    assert team.budgets("03-31") == [13200, 1533, 1100, Decimal("1512.50")]
    scd2(team.config, team.home, "verify", "--seal", seal)
