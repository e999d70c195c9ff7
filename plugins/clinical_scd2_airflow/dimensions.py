"""The dimensions that a file or a folder configures, with the ids of their DAGs and their folders."""

import re
from contextlib import suppress
from pathlib import Path

from croniter import croniter

from clinical_scd2.config.dimension import Config
from clinical_scd2.config.sections import MANUAL
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.location import Location, is_url, located, make_folder
from clinical_scd2.wording.findings import refusal

_VOLUME = re.compile(r"/Volumes(/[^/]+){3}")


def config_files(place: Path) -> list[Path]:
    return sorted(place.glob("[!.]*.toml")) if place.is_dir() else [place]


def read_dimensions(place: Path) -> list[Config]:
    files = config_files(place)
    if not files:
        raise InputError(f"{place} holds no .toml file. Add one for each dimension.")
    configs = {file: Config.read(file) for file in files}
    for file, config in configs.items():
        earlier = {other: configs[other] for other in files[: files.index(file)]}
        if findings := [
            *_clashes(config, earlier),
            *_folders_out_of_reach(config),
            *_bad_schedule(config.airflow.schedule),
        ]:
            raise refusal(str(file), findings)
    return list(configs.values())


def main_dag_id(config: Config) -> str:
    return f"scd2_{config.name}"


def actions_dag_id(config: Config) -> str:
    """Return the id of the DAG for previews and decisions. No dimension's name has a dot, so no other DAG has it."""
    return f"{main_dag_id(config)}.actions"


def job_home(config: Config, home: str | Path) -> Location:
    """The home as the job sees it. Databricks cannot see the worker's, so there it is the folder around `runs`."""
    if config.airflow.engine == "databricks":
        runs = located(str(config.runs))
        return runs if _VOLUME.fullmatch(str(runs)) else runs.parent
    if not is_url(home) and is_url(str(home).replace(":/", "://", 1)):
        raise InputError(f"The home {home} was a URL until Path() took a slash from it. Pass it to scd2_dags as text.")
    return located(home)


def make_input_folders(config: Config, home: Location) -> None:
    """Make the default inbox and exports folder, so that a newcomer finds what the DAG's page names.

    A folder that the TOML file sets is left alone: it may be a share that is not mounted, which a run must report.
    """
    for setting, folder in ((config.inbox, config.inbox_folder(home)), (config.exports, config.exports_folder(home))):
        if setting is None:
            with suppress(OSError):  # A run does not need them.
                make_folder(folder)


def _clashes(config: Config, others: dict[Path, Config]) -> list[Finding]:
    return [
        refused("dimension_clash", setting, file=file.name)
        for file, other in others.items()
        for setting in ("name", "history")
        if getattr(config, setting).lower() == getattr(other, setting).lower()
    ]


def _folders_out_of_reach(config: Config) -> list[Finding]:
    """SCD2_HOME is a folder of the Airflow worker, which Databricks cannot see."""
    return [
        refused("folder_not_in_volume", setting)
        for setting, folder in (("inbox", config.inbox), ("runs", config.runs))
        if config.airflow.engine == "databricks" and not (folder and (is_url(folder) or Path(folder).is_absolute()))
    ]


def _bad_schedule(schedule: str) -> list[Finding]:
    if schedule == MANUAL or croniter.is_valid(schedule):
        return []
    return [refused("schedule_invalid", "airflow.schedule", schedule=schedule)]
