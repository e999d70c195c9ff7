"""The trigger form, and the conf of a trigger or a backfill."""

from datetime import UTC, date, datetime

import pytest

from clinical_scd2.job.protocol import Form

ANSWER = {"action": "answer", "answer": "yes", "reason": "asked finance"}
ANSWERED = {"action": "answer", "verdict": "yes", "reason": "asked finance"}


def read(conf):
    """Runs in Airflow's process."""
    from clinical_scd2_airflow.form import read_form

    try:
        return read_form(conf)
    except Exception as error:
        return str(error)


@pytest.mark.parametrize(
    ("conf", "form"),
    [
        ({}, {}),
        ({"allow_removals": True}, {"allow_removals": True}),
        ({"action": "run", "dry_run": False, "target": None, "reason": None}, {}),
        (ANSWER | {"questions": " q1, q2;q3\nq4 "}, ANSWERED | {"question_ids": ["q1", "q2", "q3", "q4"]}),
        (ANSWER | {"questions": "All"}, ANSWERED),
        (ANSWER | {"questions": "March, final.xlsx"}, ANSWERED | {"target": "March, final.xlsx"}),
        (ANSWER | {"questions": ","}, ANSWERED | {"target": ","}),
        (
            {"action": "close", "day": "2026-03-31", "reason": "signed"},
            {"action": "close", "day": date(2026, 3, 31), "reason": "signed"},
        ),
    ],
)
def test_the_fields_become_a_request(airflow, conf, form):
    assert airflow.call(read, conf) == Form(**form)


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({"dryrun": True}, 'Did you mean "dry_run"?'),
        ({"action": "retract", "target": "a.xlsx", "reason": " "}, 'To retract, fill in "Reason" (reason)'),
        ({"target": "a.xlsx", "reason": "sent twice"}, 'Trigger again with "retract"'),
        (ANSWER, 'fill in "Questions to answer" (questions)'),
        ({"day": "2026-03-31", "reason": "signed"}, 'Trigger again with "rekey" or "close" or "reopen"'),
        ({"action": "reopen", "day": "03/04/2026", "reason": "late"}, '"03/04/2026" is not a day'),
        ({"action": None}, "null is not an action; nothing changed. Trigger again with one of: run, answer"),
        ({"action": ""}, '"" is not an action'),
        ({"action": ["close"]}, '["close"] is not an action'),
        ({"dry_run": None}, "dry_run is null; nothing changed. Trigger again with true or false"),
        ({"allow_removals": "false"}, 'allow_removals is "false"'),
        (ANSWER | {"questions": "all", "answer": 0}, "answer is 0, which is not text"),
    ],
)
def test_a_slip_is_named(airflow, conf, message):
    assert message in airflow.call(read, conf)


def test_a_slip_starts_no_job(job):
    run = job.run(run_conf={"dryrun": True})

    assert (run.state, run.tries["run"], job.calls) == ("failed", 1, [])


@pytest.mark.parametrize("actions", [False, True], ids=["main", "actions"])
def test_the_form_reaches_the_job_as_typed(job, actions):
    typed = {"action": "retract", "target": "{{ ds }}; $(id).xlsx", "reason": "{% sent %} 'twice'\n100%s"}

    job.run(run_conf=typed, actions=actions, top='unknown_text = "{{ 1 / 0 }}"')

    (task,) = job.tasks
    assert (task.form, task.config.unknown_text, task.by) == (Form(**typed), "{{ 1 / 0 }}", "dag_test")


def test_a_day_that_was_backfilled_dry_is_never_green_and_a_trigger_takes_it_in(job):
    day = datetime(2026, 2, 1, tzinfo=UTC)

    for conf in ({"dry_run": True}, None):  # The second backfill inherits the conf of the first.
        run = job.run(backfill=(day, conf))
        assert (run.state, job.calls) == ("failed", [])
        assert "conf asks for dry_run" in run.errors[0]
        assert "trigger this DAG once with no conf" in run.errors[0]

    assert job.run().state == "success"
    assert [(task.form, task.date > day.date()) for task in job.tasks] == [(Form(), True)]


@pytest.mark.parametrize(
    ("day", "conf", "asked"),
    [
        (2, {"allow_removals": True}, "allow_removals"),
        (3, {"action": "reopen", "day": "2026-01-01", "reason": "late"}, "reopen"),
    ],
)
def test_a_backfill_does_not_repeat_a_decision_that_was_triggered_on_its_day(job, day, conf, asked):
    moment = datetime(2026, 2, day, tzinfo=UTC)
    assert job.run(run_conf=conf, logical_date=moment).state == "success"

    run = job.run(backfill=(moment, None))

    assert (run.state, job.calls) == ("failed", [])
    assert f"conf asks for {asked}" in run.errors[0]


def test_a_backfill_may_carry_the_conf_of_an_untouched_form(job):
    untouched = {"action": "run", "dry_run": False, "allow_removals": False, "target": None, "reason": None}

    run = job.run(backfill=(datetime(2026, 2, 4, tzinfo=UTC), untouched))

    assert (run.state, [(task.form, task.date) for task in job.tasks]) == ("success", [(Form(), date(2026, 2, 4))])


def test_an_hourly_run_and_its_backfill_give_the_job_their_own_moment(job):
    moment, top = datetime(2026, 2, 20, 10, tzinfo=UTC), 'grain = "timestamp"'
    for options in ({"logical_date": moment}, {"backfill": (moment, None)}):
        assert job.run(top=top, schedule="@hourly", **options).state == "success"
        assert {task.at for task in job.tasks} == {moment}
