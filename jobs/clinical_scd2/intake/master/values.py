"""Reads the values of a table or a Parquet file as the master's: its keys, its [types] and its flag for deleted rows.

Exports, tables, snapshots, feeds and adopted tables all come through `read_values`, so that they agree.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import spelling_of
from clinical_scd2.core.types import FLOATS, is_numeric, scale_of
from clinical_scd2.frames.columns import PRESENT, col, types_of
from clinical_scd2.frames.conversion import any_as_text, can_convert, converted, is_lost
from clinical_scd2.frames.times import SINCE_1970, TIMES, stored_time
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.new_state import CONTENT
from clinical_scd2.ledger.rows import master_values
from clinical_scd2.readers.formats.grid import BLANKS

YES = r"^(true|t|yes|y|1|1\.0+)$"
NO = r"^(false|f|no|n|0|0\.0+||0000-00-00[ 0:.]*)$"
A_TIME = rf"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|{SINCE_1970}"
_BLANK = "[" + "".join(rf"\x{{{ord(char):x}}}" for char in BLANKS) + "]"
_WITH_DECIMAL_COMMA = r"^[-+]?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?$"


class MasterValues(NamedTuple):
    rows: DataFrame  # the frame that was given, if nothing had to change
    faults: dict[str, list[Finding]]  # by CONTENT, or under "" for rows that have none


def read_values(
    intake: Intake, df: DataFrame, wanted: Mapping[str, str] | None = None, *, is_export: bool = False
) -> MasterValues:
    """Trim the keys, give the columns their `wanted` types, and leave out the rows that are flagged as deleted.

    By default the text columns get their [types]. Rows that have PRESENT all stay, and a flag unsets that.
    """
    config, own = intake.config, types_of(df)
    if is_export and any((wanted or {}).get(key) == "string" and own.get(key) in FLOATS for key in config.keys):
        own = types_of(df := _with_steady_keys(intake, df, "bigint"))
    declared = typed_texts(intake, own) if wanted is None else wanted
    retyped = {name: kind for name, kind in declared.items() if own.get(name, kind) != kind}
    text_keys = [key for key in config.keys if own.get(key) == "string"]
    flag = spelling_of(config.delete_column, own) if config.delete_column else None
    is_deleted = is_marked(flag, own[flag], config.delete_values) if flag else F.lit(False)
    is_present = ~is_deleted & F.col(PRESENT) if PRESENT in own else ~is_deleted

    values = {name: _typed(intake, name, own[name], kind) for name, kind in retyped.items()}
    misfits = {name: is_lost & (is_present | F.lit(name in config.keys)) for name, (_, is_lost) in values.items()}
    doubts = [(name, "value_does_not_fit", is_bad) for name, is_bad in misfits.items()]
    doubts += [(flag, "flag_unclear", is_deleted.isNull())] if flag else []
    faults, has_padding = _survey(df, doubts, text_keys, retyped)

    changed = {name: value for name, (value, _) in values.items()}
    if has_padding and (is_export or not _has_padded_past(intake)):
        changed = {key: _trimmed(col(key)) for key in text_keys} | changed
    if flag and PRESENT in own:
        changed[PRESENT] = is_present
    elif flag:
        df = df.where(is_present)
    df = df.select(*[changed.get(name, col(name)).alias(name) for name in own]) if changed else df
    if not is_export:
        return MasterValues(_with_steady_keys(intake, df), faults)
    is_told = all(key in declared for key in config.keys)
    return MasterValues(df if is_told else _with_steady_keys(intake, df, "bigint"), faults)


def typed_texts(intake: Intake, types: Mapping[str, str]) -> dict[str, str]:
    """Return the text columns among `types` to which [types] gives another type. A table's other types stand."""
    declared = {spelling_of(name, types): kind for name, kind in intake.config.types.items()}
    return {name: kind for name, kind in declared.items() if name and types[name] == "string" != kind}


def flag_settings(settings: Mapping[str, object]) -> list[object]:
    """Return what says that a row is deleted, to name a content by. Without a flag it adds nothing to the name."""
    return [settings["delete_column"], settings["delete_values"]] if settings.get("delete_column") else []


def as_mark(value: Column) -> Column:
    """Return the form in which flags and operations match: any case, no outer spaces, and NULL as empty."""
    return F.coalesce(F.lower(F.trim(value.cast("string"))), F.lit(""))


