"""Names and fills the history's own columns, and refers safely to users' columns."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

START = "effective_start_date"
END = "effective_end_date"
ACTIVE = "is_active_flag"
UPDATED = "etl_updated_timestamp"
METADATA = {START: "date", END: "date", ACTIVE: "int", UPDATED: "timestamp"}
OPEN_END = date(9999, 12, 31)
DAWN = date(1, 1, 1)

# Working columns. A master may not use the prefix.
RESERVED_PREFIX = "_scd2_"
DAY = "_scd2_day"
PRESENT = "_scd2_present"
BASELINE_LEAD = timedelta(days=100)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def col(name: str) -> Column:
    """Return the column called `name`, whatever dots or quotes it holds."""
    return F.col(quoted(name))


def cols(names: Iterable[str]) -> list[Column]:
    return [col(name) for name in names]


def day(value: date) -> Column:
    return F.lit(value.isoformat()).cast("date")


def moment(value: datetime) -> Column:
    """Return the instant `value`, whatever the zones of Python and the session."""
    return F.lit(value.astimezone().isoformat()).cast("timestamp")


def unpacked(df: DataFrame, record: Column) -> DataFrame:
    """Return the fields of the struct `record` as columns.

    After `select("record.*")`, Spark would rewrite each condition on them once for every subset of the fields.
    """
    return df.select(F.inline(F.array(record)))


def master_columns(df: DataFrame) -> list[str]:
    return [name for name in df.columns if name not in METADATA and not name.startswith(RESERVED_PREFIX)]


def types_of(df: DataFrame) -> dict[str, str]:
    return {field.name: type_text(field.dataType) for field in df.schema}


def type_of(df: DataFrame, name: str) -> str:
    return type_text(df.select(col(name)).schema[0].dataType)


def type_text(kind: T.DataType) -> str:
    """Spell a type as Spark's `simpleString` does, but with field names quoted, so that it is safe to cast to."""
    if isinstance(kind, T.StructType):
        return f"struct<{','.join(f'{quoted(field.name)}:{type_text(field.dataType)}' for field in kind)}>"
    if isinstance(kind, T.ArrayType):
        return f"array<{type_text(kind.elementType)}>"
    if isinstance(kind, T.MapType):
        return f"map<{type_text(kind.keyType)},{type_text(kind.valueType)}>"
    return "string" if isinstance(kind, T.NullType | T.CharType | T.VarcharType) else kind.simpleString()


def comparable(value: Column, spark_type: str) -> Column:
    """Return `value` in a form that Spark can compare and hash without confusing NULLs inside it."""
    if spark_type.startswith("map<"):
        value = F.array_sort(F.transform(F.map_entries(value), lambda entry: F.to_json(entry)))
    if spark_type.startswith(("map<", "array<", "struct<", "variant")):
        return F.to_json(value, {"timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSSXXX", "timeZone": "UTC"})
    return value + 0.0 if spark_type == "double" else value  # inside a struct, Sail tells -0.0 from 0.0


def field(name: str) -> str:
    """Return the name of a working column, which no column of a master can have."""
    return RESERVED_PREFIX + name


def own_name(name: str, keys: Sequence[str]) -> str:
    """Return the name of one of the log's columns, with a prefix if a key has that name too."""
    return f"log_{name}" if name in map(str.lower, keys) else name


def default_baseline(earliest: date) -> date:
    return max(earliest, date.min + BASELINE_LEAD) - BASELINE_LEAD


def active_flag(end: Column) -> Column:
    return (end == day(OPEN_END)).cast("int")


def in_force(on: Column) -> Column:
    """Tell whether a version holds on a day: from its start up to, and not including, its end."""
    return (F.col(START) <= on) & (on < F.col(END))


def opened(master_df: DataFrame, start: date, now: datetime) -> DataFrame:
    """Return each row as an open, active version from `start`."""
    return _with_metadata(master_df, day(start), day(OPEN_END), now)


def as_source(states_df: DataFrame, now: datetime) -> DataFrame:
    """Return dated rows as source rows. A study's absence is a row that ends on the day that it starts."""
    end = F.when(F.col(PRESENT), day(OPEN_END)).otherwise(F.col(DAY))
    return _with_metadata(states_df, F.col(DAY), end, now)


def _with_metadata(df: DataFrame, start: Column, end: Column, now: datetime) -> DataFrame:
    metadata = [start.alias(START), end.alias(END), active_flag(end).alias(ACTIVE), moment(now).alias(UPDATED)]
    return df.select(*cols(master_columns(df)), *metadata)
