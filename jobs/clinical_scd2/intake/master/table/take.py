"""Takes in the master table, whatever its kind."""

import datetime as dt

from clinical_scd2.core.findings import refused
from clinical_scd2.intake.context import Context, Taken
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


def take_table(context: Context, run_date: dt.date) -> Taken:
    """The table's states up to the run's date, and those of later days that earlier runs have passed."""
    notes = check_drop_cols(context)
    return notes + _take_states(context.after(notes), _last_day(context, run_date))


def _take_states(context: Context, last_day: dt.date) -> Taken:
    name = str(context.spec.master)
    try:
        source = _source(context, last_day)
    except RefusalError as error:
        return refusing(name, "table", content_id(error.findings), error.findings)
    states, taken = new_states(context, source, last_day)
    good, rejected = take_offer(context.after(taken), source.offer(context, states))
    taken += good
    if not context.after(taken).manifest.states:
        # A first run with no good state old enough opens with the oldest good one.
        tried = {state.content for state in states}
        later = unrecorded(context.after(taken), source, last_day + ONE_DAY, context.today)
        for state in (state for state in later if state.content not in tried):
            good, bad = take_offer(context.after(taken), source.offer(context.after(taken), [state]))
            taken, rejected = taken + good, rejected | bad
            if good.inputs.states:
                break
        else:
            none = [refused("no_state_yet", day=context.today)]
            taken += Taken() if rejected else refusing(name, "table", content_id(none), none)
    context = context.after(taken)
    taken += source.progress(context) + refused_or_skipped(context, rejected)
    if source.pinned and not taken.inputs.is_empty:  # the rows were read several times, by their version's number
        require_version(context.store, source.pinned.version, source.pinned.at)
    return taken


def resume_table(context: Context, exported: dt.date) -> Taken:
    """An export outranks the table for one day. On the next, a content that the ledger holds is in force again."""
    last_day = min(context.today, exported + ONE_DAY)
    try:
        source = _source(context, dt.date.min)
    except RefusalError:  # a run will say so
        return Taken()
    held = [state for state in new_states(context, source, last_day)[0] if context.manifest.holds(state.content)]
    return take_offer(context, source.offer(context, held))[0]


def _last_day(context: Context, run_date: dt.date) -> dt.date:
    """The days between a backfill and the later runs were not looked at by those, or may have got late rows."""
    spec, last_run = context.spec, context.header.last_run or run_date
    if spec.feed or spec.snapshot_column:
        return max([run_date, last_run, *(state.date for state in context.base.states if state.origin == "table")])
    return max(run_date, last_run - ONE_DAY)


def _source(context: Context, last_day: dt.date) -> Source:
    spec = context.spec
    if spec.feed:
        return Feed(context, spec.feed)
    if spec.snapshot_column:
        return Snapshots(context, spec.snapshot_column)
    if commits := context.store.tables.commits(str(spec.master)):
        return Versions(context, commits)
    return TodaysContent(context, is_due=last_day == context.today or not context.manifest.states)
