"""A checksum for each day of a table of dated rows. What earlier runs found spares most of the reading."""

import datetime as dt
import logging
from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel, ValidationError
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.location import make_folder
from clinical_scd2.frames.columns import DAY, cols, day, types_of
from clinical_scd2.intake.context import Intake
from clinical_scd2.intake.master.candidates import content_id
from clinical_scd2.storage.logs.commits import TableCommit

log = logging.getLogger(__name__)
ROW_HASH = "_scd2_row_hash"


class DayChecksums(BaseModel):
    """Kept under `runs/`. Without it, the whole table is simply read again."""

    settings: str = ""
    commit: tuple[int, dt.datetime] | None = None  # the version that was surveyed, and its time
    checksums: dict[dt.date | None, str] = {}  # None stands for the rows without a date
    files: dict[dt.date | None, str] = {}  # a checksum of which file holds which study


def daily_checksums(
    intake: Intake, rows_df: DataFrame, dated: str, commits: Sequence[TableCommit], unhashed: Sequence[str] = ()
) -> dict[dt.date | None, str]:
    """`rows_df` has DAY, made of the column `dated`, and ROW_HASH, made of all columns but the `unhashed`.

    If it is a Delta table's, it is the version of the last of `commits`.
    """
    config, logged = intake.config, [(commit.version, commit.at) for commit in commits]
    kept = intake.workspace.folder.parent / f"master-days{f'-{content_id(unhashed)}' if unhashed else ''}.json"
    settings = content_id(config.master, dated, config.timezone, types_of(rows_df))
    now, before = DayChecksums(settings=settings, commit=logged[-1] if logged else None), DayChecksums()
    with suppress(OSError, ValidationError):
        before = DayChecksums.model_validate_json(kept.read_bytes())
    since = commits[logged.index(before.commit) + 1 :] if before.commit in logged else None
    if since is None or before.settings != settings or not all(commit.keeps_columns for commit in since):
        before = DayChecksums()
    elif not any(commit.changes_data for commit in since):
        return before.checksums

    now.files = _files(intake, rows_df) if commits else {}
    now.checksums = {
        each: before.checksums[each] for each, files in now.files.items() if before.files.get(each) == files
    }
    unread = now.files.keys() - now.checksums.keys()
    if not now.checksums or None in unread:
        log.info("Reading all of %s for new and late rows ...", config.master)
        now.checksums = _sums(rows_df.select(DAY, ROW_HASH).distinct(), F.col(ROW_HASH))
    elif days := sorted(filter(None, unread)):
        log.info("Reading the rows of %s from %s to %s ...", config.master, days[0], days[-1])
        rewritten = rows_df.where(F.col(DAY).isin(*map(day, days)))
        now.checksums |= _sums(rewritten.select(DAY, ROW_HASH).distinct(), F.col(ROW_HASH))
    if None not in now.checksums:
        with suppress(OSError):
            make_folder(kept.parent)
            kept.write_text(now.model_dump_json(), encoding="utf-8")
    return now.checksums


def _files(intake: Intake, rows_df: DataFrame) -> dict[dt.date | None, str]:
    """Delta never changes a file, so a day whose studies are in the same files is the same. This reads few columns."""
    if intake.store.tables.engine == "spark":
        with suppress(AnalysisException):  # not every kind of table tells its files
            return _sums(rows_df, F.xxhash64("_metadata.file_path", *cols(intake.config.keys)))
    return {}


def _sums(rows_df: DataFrame, hashed: Column) -> dict[dt.date | None, str]:
    sums = rows_df.groupBy(DAY).agg(F.count("*"), F.sum(hashed.cast("decimal(38,0)"))).collect()
    return {each: content_id(count, total) for each, count, total in sums}
