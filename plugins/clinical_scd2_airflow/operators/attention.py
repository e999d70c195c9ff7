"""The last task. It lists all that waits for a person, and is red if the run has added to that or refused an input."""

from typing import Any

from airflow.sdk import BaseOperator

from clinical_scd2.config.dimension import Config
from clinical_scd2.job.protocol import FIRST_TASK, Reply
from clinical_scd2_airflow.dimensions import actions_dag_id
from clinical_scd2_airflow.failure import fail, wrapped

_TEXTS = ("attention", "waiting")  # the fields of a reply, and the keys of their XComs


def hand_on(ti: Any, reply: Reply) -> None:
    """Leave a reply's texts for the last task."""
    for name in _TEXTS:
        if text := getattr(reply, name):
            ti.xcom_push(name, text)


def handed_on(operator: BaseOperator, ti: Any) -> Reply:
    """Return the texts of the task that finished the run."""
    (publisher,) = operator.upstream_task_ids
    # A skipped task keeps the XCom of its earlier try, so its state decides whose text counts.
    states = ti.get_task_states(operator.dag_id, task_ids=[publisher], run_ids=[ti.run_id])[ti.run_id]
    last_to_run = FIRST_TASK if states[publisher] == "skipped" else publisher
    return Reply.model_validate({name: ti.xcom_pull(task_ids=last_to_run, key=name) or "" for name in _TEXTS})


def report(log: Any, config: Config, reply: Reply) -> None:
    """Log what waits and where to decide it, and fail if anything needs attention."""
    attention = reply.refusal or reply.attention
    if not attention and not reply.waiting:
        log.info("Nothing is refused, and nothing waits for a person.")
        return
    if config.web.url:
        log.info("Answer, approve and correct in the web app: %s", config.web.url)
    log.info("To answer, approve, re-key, retract, reopen or allow removals, trigger %s.", actions_dag_id(config))
    log.info("Questions can also be answered in the outbox's questions.xlsx.")
    if reply.waiting:
        log.warning("Still waiting from other runs:\n%s", wrapped(reply.waiting))
    if attention:
        fail(attention)
