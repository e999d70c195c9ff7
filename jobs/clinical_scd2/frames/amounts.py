"""Turns the additive columns into decimals that sum exactly."""

import math
from collections.abc import Mapping

from pyspark.sql import Column
from pyspark.sql import functions as F

from clinical_scd2.core.types import scale_of, sum_type
from clinical_scd2.frames.columns import col
from clinical_scd2.frames.conversion import converted


def money_type(additive: Mapping[str, str]) -> str:
    """Return the one decimal type in which all columns are summed: that of the one with the most decimals."""
    return sum_type(max(additive.values(), key=scale_of, default="int"))


def exact_amounts(additive: Mapping[str, str]) -> dict[str, Column]:
    """Return each additive column as a decimal that sums exactly.

    NULL, NaN and infinity count as nothing. An amount that is too large fails the query, and is never left out.
    """
    money = money_type(additive)

    def exact(value: Column, kind: str) -> Column:
        amount = converted(value, kind, money)
        is_number = F.abs(value.cast("double")) < F.lit(math.inf)
        too_large = F.raise_error(f"An amount does not fit {money}, in which totals are summed.")
        return F.when(amount.isNotNull(), amount).when(is_number, too_large).otherwise(F.lit(0)).cast(money)

    return {name: exact(col(name), kind) for name, kind in additive.items()}
