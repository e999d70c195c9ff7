"""Names and fills the history's own columns, and refers safely to users' columns."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.core.grain import Grain, Point, micros_of, moment_in
from clinical_scd2.core.types import decimal_digits

START = "effective_start_date"
END = "effective_end_date"
START_AT = "effective_start_timestamp"
END_AT = "effective_end_timestamp"
ACTIVE = "is_active_flag"
UPDATED = "etl_updated_timestamp"
METADATA = {START: "date", END: "date", ACTIVE: "int", UPDATED: "timestamp"}
OPEN_END = date(9999, 12, 31)
DAWN = date(1, 1, 1)

# Working columns. A master may not use the prefix.
RESERVED_PREFIX = "_scd2_"
DAY = "_scd2_day"
MOMENT = "_scd2_moment"
PRESENT = "_scd2_present"
BASELINE_LEAD = timedelta(days=100)
TEXT = T.StringType()
_NESTED = ("map<", "array<", "struct<", "variant")
_PLAIN_TYPES = {
    kind.simpleString(): kind
    for kind in (TEXT, T.BinaryType(), T.BooleanType(), T.IntegerType(), T.LongType(), T.DoubleType(), T.DateType())
}

# Spark's JSON escapes a control character in capitals, and Sail's does not. Escaped backslashes are set aside first.
_ESCAPES = [(rf"\u{code:04x}", rf"\u{code:04X}") for code in (11, 14, 15, *range(26, 32))]
JSON_RESPELLINGS = [("\\\\", "\x01"), *_ESCAPES, ("\x01", "\\\\")]


class Axis(NamedTuple):
    """The columns that place a row in time. The dates are always there, and the last of each kind gives the order."""

    points: tuple[str, ...]  # of a dated row
    starts: tuple[str, ...]  # of a version
    ends: tuple[str, ...]
    types: tuple[str, ...]

    @staticmethod
    def of(grain: Grain) -> "Axis":
        return MOMENTS if grain.has_times else DAYS

    @property
    def point(self) -> str:
        return self.points[-1]

    @property
    def start(self) -> str:
        return self.starts[-1]

    @property
    def end(self) -> str:
        return self.ends[-1]

    @property
    def fields(self) -> dict[str, str]:
        return dict(zip(self.points, self.types, strict=True))

    @property
    def bounds(self) -> dict[str, str]:
        """Return a version's starts and ends, with their types."""
        triples = zip(self.starts, self.ends, self.types, strict=True)
        return {name: kind for start, end, kind in triples for name in (start, end)}

    @property
    def metadata(self) -> dict[str, str]:
        """Return the history's own columns, with their types."""
        return self.bounds | METADATA

    def limits(self, limit: date) -> list[Column]:
        """Return DAWN or OPEN_END in each of the types."""
        return [literal(Grain(kind).point(limit)) for kind in self.types]

    def daily(self, versions_df: DataFrame) -> DataFrame:
        """Return the versions that are in force at the end of some day, with their dates alone."""
        return versions_df if self == DAYS else versions_df.where(F.col(START) < F.col(END)).drop(START_AT, END_AT)


DAYS = Axis((DAY,), (START,), (END,), ("date",))
MOMENTS = Axis((DAY, MOMENT), (START, START_AT), (END, END_AT), ("date", "timestamp"))


def axis_for(point: Point) -> Axis:
    return MOMENTS if moment_in(point) else DAYS


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def col(name: str) -> Column:
    """Return the column called `name`, whatever dots or quotes it holds."""
    return F.col(quoted(name))


def cols(names: Iterable[str]) -> list[Column]:
    return [col(name) for name in names]


def day(value: date) -> Column:
    return F.lit(value.isoformat()).cast(T.DateType())


def moment(value: datetime) -> Column:
    """Return the instant `value`, whatever the zones of Python and the session."""
    return F.lit(value.astimezone().isoformat()).cast("timestamp")


def literal(point: Point) -> Column:
    at = moment_in(point)
    return F.timestamp_micros(F.lit(micros_of(at))) if at else day(point)


def unpacked(df: DataFrame, record: Column) -> DataFrame:
    """Return the fields of the struct `record` as columns.

    After `select("record.*")`, Spark would rewrite each condition on them once for every subset of the fields.
    """
    return df.select(F.inline(F.array(record)))


def exploded(types: Mapping[str, str], rows: Sequence[Sequence[Column]]) -> Column:
    """Return a column that makes several rows of each one. Sail needs them cast to one type, nullability included."""
    row_type = f"struct<{','.join(f'{name}:{kind}' for name, kind in types.items())}>"
    structs = [F.struct(*[value.alias(name) for name, value in zip(types, row, strict=True)]) for row in rows]
    return F.inline(F.array(*[struct.cast(row_type) for struct in structs]))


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


@cache
def data_type(kind: str) -> T.DataType | str:
    """Return a type to cast to. A common one needs no parsing in the engine, which in Sail leaks memory each time."""
    if digits := decimal_digits(kind):
        return T.DecimalType(*digits)
    return T.ArrayType(T.StringType()) if kind == "array<string>" else _PLAIN_TYPES.get(kind, kind)


def null_of(kind: str) -> Column:
    return F.lit(None).cast(data_type(kind))


def is_comparable(spark_type: str) -> bool:
    """Tell whether values of a type can be compared and hashed as they are."""
    return not spark_type.startswith((*_NESTED, "double", "float"))


def comparable(value: Column, spark_type: str) -> Column:
    """Return `value` in a form that Spark can compare and hash without confusing NULLs inside it."""
    if spark_type.startswith("map<"):
        value = F.array_sort(F.transform(F.map_entries(value), lambda entry: F.to_json(entry)))
    if spark_type.startswith(_NESTED):
        text = F.to_json(value, {"timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSSXXX", "timeZone": "UTC"})
        for old, new in JSON_RESPELLINGS:
            text = F.replace(text, F.lit(old), F.lit(new))
        return text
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


def holds_on(on: Point) -> Column:
    """Tell whether a version is in force at a moment, or at a day's end. An open one is so on 9999-12-31 too."""
    if moment_in(on):
        return (F.col(START_AT) <= literal(on)) & ((literal(on) < F.col(END_AT)) | (F.col(END) == day(OPEN_END)))
    return in_force(day(min(on, OPEN_END.replace(day=30))))


def opened(master_df: DataFrame, start: date, now: datetime) -> DataFrame:
    """Return each row as an open, active version from `start`."""
    return _with_metadata(master_df, {START: day(start), END: day(OPEN_END)}, now)


def as_source(states_df: DataFrame, now: datetime, axis: Axis = DAYS) -> DataFrame:
    """Return dated rows as source rows. A study's absence is a row that ends where it starts."""
    bounds: dict[str, Column] = {}
    for point, start, end, never in zip(axis.points, axis.starts, axis.ends, axis.limits(OPEN_END), strict=True):
        bounds |= {start: F.col(point), end: F.when(F.col(PRESENT), never).otherwise(F.col(point))}
    return _with_metadata(states_df, bounds, now)


def _with_metadata(df: DataFrame, bounds: dict[str, Column], now: datetime) -> DataFrame:
    metadata = bounds | {ACTIVE: active_flag(bounds[END]), UPDATED: moment(now)}
    return df.select(*cols(master_columns(df)), *[value.alias(name) for name, value in metadata.items()])
