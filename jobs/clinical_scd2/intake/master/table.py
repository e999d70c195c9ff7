"""Rule 6 for the master table: which of its versions are states that the ledger lacks."""

import datetime as dt
from collections.abc import Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import Problem
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.digests import digest
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.master.candidates import CONTENT, Candidate, Offer, content_id
from clinical_scd2.ledger.records import State
from clinical_scd2.storage.tables import TableCommit, is_out_of_reach

ONE_DAY = dt.timedelta(days=1)


def table_offer(draft: Draft, run_date: dt.date) -> Offer:
    """The table's states from the earliest date ever run."""
    commit, tables, master = draft.commit, draft.store.tables, draft.spec.master
    # The days between a backfill and the later runs were not looked at by those.
    last_day = max(run_date, commit.last_run - ONE_DAY) if commit.last_run else run_date
    commit.first_run = min(run_date, commit.first_run or run_date)
    commit.last_run = max(run_date, commit.last_run or run_date)
    if not tables.exists(master):
        if not draft.base.states or draft.base.states[-1].origin == "table":
            remedy = "Create it, correct `master` in the configuration, or take in an export with `scd2 load FILE`."
            draft.refuse(master, [Problem("", f"there is no table {tables.describe(master)}. {remedy}")])
        return Offer()
    log = tables.commits(master)
    if not log:
        return _todays_content(draft) if run_date == draft.today or not draft.base.states else Offer()
    offer = _read_versions(draft, _new_states(draft, log, commit.first_run, last_day), log[-1].version)
    if not offer.candidates and not draft.base.states:
        return next(later_offers(draft, last_day), offer)
    return offer


def later_offers(draft: Draft, after: dt.date) -> Iterator[Offer]:
    """The table's states after a day, one at a time: a first run with none old enough opens with the oldest."""
    log = draft.store.tables.commits(draft.spec.master)
    for state in _new_states(draft, log, after + ONE_DAY, draft.today):
        offer = _read_versions(draft, [state], log[-1].version)
        if offer.candidates:
            yield offer


def resumed_offer(draft: Draft, exports: Offer) -> Offer:
    """An export outranks the table for one day. On the next, a version that the ledger holds is in force again."""
    tables, first_run = draft.store.tables, draft.commit.first_run
    if first_run is None or not exports.candidates or not tables.exists(draft.spec.master):
        return Offer()
    outranked = {candidate.state.date: candidate.state.content for candidate in exports.candidates}
    last_day = min(draft.today, max(outranked) + ONE_DAY)
    states = _new_states(draft, tables.commits(draft.spec.master), first_run, last_day, outranked)
    known = draft.base.contents
    return Offer([Candidate(state, known[state.content].columns) for state in states if state.content in known])


def _new_states(
    draft: Draft,
    log: list[TableCommit],
    first_day: dt.date,
    last_day: dt.date,
    new_exports: dict[dt.date, str] | None = None,
) -> list[State]:
    """For each day, the version in force at its end, unless the ledger already has it for that day."""
    base, master = draft.base, draft.spec.master
    adopted = [base.recorded_in[state.id].at for state in base.states if state.origin == "adopted"]
    first_day = max([first_day, *map(draft.spec.day_of, adopted[:1])])  # an adopted past has no room for the table's
    if draft.commit.baseline:
        first_day = max(first_day, draft.commit.baseline + ONE_DAY)
    closing = _closing_versions(draft, log)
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
            is_out = content in base.skipped or any(out.content == content and out.date <= day for out in retracted)
            if content != current and not is_out:
                states.append(State(date=day, origin="table", name=master, content=content, version=version))
                current = content
        previous = current
        day += ONE_DAY
    return states


def _closing_versions(draft: Draft, log: list[TableCommit]) -> dict[dt.date, tuple[int, str]]:
    """Each day's last version and its content. Upkeep such as OPTIMIZE makes a version with the same content."""
    closing, content = {}, ""
    for commit in log:
        if commit.changes_data or not content:
            # A table that was dropped and made again repeats its version numbers, but not their times.
            content = content_id(draft.spec.master, commit.version, commit.at)
        closing[min(draft.spec.day_of(commit.at), draft.today)] = (commit.version, content)
    return closing


def _read_versions(draft: Draft, states: list[State], latest: int) -> Offer:
    offer = Offer()
    for state in states:
        if stored := draft.base.contents.get(state.content):
            offer.candidates.append(Candidate(state, stored.columns))
            continue
        try:
            df = draft.store.tables.read(draft.spec.master, state.version)
            columns = _add(draft, offer, state, df)
            if state.version != latest:  # its files may have been vacuumed
                df.agg(F.max(F.hash(col(df.columns[0]).cast("string")))).collect()
        except Exception as error:
            if not is_out_of_reach(error):
                raise
            draft.commit.skipped.append(state.content)
            draft.notes.append(
                f"Skipped version {state.version} of {state.name} ({state.date}): time travel is past it."
            )
        else:
            offer.candidates.append(Candidate(state, columns))
    return offer


def _todays_content(draft: Draft) -> Offer:
    """A table without time travel. It is copied first, so that every later read sees the same rows."""
    workspace = draft.workspace
    df = workspace.read(workspace.save("master", draft.store.tables.read(draft.spec.master)))
    checksum = df.agg(F.sum(digest(types_of(df)).cast("decimal(38,0)")), F.count("*")).collect()[0]
    state = State(date=draft.today, origin="table", name=draft.spec.master, content=content_id(*checksum))
    base = draft.base
    newest = base.states[-1] if base.states else None
    if newest and (newest.content == state.content or (newest.date == draft.today and newest.origin == "export")):
        return Offer()
    if any(out.content == state.content and base.is_retracted(out.id) for out in base.latest_states.values()):
        return Offer()
    offer = Offer()
    offer.candidates.append(Candidate(state, _add(draft, offer, state, df)))
    return offer


def _add(draft: Draft, offer: Offer, state: State, df: DataFrame) -> dict[str, str]:
    named = df.toDF(*draft.spelled(df.columns))
    if offer.frame_of(state.content) is None:
        offer.frames.append((named.withColumn(CONTENT, F.lit(state.content)), [state.content]))
    return types_of(named)
