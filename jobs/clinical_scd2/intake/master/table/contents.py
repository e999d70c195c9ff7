"""Tells which content each version of a Delta master has.

A content is named after the commit that wrote it, and retractions go by that name. But Delta cleans old commits out
of its log, a copy of a table has other commit times, and a comment is a commit too. So where the log does not show
that rows were written, they are compared with the ledger's before they get a new name.
"""

import datetime as dt
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.grain import Point
from clinical_scd2.core.location import make_folder
from clinical_scd2.frames.columns import types_of
from clinical_scd2.frames.row_hashes import row_hash
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.columns import as_master, drop_cols_of
from clinical_scd2.intake.master.differences import content_rows
from clinical_scd2.intake.master.new_state import content_id
from clinical_scd2.intake.master.table.source import TableContent, known_contents
from clinical_scd2.intake.master.values import read_values
from clinical_scd2.ledger.records import MasterState
from clinical_scd2.storage.delta_log import TableCommit
from clinical_scd2.storage.errors import is_out_of_reach

_COPIED_WITHIN = dt.timedelta(minutes=1)


class Stretch(NamedTuple):
    """A commit and the upkeep that follows it, such as OPTIMIZE. All these versions have the same rows."""

    name: str
    commits: list[TableCommit]


def stretches_of(table: str, commits: Sequence[TableCommit]) -> list[Stretch]:
    """Split a log into stretches. Ledgers hold these names, so the way that they are made must never change."""
    stretches: list[Stretch] = []
    for commit in commits:
        if not stretches or not commit.is_upkeep:
            # A table that was dropped and made again repeats its version numbers, but not their times.
            stretches.append(Stretch(content_id(table, commit.version, commit.at), []))
        stretches[-1].commits.append(commit)
    return stretches


def dated_contents(intake: Intake, stretches: Sequence[Stretch]) -> dict[Point, TableContent]:
    """Return the content that the last commit of each point has left."""
    grain, latest = intake.grain, intake.grain.last_point(intake.today)
    copied = _copied_versions(intake, stretches) if grain.has_times else set()
    last_of_point = {
        min(grain.point_at(commit.at), latest): stretch
        for stretch in stretches
        for commit in stretch.commits
        if commit.version not in copied
    }
    contents = dict(_contents(intake, stretches, {stretch.name for stretch in last_of_point.values()}))
    # Of a content's versions, time travel reaches the newest for longest.
    return {
        point: TableContent(contents[name], commits[-1].version, version_at=commits[-1].at)
        for point, (name, commits) in last_of_point.items()
        if name in contents
    }


def _copied_versions(intake: Intake, stretches: Sequence[Stretch]) -> set[int]:
    """Return the versions that a copy of the table has dated anew. They are its past, and no steps of that moment.

    They follow one another at once, and come before a version that the ledger has under another time.
    """
    commits = [commit for stretch in stretches for commit in stretch.commits]
    times = {commit.version: commit.at for commit in commits}
    states = (each for each in intake.base.latest_states.values() if each.name == intake.config.master)
    read = {(state.version, state.version_at) for state in states if state.version in times}
    moved = max((version for version, at in read if version and at != times[version]), default=0)
    return {
        commit.version
        for commit, following in pairwise(commits)
        if commit.version < moved
        and following.at - commit.at < _COPIED_WITHIN
        and (commit.version, commit.at) not in read
    }


def _contents(intake: Intake, stretches: Sequence[Stretch], wanted: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the name of each `wanted` stretch with its content, which is that name unless the ledger has another."""
    base, known, comparisons = intake.base, known_contents(intake), _Comparisons(intake)
    table = ("table", intake.config.master)
    states = [state for state in base.latest_states.values() if (state.origin, state.name) == table]
    names, recorded = {stretch.name for stretch in stretches}, {state.content for state in states}
    lost = max((state for state in states if state.content not in names), key=base.point, default=None)
    # Earlier runs have read the stretches before this one, and recorded whatever was new in them.
    reached = max((at for at, stretch in enumerate(stretches) if stretch.name in recorded), default=0)
    is_backfill = bool(base.commits) and intake.header.first_run != base.commits[-1].first_run

    earlier = lost.content if lost else None  # the content that the next stretch may merely go on with
    for at, stretch in enumerate(stretches):
        is_write = stretch.commits[0].writes_rows
        if stretch.name in known:
            earlier = stretch.name
        elif is_write:
            earlier = lost.content if lost and _may_be_retracted(intake, stretch, lost) else None
        if stretch.name not in wanted:
            continue
        if earlier != stretch.name and at < reached and not is_write and (earlier or not is_backfill):
            if earlier:
                yield stretch.name, earlier
            continue
        if earlier not in (None, stretch.name) and not comparisons.is_same(stretch, str(earlier)):
            earlier = None
        yield stretch.name, earlier or stretch.name
    comparisons.save()


def _may_be_retracted(intake: Intake, stretch: Stretch, lost: MasterState) -> bool:
    """Tell whether `stretch` has the version number of a retracted state, as it would in a copy of the table."""
    return intake.base.is_retracted(lost.id) and any(commit.version == lost.version for commit in stretch.commits)


class _Comparisons:
    """Compares versions with the ledger. The results are kept under `runs/`, and made again if that is gone."""

    def __init__(self, intake: Intake) -> None:
        self._intake, self._file = intake, intake.workspace.folder.parent / "master-versions.json"
        self._before: dict[str, bool] = {}
        self._now: dict[str, bool] = {}
        with suppress(OSError, ValueError):
            self._before = json.loads(self._file.read_bytes())

    def is_same(self, stretch: Stretch, content: str) -> bool:
        pair = f"{stretch.name} {content}"
        self._now[pair] = self._before[pair] if pair in self._before else self._compare(stretch, content)
        return self._now[pair]

    def save(self) -> None:
        if self._now != self._before:
            with suppress(OSError):
                make_folder(self._file.parent)
                self._file.write_text(json.dumps(self._now))

    def _compare(self, stretch: Stretch, content: str) -> bool:
        intake = self._intake
        commit = next((each for each in intake.base.commits if any(own.id == content for own in each.contents)), None)
        if commit is None:  # the content was skipped, so the ledger has no rows
            return False
        columns = intake.base.contents[content].columns
        try:
            df = intake.tables.read(str(intake.config.master), stretch.commits[-1].version)
            df = read_values(intake, as_master(intake, df, drop_cols_of(commit))).rows
            if types_of(df) != columns:
                return False
            checksum = _checksum(df)
        except Exception as error:
            if not is_out_of_reach(error):
                raise
            return True  # rows that cannot be read are no news
        return checksum == _checksum(content_rows(intake, content, columns))


def _checksum(df: DataFrame) -> tuple[object, ...]:
    hashes = df.select(row_hash(types_of(df)).alias("hash")).distinct()
    return tuple(hashes.agg(F.count("*"), F.sum(F.col("hash").cast("decimal(38,0)"))).collect()[0])
