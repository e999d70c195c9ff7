"""A real Airflow with no set-up and no server. It lives in a process of its own, as importing it takes over logging."""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import pytest

from clinical_scd2.shipped import DEFAULT_CONFIG
from tools.laptop.environment import DAGS
from tools.laptop.redirect import output_to


@dataclass
class Run:
    run_id: str
    state: str
    states: dict[str, str]
    tries: dict[str, int]
    errors: list[str]
    asset_events: list[tuple[str, dict]]
    links: dict[str, str]
    log: str


class PlainAirflow:
    def __init__(self, process, folder):
        self._process = process
        self._log = folder / "run.log"
        self.pid = process.submit(_install, folder).result()

    def start(self, config, home, env=None, **options):
        """Starts the main DAG of `config`, or with `actions=True` its actions DAG.

        The other options are those of `dag.test`, or `clear=(run, task ids)` to go on with a run, or
        `backfill=(moment, conf)` to backfill a day whether it has a run or not.
        """
        env = {"SCD2_CONFIG": str(config), "SCD2_HOME": str(home), **(env or {})}
        return self._process.submit(_run, env, self._log, options)

    def run(self, *args, **options):
        return self.start(*args, **options).result()

    def call(self, function, *arguments):
        return self._process.submit(function, *arguments).result()

    def load(self, env, next_run_after=None, folder=DAGS):
        """What the scheduler learns from the DAG file: the DAGs, and the import errors."""
        return self._process.submit(_load, env, next_run_after, folder).result()


@pytest.fixture(scope="session")
def airflow(tmp_path_factory):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        yield PlainAirflow(process, tmp_path_factory.mktemp("airflow"))


def write_config(file, airflow_table="", top=""):
    """The shipped dimension, with more settings."""
    file.write_text(f"{top}\n{DEFAULT_CONFIG.read_text()}\n[airflow]\n{airflow_table}\n")
    return file


def connection(conn_id, **fields):
    return {f"AIRFLOW_CONN_{conn_id.upper()}": json.dumps(fields)}


def _install(folder):
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "SCD2_CONFIG", "SCD2_HOME"))]:
        del os.environ[name]
    path = [entry for entry in os.get_exec_path() if Path(entry) != Path(sys.executable).parent]
    os.environ.update(
        AIRFLOW_HOME=str(folder),
        AIRFLOW__CORE__DAGS_FOLDER=str(DAGS),
        AIRFLOW__CORE__LOAD_EXAMPLES="False",
        PATH=os.pathsep.join(path),
    )
    with output_to(folder / "install.log"):
        from airflow.sdk.execution_time import supervisor
        from airflow.utils.db import initdb

        initdb()
    if not hasattr(supervisor.in_process_api_server, "cache_info"):  # Airflow 3.2 builds its API anew for each task
        supervisor.in_process_api_server = cache(supervisor.in_process_api_server)
    return os.getpid()


def _load(env, moment, folder):
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization
    from airflow.timetables.base import TimeRestriction

    def first_run(timetable):
        with mock.patch("airflow.timetables.trigger.utcnow", return_value=moment):
            unbounded = TimeRestriction(earliest=None, latest=None, catchup=False)
            return timetable.next_dagrun_info(last_automated_data_interval=None, restriction=unbounded).run_after

    def describe(dag):
        stored = DagSerialization.from_dict(DagSerialization.to_dict(dag))
        return {
            "downstream": {task.task_id: task.downstream_task_ids for task in stored.tasks},
            "limits": {(task.max_active_tis_per_dag, task.pool) for task in stored.tasks},
            "retries": {(task.retries, task.retry_delay, task.retry_exponential_backoff) for task in stored.tasks},
            "next_run": first_run(stored.timetable) if moment and stored.timetable.can_be_scheduled else None,
            "doc": stored.doc_md,
            "task_docs": [task.doc_md for task in stored.tasks],
            "callbacks": {stored.has_on_success_callback, stored.has_on_failure_callback}
            | {task.has_on_failure_callback for task in stored.tasks},
            "form": list(stored.params),
            "can_backfill": stored.timetable.can_be_scheduled,
        }

    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, str(value))
        bag = DagBag(folder)
    return {name: describe(bag.dags[name]) for name in sorted(bag.dags)}, "\n".join(bag.import_errors.values())


