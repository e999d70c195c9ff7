"""The DAG of a dimension."""

from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, Asset, CronTriggerTimetable, chain

from clinical_scd2.config.airflow import MANUAL
from clinical_scd2.config.spec import Spec
from clinical_scd2.job.protocol import ALL_STAGES
from clinical_scd2_airflow.descriptions import STAGE_DOCS, dag_doc
from clinical_scd2_airflow.dimensions import read_dimensions
from clinical_scd2_airflow.form import form_params
from clinical_scd2_airflow.operators import operator_for
from clinical_scd2_airflow.operators.stage import StageOperator


def scd2_dags(config: str | Path, home: str | Path) -> list[DAG]:
    """One DAG for the TOML file `config`, or for each one in that folder."""
    return [_dag(spec, Path(home).absolute()) for spec in read_dimensions(Path(config))]


def _dag(spec: Spec, home: Path) -> DAG:
    settings = spec.airflow
    operator = operator_for(settings.engine)

    def task(stage: str, *, publishes: bool = False) -> StageOperator:
        return operator(
            task_id="run" if stage == ALL_STAGES else stage,
            stage=stage,
            spec=spec,
            home=home,
            doc_md=STAGE_DOCS[stage],
            outlets=[Asset(spec.history)] if publishes else [],
        )

    with DAG(
        dag_id=f"scd2_{spec.name}",
        description=f"Type 2 history of {spec.master} and its change workbooks",
        doc_md=dag_doc(spec, home),
        tags=["scd2"],
        schedule=None
        if settings.schedule == MANUAL
        else CronTriggerTimetable(settings.schedule, timezone=spec.timezone),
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
        if settings.one_task:
            task(ALL_STAGES, publishes=True)
        else:
            chain(
                task("snapshot_historical"),
                task("build_source"),
                task("detect_changes"),
                [task("expire"), task("insert"), task("preserve")],
                task("publish", publishes=True),
            )
    return dag
