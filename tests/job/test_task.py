"""What a task replies when it is retried, or cleared long after."""

from datetime import UTC, date, datetime

import pytest

from clinical_scd2.core.errors import InputError
from clinical_scd2.job.protocol import (
    ALL_TASKS,
    LOG_WIDTH,
    MIDDLE_TASKS,
    NEEDS_ATTENTION,
    Form,
    Reply,
    Task,
    dag_run_id,
)
from clinical_scd2.job.task import run_task
from clinical_scd2.ledger.store import Store
from clinical_scd2.ledger.table import Ledger
from clinical_scd2.wording.findings import error_text
from support.site import april, write_rows

HEADER = ("id", "budget")
WORKBOOK = "finance_2026-04-11.csv"
RETRACT = {"action": "retract", "target": WORKBOOK, "reason": "sent twice"}


@pytest.fixture
def task(site):
    """Runs one task on a study of 1,000, with a workbook that adds 100 in the inbox."""
    site.dim.load(site.export("2026-04-10", [("S-1", 1000, "Active")]))
    site.workbook(WORKBOOK, HEADER, ("S-1", 100))

    def task(run_id, name=ALL_TASKS, first_asked=None, announced=(), **form):
        fields = {
            "name": name,
            "run_id": dag_run_id(april(30), run_id),
            "announced": announced,
            "date": date(2026, 4, 30),
            "first_asked": first_asked,
        }
        sent = Task(config=site.dim.config, home=str(site.home), form=Form(**form), by="ana", **fields)
        return run_task(Store(site.spark, site.dim.config, site.home), Task.decode(sent.encode()))

    return task


def budget(site):
    return site.history("id", "budget")[-1][1]


def test_each_try_of_a_run_reports_its_change_and_no_other_run_does(task):
    first = task("monday")

    assert first.change.counts["inserted"] == 1
    assert task("monday").change == first.change
    assert task("monday", "snapshot_historical").skip == MIDDLE_TASKS
    assert task("tuesday", "snapshot_historical").skip == [*MIDDLE_TASKS, "publish"]
    assert task("tuesday").change is None


def test_a_try_that_died_before_its_receipt_is_reported_by_the_next(task, site):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Ledger, "add_publication", lambda *_: 1 / 0)
        task("monday")
    assert budget(site) == 1100

    assert task("monday").change


def test_a_run_that_only_records_a_refusal_reports_no_change(task, site):
    task("monday")
    site.workbook("sites_2026-04-12.csv", HEADER, ("S-1", "12k"))

    replies = [task("tuesday"), task("wednesday", "snapshot_historical")]

    assert [(reply.change, "sites_2026-04-12.csv" in reply.attention) for reply in replies] == [(None, True)] * 2


def test_the_form_lets_a_master_through_that_lost_its_studies(task, site):
    exports = site.dim.config.exports_folder(site.home)
    write_rows(exports / "master_2026-04-20.csv", [(*HEADER, "status"), ("S-2", 5, "Active")])

    assert "Allow removals" in task("monday").attention
    assert "Did the study really leave?" in task("tuesday", allow_removals=True).attention
    assert site.history("id", "budget")[-1] == ("S-2", 5, "04-20", "open")


def test_a_cleared_retraction_leaves_the_file_that_was_sent_again(task, site):
    task("monday")
    asked = datetime.now(UTC)
    task("retraction", **RETRACT)
    task("retraction that found nothing to do", **RETRACT)
    site.workbook(WORKBOOK, HEADER, ("S-1", 70))
    task("tuesday")

    task("retraction", first_asked=asked, **RETRACT)
    with pytest.raises(InputError, match="trigger a new run"):
        task("retraction that found nothing to do", first_asked=asked, **RETRACT)

    assert budget(site) == 1070


