"""Takes in another tool's Type 2 table as the master's past."""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError, Problem, refusal
from clinical_scd2.core.text import did_you_mean, key_text, name_form
from clinical_scd2.frames.columns import DAY, METADATA, PRESENT, col, cols, type_of, types_of
from clinical_scd2.frames.joins import union_all
from clinical_scd2.intake.adopt import foreign
from clinical_scd2.intake.adopt.today import join_master
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.request import Adoption
from clinical_scd2.ledger.records import Content, Encoding, State, new_id
from clinical_scd2.ledger.rows import master_rows, tombstones

_BOOKKEEPING = re.compile(
    r"dbt_.*|dlt_.*|_?scd2?_.*|etl_.*|(is_)?(current|active|latest)_(flag|ind|row|record|version)|is_current|(row|record)_hash"
)
_FAULTS_NAMED = 20


def adopt(draft: Draft) -> None:
    adoption, tables = draft.request.adoption, draft.store.tables
    assert adoption is not None
    if any(commit.run_id == draft.request.run_id for commit in draft.base.commits):
        return
    if draft.base.commits:
        raise _refused(adoption, "this dimension already has a history. Set `history` to a new name and adopt there.")
    if not re.fullmatch(r"[\w.-]+", adoption.table) or not tables.exists(adoption.table):
        raise _refused(adoption, f"there is no table {tables.describe(adoption.table)}. Check the name.")
    old = tables.read(adoption.table)
    old = old.toDF(*draft.spelled(old.columns))
    start, end, *dropped = (_column(adoption, old, name) for name in (adoption.start, adoption.end, *adoption.drop))
    columns = _master_columns(draft, old, {start, end, *dropped})
    for name in (*draft.spec.keys, *(() if draft.spec.compares_all else draft.spec.compare_cols)):
        _column(adoption, old.select(*cols(columns)), name)
    if "dbt_is_deleted" in old.columns:  # dbt's row for a gap
        old = old.where(~F.lower(F.col("dbt_is_deleted").cast("string")).eqNullSafe("true"))

    versions = _checked_versions(draft, adoption, old.distinct(), start, end)
    rows = draft.workspace.read(
        draft.workspace.save("adopted", foreign.dated_rows(versions, draft.spec.keys, list(columns), draft.today))
    )
    _stage(draft, adoption, rows, columns)
    is_open = F.col(foreign.UNTIL).isNull() | (F.col(foreign.UNTIL) > F.lit(draft.today))
    join_master(draft, adoption, versions.where(is_open).select(*cols(columns)))


def _column(adoption: Adoption, df: DataFrame, name: str) -> str:
    matches = [column for column in df.columns if column.lower() == name.lower()]
    if not matches:
        raise _refused(adoption, f'it has no column "{name}".{did_you_mean(name, df.columns)}')
    return matches[0]


def _master_columns(draft: Draft, old: DataFrame, left_out: set[str]) -> dict[str, str]:
    """The master table tells which columns are data. Without one, the usual names of bookkeeping do."""
    tables, spec = draft.store.tables, draft.spec
    if tables.exists(spec.master):
        known = set(map(name_form, tables.read(spec.master).columns))
        left_out |= {name for name in old.columns if name_form(name) not in known}
    else:
        left_out |= {name for name in old.columns if _BOOKKEEPING.fullmatch(name_form(name))} - set(spec.named_columns)
    left_out |= {name for name in old.columns if name.lower() in METADATA}
    draft.notes.append(f"Left out as bookkeeping: {', '.join(name for name in old.columns if name in left_out)}.")
    return {name: kind for name, kind in types_of(old).items() if name not in left_out}


def _checked_versions(draft: Draft, adoption: Adoption, old: DataFrame, start: str, end: str) -> DataFrame:
    keys = draft.spec.keys
    for name in (start, end):
        if type_of(old, name) not in ("date", "timestamp", "timestamp_ntz", "string"):
            raise _refused(adoption, f'"{name}" is {type_of(old, name)}. Name a column of dates or timestamps.')
    versions = foreign.with_days(old, keys, start, end, draft.spec.timezone, draft.today)
    faulty = versions.where(F.col(foreign.FAULT).isNotNull()).orderBy(*cols(keys), foreign.FROM)
    found = faulty.select(*cols(keys), col(start).cast("string"), foreign.FAULT).take(_FAULTS_NAMED)
    if found:
        lines = [f'the version of "{key_text(key)}" from {since} {fault}. Correct it.' for *key, since, fault in found]
        raise refusal(adoption.table, [Problem("", line) for line in lines])

    if adoption.end_inclusive is None:
        gap = F.col(foreign.GAP)
        touching, a_day_apart = versions.agg(F.count_if(gap == 0), F.count_if(gap == 1)).collect()[0]
        if a_day_apart and not touching:
            raise _refused(
                adoption,
                f'its versions start a day after "{end}" of the one before. If that is their last day, '
                "pass --end-inclusive; if these are gaps, --end-exclusive.",
            )
    return versions.withColumn(foreign.UNTIL, F.date_add(foreign.UNTIL, 1)) if adoption.end_inclusive else versions


def _stage(draft: Draft, adoption: Adoption, rows: DataFrame, columns: dict[str, str]) -> None:
    """One state for each day on which the table changed. Its rows already are the differences."""
    commit, prefix = draft.commit, new_id()
    leaves = ~F.col(PRESENT)
    days = rows.groupBy(DAY).agg(F.count("*"), F.count_if(foreign.ENTERS), F.count_if(leaves)).orderBy(DAY).collect()
    if not days:
        raise _refused(adoption, "it has no versions. Check the name.")
    if fault := draft.date_fault(days[0][0]):
        raise _refused(adoption, fault)
    base, studies = None, 0
    for day, count, entered, left in days:
        content, studies = prefix + day.isoformat().replace("-", ""), studies + entered - left
        commit.contents.append(Content(id=content, columns=columns, studies=studies))
        commit.encodings.append(Encoding(content=content, base=base, batch=content, rows=count, removed=left))
        commit.states.append(State(date=day, origin="adopted", name=adoption.table, content=content, base=base))
        base = content
    batch = F.concat(F.lit(prefix), F.replace(F.col(DAY).cast("string"), F.lit("-")))
    key_types = {key: columns[key] for key in draft.spec.keys}
    stored = [
        master_rows(rows.where(~leaves), columns, draft.spec.keys, batch),
        tombstones(rows.where(leaves), key_types, batch),
    ]
    draft.pending.parts.append(draft.workspace.save("master", union_all(stored)))


def _refused(adoption: Adoption, message: str) -> InputError:
    return refusal(adoption.table, [Problem("", message)])
