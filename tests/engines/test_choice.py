"""Which engine `auto` takes, and why. No case here starts Spark."""

import errno
import logging
import re
import shutil
from contextlib import nullcontext
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinical_scd2 import InputError
from clinical_scd2.runtime.sail import PortOpenError
from clinical_scd2.storage.engines import choose as engine
from clinical_scd2.storage.warehouse import has_history
from support.site import april

pytestmark = pytest.mark.sail_only
SPARK = object()


@pytest.fixture
def chosen(site, monkeypatch, caplog):
    """The engine's name, and the line that says why."""
    monkeypatch.setattr(engine, "local_launch", lambda *_, **__: None)
    monkeypatch.setattr(engine, "start_session", lambda _: SPARK)
    monkeypatch.setattr(engine, "log", logging.getLogger("choice"))
    caplog.set_level(logging.INFO, "choice")

    def choose(name="auto", **inputs):
        caplog.clear()
        session = engine.open_session(site.dim.config, site.home, name, **inputs)
        return {id(SPARK): "spark", id(site.spark): "sail"}[id(session)], *caplog.messages

    return choose


def parquet(site, **columns):
    path = site.home / "master.parquet"
    with path.open("wb") as stream:
        pq.write_table(pa.table(columns), stream)
    return path


def test_small_folder_tables_go_to_sail_unless_spark_is_asked_for(site, chosen, monkeypatch):
    assert (chosen(), has_history(site.dim.config, site.home)) == (("sail",), False)
    site.dim.load(site.export(april(1), [("S-1", 1, "A")]))
    assert (chosen(), has_history(site.dim.config, site.home)) == (("sail",), True)
    assert chosen(files=[parquet(site, id=["S-1"], budget=[0.5], since=[date.max], empty=[None])]) == ("sail",)
    assert chosen("spark") == ("spark",)
    monkeypatch.setenv("SCD2_ENGINE", "spark")
    assert (chosen(), chosen("sail")) == (("spark",), ("sail",))
    with pytest.raises(InputError, match='no engine "duck"'):
        chosen("duck")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"types": {"budget": "float"}}, 'in [types] the column "budget" has the type float'),
        ({"types": {"id": "double"}}, 'in [types] the key "id" has the type double'),
        ({"warehouse": "catalog"}, "the tables are in a catalog"),
        ({"runs": "memory://runs"}, "memory://runs/study is not on this machine"),
    ],
)
def test_what_sail_could_get_wrong_goes_to_spark_or_is_refused(site, chosen, settings, reason):
    site.configure(**settings)
    assert chosen() == ("spark", f"Using Spark, since {reason}.")
    with pytest.raises(InputError, match="Sail cannot be used here"):
        chosen("sail")


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"sites": [[0.5]]}, '"sites" has the type array<double>.'),
        ({"clinic": [{"a": 1}]}, '"clinic" has the type struct<a: int64>.'),
        ({"status": [["a"]]}, '"status" has the type array<string>, and may be compared.'),
        ({"scan": [b"a"]}, '"scan" has the type binary.'),
    ],
)
def test_a_type_in_a_file_counts_also_once_the_session_is_open(site, chosen, columns, reason):
    export = parquet(site, **{"id": ["S-1"], "budget": [1], "status": ["A"]} | columns)
    assert chosen(files=[export])[1].endswith(f"in master.parquet the column {reason}")
    with pytest.raises(InputError, match="use --engine spark"):
        site.dim.load(export)
    assert site.commits() == []


def test_arrays_stay_on_sail_until_they_are_compared(site, chosen):
    site.dim.load(parquet(site, id=["S-1"], budget=[1], status=["A"], sites=[["Delft"]], tags=[[1]]))
    assert chosen() == ("sail",)
    site.configure(compare_cols="*", ignore_cols=["sites", "tags"])
    assert chosen() == ("sail",)
    site.configure(compare_cols="*", ignore_cols=["sites"])
    assert chosen()[1].endswith('in p.history the column "tags" has the type array<bigint>, and may be compared.')


def test_another_table_counts_only_if_it_is_read(site, chosen):
    site.write_table([("S-1", 0.5)], "id string, share float", name="p.old")
    assert chosen() == ("sail",)
    assert chosen(tables=["p.old"])[1] == 'Using Spark, since in p.old the column "share" has the type float.'


@pytest.mark.parametrize(("partition", "is_exact"), [("year=2026", True), ("rate=1.5", False), ("Status=A", False)])
def test_a_partition_stays_on_sail_if_its_values_are_surely_sparks(site, chosen, partition, is_exact):
    (folder := site.folder("p.master") / "all" / partition).mkdir(parents=True)
    parquet(site, id=["S-1"], budget=[1], status=["A"]).rename(folder / "0.parquet")
    reason = f'p.master is partitioned by "{partition.partition("=")[0]}"'
    assert chosen() == (("sail",) if is_exact else ("spark", f"Using Spark, since {reason}."))
    with nullcontext() if is_exact else pytest.raises(InputError, match=reason):
        site.dim.run()


def test_what_may_not_fit_in_memory_goes_to_spark_unless_sail_is_asked_for(site, chosen, monkeypatch):
    export = site.home / "studies.csv"
    export.write_text("id,budget,status\n" + "S-100000,1000,A\n" * 400_000)
    monkeypatch.setattr(engine, "memory_bytes", lambda: 1 << 30)
    assert chosen(files=[export]) == ("sail",)
    name, why = chosen(files=[export, shutil.copy(export, site.home / "later.csv")])
    assert name == "spark"
    assert re.fullmatch(
        r"Using Spark, since Sail may need 1.4 GB for the (799|800),\d+ rows of the 2 new files, and there are 1.0 GB.",
        why,
    )
    monkeypatch.setattr(engine, "memory_bytes", lambda: 1 << 29)
    assert (chosen(files=[export])[0], chosen("sail", files=[export])) == ("spark", ("sail",))


@pytest.mark.parametrize(("rows", "cores"), [(3000, 1), (100_000, 4), (1_000_000, 8)])
def test_sail_gets_more_cores_for_more_rows(site, monkeypatch, rows, cores):
    monkeypatch.setattr(engine, "usable_cores", lambda: 8)
    monkeypatch.setattr(engine, "sail_session", lambda cores: cores)
    assert engine.open_session(site.dim.config, site.home, "sail", [parquet(site, id=range(rows))]) == cores


def test_a_disk_without_hard_links_means_spark(site, chosen, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    before = set(site.home.rglob("*"))
    assert chosen() == ("sail",)
    monkeypatch.setattr(Path, "hardlink_to", unsupported)
    assert chosen()[1].endswith("warehouse has no hard links, by which Sail commits.")
    assert set(site.home.rglob("*")) == before


def test_sail_without_deltalake_means_spark(chosen, monkeypatch):
    monkeypatch.setattr(engine, "find_spec", lambda name: name != "deltalake")
    assert chosen() == ("spark", "Using Spark, since deltalake, which comes with the extra [sail], is not installed.")


def test_a_port_that_stays_open_means_spark(chosen, monkeypatch):
    def unsafe(cores):
        raise PortOpenError

    monkeypatch.setattr(engine, "sail_session", unsafe)
    assert chosen() == ("spark", "Using Spark, since Sail's port could not be closed to other accounts.")
