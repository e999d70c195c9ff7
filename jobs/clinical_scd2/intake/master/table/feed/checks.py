"""Finds the rows of a feed that are gone, or whose study, place or values are in doubt."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby, islice

from pyspark.sql import Column, DataFrame, Row, Window, WindowSpec
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.findings import Finding, refused, warned
from clinical_scd2.frames.building import union_all
from clinical_scd2.frames.columns import DAY, PRESENT, col, cols, day, types_of
from clinical_scd2.frames.conversion import any_as_text
from clinical_scd2.frames.row_hashes import HASH, row_hash
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.columns import drop_cols_of, has_empty
from clinical_scd2.intake.master.new_state import CONTENT
from clinical_scd2.intake.master.table.dated_rows import ROW_HASH, ROWS_NAMED, TIME, DatedRows, at_points
from clinical_scd2.intake.master.table.feed.formats import FeedLayout
from clinical_scd2.intake.master.table.feed.order import RANK, UNPLACED, form_column, place_column, unsent_column

_DOUBT, _NEXT_DAY = "_scd2_doubt", "_scd2_next_day"
_NO_KEY, _UNSENT, _TIE, _NO_PLACE, _NO_ORDER, _UNDATED, _BACKDATED = range(7)  # the gravest first
_EPOCH = dt.date(1970, 1, 1)  # where a time of 0 falls, or the day before it
_ROWS_COMPARED = 200


def vanished_rows(intake: Intake, table: DatedRows, days: Collection[dt.date]) -> list[Finding]:
    """Refuse a feed that lacks a row that was read for one of `days`, and so was rewritten."""
    if not days:
        return []
    # A day's newest read lists all its rows, hashed without the columns that were dropped at the time.
    newest = {
        day: (drop_cols_of(commit), read.batch)
        for commit in intake.base.commits
        for read in commit.feed_reads
        for day in (read.days.keys() & days if read.table == intake.config.master else ())
    }

    def gone_under(drop_cols: frozenset[str]) -> DataFrame:
        batches = {day: batch for day, (own, batch) in newest.items() if own == drop_cols}
        read = intake.batches.rows("feed", set(batches.values())).select(
            F.col("effective_date").alias(DAY), F.col("digest").alias(ROW_HASH), "batch"
        )
        there = table.hashed(drop_cols).select(ROW_HASH)
        return at_points(read, batches).where(F.col("batch") == F.col(CONTENT)).join(there, ROW_HASH, "left_anti")

    gone = union_all(map(gone_under, {drop_cols for drop_cols, _ in newest.values()}))
    count, first, last = gone.agg(F.count_distinct(ROW_HASH), F.min(DAY), F.max(DAY)).collect()[0]
    return [refused("feed_rewritten", rows=count, first=first, last=last)] if count else []


class RowChecks:
    """Checks a feed's rows in their order. Rows that differ in no compared column are the same row, sent twice."""

    def __init__(self, config: Config, layout: FeedLayout, columns: Mapping[str, str], unsent: Sequence[str]) -> None:
        self._keys, self._layout, self._unsent = config.keys, layout, unsent
        self._compared = {name: columns[name] for name in config.compared(columns)}
        self._is_by_hand = not (config.feed and config.feed.format)

    def findings(self, rows_df: DataFrame, timeline: WindowSpec, first_day: dt.date) -> list[Finding]:
        """Refuse the rows from `first_day` on that are in doubt, or else warn where dates contradict the sequence."""
        layout, types = self._layout, types_of(rows_df)
        hashed = rows_df.withColumn(HASH, F.when(F.col(PRESENT), row_hash(self._compared)).otherwise(0))
        doubted = hashed.withColumns({_DOUBT: self._doubt(timeline, types), _NEXT_DAY: F.lead(DAY).over(timeline)})
        doubted = doubted.where(F.col(_DOUBT).isNotNull())
        # The other row of a tie may be an old one.
        new = doubted.where((F.col(DAY) >= day(first_day)) | (F.col(_DOUBT) == _TIE))
        if new.isEmpty():
            return []
        flags = list(map(unsent_column, range(len(self._unsent))))
        shown = dict.fromkeys([*self._keys, *layout.dates, *layout.sequence, layout.operation, *self._compared])
        texts = [any_as_text(col(name), types[name]).alias(name) for name in shown if name]
        forms = types.keys() & map(form_column, range(len(layout.sequence)))
        found = new.select(*texts, _DOUBT, DAY, _NEXT_DAY, *flags, *forms)
        rows = found.orderBy(_DOUBT, *cols(self._keys), DAY, *cols(layout.sequence)).take(_ROWS_COMPARED)
        gravest = [row for row in rows if (row[_DOUBT] == _BACKDATED) == (rows[0][_DOUBT] == _BACKDATED)]
        return list(islice(self._worded(gravest), ROWS_NAMED))

    def _doubt(self, timeline: WindowSpec, types: Mapping[str, str]) -> Column:
        keys, places = cols(self._keys), [F.col(place_column(at)) for at in range(len(self._layout.sequence))]

        def varies(value: Column, *within: Column | str) -> Column:
            rows = Window.partitionBy(*keys, *within)
            return F.min(value).over(rows) != F.max(value).over(rows)

        doubt = F.when(has_empty(self._keys), _NO_KEY)
        for at in range(len(self._unsent)):
            doubt = doubt.when(F.col(unsent_column(at)) & F.col(PRESENT), _UNSENT)
        if self._is_by_hand:  # a tool's snapshot comes before the changes of its own instant
            doubt = doubt.when(F.col(UNPLACED) & varies(F.col(HASH), TIME), _NO_PLACE)
        time = F.when(F.col(UNPLACED), F.col(TIME))
        doubt = doubt.when(varies(F.xxhash64(HASH, DAY), *places, RANK, time), _TIE)
        for at in (at for at in range(len(places)) if form_column(at) in types):
            within = [F.col(DAY), *places[:at]]
            doubt = doubt.when(varies(F.col(form_column(at)), *within) & varies(F.col(HASH), *within), _NO_ORDER)

        def is_later(rest: Column, place: Column) -> Column:
            following = F.lead(place).over(timeline)
            return (place > following) | ((place == following) & rest)

        is_last_of_day = F.lead(DAY).over(timeline) > F.col(DAY)
        contradiction = F.when(F.col(DAY) <= day(_EPOCH), _UNDATED).otherwise(_BACKDATED)
        return doubt.when(is_last_of_day & reduce(is_later, reversed(places), F.lit(False)), contradiction)

    def _worded(self, rows: Sequence[Row]) -> Iterator[Finding]:
        sequence = self._layout.sequence
        for (doubt, study), group in groupby(rows, lambda row: (row[_DOUBT], [row[key] for key in self._keys])):
            own = list(group)
            first = own[0]
            values = [first[name] for name in sequence]
            if doubt in (_NO_KEY, _NO_PLACE):
                empty = next(name for name in (*self._keys, *sequence) if not (first[name] or "").strip())
                code = "feed_row_lacks_key" if doubt == _NO_KEY else "feed_row_lacks_place"
                yield refused(code, study=study, column=empty, day=first[DAY])
            elif doubt == _UNSENT:
                name = next(name for at, name in enumerate(self._unsent) if first[unsent_column(at)])
                yield refused("feed_value_not_sent", study=study, column=name, day=first[DAY])
            elif doubt == _TIE:
                tied = [row for row in own if [row[name] for name in sequence] == values]
                yield self._tie(study, tied if len(tied) > 1 else own)
            elif doubt == _NO_ORDER:
                at = next((at for at in range(len(sequence)) if _differ(own, form_column(at))), 0)
                texts = list(dict.fromkeys(row[sequence[at]] for row in own))[:2]
                yield refused("feed_no_order", study=study, column=sequence[at], values=texts)
            else:
                facts = {"day": first[DAY], "later": first[_NEXT_DAY], "dated": self._layout.dates[0]}
                found, code = (refused, "feed_row_undated") if doubt == _UNDATED else (warned, "feed_backdated")
                yield found(code, study=study, columns=sequence, values=values, **facts)

    def _tie(self, study: Sequence[str], rows: Sequence[Row]) -> Finding:
        layout = self._layout
        names = dict.fromkeys([*self._compared, *layout.dates, *filter(None, [layout.operation])])
        differing = [name for name in names if _differ(rows, name)] or list(layout.sequence)
        values = [rows[0][name] for name in layout.sequence]
        code = "feed_tie_of_operations" if self._is_by_hand and layout.operation in differing else "feed_tie"
        return refused(
            code, study=study, columns=layout.sequence, values=values, differing=differing, column=layout.operation
        )


def _differ(rows: Sequence[Row], name: str) -> bool:
    return len({row.asDict().get(name) for row in rows}) > 1
