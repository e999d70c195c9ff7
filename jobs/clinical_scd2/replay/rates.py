"""Picks out the master's moves of amounts on some days, and tells which of them a rate explains."""

import datetime as dt
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.amounts import money_type
from clinical_scd2.frames.building import among, join_on, small_frame
from clinical_scd2.frames.columns import DAY, PRESENT, col, cols
from clinical_scd2.frames.conversion import as_text, converted, try_cast
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.replay.cells import COLUMN
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.rates import NOISE

OLD, NEW, RATE, REVALUED = "_scd2_old", "_scd2_new", "_scd2_rate", "_scd2_revalued"
_RATES = "_scd2_rates"


def master_moves(replay: Replay, days: Collection[dt.date], columns: Iterable[str]) -> DataFrame:
    """Return the keys, DAY, COLUMN, and the OLD and NEW amount as text, of each move on those days."""
    index, keys, last = replay.index, replay.keys, max(days)
    spans = [span for span in index.master_spans if span.first_day <= last]
    moved = replay.studies_in([span.batch for span in spans if span.first_day in days], [])
    most = sum(span.rows for span in spans if span.first_day in days)
    rows = replay.day_ends(Replay(index, replay.batches, lambda df: among(df, moved, keys, most)).dated_rows(spans))
    timeline = Timeline(keys, DAY)

    def moves_of(name: str) -> DataFrame:
        amounts = rows.select(*cols(keys), DAY, F.when(F.col(PRESENT), col(name)).alias(NEW))
        pairs = amounts.withColumn(OLD, timeline.previous(NEW))
        texts = [as_text(F.col(side), index.columns[name]).alias(side) for side in (OLD, NEW)]
        moves = pairs.where(F.col(DAY).isin(*days) & (F.col(OLD) != F.col(NEW)))
        return moves.select(*cols(keys), DAY, F.lit(name).alias(COLUMN), *texts)

    return reduce(lambda left, right: left.union(right), map(moves_of, columns))


def with_rates(moves_df: DataFrame, index: LedgerIndex, old: str = OLD, new: str = NEW) -> DataFrame:
    """Add RATE, the name of the rate that alone explains each move, as `Rate.explains` would tell it."""
    listed = [
        (day, column, [[rate.name, *map(repr, (rate.low, rate.high, rate.tolerance))] for rate in rates])
        for column, days in index.rates.items()
        for day, rates in days.items()
    ]
    fields = {DAY: "date", COLUMN: "string", _RATES: "array<array<string>>"}
    moves = join_on(moves_df, F.broadcast(small_frame(moves_df.sparkSession, fields, listed)), [DAY, COLUMN], "left")
    before, after = try_cast(F.col(old), "double"), try_cast(F.col(new), "double")

    def fits(rate: Column) -> Column:
        low, high, tolerance = (F.get(rate, at).cast("double") for at in (1, 2, 3))
        slack = tolerance + NOISE * F.abs(after)
        return after.between(
            F.least(before * low, before * high) - slack, F.greatest(before * low, before * high) + slack
        )

    return moves.withColumn(RATE, F.get(F.get(F.filter(_RATES, fits), 0), 0)).drop(_RATES)


def revalued_amounts(replay: Replay, start: dt.date = dt.date.min, end: dt.date = dt.date.max) -> DataFrame | None:
    """Return the keys, DAY, COLUMN and, as text, the amount REVALUED after `start` and up to `end`, if any was."""
    index = replay.index
    if not (days := {day for dated in index.rates.values() for day in dated if start < day <= end}):
        return None
    # In an edited cell, a move may also book additions or be held, which only the rules can tell.
    judged: list[tuple[object, ...]] = []
    for cell, result in replay.replayed_cells():
        for day in days & cell.rates.keys():
            own = (entry for entry in result.entries if entry.rate and entry.day == day)
            amount = sum(Decimal(entry.new or 0) - Decimal(entry.old or 0) for entry in own)
            judged.append((cell.keys, day, cell.column, f"{Decimal(amount):f}"))
    fields = {"keys": "array<string>", DAY: "date", COLUMN: "string", REVALUED: "string"}
    judged_df = replay.frame("revalued", fields, judged)
    explained = with_rates(master_moves(replay, days, index.rates), index).where(F.col(RATE).isNotNull())
    money = money_type({name: index.columns[name] for name in index.rates})
    change = converted(F.col(NEW), "string", money) - converted(F.col(OLD), "string", money)
    others = join_on(explained, judged_df, [*replay.keys, DAY, COLUMN], "left_anti")
    return others.select(*cols(replay.keys), DAY, COLUMN, as_text(change, money).alias(REVALUED)).union(judged_df)