def _run(env, log, options):
    from airflow.dag_processing.dagbag import DagBag
    from airflow.sdk.execution_time import supervisor

    errors, run_in_process = [], supervisor.run_task_in_process

    def run_task(**arguments):
        result = run_in_process(**arguments)
        errors.extend([str(result.error)] if result.error else [])
        return result

    with pytest.MonkeyPatch.context() as patch, output_to(log):
        for name, value in env.items():
            patch.setenv(name, value)
        bag = DagBag(DAGS)
        assert not bag.import_errors, bag.import_errors
        main, actions = (bag.dags[name] for name in sorted(bag.dags))
        dag = actions if options.pop("actions", False) else main
        patch.setattr(supervisor, "run_task_in_process", run_task)
        if "clear" in options:
            _clear_and_resume(patch, *options.pop("clear"))
        if "backfill" in options:
            _backfill_and_resume(patch, dag, *options.pop("backfill"))
        run = dag.test(**options)
    return _outcome(run, errors, log.read_text())


def _clear_and_resume(patch, earlier, task_ids):
    """Makes the next `dag.test` finish the run `earlier` instead of a new one."""
    from airflow.models import dagrun
    from airflow.models.taskinstance import clear_task_instances
    from airflow.utils.state import DagRunState

    def resume(dag, session, **_):
        run = session.query(dagrun.DagRun).filter_by(dag_id=dag.dag_id, run_id=earlier.run_id).one()
        cleared = [task for task in run.get_task_instances(session=session) if task.task_id in task_ids]
        clear_task_instances(cleared, session, dag_run_state=DagRunState.RUNNING)
        session.commit()
        run.dag = dag
        return run

    patch.setattr(dagrun, "get_or_create_dagrun", resume)


def _backfill_and_resume(patch, tested, moment, conf):
    """Makes the next `dag.test` do the run that Airflow's own backfill makes, or reuses, for `moment`."""
    from airflow.models import dagrun
    from airflow.models.backfill import Backfill, ReprocessBehavior, _create_backfill
    from airflow.models.serialized_dag import SerializedDagModel
    from airflow.serialization.serialized_objects import LazyDeserializedDAG
    from airflow.utils.state import DagRunState

    def resume(dag, session, **_):
        # On Airflow 3.2, `dag.test` leaves the tasks of an earlier test in the database.
        SerializedDagModel.write_dag(LazyDeserializedDAG.from_dag(tested), "dags-folder", session=session)
        session.query(Backfill).update({"completed_at": moment})  # Only one may be under way.
        session.commit()
        _create_backfill(
            dag_id=dag.dag_id,
            from_date=moment,
            to_date=moment,
            max_active_runs=1,
            reverse=False,
            dag_run_conf=conf,
            triggering_user_name="ana",
            reprocess_behavior=ReprocessBehavior.COMPLETED,
        )
        run = session.query(dagrun.DagRun).filter_by(dag_id=dag.dag_id, logical_date=moment).populate_existing().one()
        run.state = DagRunState.RUNNING
        session.commit()
        run.dag = dag
        return run

    patch.setattr(dagrun, "get_or_create_dagrun", resume)


def _outcome(run, errors, log):
    from airflow.models.asset import AssetEvent
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session

    with create_session() as session:
        tasks = run.get_task_instances(session=session)
        events = session.query(AssetEvent).filter(
            AssetEvent.source_run_id == run.run_id, AssetEvent.timestamp >= run.run_after
        )
        links = session.query(XComModel).filter_by(run_id=run.run_id, key="_link_DatabricksJobRunLink")
        return Run(
            run_id=run.run_id,
            state=str(run.state),
            states={task.task_id: str(task.state) for task in tasks},
            tries={task.task_id: task.try_number for task in tasks},
            errors=errors,
            asset_events=[(event.asset.name, event.extra) for event in events],
            links={link.task_id: link.value for link in links if link.value},
            log=log,
        )
