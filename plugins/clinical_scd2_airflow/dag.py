"""The two DAGs of a dimension: the main one, which takes in what is new, and the one for previews and decisions."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, AssetAlias, CronTriggerTimetable, chain

from clinical_scd2.config.dimension import Config
from clinical_scd2.config.sections import MANUAL
from clinical_scd2.core.location import Location
from clinical_scd2.job.protocol import ALL_TASKS, NEEDS_ATTENTION
from clinical_scd2_airflow.descriptions import TASK_DOCS, actions_doc, main_doc
from clinical_scd2_airflow.dimensions import actions_dag_id, job_home, main_dag_id, read_dimensions
from clinical_scd2_airflow.form import form_params
from clinical_scd2_airflow.operators import operator_for
from clinical_scd2_airflow.operators.job import JobOperator

# By default Airflow starts a daily DAG that is first unpaused up to 2.4 hours after its time.
_FIRST_RUN_GRACE = timedelta(minutes=5)


def scd2_dags(
    config: str | Path,
    home: str | Path,
    *,
    default_args: Mapping[str, Any] | None = None,
    on_success_callback: Any = None,
    on_failure_callback: Any = None,
) -> list[DAG]:
    """Define the DAGs of the TOML file `config`, or of each one in that folder, and return the main ones.

    The list has one DAG for each dimension, so a DAG file may unpack it. Airflow finds the actions DAGs by itself,
    as it does every DAG that is made in a `with` block.

    Args:
        default_args: For every task of both DAGs, such as an owner or a task's callback. They outrank `[airflow]`.
        on_success_callback: A function or notifier, or a list of them, for each run of either DAG that succeeds.
        on_failure_callback: The same, for each run that fails.
    """
    callbacks = {"on_success_callback": on_success_callback, "on_failure_callback": on_failure_callback}
    main_dags = []
    for each in read_dimensions(Path(config)):
        own_home, shared = job_home(each, home), _shared_settings(each, default_args) | callbacks
        main_dags.append(_main_dag(each, own_home, shared))
        _actions_dag(each, own_home, shared)
    return main_dags


def _main_dag(config: Config, home: Location, shared: dict[str, Any]) -> DAG:
    """Define the scheduled DAG. It has no params: Airflow's backfill form would show them, and then not send them."""
    timetable = None
    if config.airflow.schedule != MANUAL:
        timetable = CronTriggerTimetable(
            config.airflow.schedule, timezone=config.timezone, run_immediately=_FIRST_RUN_GRACE
        )
    with DAG(
        dag_id=main_dag_id(config),
        description=f"Keeps {config.history}, the Type 2 history of a master and its change workbooks",
        doc_md=main_doc(config, home),
        schedule=timetable,
        **shared,
    ) as dag:
        if config.airflow.one_task:
            chain(_publishing_task(config, home, ALL_TASKS, Asset(config.history)), _attention_task(config, home))
        else:
            chain(
                _task(config, home, "snapshot_historical", inlets=[Asset(config.history)]),
                _task(config, home, "build_source"),
                _task(config, home, "detect_changes"),
                [_task(config, home, name) for name in ("expire", "insert", "preserve")],
                _publishing_task(config, home, "publish", Asset(config.history)),
                _attention_task(config, home),
            )
    return dag


def _actions_dag(config: Config, home: Location, shared: dict[str, Any]) -> DAG:
    """Define the DAG with the trigger form. It has no schedule, so Airflow cannot backfill it."""
    with DAG(
        dag_id=actions_dag_id(config),
        description=f"Dry runs, answers, approvals, retractions, closes and rebuilds of {config.history}",
        doc_md=actions_doc(config),
        schedule=None,
        params=form_params(),
        is_paused_upon_creation=False,  # A decision that was queued while paused would act at some unknown later time.
        **shared,
    ) as dag:
        # Airflow refuses to materialize an asset that is the outlet of two DAGs, so this one emits through an alias.
        chain(_publishing_task(config, home, ALL_TASKS, AssetAlias(dag.dag_id)), _attention_task(config, home))
    return dag


def _shared_settings(config: Config, default_args: Mapping[str, Any] | None) -> dict[str, Any]:
    settings = config.airflow
    return {
        "tags": ["scd2"],
        "catchup": False,
        "max_active_runs": 1,
        "default_args": {
            "retries": settings.retries,
            "retry_delay": timedelta(seconds=settings.retry_delay_seconds),
            "retry_exponential_backoff": 2.0,
            "execution_timeout": timedelta(minutes=settings.timeout_minutes),
            "pool": settings.pool,
            # Backfills ignore max_active_runs. This is a one-slot pool for each task that nobody has to create.
            "max_active_tis_per_dag": 1,
            # Finish a run before starting the next: its tasks go stale when another run publishes.
            "weight_rule": "upstream",
            **(default_args or {}),
        },
    }


def _task(config: Config, home: Location, name: str, **options: Any) -> JobOperator:
    return operator_for(config.airflow.engine)(
        task_id="run" if name == ALL_TASKS else name,
        job_task=name,
        config=config,
        home=home,
        doc_md=TASK_DOCS[name],
        **options,
    )


def _publishing_task(config: Config, home: Location, name: str, outlet: Asset | AssetAlias) -> JobOperator:
    # As an inlet, the asset lets a task see which changes were announced before.
    return _task(config, home, name, inlets=[Asset(config.history)], outlets=[outlet], trigger_rule="none_failed")


def _attention_task(config: Config, home: Location) -> JobOperator:
    return _task(config, home, NEEDS_ATTENTION, trigger_rule="none_failed", retries=0)
