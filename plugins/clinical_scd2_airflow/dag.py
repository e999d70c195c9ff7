"""The DAG of a dimension."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, CronTriggerTimetable, chain

from clinical_scd2.config.dimension import Config
from clinical_scd2.config.sections import MANUAL
from clinical_scd2.core.location import Location
from clinical_scd2.job.protocol import ALL_STAGES
from clinical_scd2_airflow.descriptions import TASK_DOCS, dag_doc
from clinical_scd2_airflow.dimensions import job_home, read_dimensions
from clinical_scd2_airflow.form import form_params
from clinical_scd2_airflow.operators import operator_for
from clinical_scd2_airflow.operators.attention import NEEDS_ATTENTION, NeedsAttentionOperator
from clinical_scd2_airflow.operators.stage import StageOperator

# By default Airflow starts a daily DAG that is first unpaused up to 2.4 hours after its time, even by a dry run.
_FIRST_RUN_GRACE = timedelta(minutes=5)


def scd2_dags(config: str | Path, home: str | Path) -> list[DAG]:
    """One DAG for the TOML file `config`, or for each one in that folder."""
    return [_dag(each, job_home(each, home)) for each in read_dimensions(Path(config))]


def _dag(config: Config, home: Location) -> DAG:
    settings = config.airflow
    operator = operator_for(settings.engine)

    def task(stage: str, **options: Any) -> StageOperator:
        return operator(
            task_id="run" if stage == ALL_STAGES else stage,
            stage=stage,
            config=config,
            home=home,
            doc_md=TASK_DOCS[stage],
            **options,
        )

    def publishing_task(stage: str) -> StageOperator:
        # As an inlet, the asset lets the task see which changes it has announced before.
        return task(stage, inlets=[Asset(config.history)], outlets=[Asset(config.history)], trigger_rule="none_failed")

    with DAG(
        dag_id=f"scd2_{config.name}",
        description=f"Keeps {config.history}, the Type 2 history of a master and its change workbooks",
        doc_md=dag_doc(config, home),
        tags=["scd2"],
        schedule=None
        if settings.schedule == MANUAL
        else CronTriggerTimetable(settings.schedule, timezone=config.timezone, run_immediately=_FIRST_RUN_GRACE),
        catchup=False,
        max_active_runs=1,
        params=form_params(),
        default_args={
            "retries": settings.retries,
            "retry_delay": timedelta(seconds=settings.retry_delay_seconds),
            "retry_exponential_backoff": 2.0,
            "execution_timeout": timedelta(minutes=settings.timeout_minutes),
            "pool": settings.pool,
            # Backfills ignore max_active_runs. This is a one-slot pool for each task that nobody has to create.
            "max_active_tis_per_dag": 1,
            # Finish a run before starting the next: its stages go stale when another run publishes.
            "weight_rule": "upstream",
        },
    ) as dag:
        attention = NeedsAttentionOperator(
            task_id=NEEDS_ATTENTION, doc_md=TASK_DOCS[NEEDS_ATTENTION], trigger_rule="none_failed", retries=0
        )
        if settings.one_task:
            chain(publishing_task(ALL_STAGES), attention)
        else:
            chain(
                task("snapshot_historical"),
                task("build_source"),
                task("detect_changes"),
                [task("expire"), task("insert"), task("preserve")],
                publishing_task("publish"),
                attention,
            )
    return dag
