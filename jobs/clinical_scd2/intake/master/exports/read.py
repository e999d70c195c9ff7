"""Reads exports as new states of the master."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import Finding, about, noted, refused, warned
from clinical_scd2.core.location import Location, remove_folder
from clinical_scd2.core.text import encodable, name_form, nearest
from clinical_scd2.frames.columns import data_type, types_of
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.checks.form import has_table
from clinical_scd2.intake.master.columns import check_drop_cols
from clinical_scd2.intake.master.exports.files import ExportFile, refusing_export
from clinical_scd2.intake.master.exports.parquet import dropped_columns, parquet_rows, widened
from clinical_scd2.intake.master.exports.parts import PARQUET, copy_export, is_parquet, read_in_place
from clinical_scd2.intake.master.new_state import CONTENT, ROW, NewState, Offer, content_id
from clinical_scd2.intake.master.table.take import master_types
from clinical_scd2.intake.master.values import MasterValues, flag_settings, read_values
from clinical_scd2.ledger.records import MasterState
from clinical_scd2.readers.export.read import StagedExport, stage_export
from clinical_scd2.storage.errors import writing_to
from clinical_scd2.storage.workspace import read_parquet
from clinical_scd2.wording.findings import RefusalError

log = logging.getLogger(__name__)
REMARKS_LISTED = 10


def offer_exports(intake: Intake, files: Sequence[ExportFile]) -> Offer:
    """Return as new states those of `files` that the ledger lacks, with what reading them has found."""
    config, taken, declared = intake.config, check_drop_cols(intake), _declared_types(intake)
    new_states: list[NewState] = []
    parquet: list[tuple[ExportFile, str, DataFrame, list[str]]] = []
    staged: dict[tuple[tuple[str, str], ...], list[Location]] = {}
    labels: list[str] = []
    flag = flag_settings(intake.header.config)

    def stage(path: Location) -> tuple[Location, StagedExport]:
        with writing_to(target := intake.workspace.new_path("export")):
            return target, stage_export(path, target, len(labels), config, intake.index.columns | declared)

    for done, file in enumerate(files):
        name, sha256 = encodable(file.path.name), ""
        if done % 50 == 0:
            log.info("Reading %s (%d of %d) ...", name, done + 1, len(files))
        if faults := intake.date_findings(file.date) or _time_findings(intake, file):
            taken += refusing_export(file.path, faults, day=file.date)
            continue
        copy = intake.workspace.new_path("copy") / name
        try:
            read = None if file.path.suffix.lower() in PARQUET else read_in_place(file.path, stage)
            sha256 = read[0] if read else copy_export(file.path, copy)
            if not read and is_parquet(copy):
                parquet.append((file, sha256, parquet_rows(intake, copy, declared), dropped_columns(intake, copy)))
                continue
            target, export = read[1] if read else stage(copy)
        except RefusalError as error:
            taken += refusing_export(file.path, error.findings, sha256, file.date)
        else:
            content = content_id(sha256, export.columns, config.encoding, config.decimal_mark, config.date_order, *flag)
            if content not in labels:
                labels.append(content)
                staged.setdefault(tuple(export.columns.items()), []).append(target)
            told = {"notes": export.notes, "last_studies": export.last_studies}
            state = _state(file, sha256, content).model_copy(update=told)
            new_states.append(NewState(state, export.columns, place=export.place, dropped=export.dropped))
            taken += IntakeResult(findings=about(name, _first_remarks(export.findings)))
        remove_folder(copy.parent)

    scans = {layout: _typed(intake, paths, dict(layout), labels) for layout, paths in staged.items()}
    for at, new in enumerate(new_states):
        rows, unclear = scans[tuple(new.columns.items())]
        new_states[at] = replace(new, rows=rows, faults=unclear.get(new.state.content, ()))
    new_states += _of_parquet(parquet, flag)
    taken += IntakeResult(findings=list(_unused_types(intake, new_states)))
    return [new for new in new_states if not _is_recorded(intake, new.state)], taken


def _time_findings(intake: Intake, file: ExportFile) -> list[Finding]:
    grain, point = intake.grain, intake.grain.point(file.date, file.at)
    return [refused("future_time", at=grain.text(point), timezone=grain.timezone)] if point > intake.now else []


def _state(file: ExportFile, sha256: str, content: str) -> MasterState:
    name, there = encodable(file.path.name), list(file.folder_sha256)
    return MasterState(
        date=file.date,
        at=file.at,
        origin="export",
        name=name,
        content=content,
        sha256=sha256,
        folder_sha256=there,
    )


def _is_recorded(intake: Intake, state: MasterState) -> bool:
    recorded = intake.base.latest_states.get(state.slot)
    if not recorded or recorded.content != state.content or intake.base.is_retracted(recorded.id):
        return False
    return set(state.folder_sha256) <= {recorded.sha256, *recorded.folder_sha256}  # else it outranks a new file


def _of_parquet(read: list[tuple[ExportFile, str, DataFrame, list[str]]], flag: Sequence[object]) -> Iterator[NewState]:
    frames: dict[str, DataFrame] = {}
    for (file, sha256, _, dropped), df in zip(read, widened([df for _, _, df, _ in read]), strict=True):
        content = content_id(sha256, columns := types_of(df), *flag)
        rows = frames.setdefault(content, df.withColumn(CONTENT, F.lit(content)))
        yield NewState(_state(file, sha256, content), columns, rows, dropped=dropped)


def _first_remarks(findings: Sequence[Finding]) -> list[Finding]:
    seen, first = Counter[str](), []
    for finding in findings:
        seen[finding.code] += 1
        first += [finding] if seen[finding.code] <= REMARKS_LISTED else []
    more = len(findings) - len(first)
    return [*first, noted("more_remarks", rows=more, last=findings[-1].place)] if more else first


def _unused_types(intake: Intake, new_states: Sequence[NewState]) -> Iterator[Finding]:
    """Name each column of [types] that the master has never had. That is no refusal, since it may still come."""
    config, read = intake.config, [name for each in new_states for name in each.columns]
    had = {name_form(name) for name in (*read, *(n for layout in intake.base.all_layouts for n in layout))}
    typed = set(map(name_form, config.types))
    untyped = sorted({name for name in read if name_form(name) not in typed})
    if not new_states:
        return
    for name in kept_columns(config.types, config.drop_cols):
        if name_form(name) not in had:
            near = nearest(name, untyped)
            yield (warned if near else noted)("type_unused", column=name, nearest=near)


def _declared_types(intake: Intake) -> dict[str, str]:
    """Return the master table's types, else those of [types]."""
    config = intake.config
    declared = dict(zip(intake.spelled(config.types), config.types.values(), strict=True))
    told = master_types(intake) if has_table(intake) else {}
    forms = set(map(name_form, told))
    return {name: kind for name, kind in declared.items() if name_form(name) not in forms} | told


def _typed(intake: Intake, paths: list[Location], columns: dict[str, str], labels: list[str]) -> MasterValues:
    """Read all staged files of one layout in one scan, so that the plan does not grow with their number."""
    fields = ", ".join(["label int", "row bigint", *(f"c{at} string" for at in range(len(columns)))])
    content = F.get(F.split(F.lit(",".join(labels)), ","), F.col("label")) if labels[1:] else F.lit(labels[0])
    values = [F.col(f"c{at}").cast(data_type(kind)).alias(name) for at, (name, kind) in enumerate(columns.items())]
    staged = read_parquet(intake.spark, *paths, schema=fields)
    df = staged.select(*values, content.alias(CONTENT), F.col("row").alias(ROW))
    # The reader has trimmed the keys and checked the types, which leaves only the flag.
    return read_values(intake, df, columns, is_export=True) if intake.config.delete_column else MasterValues(df, {})
