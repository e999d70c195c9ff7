"""How a run ends: which tasks are skipped or red, and when the asset gets an event."""

import pytest

from airflow_dag.scripted_job import CLUSTER, replies
from clinical_scd2.job.protocol import MIDDLE_TASKS, TASKS, Change

ALL = [*TASKS, "needs_attention"]
ALL_SKIPPED = dict.fromkeys(ALL, "skipped") | {"snapshot_historical": "success", "needs_attention": "success"}
IDLE = [*MIDDLE_TASKS, "publish"]
REFUSED = 'finance.xlsx was not applied; nothing changed.\n  Changes!B9  "12k %s {{ ds }}" is not an amount.'
HISTORY = "purgo_playground.clinical_study_scd2"
EITHER_DAG = pytest.mark.parametrize("actions", [False, True], ids=["main", "actions"])


def versions(run):
    return [extra["version"] for _, extra in run.asset_events]


def test_a_day_with_nothing_new_ends_green_after_the_first_task(job):
    run = job.run(replies(skip=IDLE), one_task=False)

    assert (run.state, run.states) == ("success", ALL_SKIPPED)


def test_an_idle_run_lists_what_still_waits_and_links_to_the_web_app(job):
    env = CLUSTER | {"SCD2_WEB": "1", "AIRFLOW__API__BASE_URL": "https://airflow.example.org/team/"}

    run = job.run(replies(skip=IDLE, waiting="1 question needs an answer."), one_task=False, env=env)

    assert (run.state, run.states) == ("success", ALL_SKIPPED)
    assert "1 question needs an answer." in run.log
    assert "https://airflow.example.org/team/scd2/clinical_study" in run.log


def test_the_last_task_asks_the_job_again_once_it_is_cleared(job):
    run = job.run(replies(attention=REFUSED))

    run = job.run(replies(), clear=(run, ["needs_attention"]))

    assert (run.state, [task.name for task in job.tasks]) == ("success", ["needs_attention"])


def test_after_a_refusal_or_a_question_only_needs_attention_is_red_and_the_asset_is_emitted(job):
    run = job.run(replies(change=Change(version=1), attention=REFUSED))

    assert (run.state, run.states) == ("failed", {"run": "success", "needs_attention": "failed"})
    assert (run.tries["needs_attention"], run.errors, versions(run)) == (1, [REFUSED], [1])
    assert REFUSED in run.log
    assert "trigger scd2_clinical_study.actions" in run.log
    assert "Traceback" not in run.log


def test_a_long_question_is_wrapped_to_fit_the_screen(job):
    run = job.run(replies(attention="  q1  " + "does it include finance-2026-01-12.xlsx? " * 5))

    assert sum(line.startswith("    ") and "finance-2026-01-12.xlsx?" in line for line in run.log.splitlines()) == 2


def test_a_file_that_is_still_refused_needs_attention_until_publish_takes_its_correction(job):
    run = job.run(replies(skip=IDLE, attention=REFUSED), one_task=False)
    assert (run.states, run.errors) == (ALL_SKIPPED | {"needs_attention": "failed"}, [REFUSED])

    run = job.run(replies(change=Change(version=1)), one_task=False, clear=(run, ["publish", "needs_attention"]))
    assert (run.state, versions(run)) == ("success", [1])


def test_a_cleared_run_forgets_what_needed_attention_in_its_earlier_try(job):
    run = job.run(replies(attention=REFUSED), one_task=False)
    assert run.errors == [REFUSED]

    run = job.run(replies(skip=IDLE, attention="another file"), one_task=False, clear=(run, ALL))
    assert run.errors == ["another file"]


def test_a_cleared_run_that_has_published_lets_publish_report_it(job):
    run = job.run(replies(skip=IDLE), one_task=False)

    run = job.run(replies(skip=MIDDLE_TASKS), replies(change=Change(version=4)), one_task=False, clear=(run, ALL))

    assert [task.name for task in job.tasks] == ["snapshot_historical", "publish", "needs_attention"]
    assert (run.state, versions(run)) == ("success", [4])


@EITHER_DAG
def test_each_change_is_announced_once_however_often_its_run_is_cleared(job, actions):
    run = job.run(replies(change=Change(version=1, counts={"inserted": 2})), actions=actions)
    assert [(asset, extra["action"], extra["inserted"]) for asset, extra in run.asset_events] == [(HISTORY, "run", 2)]
    assert job.tasks[0].first_asked is None

    for version in (1, 2, 2):
        run = job.run(replies(change=Change(version=version)), clear=(run, ["run"]), actions=actions)

    assert (run.tries["run"], versions(run)) == (4, [1, 2])
    assert job.tasks[0].first_asked
    assert job.tasks[0].announced[:2] == [2, 1]


@EITHER_DAG
def test_a_run_that_publishes_nothing_wakes_no_downstream_dag(job, actions):
    run = job.run(run_conf={"dry_run": True}, actions=actions)

    assert (run.state, run.asset_events, job.tasks[0].form.dry_run) == ("success", [], True)
