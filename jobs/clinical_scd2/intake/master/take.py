"""The ways in for the master: its exports folder and its table on a run, and named exports on a load."""

import datetime as dt

from clinical_scd2.core.findings import about, refusals, refused
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.checks.layouts import has_table
from clinical_scd2.intake.master.exports.files import ExportFile, named_files, new_in_folder
from clinical_scd2.intake.master.exports.read import offer_exports
from clinical_scd2.intake.master.states import refused_or_skipped, take_offer
from clinical_scd2.intake.master.table.take import resume_table, take_table


def take_master(context: Context, run_date: dt.date) -> Taken:
    files, taken = new_in_folder(context, run_date)
    taken += take_files(context.after(taken), files)
    if has_table(context):
        return taken + take_table(context.after(taken), run_date)
    return taken + _without_table(context.after(taken), is_explained=bool(refusals(taken.findings)), run_date=run_date)


def take_exports(context: Context) -> Taken:
    files, taken = named_files(context)
    taken += take_files(context.after(taken), files)
    if taken.inputs.states and context.header.first_run and has_table(context):
        taken += resume_table(context.after(taken), max(state.date for state in taken.inputs.states))
    return taken


def take_files(context: Context, files: list[ExportFile]) -> Taken:
    if not files:
        return Taken()
    taken, rejected = take_offer(context, offer_exports(context, files))
    return taken + refused_or_skipped(context.after(taken), rejected)


def _without_table(context: Context, run_date: dt.date, *, is_explained: bool) -> Taken:
    """Exports can stand in for a table that does not exist, but not for one that has gone."""
    spec, states = context.spec, context.manifest.states
    folder = spec.exports_folder(context.store.home)
    if spec.master and (states[-1].origin == "table" if states else not is_explained):
        missing = refused("no_master_table", table=context.store.tables.describe(spec.master), folder=folder)
        return Taken(findings=about(spec.master, [missing]))
    return Taken() if states or is_explained else Taken(findings=[refused("no_export", folder=folder, day=run_date)])
