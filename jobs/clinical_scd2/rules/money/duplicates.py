"""Rule 4: why an addition may be counted already."""

import datetime as dt
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from clinical_scd2.rules.cell import CellTimeline
from clinical_scd2.rules.days import is_kept
from clinical_scd2.rules.money.matching import Groups, Rounding
from clinical_scd2.rules.money.model import Addition, MoneyDay, OwnMove
from clinical_scd2.rules.question import DuplicateReason

SAME_MOVE_WITHIN = dt.timedelta(days=45)
LARGER_MOVE_WITHIN = dt.timedelta(days=14)
SAME_AMOUNT_WITHIN = dt.timedelta(days=21)
MOST_MENTIONED = 5


class Duplicates:
    def __init__(self, cell: CellTimeline, days: Sequence[MoneyDay], rounding: Rounding) -> None:
        self._cell = cell
        self._days = days
        self._rounding = rounding
        self._first_seen = max(cell.first_state_day, days[0].date) if days else dt.date.max
        self._repeats = _repeats(cell, [row for day in days for row in day.rows]) if len(cell.edits) > 1 else {}
        self._made_up: dict[tuple[OwnMove, int], dict[str, list[Addition]]] = {}

    def of(self, row: Addition, at: int, own_moves: Sequence[OwnMove]) -> tuple[DuplicateReason, ...]:
        """Against a row of the day at `at`."""
        repeats = self._repeats.get(row.id, ())
        if not self._cell.master_books or is_kept(row.sent):
            return repeats
        early = [why for own in own_moves if (why := self.shown_early(row, at, own))]
        return *self._unseen(row), *early, *repeats

    def _unseen(self, row: Addition) -> tuple[DuplicateReason, ...]:
        """4a."""
        if (adopted := self._cell.adopted_until) and row.date < adopted:
            return (DuplicateReason("adopted past", adopted),)
        return (DuplicateReason("before first seen", self._first_seen),) if row.date < self._first_seen else ()

    def shown_early(self, row: Addition, at: int, own: OwnMove) -> DuplicateReason | None:
        """4b."""
        age, date = row.date - own.move.date, own.move.date
        if row.is_set or not row.value or age > SAME_MOVE_WITHIN:
            return None
        if self._rounding(own.amount, row.value):
            return DuplicateReason("same move", date, own.move.mention(own.amount))
        if group := self._making_up(own, at).get(row.id):
            others = [each.mention(each.value) for each in group[: MOST_MENTIONED + 1] if each is not row]
            return DuplicateReason("same move", date, own.move.mention(own.amount), tuple(others[:MOST_MENTIONED]))
        if age <= LARGER_MOVE_WITHIN and own.amount / row.value > 1:
            return DuplicateReason("larger move", date, own.move.mention(own.amount))
        return None

    def _making_up(self, own: OwnMove, at: int) -> dict[str, list[Addition]]:
        """The rows since a move, through the day at `at`, that are needed in a group which adds up to it."""
        if (own, at) not in self._made_up:
            rows = [row for day in self._days[own.at + 1 : at + 1] for row in day.rows if not row.is_set]
            groups = Groups([row.value for row in rows]).adding_up_to(own.amount, self._rounding)
            least: list[set[int]] = []
            found = self._made_up[own, at] = {}
            for group in sorted(groups, key=len):
                if len(group) == 1 or not any(map(set(group).issuperset, least)):
                    least.append(set(group))
                    members = [rows[place] for place in group]
                    found |= {row.id: members for row in members if row.id not in found}
        return self._made_up[own, at]


def _repeats(cell: CellTimeline, rows: Sequence[Addition]) -> dict[str, tuple[DuplicateReason, ...]]:
    """4c, by id: for each thing that a row shares with earlier rows, the latest of them."""
    latest: dict[tuple[Any, ...], Addition] = {}
    found = {}

    def note(row: Addition, *trait: object) -> None:
        latest[*trait, "any row"] = row
        if not _words(row.sent.edit.reference):
            latest[*trait, "no reference"] = row

    counted = (row for row in rows if (row.is_set or row.value) and not is_kept(row.sent))
    for (date, _), grouped in groupby(counted, lambda row: (row.date, row.sent.file)):
        of_file = list(grouped)
        for row in of_file:
            reference, reason = _words(row.sent.edit.reference), _words(row.sent.edit.reason)
            # A row of the opposite sign corrects the one with its reference, and does not repeat it.
            sign = None if cell.rules_on(row.counts_on) < 3 else row.value > 0
            traits: list[tuple[str, object]] = [("same reference", (reference, sign))] if reference else []
            if not row.is_set:
                traits += [("same reason", (row.value, reason))] if reason else []
                traits.append(("same amount", row.value))
                if reasons := tuple(_sharing(row, [*traits, ("same date", date)], latest, bool(reference))):
                    found[row.id] = reasons
            signs = (None, True, False) if row.is_set else (None, row.value > 0)
            for trait in traits + [("same reference", (reference, each)) for each in signs if reference]:
                note(row, *trait)
        for row in of_file:  # only now, since a date counts between workbooks alone
            if not row.is_set:
                note(row, "same date", date)
    return found


def _sharing(
    row: Addition, traits: Sequence[tuple[Any, Any]], latest: dict[tuple[Any, ...], Addition], has_reference: bool
) -> Iterator[DuplicateReason]:
    named = set()
    for code, value in traits:
        # Two different references are two sums of money.
        other = latest.get((code, value, "no reference" if has_reference and code != "same reference" else "any row"))
        if other and other.id not in named and (code != "same amount" or row.date - other.date <= SAME_AMOUNT_WITHIN):
            named.add(other.id)
            yield DuplicateReason(code, other.date, other.mention(other.value))


def _words(text: str | None) -> str:
    return " ".join(text.casefold().split()) if text else ""
