"""Rule 1's search: which of some amounts add up to a sum."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from itertools import accumulate

from clinical_scd2.rules.numbers import ZERO, Numbers

MOST_COMBINED = 8
Group = tuple[int, ...]  # places among the amounts
Rounding = Callable[[Decimal, Decimal], bool]  # whether a move may stand for a sum that it does not equal
_MOST_ROUNDED_AWAY = Decimal("0.02")  # as a share of the sum


def exactly(move: Decimal, total: Decimal) -> bool:
    return move == total


def roughly(numbers: Numbers) -> Rounding:
    """Allow any difference below 1. That is enough to raise a doubt, but since version 3 not to book money."""
    return (lambda move, total: abs(move - total) < 1) if numbers.has_decimals else exactly


def as_rounded(numbers: Numbers) -> Rounding:
    """Allow a move that is the sum rounded or cut to fewer decimals, if that changes it by only a small share."""

    def is_rounded(move: Decimal, total: Decimal) -> bool:
        return abs(move - total) <= _MOST_ROUNDED_AWAY * abs(total) and any(
            abs(move - total.quantize(Decimal(1).scaleb(-decimals), way)) <= numbers.noise
            for decimals in range(numbers.scale + 1)
            for way in (ROUND_HALF_UP, ROUND_HALF_EVEN, ROUND_DOWN)
        )

    return is_rounded if numbers.has_decimals else exactly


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

    def adding_up_to(self, target: Decimal, rounding: Rounding) -> list[Group]:
        """Exact before rounded, then the fewest, then the oldest. Never one that sums to zero."""
        sums, margin = self._sums, int(rounding is not exactly)
        first = bisect_left(self._by_sum, target - margin, key=sums.__getitem__)
        end = bisect_right(self._by_sum, target + margin, first, key=sums.__getitem__)
        found = [
            (sums[at] != target, len(group := self._members(at)), group)
            for at in self._by_sum[first:end]
            if sums[at] and (sums[at] == target or rounding(target, sums[at]))
        ]
        return [group for *_, group in sorted(found)]

    def _members(self, at: int) -> Group:
        if self._count <= MOST_COMBINED:
            return tuple(place for place in range(self._count) if at >> place & 1)
        return (at,) if at < self._count else tuple(range(at - self._count + 2))
