"""Takes in the master table, whatever its kind."""

import datetime as dt
from contextlib import suppress

from clinical_scd2.core.findings import refused, warned
from clinical_scd2.core.grain import Point, moment_in
from clinical_scd2.frames.columns import types_of
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.columns import as_master, check_drop_cols, read_table
from clinical_scd2.intake.master.new_state import content_id
from clinical_scd2.intake.master.states import refused_or_skipped, take_offer
from clinical_scd2.intake.master.table.feed.formats import feed_layout
from clinical_scd2.intake.master.table.feed.source import open_feed
from clinical_scd2.intake.master.table.snapshots import Snapshots
from clinical_scd2.intake.master.table.source import Source
from clinical_scd2.intake.master.table.versions import TodaysContent, Versions
from clinical_scd2.intake.master.values import typed_texts
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.ledger.batches import require_version
from clinical_scd2.ledger.records import Inputs, MasterState
from clinical_scd2.wording.findings import RefusalError

ONE_DAY = dt.timedelta(days=1)


def take_table(intake: Intake, until: Point) -> IntakeResult:
    """Take in the table's states up to the run's point, and those of later days that earlier runs have passed."""
    notes = check_drop_cols(intake)
    return notes + _take_states(intake.after(notes), _last_point(intake, until))


def master_types(intake: Intake) -> dict[str, str]:
    """Return the columns of the master table, in the types that they are read in. A table that is refused has none."""
    config = intake.config
    with suppress(RefusalError):
        df = read_table(intake, str(config.master))
        if config.feed and config.feed.format:
            df = feed_layout(df, config.feed, config).rows
        types = types_of(as_master(intake, df))
        return types | typed_texts(intake, types)
    return {}


def _take_states(intake: Intake, last: Point) -> IntakeResult:
    name = str(intake.config.master)
    try:
        source = _source(intake, last)
    except RefusalError as error:
        return refusing(name, "table", content_id(error.findings), error.findings)
    if source.is_read_now and intake.grain.day_of(last) == intake.today:
        last = intake.now
    states, taken = new_states(intake, source, last)
    taken += IntakeResult(findings=source.warnings)
    good, rejected = take_offer(intake.after(taken), source.offer(intake, states))
    taken += good
    if not intake.after(taken).index.states:
        # A first run with no good state old enough opens with the oldest good one.
        tried = {state.content for state in states}
        later = unrecorded(intake.after(taken), source, intake.grain.after(last), intake.now)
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
        require_version(intake.tables, name, source.pinned.version, source.pinned.at)
    return taken


def resume_table(intake: Intake, exported: dt.date) -> IntakeResult:
    """Put the table's content in force again after an export, which outranks it for one day only."""
    last = intake.grain.point(min(intake.today, exported + ONE_DAY))
    try:
        source = _source(intake, intake.grain.point(dt.date.min))
    except RefusalError:  # a run will say so
        return IntakeResult()
    known = [state for state in new_states(intake, source, last)[0] if intake.index.holds(state.content)]
    return take_offer(intake, source.offer(intake, known))[0]


def _last_point(intake: Intake, until: Point) -> Point:
    """Return the last point to read. After a backfill that takes in the days that the later runs missed."""
    config, grain, base = intake.config, intake.grain, intake.base
    last_run = intake.header.last_run or grain.day_of(until)
    if config.feed or config.snapshot_column:
        return max(
            [until, grain.point(last_run), *(base.point(state) for state in base.states if state.origin == "table")]
        )
    return max(until, grain.last_point(last_run - ONE_DAY))


def _source(intake: Intake, last: Point) -> Source:
    config = intake.config
    if config.feed:
        return open_feed(intake, config.feed)
    if config.snapshot_column:
        return Snapshots(intake, config.snapshot_column)
    if commits := intake.tables.commits(str(config.master)):
        return Versions(intake, commits)
    return TodaysContent(intake, is_due=intake.grain.day_of(last) == intake.today or not intake.index.states)


def new_states(intake: Intake, source: Source, last: Point) -> tuple[list[MasterState], IntakeResult]:
    """Return the states to record up to `last`. What comes late for a closed day counts on the first open one."""
    closed, grain = intake.base.closed_through, intake.grain
    if closed is None:
        return unrecorded(intake, source, grain.point(dt.date.min), last), IntakeResult()
    first_open = grain.point(closed + ONE_DAY)
    late = unrecorded(intake, source, grain.point(dt.date.min), min(last, grain.last_point(closed)))
    states = unrecorded(intake, source, first_open, max(last, first_open) if late else last)
    told = {content for commit in intake.index.commits for content in commit.late}
    untold = [state for state in late if state.content not in told]
    if not untold:
        return states, IntakeResult()
    warning = warned("late_for_closed_day", table=intake.config.master, day=untold[0].date, open=closed + ONE_DAY)
    return states, IntakeResult(Inputs(late=[state.content for state in untold]), findings=[warning])


def unrecorded(intake: Intake, source: Source, first: Point, last: Point) -> list[MasterState]:
    """Return as states the content in force at each point, unless the ledger has it for that point."""
    index, baseline, grain = intake.index, intake.header.baseline, intake.grain
    # An adopted past has no room for the table's.
    first_days = filter(None, [source.first_day, index.adopted_on, baseline and baseline + ONE_DAY])
    first = max(first, *map(grain.point, first_days))
    recorded = {point: state.content for point, state in index.standing_states.items() if state.origin != "adopted"}
    exported = {state.date: index.point(state) for state in reversed(index.states) if state.origin == "export"}
    withdrawn = [state for state in index.latest_states.values() if index.is_retracted(state.id)]
    retracted = {state.content: index.point(state) for state in sorted(withdrawn, key=index.point, reverse=True)}
    skipped, never = _skipped(intake, source), grain.point(dt.date.max)

    states, in_force, current = [], None, None
    for point in sorted({first, *source.timeline, *recorded, *(grain.point(day + ONE_DAY) for day in exported)}):
        in_force, current = source.timeline.get(point, in_force), recorded.get(point, current)
        if not in_force or not first <= point <= last or (content := in_force.content) == current:
            continue
        day = grain.day_of(point)
        if content not in skipped and point < min(retracted.get(content, never), exported.get(day, never)):
            name = str(intake.config.master)
            states.append(MasterState(date=day, at=moment_in(point), origin="table", name=name, **in_force._asdict()))
            current = content
    return states


def _skipped(intake: Intake, source: Source) -> set[str]:
    """Return the skipped contents. If format 1 skipped the present one for an old version's sake, it is tried again."""
    present = source.timeline[max(source.timeline)].content if source.timeline else None
    commits = intake.index.commits
    return {content for commit in commits for content in commit.skipped if commit.format > 1 or content != present}