def marks_of(values: Sequence[object]) -> list[str]:
    return [str(value).strip().lower() for value in values]


def is_marked(name: str, kind: str, values: Sequence[object] = ()) -> Column:
    """Tell whether a column has one of `values` or, without any, a yes or a time. NULL where that is unclear."""
    text = as_mark(col(name))
    if values:
        return text.isin(*marks_of(values))
    if kind in TIMES:
        return col(name).isNotNull()
    return F.when(text.rlike(NO), False).when(text.rlike(f"{YES}|{A_TIME}"), True)


def _typed(intake: Intake, name: str, kind: str, wanted: str) -> tuple[Column, Column]:
    """Return a column in the `wanted` type, and whether that loses its value. Empty text is NULL."""
    config, value = intake.config, col(name)
    if not can_convert(kind, wanted):
        return F.lit(None).cast(wanted), value.isNotNull()
    if kind == "string":
        value = F.when((text := _trimmed(value)) != "", text)
        if is_numeric(wanted) and config.decimal_mark == ",":
            value = F.when(text.rlike(_WITH_DECIMAL_COMMA), F.translate(text, ",.", ".")).otherwise(value)
    if wanted == "timestamp":
        time = stored_time(value, kind)
        return time.instant(config.timezone), value.isNotNull() & time.clock.isNull()
    return converted(value, kind, wanted), value.isNotNull() & is_lost(value, kind, wanted)


def _survey(
    df: DataFrame, doubts: Sequence[tuple[str, str, Column]], text_keys: Sequence[str], retyped: Mapping[str, str]
) -> tuple[dict[str, list[Finding]], bool]:
    """Find in one scan a value for each of the `doubts` that holds, and whether a key is padded."""
    if not doubts:
        return {}, bool(text_keys) and not df.where(_is_padded(text_keys)).isEmpty()
    own = types_of(df)
    examples = [F.min(F.when(is_bad, any_as_text(col(name), own[name]))) for name, _, is_bad in doubts]
    named = [each.alias(f"c{at}") for at, each in enumerate([F.count_if(_is_padded(text_keys)), *examples])]
    content = F.col(CONTENT) if CONTENT in own else F.lit("")
    found = df.withColumn(CONTENT, content).groupBy(CONTENT).agg(*named).collect()
    faults = {
        label: [
            refused(code, name, column=name, value=text, type=retyped.get(name))
            for (name, code, _), text in zip(doubts, texts, strict=True)
            if text is not None
        ]
        for label, _, *texts in found
    }
    return {label: findings for label, findings in faults.items() if findings}, any(row[1] for row in found)


def _trimmed(text: Column) -> Column:
    return F.regexp_replace(text, f"^{_BLANK}+|{_BLANK}+$", "")


def _is_padded(keys: Sequence[str]) -> Column:
    return reduce(or_, [col(key).rlike(f"^{_BLANK}|{_BLANK}$") for key in keys], F.lit(False))


def _has_padded_past(intake: Intake) -> bool:
    """Tell whether an older release stored padded keys. Trimming would now close those studies and open others."""
    base = intake.base
    batches = [each.batch for commit in base.commits if commit.format < 3 for each in commit.differences]
    texts = {key: "string" for key in intake.config.keys if base.columns.get(key) == "string"}
    if not batches or not texts:
        return False
    rows = intake.ledger_rows.rows("master", batches)
    return not rows.select(*master_values(rows, base, texts)).where(_is_padded(list(texts))).isEmpty()


def _with_steady_keys(intake: Intake, df: DataFrame, first_type: str | None = None) -> DataFrame:
    """Keep the key 1001 from turning into 1001.0, or back, since a surrogate key hashes its text.

    A key that the ledger does not have yet becomes `first_type`, if it comes as floating point.
    """
    own, stored = types_of(df), intake.index.columns
    for key in (key for key in intake.config.keys if is_numeric(own.get(key, ""))):
        kind = own[key]
        known = stored.get(key) or (first_type if kind in FLOATS else None) or kind
        wanted = known if is_numeric(known) and scale_of(known) else "bigint"
        if scale_of(wanted) != scale_of(kind) and df.where(is_lost(col(key), kind, wanted)).isEmpty():
            df = df.select(*[converted(col(key), kind, wanted).alias(key) if n == key else col(n) for n in df.columns])
    return df
