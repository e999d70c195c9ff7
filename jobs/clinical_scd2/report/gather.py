"""Gathers a Report from a ledger and its history.

Totals cover the whole history, and are summed in the engine. Lists are cut to their limits before they leave it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from operator import add, attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.grain import from_micros
from clinical_scd2.frames.amounts import money_type
from clinical_scd2.frames.building import among, join_on
from clinical_scd2.frames.columns import DAY, END, END_AT, START, START_AT, col, cols, day, exploded, own_name
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Rekey, Workbook
from clinical_scd2.queries import cells, decisions
from clinical_scd2.queries.approvals import approvals
from clinical_scd2.queries.bridge import ADDED, LEGS, added_amounts, movements
from clinical_scd2.queries.inputs import OfferedInput, closes, offered, still_refused
from clinical_scd2.queries.published import Published
from clinical_scd2.queries.tie import tie
from clinical_scd2.replay.cells import COLUMN
from clinical_scd2.replay.corrections import replaced_saves
from clinical_scd2.replay.log import change_log
from clinical_scd2.replay.rates import REVALUED, revalued_amounts
from clinical_scd2.replay.replay import Replay
from clinical_scd2.report.changes import cell_differences, corrections, other_changes
from clinical_scd2.report.collect import as_reported, keyed_rows, localized
from clinical_scd2.report.groups import amounts, breakdowns, count_and_sums, over_time
from clinical_scd2.report.model import (
    MASTER_OPS,
    DayTotals,
    Legs,
    ListLimits,
    LoggedChange,
    Movement,
    Report,
    Version,
)
from clinical_scd2.rules.numbers import EXACT

# Inputs that do not count are listed above those that do.
_STATUS_ORDER = {"refused": 0, "waiting": 0, "rejected": 1, "retracted": 1, "replaced": 1}
_LISTED = "_scd2_listed"


def gather(published: Published, limits: ListLimits, as_of: date | None = None, start: date | None = None) -> Report:
    """Return the report of the day `as_of` (default today), with the bridge from `start` (default the last close)."""
    replay, index, additive = published.replay, published.replay.index, published.additive
    config = published.config.model_copy(update={"additive_cols": list(additive)})
    keys, zone, now = config.keys, ZoneInfo(config.timezone), datetime.now(UTC)
    # The report states its moment to the second, and that moment must give the same report again.
    known_at = published.known_at or now.replace(microsecond=0) + timedelta(seconds=1)
    as_of = as_of or config.day_of(min(known_at, now))
    listed_closes = closes(index)
    closed_days = [close.day for close in listed_closes if not close.reopened and close.day < as_of]
    start = start or max(closed_days, default=min(index.baseline, as_of))
    if start > as_of:
        raise InputError(f"The report's first day, {start}, is after its last, {as_of}. Choose an earlier one.")

    versions = published.with_values_of(as_of).where(col(START) <= day(as_of))
    moved = None
    if additive:
        moved = movements(replay.axis.daily(versions), added_amounts(replay), keys, additive).where(
            col(DAY) <= day(as_of)
        )
    days, version_count = _daily_totals(versions, moved, additive, min(index.baseline, start), as_of)

    room = min(limits.rows, limits.cells // len(index.columns))
    studies = _latest_studies(replay, versions, as_of, room) if version_count > room else None
    listed = _listed_versions(versions, studies, config, [name for name in index.columns if name not in keys])
    study_count = len({version.key for version in listed})
    if studies is not None:
        study_count = versions.select(*cols(keys)).distinct().count()

    changes = _listed_changes(_brief_log(replay, studies, as_of), studies, config, as_of, limits.rows)
    inputs = _in_report_order(localized(offered(replay), zone))
    if as_of < config.day_of(known_at):  # inputs that are dated later are left out, unless they reach back
        sources = {change.source for change in changes}
        inputs = [each for each in inputs if (each.date or date.min) <= as_of or each.name in sources]
    refused = index.refused_now if published.known_at else still_refused(index, config, published.home)
    texts = [name for name, kind in index.columns.items() if kind == "string" and name not in keys]
    groups = breakdowns(versions.where(col(END) > day(as_of)), config, texts, additive)
    others, restless = other_changes(published, studies, as_of, room)

    def so_far(records: list[Any]) -> list[Any]:
        return localized([record for record in records if record.date <= as_of], zone)

    return Report(
        config=config,
        limits=limits,
        columns=index.columns,
        compared=index.compared,
        start=start,
        as_of=as_of,
        known_at=as_reported(known_at, zone).replace(microsecond=0),
        baseline=index.baseline,
        first_seen=index.states[0].date,
        last_seen=_last_seen(index, as_of),
        study_count=study_count,
        version_count=version_count,
        days=days,
        breakdowns=groups,
        versions=listed,
        movements=[] if moved is None else _listed_movements(moved, config, days[0].day, start, limits.rows),
        changes=changes,
        ahead=localized(cells.values_ahead(replay, as_of)[: limits.rows], zone),
        questions=so_far(cells.questions(replay)),
        unbooked=localized(cells.unbooked_additions(replay, as_of), zone),
        inputs=inputs,
        refused=sorted({each.name for each in inputs}.intersection(refused)),
        closes=localized(listed_closes, zone),
        is_live=index.is_live,
        over_time={name: over_time(published, name, order, as_of) for name, order in groups.items()},
        other_changes=others,
        restless=restless,
        differences=cell_differences(published, start, as_of, limits.differences),
        ties=tie(published, as_of),
        revalued=_revalued(published, as_of),
        rates=so_far(decisions.rates(index)),
        answers=so_far(decisions.answers(replay)),
        approvals=so_far(approvals(index, everything=True)),
        rekeys=so_far(decisions.rekeys(index)),
        replaces=replaced_saves(index),
        corrections=corrections(published, limits.items),
    )


def _last_seen(index: LedgerIndex, as_of: date) -> date:
    """Return the last day up to `as_of` for which the ledger knows the master, or else the first day that it does."""
    if index.last_seen <= as_of:
        return index.last_seen
    if as_of < index.states[0].date:
        return index.states[0].date
    state = [state for state in index.states if state.date <= as_of][-1]
    return as_of if state.origin != "export" and not index.commits[-1].config.get("snapshot_column") else state.date


def _revalued(published: Published, as_of: date) -> dict[tuple[date, str], Decimal]:
    if (revalued := revalued_amounts(published.replay, end=as_of)) is None:
        return {}
    daily = revalued.groupBy(DAY, COLUMN).agg(F.sum(F.col(REVALUED).cast(money_type(published.additive))))
    return {(when, column): amount for when, column, amount in daily.collect() if amount}


def _in_report_order(inputs: list[OfferedInput]) -> list[OfferedInput]:
    """Sort the inputs that do not count first, and then the newest."""
    inputs.sort(key=lambda each: (each.date or each.recorded_at.date(), each.recorded_at, repr(each)), reverse=True)
    return sorted(inputs, key=lambda each: _STATUS_ORDER.get(each.status, len(_STATUS_ORDER)))


def _daily_totals(
    versions: DataFrame, moved: DataFrame | None, additive: Mapping[str, str], opening: date, as_of: date
) -> tuple[list[DayTotals], int]:
    """Return the totals on `opening`, on each later day of change and on `as_of`, and the number of versions."""
    both_ends = exploded({"day": "date", "sign": "int"}, [(col(START), F.lit(1)), (col(END), F.lit(-1))])
    edges = versions.select(both_ends, *amounts(additive)).where(F.col("day") <= day(as_of))
    steps = defaultdict(list)
    for when, *step in edges.groupBy("day", "sign").agg(*count_and_sums(additive)).collect():
        steps[when].append(step)
    legs = {}
    if moved is not None:
        daily = moved.groupBy(DAY, COLUMN).agg(*[F.sum(leg).alias(name) for name, leg in LEGS.items()])
        legs = {(when, column): Legs(*sums) for when, column, *sums in daily.collect()}

    days, studies, totals = [], 0, [Decimal(0)] * len(additive)
    for when in sorted({opening, as_of, *steps, *(when for when, _ in legs)}):
        for sign, count, *sums in steps[when]:
            studies += sign * count
            totals = [EXACT.fma(sign, amount, before) for amount, before in zip(sums, totals, strict=True)]
        days.append(DayTotals(when, studies, totals, [legs.get((when, name), Legs()) for name in additive]))
    return days, sum(count for step in steps.values() for sign, count, *_ in step if sign == 1)


def _latest_studies(replay: Replay, versions: DataFrame, as_of: date, room: int) -> DataFrame:
    """Return the keys of the studies that changed last, until their versions fill `room`."""
    keys, changed = replay.keys, F.when(col(END) <= day(as_of), col(END)).otherwise(col(START))
    sizes = versions.groupBy(*cols(keys)).agg(F.max(changed).alias(DAY), F.count("*").alias("_scd2_size"))
    latest_first = [F.desc(DAY), *cols(keys)]
    # One partition, on purpose: there are at most `room` rows.
    before = Window.partitionBy(F.lit("")).orderBy(*latest_first).rowsBetween(Window.unboundedPreceding, -1)
    filled = sizes.orderBy(*latest_first).limit(room).withColumn("_scd2_filled", F.sum("_scd2_size").over(before))
    chosen = filled.where(F.coalesce("_scd2_filled", F.lit(0)) < room).select(*cols(keys))
    with suppress(OSError, Scd2Error):  # several lists need them, but a reader may have no right to write
        chosen = replay.batches.workspace.saved("listed", chosen)
    return F.broadcast(chosen)


def _brief_log(replay: Replay, studies: DataFrame | None, as_of: date) -> DataFrame:
    """Return a log that has at least the entries of `studies`, of all that were ever edited, and of the re-keyed."""
    if studies is not None:
        index = replay.index
        saves = [each.id for each in index.inputs.values() if isinstance(each, Workbook)]
        named = [key for each in index.inputs.values() if isinstance(each, Rekey) for key in (each.old, each.new)]
        wanted = studies.union(replay.studies_in([], saves, named))
        replay = Replay(index, replay.batches, lambda df: among(df, wanted, index.config.keys))
    return change_log(replay, as_of, is_brief=True)


def _listed_versions(
    versions: DataFrame, studies: DataFrame | None, config: Config, names: Sequence[str]
) -> list[Version]:
    """Return the versions of `studies`, or of all if that is None, with their values in the columns `names`."""
    listed = versions if studies is None else among(versions, studies, config.keys)
    times = [START_AT, END_AT] * (config.grain == "timestamp")
    rows = keyed_rows(_in_micros(listed, times), config, [START, END, *names, *times])
    found = [
        Version(key, start, end, dict(zip(names, values, strict=False)), *map(from_micros, values[len(names) :]))
        for key, start, end, *values in rows
    ]
    return sorted(found, key=lambda version: (version.key, version.start_at or version.start))


def _in_micros(df: DataFrame, names: Sequence[str]) -> DataFrame:
    """Keep moments apart that the zone's clock shows alike, as it does for an hour in autumn."""
    return df.withColumns({name: F.unix_micros(col(name)) for name in names}) if names else df


