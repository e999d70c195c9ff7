"""A dimension of three studies with no master table, opened by an export."""

from airflow_dag.command_line import scd2, shown_history

CONFIG = """
name = "study"
master = "lab.study"
history = "lab.study_scd2"
keys = ["id"]
compare_cols = ["budget", "status"]
additive_cols = ["budget"]
baseline_date = 2026-01-01
types = {budget = "int"}
[airflow]
"""
HEADER = "id,budget,status\n"
FIRST_WORKBOOK = "S-1,200,Active\nS-2,50,\nS-3,,Active\n"
AFTER_FIRST_WORKBOOK = [
    ("S-1", "1000", "Planned", "2026-01-01", "2026-04-11", "0"),
    ("S-1", "1200", "Active", "2026-04-11", "9999-12-31", "1"),
    ("S-2", "", "Active", "2026-01-01", "2026-04-11", "0"),
    ("S-2", "50", "Active", "2026-04-11", "9999-12-31", "1"),
    ("S-3", "300", "Active", "2026-01-01", "9999-12-31", "1"),
]


class SmallDimension:
    """Has its first workbook, of 2026-04-11, waiting in the inbox. `env` is for the `scd2` command."""

    def __init__(self, folder, airflow_table, env=None):
        self.config, self.home, self.env = folder / "dimensions" / "study.toml", folder / "home", env
        self.inbox = self.home / "inbox" / "study"
        self.inbox.mkdir(parents=True)
        self.config.parent.mkdir()
        self.config.write_text(CONFIG + airflow_table)
        export = folder / "studies_2026-04-10.csv"
        export.write_text(HEADER + "S-1,1000,Planned\nS-2,,Active\nS-3,300,Active\n")
        self.scd2("load", export)
        self.send("finance_2026-04-11.csv", FIRST_WORKBOOK)

    def send(self, name, rows):
        (self.inbox / name).write_text(HEADER + rows)

    def scd2(self, *arguments):
        return scd2(self.config, self.home, *arguments, env=self.env)

    def history(self):
        return shown_history(self.config, self.home, ["id", "budget", "status"], self.env)
