"""Takes in the master: its exports folder and its table on a run, and named exports on a load."""

import datetime as dt

from clinical_scd2.core.findings import about, refusals, refused, warned
from clinical_scd2.core.grain import Point
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.checks.form import has_table
from clinical_scd2.intake.master.exports.files import ExportFile, named_files, new_in_folder
from clinical_scd2.intake.master.exports.read import offer_exports
from clinical_scd2.intake.master.states import refused_or_skipped, take_offer
from clinical_scd2.intake.master.table.take import resume_table, take_table
from clinical_scd2.intake.request import LoadCommand


def take_master(intake: Intake, until: Point) -> IntakeResult:
    run_date = intake.grain.day_of(until)
    files, taken = new_in_folder(intake, until)
    taken += take_files(intake.after(taken), files)
    if has_table(intake):
        return taken + take_table(intake.after(taken), until)
    return taken + _without_table(intake.after(taken), is_explained=bool(refusals(taken.findings)), run_date=run_date)


def take_loaded_exports(intake: Intake, command: LoadCommand) -> IntakeResult:
    files, taken = named_files(intake, command)
    taken += take_files(intake.after(taken), files)
    if taken.inputs.states and intake.header.first_run and has_table(intake):
        taken += resume_table(intake.after(taken), max(state.date for state in taken.inputs.states))
    return taken


def take_files(intake: Intake, files: list[ExportFile]) -> IntakeResult:
    if not files:
        return IntakeResult()
    intake.tables.require_engine()
    taken, bad_states = take_offer(intake, offer_exports(intake, files))
    intake = intake.after(taken)
    outranked = [
        warned("export_outranked", name=state.name, other=last.name, day=state.date)
        for state in taken.inputs.states
        if (last := intake.index.standing_states[intake.index.point(state)]).id != state.id
        and (state.at is None or last.id in intake.base.inputs)
    ]
    return taken + IntakeResult(findings=outranked) + refused_or_skipped(intake, bad_states)


def _without_table(intake: Intake, run_date: dt.date, *, is_explained: bool) -> IntakeResult:
    """Refuse a run that has no master. Exports can stand in for a table that never was, but not one that has gone."""
    config, states = intake.config, intake.index.states
    folder = config.exports_folder(intake.home)
    if config.master and (states[-1].origin == "table" if states else not is_explained):
        missing = refused("no_master_table", table=intake.tables.describe(config.master), folder=folder)
        return IntakeResult(findings=about(config.master, [missing]))
    if states or is_explained:
        return IntakeResult()
    return IntakeResult(findings=[refused("no_export", folder=folder, day=run_date)])
