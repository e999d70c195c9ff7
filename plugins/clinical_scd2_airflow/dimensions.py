"""The dimensions that a file or a folder configures."""

import re
from pathlib import Path

from croniter import croniter

from clinical_scd2.config.airflow import MANUAL
from clinical_scd2.config.spec import Spec
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.location import Location, is_url, located
from clinical_scd2.wording.findings import refusal

_VOLUME = re.compile(r"/Volumes(/[^/]+){3}")


def read_dimensions(config: Path) -> list[Spec]:
    files = sorted(config.glob("[!.]*.toml")) if config.is_dir() else [config]
    if not files:
        raise InputError(f"{config} holds no .toml file. Add one for each dimension.")
    specs = {file: Spec.read(file) for file in files}
    for file, spec in specs.items():
        earlier = {other: specs[other] for other in files[: files.index(file)]}
        if findings := [*_clashes(spec, earlier), *_folders_out_of_reach(spec), *_bad_schedule(spec.airflow.schedule)]:
            raise refusal(str(file), findings)
    return list(specs.values())


def job_home(spec: Spec, home: str | Path) -> Location:
    """The home as the job sees it. Databricks cannot see the worker's, so there it is the folder around `runs`."""
    if spec.airflow.engine == "databricks":
        runs = located(str(spec.runs))
        return runs if _VOLUME.fullmatch(str(runs)) else runs.parent
    if not is_url(home) and is_url(str(home).replace(":/", "://", 1)):
        raise InputError(f"The home {home} was a URL until Path() took a slash from it. Pass it to scd2_dags as text.")
    return located(home)


def _clashes(spec: Spec, others: dict[Path, Spec]) -> list[Finding]:
    return [
        refused("dimension_clash", setting, file=file.name)
        for file, other in others.items()
        for setting in ("name", "history")
        if getattr(spec, setting).lower() == getattr(other, setting).lower()
    ]


def _folders_out_of_reach(spec: Spec) -> list[Finding]:
    """SCD2_HOME is a folder of the Airflow worker, which Databricks cannot see."""
    return [
        refused("folder_not_in_volume", setting)
        for setting, folder in (("inbox", spec.inbox), ("runs", spec.runs))
        if spec.airflow.engine == "databricks" and not (folder and (is_url(folder) or Path(folder).is_absolute()))
    ]


def _bad_schedule(schedule: str) -> list[Finding]:
    if schedule == MANUAL or croniter.is_valid(schedule):
        return []
    return [refused("schedule_invalid", "airflow.schedule", schedule=schedule)]
