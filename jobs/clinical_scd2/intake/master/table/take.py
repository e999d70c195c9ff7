"""Takes in the master table, whatever its kind."""

import datetime as dt

from clinical_scd2.core.findings import refused
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.intake.master.candidates import content_id
from clinical_scd2.intake.master.columns import check_drop_cols
from clinical_scd2.intake.master.states import refused_or_skipped, take_offer
from clinical_scd2.intake.master.table.days import ONE_DAY, new_states, unrecorded
from clinical_scd2.intake.master.table.feed import Feed
from clinical_scd2.intake.master.table.snapshots import Snapshots
from clinical_scd2.intake.master.table.source import Source
from clinical_scd2.intake.master.table.versions import TodaysContent, Versions
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.ledger.batches import require_version
from clinical_scd2.wording.findings import RefusalError


def take_table(intake: Intake, run_date: dt.date) -> IntakeResult:
    """The table's states up to the run's date, and those of later days that earlier runs have passed."""
    notes = check_drop_cols(intake)
    return notes + _take_states(intake.after(notes), _last_day(intake, run_date))


def _take_states(intake: Intake, last_day: dt.date) -> IntakeResult:
    name = str(intake.config.master)
    try:
        source = _source(intake, last_day)
    except RefusalError as error:
        return refusing(name, "table", content_id(error.findings), error.findings)
    states, taken = new_states(intake, source, last_day)
    good, rejected = take_offer(intake.after(taken), source.offer(intake, states))
    taken += good
    if not intake.after(taken).index.states:
        # A first run with no good state old enough opens with the oldest good one.
        tried = {state.content for state in states}
        later = unrecorded(intake.after(taken), source, last_day + ONE_DAY, intake.today)
        for state in (state for state in later if state.content not in tried):
            good, bad = take_offer(intake.after(taken), source.offer(intake.after(taken), [state]))
            taken, rejected = taken + good, rejected | bad
            if good.inputs.states:
                break
        else:
            none = [refused("no_state_yet", day=intake.today)]
            taken += IntakeResult() if rejected else refusing(name, "table", content_id(none), none)
    intake = intake.after(taken)
    taken += source.progress(intake) + refused_or_skipped(intake, rejected)
    if source.pinned and not taken.inputs.is_empty:  # the rows were read several times, by their version's number
        require_version(intake.store, source.pinned.version, source.pinned.at)
    return taken


def resume_table(intake: Intake, exported: dt.date) -> IntakeResult:
    """An export outranks the table for one day. On the next, a content that the ledger holds is in force again."""
    last_day = min(intake.today, exported + ONE_DAY)
    try:
        source = _source(intake, dt.date.min)
    except RefusalError:  # a run will say so
        return IntakeResult()
    held = [state for state in new_states(intake, source, last_day)[0] if intake.index.holds(state.content)]
    return take_offer(intake, source.offer(intake, held))[0]


def _last_day(intake: Intake, run_date: dt.date) -> dt.date:
    """The days between a backfill and the later runs were not looked at by those, or may have got late rows."""
    config, last_run = intake.config, intake.header.last_run or run_date
    if config.feed or config.snapshot_column:
        return max([run_date, last_run, *(state.date for state in intake.base.states if state.origin == "table")])
    return max(run_date, last_run - ONE_DAY)


def _source(intake: Intake, last_day: dt.date) -> Source:
    config = intake.config
    if config.feed:
        return Feed(intake, config.feed)
    if config.snapshot_column:
        return Snapshots(intake, config.snapshot_column)
    if commits := intake.store.tables.commits(str(config.master)):
        return Versions(intake, commits)
    return TodaysContent(intake, is_due=last_day == intake.today or not intake.index.states)
