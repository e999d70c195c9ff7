"""Applies rule 4, which gives the reasons why an addition may be counted already."""

import datetime as dt
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from clinical_scd2.core.text import caseless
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
        self._repeats = _repeats(cell, days) if _may_repeat(cell) else {}
        self._made_up: dict[tuple[OwnMove, int], dict[str, list[Addition]]] = {}

    def of(self, addition: Addition, at: int, own_moves: Sequence[OwnMove]) -> tuple[DuplicateReason, ...]:
        """Return the reasons why an addition of the day at `at` may be counted already."""
        for handover in self._days[at].handovers:
            if any(addition.id == each.id for each in handover.in_doubt):
                return (DuplicateReason("late rekey", handover.date),) if self._cell.master_books else ()
        repeats = self._repeats.get(addition.id, ())
        if not self._cell.master_books or is_kept(addition.sent):
            return repeats
        early = [reason for own in own_moves if (reason := self.shown_early(addition, at, own))]
        return *self._before_first_seen(addition), *early, *repeats

    def _before_first_seen(self, addition: Addition) -> tuple[DuplicateReason, ...]:
        """Apply rule 4a: the master may have had the addition before its study was first seen."""
        if (adopted := self._cell.adopted_until) and addition.date < adopted:
            return (DuplicateReason("adopted past", adopted),)
        is_early = addition.date < self._first_seen
        if addition.sent.edit.new_study:  # it comes on top of an empty opening, and one equal to it is a move
            is_early = addition.date <= self._first_seen and bool(self._days[0].level_before)
        return (DuplicateReason("before first seen", self._first_seen),) if is_early else ()

    def shown_early(self, addition: Addition, at: int, own: OwnMove) -> DuplicateReason | None:
        """Apply rule 4b: an own move of the master may have shown the addition before it was sent."""
        age, date = addition.date - own.move.date, own.move.date
        booked = own.move.amount - own.amount
        if addition.is_set or not addition.value or age > SAME_MOVE_WITHIN:
            return None
        if self._rounding(own.amount, addition.value):
            return DuplicateReason("same move", date, own.move.mention(own.amount))
        if group := self._making_up(own, at).get(addition.id):
            others = [other.mention(other.value) for other in group[: MOST_MENTIONED + 1] if other is not addition]
            rate = own.move.rate_with(booked + sum(each.value for each in group))
            code: Any = "revalued move" if rate else "same move"
            mention = own.move.mention(own.amount)
            return DuplicateReason(code, date, mention, tuple(others[:MOST_MENTIONED]), rate.name if rate else None)
        if age <= LARGER_MOVE_WITHIN and own.amount / addition.value > 1 and not own.move.rate_with(booked):
            return DuplicateReason("larger move", date, own.move.mention(own.amount))
        return None

    def _making_up(self, own: OwnMove, at: int) -> dict[str, list[Addition]]:
        """Return, by id, the additions from a move up to the day at `at` that a group needs to make up that move.

        The rest of the move is then nothing, or a rate.
        """
        if (own, at) not in self._made_up:
            since = self._days[own.at + 1 : at + 1]
            additions = [addition for day in since for addition in day.additions if not addition.is_set]
            sums, booked = Groups([addition.value for addition in additions]), own.move.amount - own.amount
            groups = sums.adding_up_to(own.amount, self._rounding)
            groups += sums.within([(least - booked, most - booked) for least, most in own.move.bookable_at_a_rate()])
            smallest: list[set[int]] = []
            found = self._made_up[own, at] = {}
            for group in sorted(groups, key=len):
                if len(group) == 1 or not any(map(set(group).issuperset, smallest)):
                    smallest.append(set(group))
                    members = [additions[place] for place in group]
                    found |= {addition.id: members for addition in members if addition.id not in found}
        return self._made_up[own, at]


def _may_repeat(cell: CellTimeline) -> bool:
    """Tell whether rule 4c has work to do. It has none for one edit, nor where each has a reference of its own."""
    references = {caseless(sent.edit.reference) for sent in cell.edits} - {""}
    return bool(cell.predecessors) or len(cell.edits) > max(1, len(references))


def _repeats(cell: CellTimeline, days: Sequence[MoneyDay]) -> dict[str, tuple[DuplicateReason, ...]]:
    """Apply rule 4c: return, by id, the latest earlier addition that shares each trait with this one."""
    latest: dict[tuple[Any, ...], Addition] = {}
    found = {}

    def note(addition: Addition, *trait: object) -> None:
        for key in [(*trait, "any")] + [(*trait, "no reference")] * (not caseless(addition.sent.edit.reference)):
            latest[key] = max(addition, latest.get(key, addition), key=lambda each: each.date)

    additions = (addition for day in days for addition in day.known_additions)
    counted = (addition for addition in additions if (addition.is_set or addition.value) and not is_kept(addition.sent))
    for (date, _), grouped in groupby(counted, lambda addition: (addition.date, addition.sent.file)):
        in_workbook = list(grouped)
        for addition in in_workbook:
            reference, reason = caseless(addition.sent.edit.reference), caseless(addition.sent.edit.reason)
            # An addition of the opposite sign corrects the one with its reference, and does not repeat it.
            sign = None if cell.rules_on(addition.counts_on) < 3 else addition.value > 0
            traits: list[tuple[str, object]] = [("same reference", (reference, sign))] if reference else []
            if not addition.is_set:
                traits += [("same reason", (addition.value, reason))] if reason else []
                traits.append(("same amount", addition.value))
                if reasons := tuple(_sharing(addition, [*traits, ("same date", date)], latest, bool(reference))):
                    found[addition.id] = reasons
            signs = (None, True, False) if addition.is_set else (None, addition.value > 0)
            for trait in traits + [("same reference", (reference, either)) for either in signs if reference]:
                note(addition, *trait)
        for addition in in_workbook:  # only now, since a date counts between workbooks alone
            if not addition.is_set:
                note(addition, "same date", date)
    return found


def _sharing(
    addition: Addition, traits: Sequence[tuple[Any, Any]], latest: dict[tuple[Any, ...], Addition], has_reference: bool
) -> Iterator[DuplicateReason]:
    named = set()
    for code, value in traits:
        # Two different references are two sums of money.
        other = latest.get((code, value, "no reference" if has_reference and code != "same reference" else "any"))
        if not other or other.id in named:
            continue
        if code != "same reference" and len({each.sent.edit.transfer for each in (addition, other)} - {None}) > 1:
            continue  # and so are transfers from two studies
        if code != "same amount" or addition.date - other.date <= SAME_AMOUNT_WITHIN:
            named.add(other.id)
            yield DuplicateReason(code, other.date, other.mention(other.value))
