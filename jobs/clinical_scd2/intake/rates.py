"""Finds each day's rates: the ratios by which at least ten studies moved, to within the rounding of their amounts.

Each move allows a narrow range of ratios. A rate is where many ranges overlap, and few lie just beside them.
"""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Collection

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.building import apart_from, join_on
from clinical_scd2.frames.columns import DAY, unpacked
from clinical_scd2.frames.conversion import try_cast
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Revaluation, Workbook
from clinical_scd2.ledger.rows import typed_keys
from clinical_scd2.replay.cells import COLUMN
from clinical_scd2.replay.rates import NEW, OLD, master_moves
from clinical_scd2.replay.rekeys import with_families
from clinical_scd2.rules.money.model import fingerprint
from clinical_scd2.rules.rates import NOISE, Rate

FEWEST_STUDIES = 10
ADDED_WITHIN = dt.timedelta(days=180)  # a study that a workbook added to since then is no evidence of a rate
_CLEAR_MOVE = 10  # times its rounding. A smaller move fits too many ratios to be evidence of one
_BESIDE = 16  # times its own width: how near a range must be to speak against a ratio
_MOST_PEAKS = 256  # that are tried for one day and column
_MOVES_WORTH_SAVING = 50_000
_SEARCH = [DAY, COLUMN]
Search = tuple[dt.date, str]


def revaluations(intake: Intake) -> IntakeResult:
    """Search for rates wherever the states and workbooks taken in so far call for it."""
    intake = intake.with_baseline()
    index = intake.index
    if not (due := _due(index)):
        return IntakeResult()
    moves = master_moves(intake.replay, {day for day, _ in due}, sorted({column for _, column in due}))
    if sum(span.rows for span in index.master_spans if span.first_day in {day for day, _ in due}) > _MOVES_WORTH_SAVING:
        moves = intake.workspace.saved("moves", moves)
    # This first look ignores the workbooks. Where it finds nothing, as on an ordinary day, none can change that.
    likely = {(day, column) for day, column in _peaks(_ranges(moves)).select(*_SEARCH).distinct().collect()} & due
    found = _rates(intake, _without_added_to(intake, moves, likely)) if likely else {}
    records = [
        Revaluation(
            date=day,
            column=column,
            link=index.daily_links[day],
            additions=_additions(index, day, column) if (day, column) in likely else None,
            rates=tuple(sorted(found.get((day, column), ()), key=lambda rate: (-rate.studies, rate.low))),
        )
        for day, column in sorted(due)
    ]
    return IntakeResult(revaluations=records)


def _due(index: LedgerIndex) -> set[Search]:
    """Return the days and columns that were never searched, or were under other states or workbooks."""
    rows = Counter[dt.date]()
    for span in index.master_spans:
        rows[span.first_day] += span.rows

    def is_due(day: dt.date, column: str) -> bool:
        known = index.revaluations.get((day, column))
        return not known or (known.additions is not None and known.additions != _additions(index, day, column))

    days = (day for day in index.daily_links if rows[day] >= FEWEST_STUDIES)
    return {(day, column) for day in days for column in index.additive if is_due(day, column)}


def _workbooks(index: LedgerIndex, day: dt.date, column: str) -> list[Workbook]:
    recent = (each for each in index.workbooks if each.first_day <= day and day - each.last_day <= ADDED_WITHIN)
    return [each for each in recent if column in each.columns]


def _additions(index: LedgerIndex, day: dt.date, column: str) -> str:
    """Return a fingerprint of all that decides which studies were added to before a day."""
    linked = [*(rekey.id for rekey in index.rekeys), *map(str, index.arrivals.items())]
    return fingerprint(*(each.id for each in _workbooks(index, day, column)), *linked)


def _without_added_to(intake: Intake, moves_df: DataFrame, searches: Collection[Search]) -> DataFrame:
    index, keys = intake.index, intake.config.keys
    moves = moves_df.where(F.col(DAY).isin(*{day for day, _ in searches}))
    if not (batches := {each.id for search in searches for each in _workbooks(index, *search)}):
        return moves
    edits = intake.replay.edits_in(batches).select(
        *typed_keys(index.key_types), F.col("column_name").alias(COLUMN), F.col("effective_date").alias("_scd2_added")
    )
    pairs = join_on(moves, with_families(edits, index.key_changes, index.key_types), [*keys, COLUMN], "inner")
    recent = pairs.where(F.datediff(DAY, "_scd2_added").between(0, ADDED_WITHIN.days))
    return apart_from(moves, recent, [*keys, *_SEARCH])


