"""The master that an adopted past leads up to: an export, or the master table."""

import datetime as dt
from collections.abc import Collection
from typing import NamedTuple

from clinical_scd2.core.findings import refusals
from clinical_scd2.core.location import Location
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.intake.master.checks.layouts import has_table
from clinical_scd2.intake.master.exports.files import ExportFile, dated_in_folder
from clinical_scd2.intake.master.exports.read import offer_exports
from clinical_scd2.intake.master.take import take_files
from clinical_scd2.intake.request import Adoption
from clinical_scd2.readers.names import date_in_name
from clinical_scd2.wording.findings import RefusalError


class TodaysMaster(NamedTuple):
    columns: Collection[str]
    export: Location | None = None


def todays_master(intake: Intake, adoption: Adoption) -> TodaysMaster | None:
    """The export that is named, else the master table, else the newest export in the folder."""
    export = adoption.master
    if export is None and has_table(intake):
        return TodaysMaster(intake.store.tables.read(str(intake.config.master)).columns)
    due = [paths[0] for day, paths in dated_in_folder(intake).items() if day <= intake.today]
    if not (export := export or next(reversed(due), None)):
        return None
    new_states, read = offer_exports(intake, [ExportFile(export, intake.today)])
    if not new_states:
        raise RefusalError(refusals(read.findings))
    return TodaysMaster(new_states[0].columns, export)


def take_export(intake: Intake, export: Location, last_change: dt.date) -> IntakeResult:
    """On the date in its name, unless the adopted table has changed since."""
    day = date_in_name(export.name, intake.config.date_order) or intake.today
    return take_files(intake, [ExportFile(export, max(day, last_change))])
