"""Edited cells stream through Python in bounded memory, also from a Connect server in front of a standalone cluster."""

import os
import subprocess
import sys

import pytest

from clusters.spark_servers import connect_server, remote, standalone_cluster
from support.site import SCD2, april, write_rows

STUDIES, WORKBOOKS = 200_000, 5  # all kept at once, the replayed edits alone would take 1,300 MB
CONFIG = """
name = "study"
history = "p.history"
keys = ["id"]
compare_cols = ["budget"]
additive_cols = ["budget"]
types = {budget = "decimal(18,2)"}
"""
# A process's peak memory begins at its parent's, so a small one stands in between.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


@pytest.mark.slow
def test_a_workbook_of_200_000_rows_and_a_rebuild_of_1_000_000_edits(tmp_path):
    (tmp_path / "study.toml").write_text(CONFIG)
    keys = [f"S-{number}" for number in range(STUDIES)]
    export = write_rows(tmp_path / f"master_{april(1)}.csv", [("id", "budget"), *((key, 1000) for key in keys)])

    def send(day):
        rows = [("id", "budget", "reference"), *((key, day, f"PO-{day}") for key in keys)]
        write_rows(tmp_path / "inbox" / "study" / f"a_{april(day)}.csv", rows)

    with standalone_cluster(tmp_path) as master, connect_server(tmp_path, master) as port:

        def scd2(*arguments):
            """What the command prints, and its peak memory in MB."""
            command = [SCD2, "--config", tmp_path / "study.toml", "--home", tmp_path, *arguments]
            measured = [sys.executable, "-c", MEASURED, *command]
            output = subprocess.check_output(measured, env=os.environ | remote(port), text=True)
            return output, int(output.split()[-1])

        scd2("load", export)
        send(2)
        assert "Net change of budget: +400,000.00" in scd2("run")[0]
        for day in range(3, 2 + WORKBOOKS):
            send(day)
        assert "The history has 1,200,000 versions." in scd2("run")[0]
        output, megabytes = scd2("rebuild")
        assert "No study changed. The history has 1,200,000 versions." in output
        assert megabytes < 1000