def _ranges(moves_df: DataFrame) -> DataFrame:
    """Return the `ratio` of each distinct move, and the `width` by which rounding may have put it off."""
    decimals = F.length(F.regexp_extract(NEW, r"\.([0-9]*[1-9])", 1))
    old, new = F.col("old"), F.col("new")
    numbers = F.struct(
        *_SEARCH,
        try_cast(F.col(OLD), "double").alias("old"),
        try_cast(F.col(NEW), "double").alias("new"),
        decimals.alias("decimals"),
    )
    amounts = unpacked(moves_df, numbers)  # or the filter below would parse each text many times over
    divisor = F.when(old != 0, old)
    ratio = new / divisor
    slack = F.pow(F.lit(10.0), -F.col("decimals")) * F.greatest(F.lit(1.0), ratio) + NOISE * F.abs(new)
    clear = amounts.where((ratio > 0) & (F.abs(old + new) < float("inf")) & (F.abs(new - old) >= _CLEAR_MOVE * slack))
    return clear.withColumns({"ratio": ratio, "width": slack / F.abs(divisor)}).distinct()


def _peaks(ranges_df: DataFrame) -> DataFrame:
    """Return each ratio, `at`, that enough ranges share and more than the ratios next to it, with their number."""
    ends = [
        F.struct((F.col("ratio") + side * F.col("width")).alias("at"), F.lit(-side).alias("step")) for side in (-1, 1)
    ]
    events = ranges_df.select(*_SEARCH, F.inline(F.array(*ends)))
    steps = events.groupBy(*_SEARCH, "at").agg(F.sum("step").alias("step"))
    sweep = Window.partitionBy(*_SEARCH).orderBy("at")
    depths = steps.withColumns(
        {
            "depth": F.sum("step").over(sweep.rowsBetween(Window.unboundedPreceding, Window.currentRow)),
            "next_step": F.lead("step").over(sweep),
            "next_at": F.lead("at").over(sweep),
        }
    )
    peaks = depths.where((F.col("depth") >= FEWEST_STUDIES) & (F.col("step") >= 0) & (F.col("next_step") <= 0))
    return peaks.select(*_SEARCH, "depth", ((F.col("at") + F.col("next_at")) / 2).alias("at"))


def _rates(intake: Intake, moves_df: DataFrame) -> dict[Search, list[Rate]]:
    """Give each move to the highest peak that it fits, and keep the peaks that stand out."""
    workspace = intake.workspace
    ranges = workspace.saved("ranges", _ranges(moves_df))
    rank = F.row_number().over(Window.partitionBy(*_SEARCH).orderBy(F.desc("depth"), "at"))
    peaks = _peaks(ranges).withColumn("rank", rank).where(F.col("rank") <= _MOST_PEAKS)
    peaks = workspace.saved("peaks", peaks)

    def is_within(widths: int) -> Column:
        return F.abs(F.col("ratio") - F.col("at")) <= widths * F.col("width")

    pairs = join_on(ranges, F.broadcast(peaks), _SEARCH, "inner").where(is_within(_BESIDE))
    owned = pairs.groupBy(*ranges.columns).agg(F.min(F.when(is_within(1), F.col("rank"))).alias("rank"))
    owned = workspace.saved("owned", owned)
    members = owned.groupBy(*_SEARCH, "rank").agg(
        F.max(F.col("ratio") - F.col("width")).alias("low"),
        F.min(F.col("ratio") + F.col("width")).alias("high"),
        F.avg("decimals").alias("decimals"),
        F.count_distinct("old").alias("studies"),
        # One sum that was added to many studies of a like size is no rate.
        F.count_distinct(F.round(F.col("new") - F.col("old"), 6)).alias("amounts"),
    )
    # Where moves are many, some overlap by chance. Those of a higher peak are explained, and do not count as that.
    others = join_on(owned.withColumnRenamed("rank", "own"), F.broadcast(peaks), _SEARCH, "inner")
    is_unexplained = F.col("own").isNull() | (F.col("own") > F.col("rank"))
    beside = others.where(is_within(_BESIDE) & is_unexplained).groupBy(*_SEARCH, "rank").count()
    enough = members.where(F.col("rank").isNotNull() & (F.least("studies", "amounts") >= FEWEST_STUDIES))
    clear = join_on(enough, beside, [*_SEARCH, "rank"], "left").where("studies >= coalesce(count, 0)")
    found = defaultdict(list)
    for row in clear.collect():
        found[row[DAY], row[COLUMN]].append(Rate(row.low, row.high, 10.0 ** -round(row.decimals), row.studies))
    return found
