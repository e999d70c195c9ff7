"""The `scd2` command, as a user runs it."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path


def scd2(config, home, *arguments, env=None):
    command = [Path(sys.executable).with_name("scd2"), "--config", config, "--home", home, *arguments]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def shown_history(config, home, columns, env=None):
    """Each version as `columns`, its start, its end and its flag."""
    rows = csv.DictReader(io.StringIO(scd2(config, home, "show", "--format", "csv", env=env)))
    columns = [*columns, "effective_start_date", "effective_end_date", "is_active_flag"]
    return [tuple(row[name] for name in columns) for row in rows]
