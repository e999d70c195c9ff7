"""The last task: red when a person has something to do."""

from airflow.sdk import BaseOperator, Context

from clinical_scd2.job.protocol import FIRST_STAGE
from clinical_scd2_airflow.failure import fail

NEEDS_ATTENTION = "needs_attention"
ATTENTION_KEY = "attention"  # of the XCom in which a stage leaves the text


class NeedsAttentionOperator(BaseOperator):
    def execute(self, context: Context) -> None:
        ti, (publisher,) = context["ti"], self.upstream_task_ids
        # A skipped task keeps the XCom of its earlier try, so its state decides whose text counts.
        states = ti.get_task_states(self.dag_id, task_ids=[publisher], run_ids=[ti.run_id])[ti.run_id]
        last_to_run = FIRST_STAGE if states[publisher] == "skipped" else publisher
        if attention := ti.xcom_pull(task_ids=last_to_run, key=ATTENTION_KEY):
            self.log.info("Where this log says scd2 answer, retract or reopen, Trigger does it too.")
            self.log.info("Questions can also be answered in the outbox's questions.xlsx.")
            fail(attention)
        self.log.info("This run refused no input and raised no question.")
