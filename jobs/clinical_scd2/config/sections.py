"""The tables [feed] and [limits] of a dimension."""

from decimal import Decimal
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from clinical_scd2.config.values import Names


class FeedSettings(BaseModel):
    """The master is an append-only table of changes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sequence_by: Names = Field(min_length=1)
    date_column: str
    delete_column: str | None = None
    delete_values: list[str | bool | int] = []


class Limits(BaseModel):
    """What workbooks may do to one column."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    min: Decimal | None = None
    max: Decimal | None = None
    max_change: Decimal | None = Field(default=None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _is_table(cls, given: object) -> object:
        if not isinstance(given, dict | cls):
            raise ValueError("name the limit, as in {min = 0, max = 1_000_000, max_change = 50_000}.")
        return given

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max. Swap them.")
        return self
