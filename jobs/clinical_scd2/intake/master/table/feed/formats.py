"""Says what a feed's columns mean: as the configuration names them, or as one of five tools writes them."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_, or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.config.dimension import Config
from clinical_scd2.config.sections import FeedFormat, FeedSettings
from clinical_scd2.core.findings import refused
from clinical_scd2.core.text import name_form, spelling_of
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.times import ISO_TIME, stored_time
from clinical_scd2.intake.master.table.dated_rows import column_of
from clinical_scd2.intake.master.values import as_mark, is_marked, marks_of
from clinical_scd2.wording.findings import RefusalError

_CHANGE_TYPE, _PREIMAGE = "_change_type", "update_preimage"
_ROWS_SAMPLED = 100
# Where Debezium's connectors put a change in their log: PostgreSQL, MySQL, SQL Server and Db2, Oracle.
_DEBEZIUM_POSITIONS = ("lsn", "file", "pos", "row", "commit_lsn", "change_lsn", "event_serial_no", "commit_scn", "scn")
_DEBEZIUM_TIMES = ("ts_ms", "ts_us", "ts_ns")
_AIRBYTE_POSITIONS = ("lsn", "log_file", "log_pos", "event_serial_no", "cursor")


@dataclass(frozen=True)
class FeedLayout:
    """A feed as flat `rows`, and which of their columns say when, in what order and how a study changed.

    The values of `operation` are in lower case. If it has no `deletes`, it is a flag that is set on deletions.
    """

    rows: DataFrame
    dates: Sequence[str]  # a row's time is in the first of these that it has
    sequence: Sequence[str]
    operation: str | None = None
    deletes: Sequence[str] = ()
    befores: Sequence[str] = ()  # these mark a row as it was before an update. It leaves, unless its key comes again
    writes: Sequence[str] = ()  # if a tool has these, it has no other operations
    deletion_rank: int = 0  # among rows of one sequence, a deletion is the first (-1), the last (1), or in doubt
    others: Sequence[str] = ()  # the tool's further columns
    keeps_rows: bool = True  # the tool never changes a row that it has written
    keeps_past: bool = True  # the tool keeps a row for each change, and not only each study's last
    report: str | None = None  # a column in which the tool lists the values that it could not deliver
    time_units: Mapping[str, str] = field(
        default_factory=dict
    )  # columns of whole numbers, with the type they stand for

    @property
    def bookkeeping(self) -> list[str]:
        return [*self.dates, *self.sequence, *filter(None, [self.operation]), *self.others]


def feed_layout(
    df: DataFrame, settings: FeedSettings, config: Config, named: Callable[[DataFrame], DataFrame] = lambda df: df
) -> FeedLayout:
    """Return the layout of a feed with its columns `named`, or refuse a table that is not what the settings say."""
    df = named(_out_of_envelope(df, config.keys) if settings.format == "debezium" else df)
    if not settings.format:
        return _by_hand(df, settings)
    layout = _FORMATS[settings.format](df, settings, config)
    dates = [column_of(layout.rows, settings.date_column, "date_column")] if settings.date_column else layout.dates
    sequence = [column_of(layout.rows, name, "sequence_by") for name in settings.sequence_by] or layout.sequence
    if not dates:
        raise _not_this_format(settings.format, "the time of each change")
    times = dates if layout.deletion_rank < 1 else []  # they settle what the tool's sequence leaves open
    return replace(layout, dates=dates, sequence=list(dict.fromkeys([*sequence, *times])), others=layout.bookkeeping)


def recognised_feed(df: DataFrame, config: Config) -> tuple[FeedSettings, FeedLayout] | None:
    """Return the settings and the layout of a table that one of the tools has written."""
    names = set(df.columns)
    signs: dict[FeedFormat, bool] = {
        "delta": _CHANGE_TYPE in names,
        "fivetran": any(name.lower().startswith("_fivetran_") for name in names),
        "airbyte": any(name.lower().startswith("_ab_cdc_") for name in names),
        "debezium": bool({"__op", "__deleted", "payload"} & names) or {"op", "after", "source"} <= names,
        "dms": "Op" in names,
    }
    for name in (name for name, has_sign in signs.items() if has_sign):
        with suppress(RefusalError):
            layout = feed_layout(df, FeedSettings(format=name), config)
            return FeedSettings(format=name, date_column=layout.dates[0] if name == "dms" else None), layout
    return None


def _by_hand(df: DataFrame, settings: FeedSettings) -> FeedLayout:
    dates = [column_of(df, str(settings.date_column), "date_column")]
    sequence = [column_of(df, name, "sequence_by") for name in settings.sequence_by]
    operation = settings.delete_column and column_of(df, settings.delete_column, "delete_column")
    if operation and types_of(df)[operation] == "string":  # the alphabet says nothing of the order of operations
        sequence = [name for name in sequence if name != operation] or dates
    befores = [*marks_of(settings.before_values), _PREIMAGE] if settings.delete_values else []
    rank = -1 if operation == _CHANGE_TYPE else 0
    return FeedLayout(df, dates, sequence, operation, marks_of(settings.delete_values), befores, deletion_rank=rank)


def _debezium(df: DataFrame, settings: FeedSettings, config: Config) -> FeedLayout:
    """Read Debezium's events as its transformation ExtractNewRecordState flattens them."""
    prefixed = [name for name in df.columns if name.startswith("__")]
    pool = prefixed or [name for name in df.columns if name not in config.named_columns]

    def found(*names: str) -> list[str]:
        return [own for name in names if (own := spelling_of(name, pool))]

    operation = next(iter(found("op", "deleted")), None)
    if operation is None:
        raise _not_this_format("debezium", "op beside a struct after, or __op, or __deleted")
    dates = [*found(*(f"source_{name}" for name in _DEBEZIUM_TIMES))[:1], *found(*_DEBEZIUM_TIMES)[:1]]
    sequence = [own for name in _DEBEZIUM_POSITIONS for own in found(f"source_{name}", name)[:1]]
    # A tombstone repeats a deletion and has no fields of its own, and a message changes no row.
    is_tombstone = reduce(and_, [col(name).isNull() for name in (operation, *dates)])
    df = df.where(~is_tombstone & (as_mark(col(operation)) != "m"))
    types, declared = types_of(df), {spelling_of(name, df.columns): kind for name, kind in config.types.items()}
    units = {
        n: kind for n, kind in declared.items() if n and kind in ("date", "timestamp") and types[n].endswith("int")
    }
    layout = FeedLayout(df, dates, sequence, operation, others=prefixed, time_units=units)
    return replace(layout, deletes=["d"], befores=["b"], writes=["c", "r", "u"]) if found("op") else layout


