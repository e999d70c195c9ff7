"""Lets a row look at the row before it and after it in its own study."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_

from pyspark.sql import Column, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import cols

_BUCKETS = 1024


def bucket_of(keys: Sequence[str]) -> Column:
    return F.pmod(F.xxhash64(*cols(keys)), F.lit(_BUCKETS))


class Timeline:
    """Each study's rows in some `order`.

    Many studies share one window, since a window for each costs Sail ten times as much. Several steps need only one
    sort if the frame holds `bucket_of` the keys in a column, which `bucket` names.
    """

    def __init__(self, keys: Sequence[str], *order: Column | str, bucket: str | None = None) -> None:
        self._keys = cols(keys)
        self.window = Window.partitionBy(bucket or bucket_of(keys)).orderBy(*self._keys, *order)

    @property
    def is_first(self) -> Column:
        return ~self._is_same_study(F.lag)

    @property
    def is_last(self) -> Column:
        return ~self._is_same_study(F.lead)

    def previous(self, value: Column | str) -> Column:
        """Return `value` in the study's row before, or NULL."""
        return F.when(self._is_same_study(F.lag), F.lag(value).over(self.window))

    def following(self, value: Column | str) -> Column:
        """Return `value` in the study's next row, or NULL."""
        return F.when(self._is_same_study(F.lead), F.lead(value).over(self.window))

    def of_first(self, value: Column) -> Column:
        """Return `value` in the study's first row, where it must not be NULL."""
        so_far = self.window.rowsBetween(Window.unboundedPreceding, Window.currentRow)
        return F.last(F.when(self.is_first, value), ignorenulls=True).over(so_far)

    def _is_same_study(self, neighbour: Callable[[Column], Column]) -> Column:
        """A row that lacks a key is a study of its own."""
        return F.coalesce(reduce(and_, [neighbour(key).over(self.window) == key for key in self._keys]), F.lit(False))
