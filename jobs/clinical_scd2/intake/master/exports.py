"""Exports of the master as candidate states."""

import datetime as dt
import hashlib
import logging
from dataclasses import replace
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, about, refused
from clinical_scd2.core.text import name_form
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.conversion import can_convert, conformed, is_lost
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.candidates import CONTENT, ROW, Candidate, content_id
from clinical_scd2.ledger.master_records import State
from clinical_scd2.readers.export.read import stage_export
from clinical_scd2.readers.files import cannot_open
from clinical_scd2.readers.names import date_in_name
from clinical_scd2.storage.files import read_parquet
from clinical_scd2.wording.findings import RefusalError, refusal

log = logging.getLogger(__name__)
_OUTER_SPACE = "^[\\s\u00a0\u200b\ufeff]+|[\\s\u00a0\u200b\ufeff]+$"


def export_candidates(context: Context) -> tuple[list[Candidate], Taken]:
    """The exports that the ledger lacks, and what reading them has found."""
    spec, base, declared = context.spec, context.base, _declared_types(context)
    dated, findings = _dated_files(context)
    candidates = []
    parquet: dict[str, DataFrame] = {}
    staged: dict[tuple[tuple[str, str], ...], list[Path]] = {}
    labels: list[str] = []
    for done, (day, path, sha256) in enumerate(dated):
        if done % 50 == 0:
            log.info("Reading %s (%d of %d) ...", path.name, done + 1, len(dated))
        try:
            if path.suffix.lower() in (".parquet", ".pq"):
                df = _parquet(context, path, declared)
                columns, place = types_of(df), None
                content = content_id(sha256, columns)
                parquet.setdefault(content, df.withColumn(CONTENT, F.lit(content)))
            else:
                target = context.workspace.new_path("export")
                export = stage_export(path, target, len(labels), spec, base.columns | declared)
                columns, place = export.columns, export.place
                findings += about(path.name, export.findings)
                content = content_id(sha256, columns, spec.encoding, spec.decimal_mark, spec.date_order)
                if content not in labels:
                    labels.append(content)
                    staged.setdefault(tuple(columns.items()), []).append(target)
        except RefusalError as error:
            findings += error.findings
            continue
        held = base.latest_states.get((day, "export"))
        if not (held and held.content == content and not base.is_retracted(held.id)):
            state = State(date=day, origin="export", name=path.name, content=content, sha256=sha256)
            candidates.append(Candidate(state, columns, parquet.get(content), place))
    scans = {layout: _typed(context, paths, dict(layout), labels) for layout, paths in staged.items()}
    candidates = [replace(each, rows=scans[tuple(each.columns.items())]) if each.place else each for each in candidates]
    return candidates, Taken(findings=findings)


def _declared_types(context: Context) -> dict[str, str]:
    """The master table's types, else those of [types]."""
    declared = dict(zip(context.spelled(context.spec.types), context.spec.types.values(), strict=True))
    if context.store.tables.exists(context.spec.master):
        master = context.store.tables.read(context.spec.master)
        told = types_of(master.toDF(*context.spelled(master.columns)))
        forms = set(map(name_form, told))
        return {name: kind for name, kind in declared.items() if name_form(name) not in forms} | told
    return declared


def _dated_files(context: Context) -> tuple[list[tuple[dt.date, Path, str]], list[Finding]]:
    """Oldest first. Of different files for one date none is taken, since nothing says which is the later."""
    by_date: dict[dt.date, dict[str, Path]] = {}
    findings = []
    for path in context.request.files:
        try:
            sha256 = _sha256(path)
            day = context.request.date or date_in_name(path.name, context.spec.date_order) or context.today
            if faults := context.date_findings(day):
                raise refusal(path.name, faults)
            by_date.setdefault(day, {})[sha256] = path
        except RefusalError as error:
            findings += error.findings
    for day, files in by_date.items():
        for path in files.values() if len(files) > 1 else ():
            findings += about(path.name, [refused("exports-share-date", files=len(files), day=day)])
    single = [(day, files) for day, files in sorted(by_date.items()) if len(files) == 1]
    return [(day, path, sha256) for day, files in single for sha256, path in files.items()], findings


def _sha256(path: Path) -> str:
    """Of a file, or of the parts in a Parquet folder."""
    is_folder = path.is_dir() and path.suffix.lower() == ".parquet"
    digests = []
    try:
        for part in sorted(path.rglob("[!_.]*.parquet")) if is_folder else [path]:
            with part.open("rb") as stream:
                digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    except OSError as error:
        raise cannot_open(path, error) from None
    return hashlib.sha256("".join(digests).encode()).hexdigest() if is_folder else digests[0]


def _typed(context: Context, paths: list[Path], columns: dict[str, str], labels: list[str]) -> DataFrame:
    """All staged files of one layout in one scan, so that the plan does not grow with their number."""
    fields = ", ".join(["label int", "row bigint", *(f"c{at} string" for at in range(len(columns)))])
    content = F.get(F.split(F.lit(",".join(labels)), ","), F.col("label"))
    values = [F.col(f"c{at}").cast(kind).alias(name) for at, (name, kind) in enumerate(columns.items())]
    return read_parquet(context.store.spark, *paths, schema=fields).select(
        *values, content.alias(CONTENT), F.col("row").alias(ROW)
    )


def _parquet(context: Context, path: Path, declared: dict[str, str]) -> DataFrame:
    """A copy of the file's rows, in the declared types where there are any, with its text keys trimmed."""
    try:
        df = read_parquet(context.store.spark, path.absolute())
        df = df.toDF(*context.spelled(name.strip() for name in df.columns))
        own = types_of(df)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise refusal(path.name, [refused("not-parquet", cause=cause)]) from None
    text_keys = [key for key in context.spec.keys if own.get(key) == "string"]
    df = df.withColumns({key: F.regexp_replace(col(key), _OUTER_SPACE, "") for key in text_keys}) if text_keys else df
    wanted = {name: declared.get(name, kind) for name, kind in own.items()}
    findings = []
    for name in (name for name in own if own[name] != wanted[name]):
        lost = is_lost(col(name), own[name], wanted[name]) if can_convert(own[name], wanted[name]) else F.lit(True)
        for (value,) in df.where(col(name).isNotNull() & lost).select(col(name).cast("string")).take(1):
            findings.append(refused("value-does-not-fit", name, value=value, type=wanted[name]))
    if findings:
        raise refusal(path.name, findings)
    return conformed(df, wanted)
