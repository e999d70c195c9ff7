"""The lists that grow with the history. The engine chooses the rows that fit, and they are put in order here."""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from operator import add

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.frames.building import join_on
from clinical_scd2.frames.columns import DAY, END, START, col, cols, day, own_name
from clinical_scd2.queries.bridge import ADDED, COLUMN, LEGS
from clinical_scd2.report.gather.rows import keyed_rows
from clinical_scd2.report.model.records import MASTER_OPS, Ahead, Change, Legs, Movement, Version

_LISTED = "_scd2_listed"


def latest_studies(versions: DataFrame, keys: Sequence[str], as_of: date, room: int) -> DataFrame:
    """The keys of the studies that changed last, until their versions fill `room`."""
    changed = F.when(col(END) <= day(as_of), col(END)).otherwise(col(START))
    sizes = versions.groupBy(*cols(keys)).agg(F.max(changed).alias(DAY), F.count("*").alias("_scd2_size"))
    latest_first = [F.desc(DAY), *cols(keys)]
    # One partition, on purpose: there are at most `room` rows.
    before = Window.partitionBy(F.lit("")).orderBy(*latest_first).rowsBetween(Window.unboundedPreceding, -1)
    filled = sizes.orderBy(*latest_first).limit(room).withColumn("_scd2_filled", F.sum("_scd2_size").over(before))
    return F.broadcast(filled.where(F.coalesce("_scd2_filled", F.lit(0)) < room).select(*cols(keys)))


def listed_versions(
    versions: DataFrame, studies: DataFrame | None, config: Config, names: Sequence[str]
) -> list[Version]:
    listed = versions if studies is None else join_on(versions, studies, config.keys, "left_semi")
    rows = keyed_rows(listed, config, [START, END, *names])
    found = [Version(key, start, end, dict(zip(names, values, strict=True))) for key, start, end, *values in rows]
    return sorted(found, key=lambda version: (version.key, version.start))


def listed_changes(log: DataFrame, studies: DataFrame | None, config: Config, as_of: date, room: int) -> list[Change]:
    """Workbooks' changes of any study, as they name the requesters; then the master's, of the listed studies."""
    own = {name: own_name(name, config.keys) for name in ("position", *Change._fields[1:])}
    when, is_edit = col(own["effective_date"]), ~col(own["op"]).isin(*MASTER_OPS)
    log = log.where(when <= day(as_of))
    if studies is not None:
        log = join_on(log, studies.withColumn(_LISTED, F.lit(True)), config.keys, "left").where(is_edit | col(_LISTED))
    latest = log.orderBy(is_edit.desc(), when.desc(), *cols([*config.keys, *own.values()])).limit(room)
    placed = [(Change(key, *rest), place) for key, place, *rest in keyed_rows(latest, config, list(own.values()))]
    placed.sort(key=lambda each: (each[0].key, each[0].effective_date, each[1], repr(each[0])))
    return [change for change, _ in placed]


def listed_movements(moved: DataFrame, config: Config, opening: date, start: date, room: int) -> list[Movement]:
    """Those of the report's own bridge first; among them the workbooks', and then the largest."""
    size = reduce(add, [F.abs(leg) for leg in LEGS.values()])
    first = [col(DAY) <= day(start), col(ADDED) == 0, size.desc(), *cols([*config.keys, DAY, COLUMN])]
    chosen = moved.where(col(DAY) > day(opening)).orderBy(*first).limit(room)
    rows = keyed_rows(chosen, config, [DAY, COLUMN, *LEGS.values()])
    return sorted(Movement(key, when, column, Legs(*legs)) for key, when, column, *legs in rows)


def listed_ahead(ahead: DataFrame, config: Config, room: int) -> list[Ahead]:
    """The oldest cells. An additive one is among the unbooked additions instead."""
    own = {name: own_name(name, config.keys) for name in Ahead._fields[1:]}
    if config.additive_cols:
        ahead = ahead.where(~col(own["column"]).isin(*config.additive_cols))
    oldest = ahead.orderBy(*cols([own["since"], *config.keys, own["column"]])).limit(room)
    cells = map(Ahead._make, keyed_rows(oldest, config, list(own.values())))
    return sorted(cells, key=lambda cell: (cell.since, cell.key, cell.column))
