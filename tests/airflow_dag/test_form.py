"""The trigger form."""

from datetime import date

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
        ({"day": "2026-03-31", "reason": "signed"}, 'Trigger again with "close" or "reopen"'),
        ({"action": "reopen", "day": "03/04/2026", "reason": "late"}, '"03/04/2026" is not a day'),
    ],
)
def test_a_slip_is_named(airflow, conf, message):
    assert message in airflow.call(read, conf)


def test_a_slip_starts_no_job(job):
    run = job.run(run_conf={"dryrun": True})

    assert (run.state, run.tries["run"], job.calls) == ("failed", 1, [])


def test_the_form_reaches_the_job_as_typed(job):
    typed = {"action": "retract", "target": "{{ ds }}; $(id).xlsx", "reason": "{% sent %} 'twice'\n100%s"}

    job.run(run_conf=typed, top='unknown_text = "{{ 1 / 0 }}"')

    (task,) = job.tasks
    assert (task.form, task.config.unknown_text, task.by) == (Form(**typed), "{{ 1 / 0 }}", "dag_test")
