"""Reads a feed, which is a table of changes: a study's last row of a point holds until its next."""

import datetime as dt
from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.sections import FeedSettings
from clinical_scd2.core.findings import Finding, refusals
from clinical_scd2.frames.building import join_on
from clinical_scd2.frames.columns import DAWN, DAY, PRESENT, Axis, col, cols, day, types_of
from clinical_scd2.frames.row_hashes import CHANGE, HASH
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.columns import named
from clinical_scd2.intake.master.differences import Changes, content_rows
from clinical_scd2.intake.master.new_state import NewState, Offer, content_id
from clinical_scd2.intake.master.table.dated_rows import ROW_HASH, DatedRows, at_points, by_point, pinned_master
from clinical_scd2.intake.master.table.feed import order
from clinical_scd2.intake.master.table.feed.checks import RowChecks, vanished_rows
from clinical_scd2.intake.master.table.feed.formats import FeedLayout, feed_layout
from clinical_scd2.intake.master.table.feed.operations import survey, with_operations
from clinical_scd2.intake.master.table.source import Source, TableContent, is_read_otherwise
from clinical_scd2.intake.master.values import flag_settings, read_values, typed_texts
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.records import FeedRead, Inputs, MasterState
from clinical_scd2.storage.delta_log import TableCommit
from clinical_scd2.wording.findings import RefusalError


def open_feed(intake: Intake, settings: FeedSettings) -> Source:
    df, commits = pinned_master(intake)
    layout = feed_layout(df, settings, intake.config, partial(named, intake))
    return (Feed if layout.keeps_past else LastRows)(intake, settings, layout, commits)


class Feed(Source):
    """A point's content is named after all rows up to it. So a late row renews its point and the later ones."""

    def __init__(
        self, intake: Intake, settings: FeedSettings, layout: FeedLayout, commits: Sequence[TableCommit]
    ) -> None:
        self._name, self._keys, self._layout = str(intake.config.master), intake.config.keys, layout
        self._axis = Axis.of(intake.grain)
        self.pinned = commits[-1] if commits else None
        reads = [read for commit in intake.base.commits for read in commit.feed_reads if read.table == self._name]
        seen = {on: checksum for read in reads for on, checksum in read.days.items()}
        self._table = table = DatedRows(
            intake,
            layout.rows,
            commits,
            layout.dates,
            lambda on, checksum: seen.get(on) == checksum,
            layout.bookkeeping,
            in_utc=bool(settings.format),
        )
        now = dict.fromkeys(seen, "") | {on: sum_ for on, sum_ in table.checksums.items() if on <= intake.today}
        self._changed = {on: checksum for on, checksum in now.items() if checksum != seen.get(on)}
        if layout.keeps_rows:
            self._check(vanished_rows(intake, table, self._changed.keys() & seen))
        self.timeline = {}
        self._bases: dict[str, str | None] = {}  # the content that each is a difference from
        self._read(intake, settings)

    def _read(self, intake: Intake, settings: FeedSettings) -> None:
        """Name each point's content, and work out the changes of those that are new."""
        base, table = intake.base, self._table
        # A column that the ledger has as text is read again once [types] gives it a type.
        retyped = [base.first_name(n) for n in typed_texts(intake, table.types) if "string" in base.types_ever(n)]
        keys, flag = list(map(base.first_name, self._keys)), flag_settings(intake.header.config)
        name, before = content_id(keys, settings.identity, *flag, *sorted(retyped)), None
        for on, checksum in table.point_checksums.items():
            name = content_id(name, on, checksum)
            self.timeline[on], self._bases[name], before = TableContent(name, as_of=on), before, name
        unread = [on for on, found in self.timeline.items() if on <= intake.now and not base.holds(found.content)]
        if days := [*self._changed, *map(intake.grain.day_of, unread)]:
            rows = self._dated_rows(intake, min(days))
            self._changes = order.dated_changes(rows, self._keys, self._columns, self._axis)

    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        grain, point = intake.grain, intake.index.point
        last = max((state.as_of or point(state) for state in states), default=grain.point(dt.date.min))
        contents = {on: found.content for on, found in self.timeline.items() if on <= last}
        new = {on: content for on, content in contents.items() if not intake.index.holds(content)}
        taken = IntakeResult()
        if new:
            changes = Changes(intake, at_points(self._changes, new), self._columns)
            taken = changes.stored(list(new.values()), self._bases[new[min(new)]])
        known = intake.after(taken).index
        # A feed may begin with the deletion of studies that it never had.
        opens = min(
            (on for on, content in contents.items() if known.contents[content].studies),
            default=grain.point(dt.date.max),
        )
        states = [state for state in states if point(state) >= opens or point(state) in known.standing_states]
        return [NewState(state, known.contents[state.content].columns) for state in states], taken

    def progress(self, intake: Intake) -> IntakeResult:
        """Record the rows that now count, so that a later run can tell if one has gone."""
        counting = {state.content for state in intake.index.states}
        grain = intake.grain
        through = max(
            (on for on, seen in self.timeline.items() if seen.content in counting), default=grain.point(dt.date.min)
        )
        unfinished = {grain.day_of(on) for on in self.timeline if on > through}
        days = {on: sum_ for on, sum_ in self._changed.items() if on <= grain.day_of(through) and on not in unfinished}
        if not days:
            return IntakeResult()
        read, hashes = FeedRead(table=self._name, days=days), self._table.rows.select(DAY, ROW_HASH)
        fields = {
            "kind": F.lit("feed"),
            "batch": F.lit(read.batch),
            "effective_date": col(DAY),
            "digest": col(ROW_HASH),
        }
        rows = at_points(hashes, days).select(*[value.alias(name) for name, value in fields.items()])
        part = intake.workspace.save("feed", rows)
        return IntakeResult(Inputs(feed_reads=[read]), [StagedFile(batches=[read.batch], part=part)])

    def _dated_rows(self, intake: Intake, first_day: dt.date) -> DataFrame:
        """Check the studies that have a row from `first_day` on, and return each point's last row up to today."""
        table, layout, config, workspace = self._table, self._layout, intake.config, intake.workspace
        rows = table.rows.where(F.col(DAY) <= day(intake.today))
        unsent, findings = survey(rows, layout, table.columns, config, self._changed)
        self._check(findings)
        rows = with_operations(rows, layout, unsent)
        own = {name: kind for name, kind in types_of(rows).items() if name in table.columns}
        rows, faults = read_values(intake, rows, typed_texts(intake, own))
        self._check(faults.get("", ()))
        if first_day > min(table.checksums, default=first_day):
            recent = rows.where(F.col(DAY) >= day(first_day))
            earlier = rows.where(F.col(DAY) < day(first_day))
            rows = recent.unionByName(join_on(earlier, recent.select(*cols(self._keys)), self._keys, "left_semi"))
        # Saved, the rows are read once. Sail also fails to sort by two columns that it knows to be one.
        rows = workspace.read(workspace.save("feed-rows", order.with_places(rows, layout.sequence)))
        self._columns = {name: kind for name, kind in types_of(rows).items() if name in table.columns}
        rows, timeline = order.in_order(rows, self._keys, len(layout.sequence))
        rows = order.with_unsent_values(rows, timeline, self._keys, unsent)
        self._check(RowChecks(config, layout, self._columns, unsent).findings(rows, timeline, first_day))
        return order.last_of_each_point(rows, timeline, self._keys, self._axis).select(
            *cols(self._columns), self._axis.point, PRESENT
        )

    def _check(self, findings: Sequence[Finding]) -> None:
        if faults := refusals(findings):
            raise RefusalError(faults)
        self.warnings = [*self.warnings, *findings]


