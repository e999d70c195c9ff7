"""Rule 6 for a master table: the days on which it says something else than the ledger."""

import datetime as dt

from clinical_scd2.core.findings import warned
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.table.source import Source
from clinical_scd2.ledger.master_records import State
from clinical_scd2.ledger.records import Inputs

ONE_DAY = dt.timedelta(days=1)


def new_states(context: Context, source: Source, last_day: dt.date) -> tuple[list[State], Taken]:
    """The states to record up to `last_day`. What comes late for a closed day takes effect on the first open one."""
    closed = context.base.closed_through
    if closed is None:
        return unrecorded(context, source, dt.date.min, last_day), Taken()
    late = unrecorded(context, source, dt.date.min, min(last_day, closed))
    states = unrecorded(context, source, closed + ONE_DAY, max(last_day, closed + ONE_DAY) if late else last_day)
    told = {content for commit in context.manifest.commits for content in commit.late}
    untold = [state for state in late if state.content not in told]
    if not untold:
        return states, Taken()
    warning = warned("late_for_closed_day", table=context.spec.master, day=untold[0].date, open=closed + ONE_DAY)
    return states, Taken(Inputs(late=[state.content for state in untold]), findings=[warning])


def unrecorded(context: Context, source: Source, first_day: dt.date, last_day: dt.date) -> list[State]:
    """For each day, the content in force at its end, unless the ledger already has it for that day."""
    manifest, baseline = context.manifest, context.header.baseline
    # An adopted past has no room for the table's.
    first_day = max(filter(None, [first_day, source.first_day, manifest.adopted_on, baseline and baseline + ONE_DAY]))
    recorded = {state.date: state.content for state in manifest.states}
    exported = {state.date for state in manifest.states if state.origin == "export"}
    newest_first = sorted(manifest.latest_states.values(), key=lambda state: state.date, reverse=True)
    retracted = {state.content: state.date for state in newest_first if manifest.is_retracted(state.id)}
    skipped = _skipped(context, source)

    states, in_force, current = [], None, None
    for day in sorted({first_day, *source.timeline, *recorded, *(day + ONE_DAY for day in exported)}):
        in_force, current = source.timeline.get(day, in_force), recorded.get(day, current)
        if not in_force or not first_day <= day <= last_day or day in exported:
            continue
        content = in_force.content
        if content != current and content not in skipped and day < retracted.get(content, dt.date.max):
            states.append(State(date=day, origin="table", name=str(context.spec.master), **in_force._asdict()))
            current = content
    return states


def _skipped(context: Context, source: Source) -> set[str]:
    """Format 1 could skip a table's present content for an old version's sake. That one is tried again."""
    present = source.timeline[max(source.timeline)].content if source.timeline else None
    commits = context.manifest.commits
    return {content for each in commits for content in each.skipped if each.format > 1 or content != present}
