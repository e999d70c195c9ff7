"""Defines a rate: a ratio by which the master multiplied many amounts at once, as in a currency revaluation."""

from dataclasses import dataclass
from decimal import Decimal

_MOST_DECIMALS_NAMED = 6
NOISE = 1e-13  # of floating point, as a share of the amount


@dataclass(frozen=True)
class Rate:
    """A ratio between `low` and `high`, by which so many `studies` moved. Their amounts are rounded to `unit`."""

    low: float
    high: float
    unit: float
    studies: int

    @property
    def name(self) -> str:
        """Return the shortest number that the rate may be."""
        texts = [f"{(self.low + self.high) / 2:.{decimals}f}" for decimals in range(_MOST_DECIMALS_NAMED + 1)]
        return next((text for text in texts if self.low <= float(text) <= self.high), texts[-1])

    @property
    def tolerance(self) -> float:
        """Return how far a new amount may be off, given that both it and the old one were rounded."""
        return self.unit * max(1.0, self.high)

    def bookable(self, old: Decimal, new: Decimal) -> list[tuple[Decimal, Decimal]]:
        """Return the two ranges of sums that a move may have booked: before it applied this rate, and after."""
        slack = Decimal(self.tolerance + NOISE * abs(float(new)))
        corners = [(Decimal(ratio), value) for ratio in (self.low, self.high) for value in (new - slack, new + slack)]
        before = [value / ratio - old for ratio, value in corners]
        after = [value - ratio * old for ratio, value in corners]
        return [(min(before), max(before)), (min(after), max(after))]

    def explains(self, old: Decimal, new: Decimal, booked: Decimal) -> bool:
        """Tell whether a move is this rate and the booking of a sum, which may be 0."""
        return any(least <= booked <= most for least, most in self.bookable(old, new))
