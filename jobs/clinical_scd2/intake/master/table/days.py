"""Rule 6 for a master table: the days on which it says something else than the ledger."""

import datetime as dt

from clinical_scd2.core.findings import warned
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.intake.master.table.source import Source
from clinical_scd2.ledger.master_records import MasterState
from clinical_scd2.ledger.records import Inputs

ONE_DAY = dt.timedelta(days=1)


def new_states(intake: Intake, source: Source, last_day: dt.date) -> tuple[list[MasterState], IntakeResult]:
    """The states to record up to `last_day`. What comes late for a closed day takes effect on the first open one."""
    closed = intake.base.closed_through
    if closed is None:
        return unrecorded(intake, source, dt.date.min, last_day), IntakeResult()
    late = unrecorded(intake, source, dt.date.min, min(last_day, closed))
    states = unrecorded(intake, source, closed + ONE_DAY, max(last_day, closed + ONE_DAY) if late else last_day)
    told = {content for commit in intake.index.commits for content in commit.late}
    untold = [state for state in late if state.content not in told]
    if not untold:
        return states, IntakeResult()
    warning = warned("late_for_closed_day", table=intake.config.master, day=untold[0].date, open=closed + ONE_DAY)
    return states, IntakeResult(Inputs(late=[state.content for state in untold]), findings=[warning])


def unrecorded(intake: Intake, source: Source, first_day: dt.date, last_day: dt.date) -> list[MasterState]:
    """For each day, the content in force at its end, unless the ledger already has it for that day."""
    index, baseline = intake.index, intake.header.baseline
    # An adopted past has no room for the table's.
    first_day = max(filter(None, [first_day, source.first_day, index.adopted_on, baseline and baseline + ONE_DAY]))
    recorded = {state.date: state.content for state in index.states}
    exported = {state.date for state in index.states if state.origin == "export"}
    newest_first = sorted(index.latest_states.values(), key=lambda state: state.date, reverse=True)
    retracted = {state.content: state.date for state in newest_first if index.is_retracted(state.id)}
    skipped = _skipped(intake, source)

    states, in_force, current = [], None, None
    for day in sorted({first_day, *source.timeline, *recorded, *(day + ONE_DAY for day in exported)}):
        in_force, current = source.timeline.get(day, in_force), recorded.get(day, current)
        if not in_force or not first_day <= day <= last_day or day in exported:
            continue
        content = in_force.content
        if content != current and content not in skipped and day < retracted.get(content, dt.date.max):
            states.append(MasterState(date=day, origin="table", name=str(intake.config.master), **in_force._asdict()))
            current = content
    return states


def _skipped(intake: Intake, source: Source) -> set[str]:
    """Format 1 could skip a table's present content for an old version's sake. That one is tried again."""
    present = source.timeline[max(source.timeline)].content if source.timeline else None
    commits = intake.index.commits
    return {content for each in commits for content in each.skipped if each.format > 1 or content != present}
