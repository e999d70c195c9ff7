"""Exports of the master as candidate states."""

import datetime as dt
import hashlib
import logging
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError, Problem, refusal
from clinical_scd2.core.text import name_form
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.conversion import can_convert, conformed, is_lost
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.master.candidates import CONTENT, ROW, Candidate, Offer, content_id
from clinical_scd2.ledger.records import State
from clinical_scd2.readers.export import stage_export
from clinical_scd2.readers.files import cannot_open, date_in_name
from clinical_scd2.storage.files import read_parquet

log = logging.getLogger(__name__)
_OUTER_SPACE = "^[\\s\u00a0\u200b\ufeff]+|[\\s\u00a0\u200b\ufeff]+$"


def export_offer(draft: Draft) -> Offer:
    declared = _declared_types(draft)
    offer = Offer()
    staged: dict[tuple[tuple[str, str], ...], list[Path]] = {}
    labels: list[str] = []
    dated = _dated_files(draft)
    for done, (day, path, sha256) in enumerate(dated):
        if done % 50 == 0:
            log.info("Reading %s (%d of %d) ...", path.name, done + 1, len(dated))
        try:
            if path.suffix.lower() in (".parquet", ".pq"):
                df = _parquet(draft, path, declared)
                columns, place = types_of(df), None
                content = content_id(sha256, columns)
                if offer.frame_of(content) is None:
                    offer.frames.append((df.withColumn(CONTENT, F.lit(content)), [content]))
            else:
                target = draft.workspace.new_path("export")
                export = stage_export(path, target, len(labels), draft.spec, draft.base.columns | declared)
                columns, place = export.columns, export.place
                content = content_id(
                    sha256, columns, draft.spec.encoding, draft.spec.decimal_mark, draft.spec.date_order
                )
                if content not in labels:
                    labels.append(content)
                    staged.setdefault(tuple(columns.items()), []).append(target)
        except InputError as error:
            draft.refusals.append(str(error))
            continue
        held = draft.base.latest_states.get((day, "export"))
        if not (held and held.content == content and not draft.base.is_retracted(held.id)):
            state = State(date=day, origin="export", name=path.name, content=content, sha256=sha256)
            offer.candidates.append(Candidate(state, columns, place))
    for layout, paths in staged.items():
        contents = [each.state.content for each in offer.candidates if each.place and each.columns == dict(layout)]
        offer.frames.append((_typed(draft, paths, dict(layout), labels), contents))
    return offer


def _declared_types(draft: Draft) -> dict[str, str]:
    """The master table's types, else those of [types]."""
    declared = dict(zip(draft.spelled(draft.spec.types), draft.spec.types.values(), strict=True))
    if draft.store.tables.exists(draft.spec.master):
        master = draft.store.tables.read(draft.spec.master)
        told = types_of(master.toDF(*draft.spelled(master.columns)))
        forms = set(map(name_form, told))
        return {name: kind for name, kind in declared.items() if name_form(name) not in forms} | told
    return declared


def _dated_files(draft: Draft) -> list[tuple[dt.date, Path, str]]:
    """Oldest first. Of different files for one date none is taken, since nothing says which is the later."""
    by_date: dict[dt.date, dict[str, Path]] = {}
    for path in draft.request.files:
        try:
            sha256 = _sha256(path)
            day = draft.request.date or date_in_name(path.name, draft.spec.date_order) or draft.today
            if fault := draft.date_fault(day):
                raise refusal(path.name, [Problem("", fault)])
            by_date.setdefault(day, {})[sha256] = path
        except InputError as error:
            draft.refusals.append(str(error))
    for day, files in by_date.items():
        for path in files.values() if len(files) > 1 else ():
            remedy = "A file is the whole master on its date: put the date in each name, or load them one by one."
            draft.refuse(path.name, [Problem("", f"{len(files)} different files are dated {day}. {remedy}")])
    single = [(day, files) for day, files in sorted(by_date.items()) if len(files) == 1]
    return [(day, path, sha256) for day, files in single for sha256, path in files.items()]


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


def _typed(draft: Draft, paths: list[Path], columns: dict[str, str], labels: list[str]) -> DataFrame:
    """All staged files of one layout in one scan, so that the plan does not grow with their number."""
    fields = ", ".join(["label int", "row bigint", *(f"c{at} string" for at in range(len(columns)))])
    content = F.split(F.lit(",".join(labels)), ",")[F.col("label")]
    values = [F.col(f"c{at}").cast(kind).alias(name) for at, (name, kind) in enumerate(columns.items())]
    return read_parquet(draft.store.spark, *paths, schema=fields).select(
        *values, content.alias(CONTENT), F.col("row").alias(ROW)
    )


def _parquet(draft: Draft, path: Path, declared: dict[str, str]) -> DataFrame:
    """A copy of the file's rows, in the declared types where there are any, with its text keys trimmed."""
    try:
        df = read_parquet(draft.store.spark, path.absolute())
        df = df.toDF(*draft.spelled(name.strip() for name in df.columns))
        own = types_of(df)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise refusal(path.name, [Problem("", f"Spark cannot read it as Parquet: {cause} Export it again.")]) from None
    text_keys = [key for key in draft.spec.keys if own.get(key) == "string"]
    df = df.withColumns({key: F.regexp_replace(col(key), _OUTER_SPACE, "") for key in text_keys}) if text_keys else df
    wanted = {name: declared.get(name, kind) for name, kind in own.items()}
    problems = []
    for name in (name for name in own if own[name] != wanted[name]):
        lost = is_lost(col(name), own[name], wanted[name]) if can_convert(own[name], wanted[name]) else F.lit(True)
        for (value,) in df.where(col(name).isNotNull() & lost).select(col(name).cast("string")).take(1):
            problems.append(Problem(name, f'"{value}" does not fit {wanted[name]}. Correct it, or widen the type.'))
    if problems:
        raise refusal(path.name, problems)
    return conformed(df, wanted)
