"""From a Subject to a Report, in few queries: each one costs the engine a plan."""

from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.columns import DAY, END, START, col, cols, day, master_columns, own_name, types_of
from clinical_scd2.queries.bridge import movements
from clinical_scd2.report.gather import lists
from clinical_scd2.report.gather.figures import breakdowns, daily_totals
from clinical_scd2.report.gather.rows import keyed_rows, plain_rows, wall_clock
from clinical_scd2.report.model.records import Input, Question, Unbooked
from clinical_scd2.report.model.report import ListLimits, Report
from clinical_scd2.report.subject import Subject

# What does not count stands above what does.
_STATUS_ORDER = {"refused": 0, "retracted": 1, "replaced": 1, "skipped": 2}


def gather(subject: Subject, limits: ListLimits) -> Report:
    as_of, start, zone = subject.as_of, _start(subject), ZoneInfo(subject.config.timezone)
    types = types_of(subject.history)
    columns = {name: types[name] for name in master_columns(subject.history)}
    additive = {name: columns[name] for name in subject.config.additive_cols if is_numeric(columns.get(name, ""))}
    config = subject.config.model_copy(update={"additive_cols": list(additive)})
    texts = [name for name in subject.compare_cols if columns[name] == "string"]

    versions = subject.history.where(col(START) <= day(as_of))
    moved = (
        movements(versions, subject.added, config.keys, additive).where(col(DAY) <= day(as_of)) if additive else None
    )
    days, version_count = daily_totals(versions, moved, additive, min(subject.baseline, start), as_of)

    room = min(limits.rows, limits.cells // len(columns))
    studies = lists.latest_studies(versions, config.keys, as_of, room) if version_count > room else None
    listed = lists.listed_versions(versions, studies, config, [name for name in columns if name not in config.keys])
    study_count = len({each.key for each in listed})
    if studies is not None:
        study_count = versions.select(*cols(config.keys)).distinct().count()

    changes = lists.listed_changes(subject.log, studies, config, as_of, limits.rows)
    questions = [each for each in _records(subject.questions, Question, subject) if each.date <= as_of]
    unbooked = _records(subject.unbooked, Unbooked, subject)
    inputs = _inputs(subject, {change.source for change in changes})
    closes = [close._replace(at=wall_clock(close.at, zone)) for close in subject.closes]
    return Report(
        config=config,
        limits=limits,
        columns=columns,
        compared=subject.compare_cols,
        start=start,
        as_of=as_of,
        known_at=wall_clock(subject.known_at, zone).replace(microsecond=0),
        baseline=subject.baseline,
        first_seen=subject.first_seen,
        last_seen=subject.last_seen,
        study_count=study_count,
        version_count=version_count,
        days=days,
        breakdowns=breakdowns(versions.where(col(END) > day(as_of)), config, texts, additive),
        versions=listed,
        movements=[] if moved is None else lists.listed_movements(moved, config, days[0].day, start, limits.rows),
        changes=changes,
        ahead=lists.listed_ahead(subject.ahead, config, limits.rows),
        questions=sorted(questions, key=lambda each: (each.date, each.key, each.id)),
        unbooked=sorted(unbooked, key=lambda each: (each.date, each.key, each.id)),
        inputs=inputs,
        refused=sorted({each.name for each in inputs}.intersection(subject.refused)),
        closes=sorted(closes, key=lambda close: (close.day, close.at), reverse=True),
    )


def _start(subject: Subject) -> date:
    as_of = subject.as_of
    if subject.start is None:
        closed = [close.day for close in subject.closes if not close.reopened and close.day < as_of]
        return max(closed, default=min(subject.baseline, as_of))
    if subject.start > as_of:
        raise InputError(f"The report's first day, {subject.start}, is after its last, {as_of}. Choose an earlier one.")
    return subject.start


def _records(frame: DataFrame, record: Any, subject: Subject) -> list[Any]:
    """All the rows of a frame that is about workbooks' rows, and so is small."""
    names = [own_name(name, subject.config.keys) for name in record._fields[1:]]
    return list(map(record._make, keyed_rows(frame, subject.config, names)))


def _inputs(subject: Subject, sources: set[str | None]) -> list[Input]:
    """The newest first. A report of a past day leaves out those dated later, unless they reach back to it."""
    rows = plain_rows(subject.inputs, Input._fields, ZoneInfo(subject.config.timezone))
    inputs = list(map(Input._make, rows))
    if subject.as_of < subject.config.day_of(subject.known_at):
        inputs = [each for each in inputs if (each.date or date.min) <= subject.as_of or each.name in sources]
    inputs.sort(key=lambda each: (each.date or each.recorded_at.date(), each.recorded_at, repr(each)), reverse=True)
    return sorted(inputs, key=lambda each: _STATUS_ORDER.get(each.status, len(_STATUS_ORDER)))
