"""Edge values and seeded random ones, for each column type that both engines take."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from clinical_scd2.core.types import INTEGER_BITS, decimal_digits

TYPES = ["string", "boolean", *INTEGER_BITS, "double", "decimal(9,0)", "decimal(18,2)"]
TYPES += ["decimal(19,4)", "decimal(38,18)", "date", "timestamp", "timestamp_ntz"]
_WORDS = ["", " ", "Étude", "İß", "日本語 😀", "a'b\"c\\d", "line\nbreak", "NULL", "${x}", "z" * 300]


def values_of(kind, rng, count):
    edges, draw = _source(kind, rng)
    values = [None, *edges, *(draw() for _ in range(count))][:count]
    rng.shuffle(values)
    return values


def _source(kind, rng):
    if kind == "string":
        return _WORDS, lambda: "".join(rng.choices("abcXYZé -_", k=rng.randint(1, 40)))
    if kind == "boolean":
        return [], lambda: rng.random() < 0.5
    if bits := INTEGER_BITS.get(kind):
        return [0, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1], lambda: rng.getrandbits(rng.randint(1, bits - 1))
    if kind == "double":
        edges = [
            0.0,
            0.1,
            0.1 + 0.2,
            1e7,
            9999999.99,
            1e-3,
            1.5e-7,
            -339487372.05,
            1e15,
            1e16,
            -0.0,
            math.nan,
            -math.inf,
        ]
        return edges, lambda: round(rng.uniform(-1, 1) * 10 ** rng.randint(-4, 14), rng.choice([0, 2, 2, 20])) + 0.0
    if digits := decimal_digits(kind):
        most = 10 ** digits[0] - 1
        edges = [Decimal(f"{units}e-{digits[1]}") for units in (0, 1, -1, 128, -128, -129, most, -most)]
        return edges, lambda: Decimal(f"{rng.randint(-most, most) // 10 ** rng.randrange(digits[0])}e-{digits[1]}")
    if kind == "date":
        return [date(1900, 1, 1), date.max], lambda: date(1960, 1, 1) + timedelta(rng.randrange(40_000))
    start = datetime(1960, 1, 1, tzinfo=UTC if kind == "timestamp" else None)
    edges = [start, start.replace(year=9999, month=12, day=30), start.replace(year=2026, month=10, day=25, hour=1)]
    return edges, lambda: start + timedelta(seconds=rng.randrange(3 * 10**9), microseconds=rng.choice([0, 5, 123456]))
