"""Gathers a Report from a ledger and its history.

Totals cover the whole history, and are summed in the engine. Lists are cut to their limits before they leave it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from itertools import product
from operator import add
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.frames.building import join_on
from clinical_scd2.frames.columns import DAY, END, START, col, cols, day, own_name
from clinical_scd2.queries import cells
from clinical_scd2.queries.bridge import ADDED, COLUMN, LEGS, added_amounts, exact_amounts, exploded, movements
from clinical_scd2.queries.inputs import OfferedInput, closes, offered, still_refused
from clinical_scd2.queries.published import Published
from clinical_scd2.replay.log import change_log
from clinical_scd2.report.model import (
    MASTER_OPS,
    DayTotals,
    Group,
    Legs,
    ListLimits,
    LoggedChange,
    Movement,
    Report,
    Version,
)
from clinical_scd2.rules.numbers import EXACT

# Inputs that do not count are listed above those that do.
_STATUS_ORDER = {"refused": 0, "retracted": 1, "replaced": 1}
MAX_GROUPS = 20
MAX_BREAKDOWNS = 3
_LISTED = "_scd2_listed"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PLAIN_TYPES = (T.StringType, T.NumericType, T.BooleanType, T.DateType, T.TimestampNTZType)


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
        moved = movements(versions, added_amounts(replay), keys, additive).where(col(DAY) <= day(as_of))
    days, version_count = _daily_totals(versions, moved, additive, min(index.baseline, start), as_of)

    room = min(limits.rows, limits.cells // len(index.columns))
    studies = _latest_studies(versions, keys, as_of, room) if version_count > room else None
    listed = _listed_versions(versions, studies, config, [name for name in index.columns if name not in keys])
    study_count = len({version.key for version in listed})
    if studies is not None:
        study_count = versions.select(*cols(keys)).distinct().count()

    changes = _listed_changes(change_log(replay, as_of), studies, config, as_of, limits.rows)
    inputs = _in_report_order(_localized(offered(replay), zone))
    if as_of < config.day_of(known_at):  # inputs that are dated later are left out, unless they reach back
        sources = {change.source for change in changes}
        inputs = [each for each in inputs if (each.date or date.min) <= as_of or each.name in sources]
    refused = index.refused_now if published.known_at else still_refused(index, config, published.home)
    text_columns = [name for name, kind in index.compared_types.items() if kind == "string"]
    return Report(
        config=config,
        limits=limits,
        columns=index.columns,
        compared=index.compared,
        start=start,
        as_of=as_of,
        known_at=_plain(known_at, zone).replace(microsecond=0),
        baseline=index.baseline,
        first_seen=index.states[0].date,
        last_seen=index.last_seen,
        study_count=study_count,
        version_count=version_count,
        days=days,
        breakdowns=_breakdowns(versions.where(col(END) > day(as_of)), config, text_columns, additive),
        versions=listed,
        movements=[] if moved is None else _listed_movements(moved, config, days[0].day, start, limits.rows),
        changes=changes,
        ahead=_localized(cells.values_ahead(replay, as_of)[: limits.rows], zone),
        questions=_localized([question for question in cells.questions(replay) if question.date <= as_of], zone),
        unbooked=_localized(cells.unbooked_additions(replay, as_of), zone),
        inputs=inputs,
        refused=sorted({each.name for each in inputs}.intersection(refused)),
        closes=_localized(listed_closes, zone),
    )


def _in_report_order(inputs: list[OfferedInput]) -> list[OfferedInput]:
    """Sort the inputs that do not count first, and then the newest."""
    inputs.sort(key=lambda each: (each.date or each.recorded_at.date(), each.recorded_at, repr(each)), reverse=True)
    return sorted(inputs, key=lambda each: _STATUS_ORDER.get(each.status, len(_STATUS_ORDER)))


def _daily_totals(
    versions: DataFrame, moved: DataFrame | None, additive: Mapping[str, str], opening: date, as_of: date
) -> tuple[list[DayTotals], int]:
    """Return the totals on `opening`, on each later day of change and on `as_of`, and the number of versions."""
    both_ends = exploded({"day": "date", "sign": "int"}, [(col(START), F.lit(1)), (col(END), F.lit(-1))])
    edges = versions.select(both_ends, *_amounts(additive)).where(F.col("day") <= day(as_of))
    steps = defaultdict(list)
    for when, *step in edges.groupBy("day", "sign").agg(*_count_and_sums(additive)).collect():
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


def _breakdowns(
    in_force: DataFrame, config: Config, texts: Sequence[str], additive: Mapping[str, str]
) -> dict[str, list[Group]]:
    """Group the studies by those of the columns `texts` that have few values. Columns with [choices] come first."""
    if not texts:
        return {}
    pairs = exploded({"name": "string", "value": "string"}, [(F.lit(name), col(name)) for name in texts])
    cells = in_force.select(pairs, *_amounts(additive))
    groups = cells.groupBy("name", "value").agg(*_count_and_sums(additive))
    room = max([MAX_GROUPS, *(len(choices) + 1 for choices in config.choices.values())])
    groups = groups.withColumn("values", F.count("*").over(Window.partitionBy("name")))

    found: dict[str, list[Group]] = {}
    for name, value, count, *sums in groups.where(F.col("values") <= room).drop("values").collect():
        found.setdefault(name, []).append(Group(value, count, sums))
    ranked = sorted(found, key=lambda name: (name not in config.choices, len(found[name]), texts.index(name)))
    chosen = ranked[:1] + [name for name in ranked[1:] if name in config.choices or _groups_studies(found[name])]
    return {name: _in_order(found[name], config.choices.get(name, [])) for name in chosen[:MAX_BREAKDOWNS]}


def _groups_studies(groups: list[Group]) -> bool:
    """Tell whether a column sorts studies into kinds, as a status does, rather than naming each."""
    return 1 < len(groups) <= sum(group.studies for group in groups) / 3


def _in_order(groups: list[Group], choices: list[str]) -> list[Group]:
    """Sort groups in the order of the choices, and then the largest first."""
    place: dict[str | None, int] = {choice: number for number, choice in enumerate(choices)}
    return sorted(groups, key=lambda group: (place.get(group.value, len(place)), -group.studies, repr(group.value)))


def _amounts(additive: Mapping[str, str]) -> list[Column]:
    return [amount.alias(f"amount_{number}") for number, amount in enumerate(exact_amounts(additive).values())]


def _count_and_sums(additive: Mapping[str, str]) -> list[Column]:
    sums = [F.sum(f"amount_{number}").alias(f"sum_{number}") for number in range(len(additive))]
    return [F.count("*").alias("studies"), *sums]


def _latest_studies(versions: DataFrame, keys: Sequence[str], as_of: date, room: int) -> DataFrame:
    """Return the keys of the studies that changed last, until their versions fill `room`."""
    changed = F.when(col(END) <= day(as_of), col(END)).otherwise(col(START))
    sizes = versions.groupBy(*cols(keys)).agg(F.max(changed).alias(DAY), F.count("*").alias("_scd2_size"))
    latest_first = [F.desc(DAY), *cols(keys)]
    # One partition, on purpose: there are at most `room` rows.
    before = Window.partitionBy(F.lit("")).orderBy(*latest_first).rowsBetween(Window.unboundedPreceding, -1)
    filled = sizes.orderBy(*latest_first).limit(room).withColumn("_scd2_filled", F.sum("_scd2_size").over(before))
    return F.broadcast(filled.where(F.coalesce("_scd2_filled", F.lit(0)) < room).select(*cols(keys)))


def _listed_versions(
    versions: DataFrame, studies: DataFrame | None, config: Config, names: Sequence[str]
) -> list[Version]:
    """Return the versions of `studies`, or of all if that is None, with their values in the columns `names`."""
    listed = versions if studies is None else join_on(versions, studies, config.keys, "left_semi")
    rows = _keyed_rows(listed, config, [START, END, *names])
    found = [Version(key, start, end, dict(zip(names, values, strict=True))) for key, start, end, *values in rows]
    return sorted(found, key=lambda version: (version.key, version.start))


def _listed_changes(
    log: DataFrame, studies: DataFrame | None, config: Config, as_of: date, room: int
) -> list[LoggedChange]:
    """Return the log's rows that fit: first workbooks' edits, which name the requesters, then the master's changes."""
    own = {name: own_name(name, config.keys) for name in ("position", *LoggedChange._fields[1:])}
    when, is_edit = col(own["effective_date"]), ~col(own["op"]).isin(*MASTER_OPS)
    log = log.where(when <= day(as_of))
    if studies is not None:
        log = join_on(log, studies.withColumn(_LISTED, F.lit(True)), config.keys, "left").where(is_edit | col(_LISTED))
    latest = log.orderBy(is_edit.desc(), when.desc(), *cols([*config.keys, *own.values()])).limit(room)
    placed = [
        (LoggedChange(key, *rest), place) for key, place, *rest in _keyed_rows(latest, config, list(own.values()))
    ]
    placed.sort(key=lambda each: (each[0].key, each[0].effective_date, each[1], repr(each[0])))
    return [change for change, _ in placed]


