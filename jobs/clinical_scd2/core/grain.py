"""Places days and moments on a history's time axis, which has one of two grains."""

import datetime as dt
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.times import as_date, as_moment

# A place on the time axis: a date at the grain of days, and a datetime in UTC at that of timestamps.
Point = dt.date
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_TICK = dt.timedelta(microseconds=1)


class Grain(NamedTuple):
    """How finely a history tells time, as the setting `grain` names it, and the zone in which its days begin."""

    name: str = "day"
    timezone: str = "UTC"

    @property
    def has_times(self) -> bool:
        return self.name == "timestamp"

    def point(self, day: dt.date, at: dt.datetime | None = None) -> Point:
        """Return the point of what happened on a day. Without its time, `at`, that is the day's first."""
        return (at or _first_moment(day, self.timezone)) if self.has_times else day

    def point_at(self, moment: dt.datetime) -> Point:
        return moment.astimezone(dt.UTC) if self.has_times else self.day_of(moment)

    def last_point(self, when: dt.date) -> Point:
        """Return the point of a moment, or the last one of a day."""
        if isinstance(when, dt.datetime):
            return self.point_at(when)
        if not self.has_times:
            return when
        return _first_moment(min(when, dt.date.max - dt.timedelta(1)) + dt.timedelta(1), self.timezone) - _TICK

    def after(self, point: Point) -> Point:
        return point + (_TICK if self.has_times else dt.timedelta(days=1))

    def day_of(self, when: dt.date) -> dt.date:
        return when.astimezone(ZoneInfo(self.timezone)).date() if isinstance(when, dt.datetime) else when

    def values(self, day: dt.date, at: dt.datetime | None = None) -> tuple[dt.date, ...]:
        """Return what a dated row holds in the columns of `Axis.points`."""
        return (day, self.point(day, at)) if self.has_times else (day,)

    def read(self, value: dt.date | str) -> dt.date:
        """Read a day or a moment as users pass it. At the grain of days, a datetime stands for its day."""
        has_time = isinstance(value, str) and ":" in value
        if self.has_times and (has_time or isinstance(value, dt.datetime)):
            return as_moment(value, self.timezone).astimezone(dt.UTC)
        if has_time:
            raise InputError(f'"{value}" is not a date, and this history has the grain "day". Write it as 2026-04-11.')
        return as_date(value, self.timezone)

    def text(self, when: dt.date) -> str:
        """Spell a day, or a moment on the zone's clock with its offset, so that `read` takes it back."""
        if not isinstance(when, dt.datetime):
            return str(when)
        return str(when.astimezone(ZoneInfo(self.timezone)) if 1 < when.year < dt.MAXYEAR else when.date())


def moment_in(point: Point) -> dt.datetime | None:
    return point if isinstance(point, dt.datetime) else None


def micros_of(moment: dt.datetime) -> int:
    """Return the microseconds since 1970. In this form a moment passes every engine and zone unchanged."""
    return (moment - _EPOCH) // _TICK


def from_micros(micros: int) -> dt.datetime:
    return _EPOCH + micros * _TICK


@lru_cache(maxsize=4096)
def _first_moment(day: dt.date, timezone: str) -> dt.datetime:
    zone = dt.UTC if day in (dt.date.min, dt.date.max) else ZoneInfo(timezone)  # these stand for "always"
    return dt.datetime.combine(day, dt.time.min, zone).astimezone(dt.UTC)
