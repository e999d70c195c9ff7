"""`scd2 init` leaves out the columns that are new in each copy of the master, and keeps all others."""

import tomllib
import uuid
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinical_scd2.intake.propose import exports
from clinical_scd2.intake.propose.master import master_in_files
from clinical_scd2.intake.propose.stamps import stamp_columns
from support.command import Command
from support.site import SCD2, april, write_rows

DAYS = (1, 8, 15)


@pytest.fixture
def scd2(site, monkeypatch, capsys):
    """In a working folder of its own, with no --config unless the test gives one."""
    monkeypatch.chdir(site.home)
    bare = SimpleNamespace(command=lambda *given: [SCD2, "--home", str(site.home), *map(str, given)])
    return Command(bare, monkeypatch, capsys)


def written(site, name):
    return tomllib.loads((site.home / name).read_text(encoding="utf-8"))


def extracted(day, study):
    return datetime(2026, 4, day, 2, tzinfo=UTC) + timedelta(seconds=study)


def write_exports(folder, value, days=DAYS, studies=12, label="extra"):
    """One study's budget moves in each export. `value(day, study)` fills the last column."""
    for day in days:
        rows = [(f"S-{each}", 100 + day * (each == 0), value(day, each)) for each in range(studies)]
        write_rows(folder / f"m_{april(day)}.csv", [("study", "budget", label), *rows])
    return folder


def stamps(path):
    return stamp_columns(master_in_files(path, "utf-8").profile, ["study"])


STAMPS = {
    "a time for each row": extracted,
    "one time for all": lambda day, _: f"{day:02}/04/2026 02:00",
    "the day": lambda day, _: april(day),
    "the day before": lambda day, _: april(day) - timedelta(days=1),
    "seconds since 1970": lambda day, study: int(extracted(day, study).timestamp()),
    "a batch": lambda day, _: 4700 + day,
    "a random id": lambda day, study: uuid.uuid5(uuid.NAMESPACE_OID, f"{day} {study}"),
    "a file's name": lambda day, _: f"dump_{day}.csv",
    "an age in days": lambda day, study: 100 * study + day,
}
FACTS = {
    "a time of the last change": lambda day, study: extracted(day if study == 0 else 1, study),
    "a count that grows": lambda day, study: (study + 1) * day,
    "a share": lambda day, study: (study + day) / 100,
    "a word": lambda day, _: {1: "Planned", 8: "Active", 15: "Closed"}[day],
    "a date that slips": lambda day, study: april(day) + timedelta(days=30 * study + 30),
    "a code that changed once": lambda day, _: "v1" if day == 1 else "v2",
    "a value that was filled in": lambda day, study: extracted(day, study) if day == 15 else "",
}


@pytest.mark.parametrize("kind", [*STAMPS, *FACTS])
def test_a_stamp_is_known_by_how_it_moves_between_exports(tmp_path, kind):
    assert stamps(write_exports(tmp_path, (STAMPS | FACTS)[kind])) == (["extra"] if kind in STAMPS else [])


def test_few_studies_show_a_time_to_be_a_stamp_but_not_a_number(tmp_path):
    assert stamps(write_exports(tmp_path / "a", extracted, DAYS[:2], studies=2)) == ["extra"]
    assert stamps(write_exports(tmp_path / "b", STAMPS["a batch"], DAYS[:2], studies=2)) == []


def test_money_is_never_a_stamp(tmp_path):
    assert stamps(write_exports(tmp_path, STAMPS["a batch"], label="spent")) == []


def test_a_row_number_is_a_stamp_once_it_has_moved(tmp_path):
    for day, first in ((1, 8), (2, 7)):
        studies = [*range(7), *range(first, 12)]
        rows = [(place, f"S-{each}") for place, each in enumerate(studies, 1)]
        write_rows(tmp_path / f"m_{april(day)}.csv", [("Rank", "study"), *rows])
    assert stamps(tmp_path) == ["Rank"]


def test_a_large_export_is_compared_with_its_neighbour(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "MAX_CELLS", 36)
    assert stamps(write_exports(tmp_path, STAMPS["a batch"])) == ["extra"]


@pytest.mark.parametrize(
    ("value", "is_stamp"),
    [
        (extracted, True),
        (STAMPS["the day"], True),
        (lambda day, study: extracted(1 + study, 0), False),
        (lambda day, study: extracted(1, study), False),
        (lambda day, study: april(1), False),
        (lambda day, study: extracted(day, study) if study < 4 else "", False),
    ],
)
def test_one_export_shows_a_time_that_fits_its_date(tmp_path, value, is_stamp):
    write_exports(tmp_path, value, [15])
    assert stamps(tmp_path / f"m_{april(15)}.csv") == ["extra"] * is_stamp


def test_parquet_exports(tmp_path):
    for day in DAYS:
        table = pa.table({"study": ["S-1", "S-2"], "seen": [extracted(day, 1), extracted(day, 2)]})
        pq.write_table(table, tmp_path / f"m_{april(day)}.parquet")
    assert stamps(tmp_path) == ["seen"]


def test_the_real_registry_has_no_stamp(shared):
    profile = master_in_files(shared / "data" / "registry", "utf-8").profile
    assert stamp_columns(profile, ["NCT Number"]) == []


def test_init_drops_a_stamp_and_says_so(site, scd2):
    write_exports(site.home / "m", extracted, label="extracted_at")
    assert "dropped:   extracted_at" in scd2("init", "m").out
    settings = written(site, "m.toml")
    assert (settings["drop_cols"], list(settings["types"])) == (["extracted_at"], ["budget"])
    assert scd2("--config", "m.toml", "run").code == 0
    versions = scd2.records("--config", "m.toml", "show")
    assert (len(versions), "extracted_at" in versions[0]) == (12 + 2, False)


@pytest.mark.parametrize("option", ["--compare", "--additive", "--key"])
def test_a_column_that_an_option_names_is_never_dropped(site, scd2, option):
    write_exports(site.home / "m", STAMPS["seconds since 1970"])
    assert scd2("init", "m", *(() if option == "--key" else ("--key", "study")), option, "extra").code == 0
    assert "drop_cols" not in written(site, "m.toml")


def test_a_table_and_a_table_of_snapshots_have_stamps_too(site, scd2):
    schema = "id string, budget int, created timestamp, synced timestamp, run string, as_of date"
    rows = [
        (f"S-{each}", 5, extracted(1 + each, 0), extracted(day, each), f"run-{day}", april(day))
        for day in DAYS
        for each in range(6)
    ]
    site.write_table(rows, schema, name="p.snapshots")
    site.write_table([row[:4] for row in rows[:6]], schema.partition(", run")[0], name="p.plain")
    assert scd2("init", "p.snapshots", "--snapshot-column", "as_of").code == scd2("init", "p.plain").code == 0
    assert written(site, "snapshots.toml")["drop_cols"] == ["synced", "run"]
    assert written(site, "plain.toml")["drop_cols"] == ["synced"]
