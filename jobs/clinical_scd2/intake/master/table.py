"""Rule 6 for the master table: which of its versions are states that the ledger lacks."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import about, noted, refused
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.digests import digest
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.candidates import CONTENT, Candidate, content_id
from clinical_scd2.ledger.master_records import State
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.storage.errors import is_out_of_reach
from clinical_scd2.storage.tables import TableCommit

ONE_DAY = dt.timedelta(days=1)


def table_candidates(context: Context, run_date: dt.date) -> tuple[list[Candidate], Taken]:
    """The table's states from the earliest date ever run, and what had to be skipped or refused."""
    header, base, tables, master = context.header, context.base, context.store.tables, context.spec.master
    assert header.first_run and header.last_run
    if not tables.exists(master):
        is_needed = not base.states or base.states[-1].origin == "table"
        missing = [refused("no-master-table", table=tables.describe(master))] if is_needed else []
        return [], Taken(findings=about(master, missing))
    log = tables.commits(master)
    if not log:
        return _todays_content(context) if run_date == context.today or not base.states else [], Taken()
    # The days between a backfill and the later runs were not looked at by those.
    last_day = max(run_date, header.last_run - ONE_DAY)
    return _read_versions(context, _new_states(context, log, header.first_run, last_day), log[-1].version)


def later_candidates(context: Context, after: dt.date) -> Iterator[tuple[list[Candidate], Taken]]:
    """The table's states after a day, one at a time."""
    log = context.store.tables.commits(context.spec.master)
    for state in _new_states(context, log, after + ONE_DAY, context.today):
        yield _read_versions(context, [state], log[-1].version)


def resumed_candidates(context: Context, exports: list[Candidate]) -> list[Candidate]:
    """An export outranks the table for one day. On the next, a version that the ledger holds is in force again."""
    tables, first_run = context.store.tables, context.header.first_run
    if first_run is None or not exports or not tables.exists(context.spec.master):
        return []
    outranked = {candidate.state.date: candidate.state.content for candidate in exports}
    last_day = min(context.today, max(outranked) + ONE_DAY)
    states = _new_states(context, tables.commits(context.spec.master), first_run, last_day, outranked)
    known = context.base.contents
    return [Candidate(state, known[state.content].columns) for state in states if state.content in known]


def _new_states(
    context: Context,
    log: list[TableCommit],
    first_day: dt.date,
    last_day: dt.date,
    new_exports: dict[dt.date, str] | None = None,
) -> list[State]:
    """For each day, the version in force at its end, unless the ledger already has it for that day."""
    base, master = context.base, context.spec.master
    adopted = [base.recorded_in[state.id].at for state in base.states if state.origin == "adopted"]
    first_day = max([first_day, *map(context.spec.day_of, adopted[:1])])  # an adopted past has no room for the table's
    if context.header.baseline:
        first_day = max(first_day, context.header.baseline + ONE_DAY)
    closing = _closing_versions(context, log)
    recorded = {state.date: state.content for state in base.states} | (new_exports or {})
    exported = {state.date for state in base.states if state.origin == "export"} | set(new_exports or ())
    retracted = [state for state in base.latest_states.values() if base.is_retracted(state.id)]

    states, in_force, previous = [], None, None
    day = min([*closing, *recorded, first_day])
    while day <= last_day:
        in_force = closing.get(day, in_force)
        current = recorded.get(day, previous)
        if in_force and day >= first_day and day not in exported:
            version, content = in_force
            is_retracted = any(out.content == content and out.date <= day for out in retracted)
            if content != current and not is_retracted and content not in context.manifest.skipped:
                states.append(State(date=day, origin="table", name=master, content=content, version=version))
                current = content
        previous = current
        day += ONE_DAY
    return states


def _closing_versions(context: Context, log: list[TableCommit]) -> dict[dt.date, tuple[int, str]]:
    """Each day's last version and its content. Upkeep such as OPTIMIZE makes a version with the same content."""
    closing, content = {}, ""
    for commit in log:
        if commit.changes_data or not content:
            # A table that was dropped and made again repeats its version numbers, but not their times.
            content = content_id(context.spec.master, commit.version, commit.at)
        closing[min(context.spec.day_of(commit.at), context.today)] = (commit.version, content)
    return closing


def _read_versions(context: Context, states: list[State], latest: int) -> tuple[list[Candidate], Taken]:
    candidates, skipped = [], Taken()
    read: dict[str, Candidate] = {}
    for state in states:
        if stored := context.base.contents.get(state.content):
            candidates.append(Candidate(state, stored.columns))
            continue
        try:
            if state.content not in read:
                df = context.store.tables.read(context.spec.master, state.version)
                if state.version != latest:  # its files may have been vacuumed
                    df.agg(F.max(F.hash(col(df.columns[0]).cast("string")))).collect()
                read[state.content] = _candidate(context, state, df)
            candidates.append(replace(read[state.content], state=state))
        except Exception as error:
            if not is_out_of_reach(error):
                raise
            note = noted("version-out-of-reach", version=state.version, table=state.name, day=state.date)
            skipped += Taken(Inputs(skipped=[state.content]), findings=[note])
    return candidates, skipped


def _todays_content(context: Context) -> list[Candidate]:
    """A table without time travel. It is copied first, so that every later read sees the same rows."""
    workspace, base, today = context.workspace, context.base, context.today
    df = workspace.read(workspace.save("master", context.store.tables.read(context.spec.master)))
    checksum = df.agg(F.sum(digest(types_of(df)).cast("decimal(38,0)")), F.count("*")).collect()[0]
    state = State(date=today, origin="table", name=context.spec.master, content=content_id(*checksum))
    newest = base.states[-1] if base.states else None
    if newest and (newest.content == state.content or (newest.date == today and newest.origin == "export")):
        return []
    if any(out.content == state.content and base.is_retracted(out.id) for out in base.latest_states.values()):
        return []
    return [_candidate(context, state, df)]


def _candidate(context: Context, state: State, df: DataFrame) -> Candidate:
    named = df.toDF(*context.spelled(df.columns))
    return Candidate(state, types_of(named), named.withColumn(CONTENT, F.lit(state.content)))