def _listed_changes(
    log: DataFrame, studies: DataFrame | None, config: Config, as_of: date, room: int
) -> list[LoggedChange]:
    """Return the log's rows that fit: first workbooks' edits, which name the requesters, then the master's changes."""
    own = {name: own_name(name, config.keys) for name in ("position", *LoggedChange.columns(config)[1:])}
    when, is_edit = col(own["effective_date"]), ~col(own["op"]).isin(*MASTER_OPS)
    log = log.where(when <= day(as_of))
    if studies is not None:
        log = join_on(log, studies.withColumn(_LISTED, F.lit(True)), config.keys, "left").where(is_edit | col(_LISTED))
    latest = log.orderBy(is_edit.desc(), when.desc(), *cols([*config.keys, *own.values()])).limit(room)
    times = [own[name] for name in own.keys() & {"effective_timestamp"}]
    placed = [
        (LoggedChange(key, *rest[: len(rest) - len(times)], *(from_micros(rest[-1]) for _ in times)), place)
        for key, place, *rest in keyed_rows(_in_micros(latest, times), config, list(own.values()))
    ]
    placed.sort(
        key=lambda each: (each[0].key, each[0].effective_timestamp or each[0].effective_date, each[1], repr(each[0]))
    )
    # An export that was sent again repeats most of what the earlier one changed, and that still counts.
    what = attrgetter("key", "effective_date", "effective_timestamp", "column", "op", "new_value")
    counting = {what(change) for change, _ in placed if change.withdrawn_at is None}
    return [
        change
        for change, _ in placed
        if change.status != "replaced" or change.op not in MASTER_OPS or what(change) not in counting
    ]


def _listed_movements(moved: DataFrame, config: Config, opening: date, start: date, room: int) -> list[Movement]:
    """Return the movements that fit: first those after `start`, of those the workbooks', and then the largest."""
    size = reduce(add, [F.abs(leg) for leg in LEGS.values()])
    first = [col(DAY) <= day(start), col(ADDED) == 0, size.desc(), *cols([*config.keys, DAY, COLUMN])]
    chosen = moved.where(col(DAY) > day(opening)).orderBy(*first).limit(room)
    rows = keyed_rows(chosen, config, [DAY, COLUMN, *LEGS.values()])
    return sorted(Movement(key, when, column, Legs(*legs)) for key, when, column, *legs in rows)
