"""The command under Ctrl-C, in the C locale, and with odd names."""

import os
import signal
import subprocess
import time

import pytest

from support.site import OPEN, april, slow, write_rows

C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def loaded(site):
    site.dim.load(site.export(april(1), [("S-1", 100, "A")]))
    return site


@pytest.mark.parametrize("engine", ["sail", slow("spark")])
def test_ctrl_c_prints_one_line_and_leaves_no_process(site, engine):
    command = site.command("--engine", engine, "load", site.export(april(1), [("S-1", 100, "A")]))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert any(line.startswith("snapshot_historical") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        said = [line.strip() for line in process.stderr if line.strip() and not line.endswith("...\n")]
    assert (process.returncode, said) == (130, ["Interrupted. Nothing is half applied: run this again to finish."])
    with pytest.raises(ProcessLookupError):
        for _ in range(300):
            os.killpg(process.pid, 0)
            time.sleep(0.1)


def test_the_c_locale_keeps_accents_in_names_and_reasons(loaded):
    loaded.workbook("Zürich_2026-04-05.csv", ("id", "budget"), ("S-1", 10))
    loaded.dim.run()
    command = loaded.command("retract", "Zürich_2026-04-05.csv", "--reason", "erroné")
    subprocess.run(command, env=os.environ | C_LOCALE, check=True, capture_output=True)
    assert "erroné" in (loaded.home / "outbox/study/Zürich_2026-04-05.csv.retracted.txt").read_text("utf-8")


def test_a_name_that_is_not_utf_8_holds_no_run_back(loaded):
    loaded.configure(master=None)
    loaded.workbook(os.fsdecode(b"Z\xfcrich_2026-04-05.csv"), ("id", "budget"), ("S-1", 10))
    export = os.fsdecode(b"exports/study/\xe9tudes_2026-04-03.csv")
    write_rows(loaded.home / export, [("id", "budget", "status"), ("S-1", 100, "B")])
    said = str(loaded.dim.run())
    assert "Z\ufffdrich_2026-04-05.csv" in said and "\ufffdtudes_2026-04-03.csv" in said
    assert not loaded.dim.run().changed


def test_verify_needs_no_right_to_write(loaded):
    loaded.sql("UPDATE $table SET budget = 1")
    subprocess.run(["chmod", "-R", "a-w", loaded.home], check=True)
    without_roots_rights = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    ended = subprocess.run([*without_roots_rights, *loaded.command("verify")], capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", loaded.home], check=True)
    assert 'the version of "S-1" from 2026-01-01 differs' in ended.stderr


def test_a_column_that_looks_like_a_variable_stays_text(site):
    site.configure(compare_cols=["${x}", "${y}"], additive_cols=["${x}"], types={"${x}": "int"}, log="p.log")
    header = ("id", "${x}", "${y}")
    site.dim.load(site.export(april(1), [("S-1", 100, "A")], header))
    site.workbook("a_2026-04-05.csv", header, ("S-1", 10, "B"))
    site.dim.run()
    assert site.dim.close(april(10), reason="${x}").taken.closes[0].totals == {"${x}": 110}
    assert site.dim.bridge(april(1), april(10), by="${y}").count() == 2
    assert site.history(*header)[-1] == ("S-1", 110, "B", "04-05", OPEN)
    site.dim.verify()