def _out_of_envelope(df: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Flatten Debezium's events, unless they are flat. A deleted row is in `before`, and every other in `after`."""
    df = df.select("payload.*") if "after" in _fields(df, "payload") else df
    if not _fields(df, "after") or "op" not in df.columns:
        return df
    before, after, source = (_fields(df, name) for name in ("before", "after", "source"))

    def value(name: str) -> Column:
        now = F.col("after")[name]
        return F.when(F.col("op") == "d", F.col("before")[name]).otherwise(now) if name in before else now

    own = [F.col(name).alias(f"__{name}") for name in ("op", *_DEBEZIUM_TIMES) if name in df.columns]
    own += [F.col("source")[n].alias(f"__source_{n}") for n in (*_DEBEZIUM_POSITIONS, *_DEBEZIUM_TIMES) if n in source]
    old_keys = {name: f"__before_{name}" for name in before if name in after and spelling_of(name, keys)}
    own += [F.col("before")[name].alias(alias) for name, alias in old_keys.items()]
    return _with_old_keys(df.select(*[value(name).alias(name) for name in after], *own), old_keys, "__op")


def _dms(df: DataFrame, settings: FeedSettings, config: Config) -> FeedLayout:
    """Read what AWS DMS writes to S3. The files of a full load have no Op, unless the endpoint asks for it."""
    operation = spelling_of("Op", df.columns)
    df, operation = (df, operation) if operation else (df.withColumn("Op", F.lit(None).cast("string")), "Op")
    sequence = [name for name in df.columns if re.search("(change|transact)_seq", name_form(name))]
    images = {own: name for name in df.columns if name[:3] == "BI_" and (own := spelling_of(name[3:], df.columns))}
    old_keys = {name: image for name, image in images.items() if spelling_of(name, config.keys)}
    dates = [] if settings.date_column else _time_of_dms(df.drop(operation, *sequence, *images.values()), config)
    rows = _with_old_keys(df, old_keys, operation)
    return FeedLayout(rows, dates, sequence, operation, ["d"], ["b"], ["", "i", "u"], others=list(images.values()))


def _time_of_dms(df: DataFrame, config: Config) -> list[str]:
    """Find the column that TimestampColumnName adds. It is the first, or else the only one with a time in each row."""
    kinds = ("string", "timestamp", "timestamp_ntz")
    names = [name for name, kind in types_of(df).items() if kind in kinds and name not in config.named_columns]
    sample = df.select(*[col(name).cast("string") for name in names]).take(_ROWS_SAMPLED) if names else []
    times = [
        name
        for at, name in enumerate(names)
        if all(":" in (row[at] or "") and re.match(ISO_TIME, row[at]) for row in sample)
    ]
    return times[:1] if len(times) == 1 or times[:1] == df.columns[:1] else []


def _delta(df: DataFrame, settings: FeedSettings, config: Config) -> FeedLayout:
    """Read the saved rows of a change data feed. An overwrite deletes a row and inserts it again in one version."""
    needed = (_CHANGE_TYPE, "_commit_version", "_commit_timestamp")
    if not all(spelling_of(name, df.columns) for name in needed):
        raise RefusalError([refused("feed_not_change_data")])
    operation, version, time = (str(spelling_of(name, df.columns)) for name in needed)
    return FeedLayout(df, [time], [version], operation, ["delete"], [_PREIMAGE], ["insert", "update_postimage"], -1)


def _airbyte(df: DataFrame, settings: FeedSettings, config: Config) -> FeedLayout:
    """Read a stream that Airbyte appends to."""

    def found(*names: str) -> list[str]:
        return [own for name in names if (own := spelling_of(name, df.columns))]

    df = df.drop(*found("_airbyte_loaded_at"))  # it is filled in later
    return FeedLayout(
        df,
        dates=[*found("_ab_cdc_updated_at"), *found("_airbyte_extracted_at", "_airbyte_emitted_at")[:1]],
        sequence=found(*(f"_ab_cdc_{name}" for name in _AIRBYTE_POSITIONS)),
        operation=next(iter(found("_ab_cdc_deleted_at")), None),
        others=[name for name in df.columns if name.lower().startswith(("_ab_", "_airbyte_"))],
        report=next(iter(found("_airbyte_meta")), None),
    )


def _fivetran(df: DataFrame, settings: FeedSettings, config: Config) -> FeedLayout:
    """Read a table in Fivetran's history mode, or in its soft delete mode, which keeps only each study's last row."""
    own = {
        name.lower().removeprefix("_fivetran_"): name for name in df.columns if name.lower().startswith("_fivetran_")
    }
    if not {"start", "end", "active"} <= own.keys():
        if "synced" not in own:
            raise _not_this_format("fivetran", "_fivetran_synced")
        others = list(own.values())
        return FeedLayout(
            df, [own["synced"]], [], own.get("deleted"), others=others, keeps_rows=False, keeps_past=False
        )
    # A version ends a millisecond before the next one starts. So each ends in a deletion, which a next one undoes.
    start, end, types = own["start"], own["end"], types_of(df)
    ends = stored_time(col(end), types[end]).clock
    rewritten = [own[name] for name in ("active", "synced") if name in own]
    ended = df.where(~is_marked(own["active"], types[own["active"]]) & (F.year(ends) < 9999)).drop(*rewritten)
    deletions = ended.withColumn(end, ends + F.expr("INTERVAL 1 MILLISECOND"))
    rows = df.drop(*rewritten).withColumn(end, F.lit(None).cast("timestamp_ntz")).union(deletions)
    return FeedLayout(rows, [end, start], [start], end, deletion_rank=1, others=list(own.values()), keeps_rows=False)


def _with_old_keys(df: DataFrame, old_keys: Mapping[str, str], operation: str) -> DataFrame:
    """Add a row with the operation `b` and the old key for each update that changes a study's key."""
    if not old_keys:
        return df
    moves = [col(old).isNotNull() & (col(old) != col(key)) for key, old in old_keys.items()]
    before = {key: F.coalesce(col(old), col(key)) for key, old in old_keys.items()} | {operation: F.lit("b")}
    moved = df.where((as_mark(col(operation)) == "u") & reduce(or_, moves))
    return df.union(moved.select(*[before.get(name, col(name)).alias(name) for name in df.columns]))


def _fields(df: DataFrame, name: str) -> list[str]:
    kind = df.schema[name].dataType if name in df.columns else None
    return kind.names if isinstance(kind, T.StructType) else []


def _not_this_format(name: str, lacking: str) -> RefusalError:
    return RefusalError([refused("feed_not_this_format", format=name, lacking=lacking)])


_FORMATS: dict[str, Callable[[DataFrame, FeedSettings, Config], FeedLayout]] = {
    "debezium": _debezium,
    "dms": _dms,
    "delta": _delta,
    "airbyte": _airbyte,
    "fivetran": _fivetran,
}
