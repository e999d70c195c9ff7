"""One run with the clock ahead does not lock the store."""

import datetime as dt
from types import SimpleNamespace

import pytest

from clinical_scd2 import InputError
from clinical_scd2.intake import settings as header
from support.site import TODAY, ago, april

ADD = ("id", "budget")


def set_clock(monkeypatch, days_ahead):
    now = SimpleNamespace(now=lambda zone: dt.datetime.now(zone) + dt.timedelta(days=days_ahead))
    monkeypatch.setattr(header, "dt", SimpleNamespace(datetime=now, UTC=dt.UTC))


def test_what_came_early_is_withdrawn_until_its_day(site, monkeypatch):
    site.dim.load(site.export(april(1), [("S-1", 100, "A")]))
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 10))
    site.workbook(f"b_{ago(-30)}.csv", ADD, ("S-1", 200))
    set_clock(monkeypatch, 3650)
    site.dim.run()
    site.dim.close(ago(-100), reason="a day that has not come")

    set_clock(monkeypatch, 0)
    with pytest.raises(InputError, match="scd2 rebuild --clock-was-ahead"):
        site.dim.run()
    site.dim.rebuild(clock_was_ahead=True)
    site.workbook(f"c_{TODAY}.csv", ADD, ("S-1", 3))
    site.dim.run()
    assert [row[1] for row in site.history()] == [100, 110, 113]
    assert site.history(known_at=dt.datetime.now(dt.UTC)) == site.history()
    site.dim.verify()

    set_clock(monkeypatch, 31)
    site.dim.run()
    assert site.history()[-1][1] == 313