class LastRows(Feed):
    """A table that keeps only each study's last change. The past is the ledger's, and the rows go on from there."""

    def _read(self, intake: Intake, settings: FeedSettings) -> None:
        base = intake.base
        states = (each for each in base.inputs.values() if isinstance(each, MasterState) and each.name == self._name)
        self.timeline = {each.as_of: TableContent(each.content, as_of=each.as_of) for each in states if each.as_of}
        last, axis = max(self.timeline, default=None), self._axis
        before = self.timeline[last].content if last else None
        if not self._changed and not (before and is_read_otherwise(intake, before)):
            return
        rows, dawn = self._dated_rows(intake, DAWN), axis.limits(DAWN)[-1]
        if last is None and rows.groupBy(*cols(self._keys)).count().where("count > 1").isEmpty():
            # A study was there before its last change, so the first reading is one state.
            last = max((on for on in self._table.point_checksums if on <= intake.now), default=None)
        if last:
            rows = order.folded_into(rows, self._keys, last)
        if before:
            recorded = content_rows(intake, before, self._columns).withColumns({axis.point: dawn, PRESENT: F.lit(True)})
            rows = rows.unionByName(recorded)
        changes = order.dated_changes(rows, self._keys, self._columns, axis).where(F.col(axis.point) > dawn)
        self._changes = intake.workspace.read(intake.workspace.save("feed-changes", changes))
        checksum = F.sum(F.xxhash64(*cols(self._keys), HASH, CHANGE).cast("decimal(38,0)"))
        sums = {on: total for on, (total,) in by_point(self._changes, axis, checksum).items()}
        if before and last and is_read_otherwise(intake, before):
            sums.setdefault(last, 0)
        for on in sorted(sums):
            name = content_id(before, on, sums[on], self._columns, *flag_settings(intake.header.config))
            self.timeline[on], self._bases[name], before = TableContent(name, as_of=on), before, name
