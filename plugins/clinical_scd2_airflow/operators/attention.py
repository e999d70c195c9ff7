"""The last task: red when a person has something to do."""

from typing import Any

from airflow.sdk import BaseOperator, Context

from clinical_scd2.job.protocol import FIRST_TASK
from clinical_scd2_airflow.failure import fail

NEEDS_ATTENTION = "needs_attention"
ATTENTION_KEY = "attention"  # of the XCom in which a task leaves the text


class NeedsAttentionOperator(BaseOperator):
    def __init__(self, *, actions_dag_id: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.actions_dag_id = actions_dag_id

    def execute(self, context: Context) -> None:
        ti, (publisher,) = context["ti"], self.upstream_task_ids
        # A skipped task keeps the XCom of its earlier try, so its state decides whose text counts.
        states = ti.get_task_states(self.dag_id, task_ids=[publisher], run_ids=[ti.run_id])[ti.run_id]
        last_to_run = FIRST_TASK if states[publisher] == "skipped" else publisher
        if attention := ti.xcom_pull(task_ids=last_to_run, key=ATTENTION_KEY):
            self.log.info("To answer, retract, reopen or allow removals, trigger %s.", self.actions_dag_id)
            self.log.info("Questions can also be answered in the outbox's questions.xlsx.")
            fail(attention)
        self.log.info("This run refused no input and raised no question.")