def _listed_movements(moved: DataFrame, config: Config, opening: date, start: date, room: int) -> list[Movement]:
    """Return the movements that fit: first those after `start`, of those the workbooks', and then the largest."""
    size = reduce(add, [F.abs(leg) for leg in LEGS.values()])
    first = [col(DAY) <= day(start), col(ADDED) == 0, size.desc(), *cols([*config.keys, DAY, COLUMN])]
    chosen = moved.where(col(DAY) > day(opening)).orderBy(*first).limit(room)
    rows = _keyed_rows(chosen, config, [DAY, COLUMN, *LEGS.values()])
    return sorted(Movement(key, when, column, Legs(*legs)) for key, when, column, *legs in rows)


def _keyed_rows(frame: DataFrame, config: Config, names: Sequence[str]) -> list[list[Any]]:
    """Collect a frame that the caller has bounded. Each row is its key, as a tuple, and then the named columns."""
    schema, zone, width = frame.schema, ZoneInfo(config.timezone), len(config.keys)
    kinds = {name: schema[name].dataType for name in (*config.keys, *names)}
    rows = list(map(list, frame.select(*[_portable(name, kind).alias(name) for name, kind in kinds.items()]).collect()))
    instants = [at for at, kind in enumerate(kinds.values()) if isinstance(kind, T.TimestampType)]
    for row, at in product(rows, instants):
        if row[at] is not None:
            row[at] = _plain(_EPOCH + timedelta(microseconds=row[at]), zone)
    return [[tuple(row[:width]), *row[width:]] for row in rows]


