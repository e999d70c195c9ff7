"""From Spark to a Report. The log and the cells ahead are costly plans, so each is evaluated once."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.columns import END, START, col, cols, day, master_columns, types_of
from clinical_scd2.replay.log_entries import own_name
from clinical_scd2.report.figures import breakdowns, daily_totals
from clinical_scd2.report.model import Ahead, Change, Report, Version
from clinical_scd2.report.rows import plain_rows, wall_clock
from clinical_scd2.report.subject import Subject


class Limits(NamedTuple):
    """The most rows in each list, and the most cells in the list of versions, which binds for a wide master."""

    rows: int
    cells: int


def gather(subject: Subject, limits: Limits) -> Report:
    types = types_of(subject.history)
    columns = {name: types[name] for name in master_columns(subject.history)}
    additive = [name for name in subject.spec.additive_cols if is_numeric(columns.get(name, ""))]
    spec, as_of = subject.spec.model_copy(update={"additive_cols": additive}), day(subject.as_of)
    own = {name: own_name(name, spec.keys) for name in (*Change._fields, *Ahead._fields, "position")}
    versions = subject.history.where(col(START) <= as_of)
    log = subject.log.where(F.col(own["effective_date"]) <= as_of)
    study_count, version_count = versions.select(F.count_distinct(*cols(spec.keys)), F.count("*")).collect()[0]

    listed = versions
    room = min(limits.rows, limits.cells // len(columns))
    if version_count > room:
        studies = _latest_studies(versions, spec.keys, subject.as_of, room)
        listed, log = _of_studies(versions, studies, spec.keys), _of_studies(log, studies, spec.keys)

    newest_first = [F.desc(own["effective_date"]), *cols(spec.keys), F.desc(own["position"]), F.desc(own["column"])]
    latest = log.orderBy(*newest_first).limit(limits.rows + 1)
    changes = _keyed_rows(latest, spec, [own[name] for name in Change._fields[1:]])
    longest = subject.ahead.orderBy(own["since"], *cols(spec.keys), own["column"]).limit(limits.rows + 1)
    ahead = _keyed_rows(longest, spec, [own[name] for name in Ahead._fields[1:]])
    return Report(
        spec=spec,
        columns=columns,
        compared=subject.compare_cols,
        as_of=subject.as_of,
        known_at=wall_clock(subject.known_at, ZoneInfo(spec.timezone)),
        baseline=subject.baseline,
        first_seen=subject.first_seen,
        study_count=study_count,
        version_count=version_count,
        days=daily_totals(versions, spec.additive_cols, subject.baseline, subject.as_of),
        breakdowns=breakdowns(versions.where(col(END) > as_of), spec, subject.compare_cols),
        versions=_versions(listed, spec, [name for name in columns if name not in spec.keys]),
        changes=sorted(map(Change._make, reversed(changes[: limits.rows])), key=lambda change: change[:2]),
        ahead=list(map(Ahead._make, ahead[: limits.rows])),
        changes_cut=len(changes) > limits.rows,
        ahead_cut=len(ahead) > limits.rows,
    )


def _latest_studies(versions: DataFrame, keys: Sequence[str], as_of: date, room: int) -> DataFrame:
    """The keys, as the struct `study`, of the studies that changed last, until their versions fill `room`."""
    changed = F.when(col(END) <= day(as_of), col(END)).otherwise(col(START))
    studies = versions.groupBy(F.struct(*cols(keys)).alias("study"))
    sizes = studies.agg(F.max(changed).alias("changed"), F.count("*").alias("size"))
    latest_first = [F.desc("changed"), F.col("study")]
    before = Window.orderBy(*latest_first).rowsBetween(Window.unboundedPreceding, -1)
    filled = sizes.orderBy(*latest_first).limit(room).withColumn("filled", F.sum("size").over(before))
    return filled.where(F.coalesce("filled", F.lit(0)) < room).select("study")


def _of_studies(frame: DataFrame, studies: DataFrame, keys: Sequence[str]) -> DataFrame:
    return frame.join(F.broadcast(studies.select("study.*")), list(keys), "left_semi")


def _versions(listed: DataFrame, spec: Spec, names: Sequence[str]) -> list[Version]:
    rows = _keyed_rows(listed, spec, [START, END, *names])
    versions = [Version(key, start, end, dict(zip(names, values, strict=True))) for key, start, end, *values in rows]
    return sorted(versions, key=lambda version: (version.key, version.start))


def _keyed_rows(frame: DataFrame, spec: Spec, names: Sequence[str]) -> list[list[Any]]:
    """Each row as its key, a tuple, and then the named columns."""
    width = len(spec.keys)
    rows = plain_rows(frame, [*spec.keys, *names], ZoneInfo(spec.timezone))
    return [[tuple(row[:width]), *row[width:]] for row in rows]
