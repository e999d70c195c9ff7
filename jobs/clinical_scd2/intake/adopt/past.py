"""Takes in another tool's Type 2 table as the master's past."""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import noted, refused
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.text import name_form, nearest
from clinical_scd2.frames.columns import DAY, METADATA, PRESENT, col, cols, type_of, types_of
from clinical_scd2.frames.joins import union_all
from clinical_scd2.intake.adopt import foreign
from clinical_scd2.intake.adopt.today import join_master
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.request import Adoption
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.master_records import Content, Difference, State
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.ledger.rows import master_rows, tombstones
from clinical_scd2.wording.findings import refusal

_BOOKKEEPING = re.compile(
    r"dbt_.*|dlt_.*|_?scd2?_.*|etl_.*|(is_)?(current|active|latest)_(flag|ind|row|record|version)|is_current|(row|record)_hash"
)
_FAULTS_NAMED = 20


def adopt(context: Context) -> Taken:
    adoption, tables, spec = context.request.adoption, context.store.tables, context.spec
    assert adoption is not None
    if context.is_repeat:
        return Taken()
    if context.base.commits:
        raise _refused(adoption, "adopt-has-history")
    if not re.fullmatch(r"[\w.-]+", adoption.table) or not tables.exists(adoption.table):
        raise _refused(adoption, "adopt-no-table", table=tables.describe(adoption.table))
    old = tables.read(adoption.table)
    old = old.toDF(*context.spelled(old.columns))
    start, end, *dropped = (_column(adoption, old, name) for name in (adoption.start, adoption.end, *adoption.drop))
    columns = _master_columns(context, old, {start, end, *dropped})
    for name in (*spec.keys, *(() if spec.compares_all else spec.compare_cols)):
        _column(adoption, old.select(*cols(columns)), name)
    if "dbt_is_deleted" in old.columns:  # dbt's row for a gap
        old = old.where(~F.lower(F.col("dbt_is_deleted").cast("string")).eqNullSafe("true"))

    versions = _checked_versions(context, adoption, old.distinct(), start, end)
    dated = context.workspace.save("adopted", foreign.dated_rows(versions, spec.keys, list(columns), context.today))
    past = _states(context, adoption, context.workspace.read(dated), columns)
    past += Taken(findings=[noted("adopt-left-out", columns=[name for name in old.columns if name not in columns])])
    is_open = F.col(foreign.UNTIL).isNull() | (F.col(foreign.UNTIL) > F.lit(context.today))
    return past + join_master(context.after(past), adoption, versions.where(is_open).select(*cols(columns)))


def _column(adoption: Adoption, df: DataFrame, name: str) -> str:
    matches = [column for column in df.columns if column.lower() == name.lower()]
    if not matches:
        raise _refused(adoption, "adopt-no-column", column=name, nearest=nearest(name, df.columns))
    return matches[0]


def _master_columns(context: Context, old: DataFrame, left_out: set[str]) -> dict[str, str]:
    """The master table tells which columns are data. Without one, the usual names of bookkeeping do."""
    tables, spec = context.store.tables, context.spec
    if tables.exists(spec.master):
        known = set(map(name_form, tables.read(spec.master).columns))
        left_out |= {name for name in old.columns if name_form(name) not in known}
    else:
        left_out |= {name for name in old.columns if _BOOKKEEPING.fullmatch(name_form(name))} - set(spec.named_columns)
    left_out |= {name for name in old.columns if name.lower() in METADATA}
    return {name: kind for name, kind in types_of(old).items() if name not in left_out}


def _checked_versions(context: Context, adoption: Adoption, old: DataFrame, start: str, end: str) -> DataFrame:
    keys = context.spec.keys
    for name in (start, end):
        if type_of(old, name) not in ("date", "timestamp", "timestamp_ntz", "string"):
            raise _refused(adoption, "adopt-not-dates", column=name, type=type_of(old, name))
    versions = foreign.with_days(old, keys, start, end, context.spec.timezone, context.today)
    faulty = versions.where(F.col(foreign.FAULT).isNotNull()).orderBy(*cols(keys), foreign.FROM)
    found = faulty.select(*cols(keys), col(start).cast("string"), foreign.FAULT).take(_FAULTS_NAMED)
    if found:
        faults = [refused(fault, study=key, since=since) for *key, since, fault in found]
        raise refusal(adoption.table, faults)

    if adoption.end_inclusive is None:
        gap = F.col(foreign.GAP)
        touching, a_day_apart = versions.agg(F.count_if(gap == 0), F.count_if(gap == 1)).collect()[0]
        if a_day_apart and not touching:
            raise _refused(adoption, "adopt-ends-unclear", column=end)
    return versions.withColumn(foreign.UNTIL, F.date_add(foreign.UNTIL, 1)) if adoption.end_inclusive else versions


def _states(context: Context, adoption: Adoption, rows: DataFrame, columns: dict[str, str]) -> Taken:
    """One state for each day on which the table changed. Its rows already are the differences."""
    inputs, prefix = Inputs(), new_id()
    leaves = ~F.col(PRESENT)
    days = rows.groupBy(DAY).agg(F.count("*"), F.count_if(foreign.ENTERS), F.count_if(leaves)).orderBy(DAY).collect()
    if not days:
        raise _refused(adoption, "adopt-no-versions")
    if faults := context.date_findings(days[0][0]):
        raise refusal(adoption.table, faults)
    base, studies = None, 0
    for day, count, entered, left in days:
        content, studies = prefix + day.isoformat().replace("-", ""), studies + entered - left
        inputs.contents.append(Content(id=content, columns=columns, studies=studies))
        inputs.differences.append(Difference(content=content, base=base, batch=content, rows=count, removed=left))
        inputs.states.append(State(date=day, origin="adopted", name=adoption.table, content=content, base=base))
        base = content
    batch = F.concat(F.lit(prefix), F.replace(F.col(DAY).cast("string"), F.lit("-")))
    key_types = {key: columns[key] for key in context.spec.keys}
    stored = [
        master_rows(rows.where(~leaves), columns, context.spec.keys, batch),
        tombstones(rows.where(leaves), key_types, batch),
    ]
    part = context.workspace.save("master", union_all(stored))
    return Taken(inputs, [StagedFile(batches=[each.batch for each in inputs.differences], part=part)])


def _refused(adoption: Adoption, code: str, **facts: object) -> InputError:
    return refusal(adoption.table, [refused(code, **facts)])