def _portable(name: str, kind: T.DataType) -> Column:
    """Return a column in a form that reaches Python unchanged, whatever the engine and the machine's zone."""
    if isinstance(kind, T.TimestampType):
        return F.unix_micros(col(name))
    if isinstance(kind, T.FloatType):
        return col(name).cast("string").cast("double")
    if isinstance(kind, T.BinaryType):
        return F.hex(col(name))
    if isinstance(kind, T.ArrayType | T.MapType | T.StructType):
        return F.to_json(col(name))
    return col(name) if isinstance(kind, _PLAIN_TYPES) else col(name).cast("string")


def _localized(records: list[Any], zone: ZoneInfo) -> list[Any]:
    return [record._make(_plain(tuple(record), zone)) for record in records]


def _plain(value: Any, zone: ZoneInfo) -> Any:
    """Return a value, or a tuple of values, as a report holds it: times as a clock in `zone` shows, bytes in hex."""
    if isinstance(value, tuple):
        return tuple(_plain(part, zone) for part in value)
    if isinstance(value, datetime) and value.tzinfo:
        # The years 1 and 9999 stand for "always", and a shift could overflow them.
        return (value.astimezone(zone) if 1 < value.year < 9999 else value).replace(tzinfo=None)
    return value.hex().upper() if isinstance(value, bytes) else value