def test_a_cleared_answer_leaves_later_questions_open(task, site):
    answer = {"action": "answer", "verdict": "no", "reason": "separate money"}
    site.dim.load(site.export("2026-04-20", [("S-1", 1040, "Active")]))
    question = task("monday").attention
    assert site.dim.questions().first().id in question
    assert task("monday").attention == question
    asked = datetime.now(UTC)
    assert task("answer", **answer).attention == ""
    site.dim.load(site.export("2026-04-25", [("S-1", 1047, "Active")]))

    task("answer", first_asked=asked, **answer)

    assert (budget(site), site.dim.questions().count()) == (1140, 1)


def test_a_cleared_close_leaves_a_reopened_day_open(task, site):
    day = {"day": date(2026, 4, 15), "reason": "signed"}
    task("monday")
    asked = datetime.now(UTC)
    task("close", action="close", **day)
    site.workbook("late_2026-04-15.csv", HEADER, ("S-1", 5))
    assert "late_2026-04-15.csv" in task("tuesday").attention
    task("reopen", action="reopen", **day)

    task("close", first_asked=asked, action="close", **day)

    assert (task("wednesday").attention, budget(site)) == ("", 1105)


def test_every_run_lists_all_that_waits_in_full_and_names_no_command(task, site):
    studies = [f"S-{number}" for number in range(1, 8)]
    site.dim.load(site.export("2026-04-10", [(key, 1000, "Active") for key in studies]))
    site.workbook(WORKBOOK, HEADER, *[(key, 100) for key in studies])
    exports = site.dim.config.exports_folder(site.home)
    write_rows(exports / "master_2026-04-20.csv", [(*HEADER, "status"), *[(key, 1040, "Active") for key in studies]])

    dry, first, idle = task("dry", dry_run=True), task("monday"), task("tuesday", "snapshot_historical")

    assert "nothing was committed" in dry.attention and "published" not in dry.attention
    assert (first.attention.count("Does the master's"), first.waiting) == (7, "")
    assert (idle.attention, idle.waiting) == ("", first.attention)
    assert "scd2" not in first.attention


def test_an_answer_tells_the_total_and_what_stays_open_in_lines_that_fit_the_screen(task, site, capsys):
    site.dim.load(site.export("2026-04-20", [("S-1", 1040, "Active")]))
    task("monday")

    task("answer", action="answer", verdict="25", reason="a part")

    lines = capsys.readouterr().out.splitlines()
    assert '| budget of "S-1" is 1,115 on 2026-04-20, and the master has not booked 75 of it.' in lines
    assert max(map(len, lines)) <= LOG_WIDTH


def test_a_cleared_last_task_tells_how_things_stand_today(task, site):
    site.dim.load(site.export("2026-04-20", [("S-1", 1040, "Active")]))
    faulty = site.workbook("sites_2026-04-12.csv", HEADER, ("S-1", "12k"))
    then = task("monday").attention
    assert task("monday", NEEDS_ATTENTION).attention == then

    faulty.unlink()
    assert task("tuesday", NEEDS_ATTENTION).attention == "" != task("tuesday", NEEDS_ATTENTION).waiting
    site.dim.answer("no", "separate money")
    assert task("monday", NEEDS_ATTENTION) == Reply()
    site.configure(max_master_age_days=3)
    assert "last seen on 2026-04-20" in task("monday", NEEDS_ATTENTION).attention


def test_a_wrong_name_to_retract_is_met_with_the_right_ones(task, site):
    site.workbook("sites_2026-04-12.csv", HEADER, ("S-1", "12k"))
    task("monday")

    with pytest.raises(InputError, match="sites_2026-04-12.csv was never accepted"):
        task("refused", **RETRACT | {"target": "sites_2026-04-12.csv"})
    with pytest.raises(InputError) as error:
        task("unknown", **RETRACT | {"target": "x"})
    assert error_text(error.value, commands=False).endswith(f"The latest workbooks that count are: {WORKBOOK}.")


def test_a_change_from_outside_is_reported_until_it_was_announced(task, site):
    task("monday")
    site.dim.retract(WORKBOOK, "by the command")

    assert task("tuesday", "snapshot_historical").skip == MIDDLE_TASKS
    change = task("tuesday", "publish").change
    assert change.counts["withdrawn"] == 1
    assert task("dry", dry_run=True).change is task("wednesday", announced=[change.version]).change is None
