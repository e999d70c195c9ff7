"""Computes the digest that a close records of its days, and checks that those days still give it."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.dated_values import PRESENCE, sums_by_day
from clinical_scd2.core.errors import MismatchError
from clinical_scd2.core.findings import Finding, refused, warned
from clinical_scd2.core.types import sum_type
from clinical_scd2.frames.columns import END, START, col, day, in_force
from clinical_scd2.frames.conversion import conformed, converted
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Digest
from clinical_scd2.ledger.tally import ClosedDays
from clinical_scd2.replay.replay import Replay
from clinical_scd2.wording.findings import sentence

Sums = dict[str, str]  # by column, and for PRESENCE


def digest_of(values_df: DataFrame, index: LedgerIndex, through: dt.date) -> Digest:
    """Return the digest of the days up to `through`. `values_df` has the dated values of all columns."""
    types = {name: kind for name, kind in index.columns.items() if name not in index.config.keys}
    sums = _sums(values_df, index, list(types), [through])[through]
    return Digest(signed=index.compared, types=types, studies=sums.pop(PRESENCE), sums=sums)


def totals_on(history_df: DataFrame, additive: Mapping[str, str], on: dt.date) -> tuple[int, dict[str, Decimal]]:
    """Return the number of studies in force on a day, and each additive column's total."""
    sums = [F.sum(converted(col(name), kind, sum_type(kind))) for name, kind in additive.items()]
    studies, *totals = history_df.where(in_force(day(on))).agg(F.count("*"), *sums).collect()[0]
    return studies, {name: total or Decimal(0) for name, total in zip(additive, totals, strict=True)}


def require_signed_figures(replay: Replay, history_df: DataFrame) -> None:
    """Raise MismatchError unless a whole history gives what was signed at each close that is not reopened."""
    index, history_df = replay.index, replay.axis.daily(history_df)
    names = [name for name in index.signed if name in index.compared]
    for closed, name in _differences(replay, history_df, names):
        if name == PRESENCE or name in index.until(closed.commit.sequence).compared:
            raise _moved(index, closed, name)
    # A close of format 2 has no digest. Its totals are the only figures that do not rest on a replay.
    for closed in index.closed:
        if closed.close.digest or closed.through != closed.close.day:
            continue
        signed = closed.close.totals
        _, totals = totals_on(history_df, {name: index.columns[name] for name in signed}, closed.through)
        if moved := [name for name in signed if totals[name] != signed[name]]:
            raise _moved(index, closed, moved[0])


def late_changes(replay: Replay) -> list[Finding]:
    """Name the columns that were not signed at a close, and that an input has since changed on its days."""
    index = replay.index

    def inputs_until(ledger: LedgerIndex, through: dt.date) -> set[object]:
        spans = {span for span in (*ledger.master_spans, *ledger.edit_spans) if span.first_day <= through}
        return {*spans, *(rekey.id for rekey in ledger.rekeys if rekey.date <= through)}

    if all(
        inputs_until(index.until(commit.sequence), through) == inputs_until(index, through)
        for through, commit, _ in index.closed
    ):
        return []
    names = [name for name in index.columns if name not in index.config.keys]
    found = _differences(replay, replay.dated_values(), names)
    return [warned("changed_since_close", column=name, closed=closed.through) for closed, name in found]


def _differences(replay: Replay, df: DataFrame, names: Sequence[str]) -> Iterator[tuple[ClosedDays, str]]:
    """Yield each close and column for which `df` does not give the sum of the time."""
    index = replay.index
    if not index.closed:
        return
    now = _sums(df, index, names, [each.through for each in index.closed])
    for closed in index.closed:
        then = _recorded(closed, index, names)
        if then is None and closed is index.closed[-1]:  # it covers the days of all the others
            then = _replayed(closed, replay, names)
        yield from ((closed, name) for name, total in (then or {}).items() if total != now[closed.through][name])


def _recorded(closed: ClosedDays, index: LedgerIndex, names: Sequence[str]) -> Sums | None:
    """Return the close's own sums, unless it has none, some of its days were reopened, or a type has changed."""
    digest, types = closed.close.digest, index.columns
    if not digest or closed.through != closed.close.day:
        return None
    if any(digest.types.get(name, types[name]) != types[name] for name in names):
        return None
    return {PRESENCE: digest.studies} | {name: digest.sums.get(name, "0") for name in names}


def _replayed(closed: ClosedDays, replay: Replay, names: Sequence[str]) -> Sums:
    """Return the sums of the ledger as it stood at the close, in today's types."""
    index = replay.index
    then = Replay(index.until(closed.commit.sequence), replay.batches).dated_values()
    then = conformed(then, index.columns | {START: "date", END: "date"})
    return _sums(then, index, names, [closed.through])[closed.through]


def _sums(df: DataFrame, index: LedgerIndex, names: Sequence[str], days: Sequence[dt.date]) -> dict[dt.date, Sums]:
    daily = sums_by_day(df, index.config.keys, names, max(days))
    return {
        through: {
            name: str(sum(sums[at] for on, sums in daily.items() if on <= through))
            for at, name in enumerate([PRESENCE, *names])
        }
        for through in days
    }


def _moved(index: LedgerIndex, closed: ClosedDays, name: str) -> MismatchError:
    earlier = [days.through + dt.timedelta(days=1) for days in index.closed if days.through < closed.through]
    is_first_to_differ = closed.close.digest and all(days.close.digest for days in index.closed)
    first_day = earlier[-1] if earlier and is_first_to_differ else index.baseline
    facts = {"day": closed.through, "release": closed.commit.package_version, "first_day": first_day}
    return MismatchError(sentence(refused("signed_figures_moved", what=name or "the studies in force", **facts)))
