"""Which columns and rows of another tool's table are the master's, and which are that tool's own."""

import re
from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.spec import kept_columns
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refused
from clinical_scd2.core.text import name_form, nearest
from clinical_scd2.frames.columns import METADATA, col, cols, types_of
from clinical_scd2.intake.context import Intake
from clinical_scd2.intake.master.columns import is_flagged
from clinical_scd2.intake.request import Adoption
from clinical_scd2.wording.findings import refusal

_BOOKKEEPING = re.compile(
    r"(dbt|dlt|scd2?|etl)_.*|(is_)?(current|active|latest)_(flag|ind|row|record|version)|is_current|(row|record)_hash"
)
_DELETED = re.compile(r"((dbt|dlt|scd2?|etl|meta|row|record|fivetran)_)?(is_?)?deleted(_(flag|ind|row|record))?")


def data_of(
    intake: Intake, adoption: Adoption, old: DataFrame, in_master: Collection[str] | None
) -> tuple[DataFrame, dict[str, str]]:
    """The rows that are versions, and the columns that are data. The master tells which, or else their names."""
    config, types = intake.config, types_of(old)
    left_out = {column_of(adoption, old, name) for name in (adoption.start, adoption.end, *adoption.drop)}
    left_out |= types.keys() - kept_columns(types, config.drop_cols)
    forms = set(map(name_form, [*config.named_columns, *(in_master or ())]))
    others = [name for name in types if name not in left_out and name_form(name) not in forms]
    flag = _deleted_flag(adoption, old, others)
    left_out |= {name for name in others if in_master is not None or _BOOKKEEPING.fullmatch(name_form(name))}
    columns = {
        name: kind for name, kind in types.items() if name not in {*left_out, flag} and name.lower() not in METADATA
    }
    for name in (*config.keys, *(() if config.compares_all else config.compare_cols)):
        column_of(adoption, old.select(*cols(columns)), name)
    if flag is None:
        return old, columns
    is_deleted = is_flagged(flag, types[flag])
    for (text,) in old.where(is_deleted.isNull()).select(col(flag).cast("string")).take(1):
        raise refused_table(adoption, "adopt_flag_unclear", column=flag, text=text)
    return old.where(~is_deleted), columns


def column_of(adoption: Adoption, df: DataFrame, name: str) -> str:
    for column in (column for column in df.columns if name_form(column) == name_form(name)):
        return column
    raise refused_table(adoption, "adopt_no_column", column=name, nearest=nearest(name, df.columns))


def refused_table(adoption: Adoption, code: str, **facts: object) -> InputError:
    return refusal(adoption.table, [refused(code, **facts)])


def _deleted_flag(adoption: Adoption, old: DataFrame, others: list[str]) -> str | None:
    """The column that marks a row as standing for a gap. dbt lets its users give it any name."""
    if adoption.deleted:
        return column_of(adoption, old, adoption.deleted)
    for name in (name for name in old.columns if name_form(name) == "dbt_is_deleted"):
        return name
    for name in (name for name in others if _DELETED.fullmatch(name_form(name))):
        return name
    texts = [name for name, kind in types_of(old).items() if name in others and kind == "string"]
    marks = [
        (F.count_if(col(name) == "True") > 0) & (F.count_if(~col(name).isin("True", "False")) == 0) for name in texts
    ]
    found = old.agg(*[mark.alias(f"c{at}") for at, mark in enumerate(marks)]).collect()[0] if marks else ()
    for name in (name for name, is_flag in zip(texts, found, strict=True) if is_flag):
        if not _BOOKKEEPING.fullmatch(name_form(name)) or "delet" in name.lower() or name.lower().startswith("dbt_"):
            raise refused_table(adoption, "adopt_flag_unnamed", column=name)
    return None
