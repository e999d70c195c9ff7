"""Rule 1's search: which of some amounts add up to a sum."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate

from clinical_scd2.rules.numbers import ZERO

MOST_COMBINED = 8
Group = tuple[int, ...]  # places among the amounts


def is_rounding(difference: Decimal, has_decimals: bool) -> bool:
    return abs(difference) < 1 if has_decimals else not difference


class Groups:
    """Every group of up to MOST_COMBINED amounts. Of more, only each one alone, and each run from the oldest on."""

    def __init__(self, amounts: Sequence[Decimal]) -> None:
        self._count = len(amounts)
        if self._count > MOST_COMBINED:
            self._sums = [*amounts, *list(accumulate(amounts))[1:]]
        else:
            self._sums = [ZERO]
            for amount in amounts:  # so that the bits of a sum's place are its members
                self._sums += [total + amount for total in self._sums]
        self._by_sum = sorted(range(len(self._sums)), key=self._sums.__getitem__)

    def adding_up_to(self, target: Decimal, *, rounding: bool) -> list[Group]:
        """Exact before rounded, then the fewest, then the oldest. Never one that sums to zero."""
        sums, margin = self._sums, int(rounding)
        first = bisect_left(self._by_sum, target - margin, key=sums.__getitem__)
        end = bisect_right(self._by_sum, target + margin, first, key=sums.__getitem__)
        found = [
            (sums[at] != target, len(group := self._members(at)), group)
            for at in self._by_sum[first:end]
            if sums[at] and is_rounding(sums[at] - target, rounding)
        ]
        return [group for *_, group in sorted(found)]

    def _members(self, at: int) -> Group:
        if self._count <= MOST_COMBINED:
            return tuple(place for place in range(self._count) if at >> place & 1)
        return (at,) if at < self._count else tuple(range(at - self._count + 2))
