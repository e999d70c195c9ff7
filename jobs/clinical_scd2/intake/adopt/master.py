"""The master that an adopted past leads up to: an export, or the master table."""

import datetime as dt
from collections.abc import Collection
from typing import NamedTuple

from clinical_scd2.core.findings import refusals
from clinical_scd2.core.location import Location
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.checks.layouts import has_table
from clinical_scd2.intake.master.exports.files import ExportFile, dated_in_folder
from clinical_scd2.intake.master.exports.read import offer_exports
from clinical_scd2.intake.master.take import take_files
from clinical_scd2.intake.request import Adoption
from clinical_scd2.readers.names import date_in_name
from clinical_scd2.wording.findings import RefusalError


class Master(NamedTuple):
    columns: Collection[str]
    export: Location | None = None


def todays_master(context: Context, adoption: Adoption) -> Master | None:
    """The export that is named, else the master table, else the newest export in the folder."""
    export = adoption.master
    if export is None and has_table(context):
        return Master(context.store.tables.read(str(context.spec.master)).columns)
    due = [paths[0] for day, paths in dated_in_folder(context).items() if day <= context.today]
    if not (export := export or next(reversed(due), None)):
        return None
    candidates, read = offer_exports(context, [ExportFile(export, context.today)])
    if not candidates:
        raise RefusalError(refusals(read.findings))
    return Master(candidates[0].columns, export)


def take_export(context: Context, export: Location, last_change: dt.date) -> Taken:
    """On the date in its name, unless the adopted table has changed since."""
    day = date_in_name(export.name, context.spec.date_order) or context.today
    return take_files(context, [ExportFile(export, max(day, last_change))])
