"""Parquet exports as pandas, Spark and others write them."""

from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinical_scd2 import InputError
from support.site import OPEN, april

NIGHT = datetime.fromisoformat("2026-04-01 23:30:00")


def parquet(site, day, int96=False, **columns):
    path = site.home / f"master_{april(day)}.parquet"
    table = pa.table({"id": ["S-1"], "budget": [1], "status": ["A"]} | columns)
    pq.write_table(table, path, use_deprecated_int96_timestamps=int96)
    return path


def surrogate_keys(site):
    return {row.study_key for row in site.dim.gold().collect()}


@pytest.mark.parametrize("first", [1001, "1001"])
def test_a_key_that_turns_into_floating_point_keeps_its_surrogate_key(site, first):
    site.dim.load(parquet(site, 1, id=[first]))
    before = surrogate_keys(site)
    site.dim.load(parquet(site, 2, id=[1001.0]))
    assert surrogate_keys(site) == before


@pytest.mark.parametrize("budgets", [(1, 2.5), (2.5, 1)])
def test_files_that_come_together_may_differ_in_int_and_float(site, budgets):
    site.configure(types={})
    site.dim.load([parquet(site, day, budget=[budget]) for day, budget in enumerate(budgets, 1)])
    assert [version[1] for version in site.history()] == list(budgets)


@pytest.mark.both_engines
def test_pandas_times_are_read_and_take_the_dimensions_zone_if_declared(site):
    site.configure(timezone="Europe/Amsterdam", types={"seen": "timestamp", "text": "timestamp"})
    frame = pd.DataFrame({"id": ["S-1"], "budget": [1], "status": pd.Categorical(["A"]), "nothing": [None]}, index=[7])
    times = pd.Series([NIGHT], index=[7], dtype="datetime64[ns]")
    frame = frame.assign(seen=times, clock=times, text=str(NIGHT), zoned=times.dt.tz_localize("Asia/Tokyo"))
    frame.to_parquet(site.home / "master_2026-04-01.parquet")
    site.dim.load([site.home / "master_2026-04-01.parquet"])

    history = site.dim.history()
    assert history.columns[:9] == [*frame.columns, "effective_start_date"]
    hours = history.selectExpr(*(f"unix_seconds({name}) % 86400 / 3600" for name in ("seen", "text", "zoned")))
    assert tuple(hours.first()) == (21.5, 21.5, 14.5)
    assert history.first().clock == NIGHT


def test_the_instants_that_spark_writes_stay_instants(site):
    site.configure(timezone="Europe/Amsterdam")
    site.dim.load(parquet(site, 1, int96=True, seen=[NIGHT], until=[NIGHT.replace(year=9999)]))
    hours = site.dim.history().selectExpr("unix_seconds(seen) % 86400 / 3600 AS a", "year(until) AS b")
    assert tuple(hours.first()) == (23.5, 9999)


@pytest.mark.slow
@pytest.mark.spark_only
def test_a_struct_may_gain_a_field(site):
    site.configure(compare_cols=["budget", "status", "clinic"])
    site.dim.load(parquet(site, 1, clinic=[{"city": "Delft", "opened": NIGHT}], tags=[[{"a": 1}]]))
    wider = {"beds": None, "city": "Delft", "opened": NIGHT}
    kind = pa.struct({"beds": pa.int64(), "city": pa.string(), "opened": pa.timestamp("us")})
    tags = [[{"a": 1, "b": "x"}]]
    site.dim.load(
        [
            parquet(site, day, clinic=pa.array([wider | {"beds": beds}], kind), tags=tags)
            for day, beds in [(2, None), (3, 40)]
        ]
    )
    assert [(place.asDict(), *days) for _, place, *days in site.history("id", "clinic")] == [
        (wider, "01-01", "04-03"),
        (wider | {"beds": 40}, "04-03", OPEN),
    ]


def test_too_many_columns_are_refused(site):
    with pytest.raises(InputError, match="2,003 columns"):
        site.dim.load(parquet(site, 1, **{f"c{at}": [1] for at in range(2000)}))
