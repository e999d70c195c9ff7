"""Fills a home with the shipped samples. `python -m clinical_scd2.samples HOME` makes one, with a past."""

import csv
import datetime as dt
import shutil
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.location import entries, make_folder
from clinical_scd2.dimension import Dimension
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import default_baseline
from clinical_scd2.shipped import DEFAULT_CONFIG, SAMPLES
from clinical_scd2.storage.engines.choose import open_session
from clinical_scd2.storage.tables import Tables

_MARK = ".scd2-demo"


def seed(spark: SparkSession, home: Path) -> None:
    """Make `home` afresh, with the sample master as a Delta table and today's workbook in the inbox."""
    home = home.absolute()
    if home.exists() and any(home.iterdir()) and not (home / _MARK).exists():
        raise InputError(f"{home} holds files that the demo did not make, so it is left alone. Name another home.")
    for folder in ("warehouse", "inbox", "exports", "outbox", "runs"):
        shutil.rmtree(home / folder, ignore_errors=True)
    config = Config.read(DEFAULT_CONFIG)
    inbox = home / "inbox" / config.name
    inbox.mkdir(parents=True)
    (home / _MARK).touch()
    shutil.copyfile(SAMPLES / "finance_changes.xlsx", inbox / f"finance_{config.day_of(dt.datetime.now(dt.UTC))}.xlsx")

    with (SAMPLES / "clinical_study.csv").open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream)
    types = {name: config.types.get(name, "date" if name.endswith("_date") else "string") for name in header}
    master = small_frame(spark, types, [[cell or None for cell in row] for row in rows])
    Tables(spark, home / "warehouse").create(str(config.master), master, {})


def add_past(spark: SparkSession, home: Path) -> None:
    """Take three months of exports into a seeded home, with a workbook, an answer, a re-key and a close."""
    config, home = Config.read(DEFAULT_CONFIG), home.absolute()
    today = config.day_of(dt.datetime.now(dt.UTC))

    def ago(days: int) -> dt.date:
        return today - dt.timedelta(days=days)

    folders = {"studies": config.exports_folder(home), "finance": config.inbox_folder(home)}
    for file in (SAMPLES / "past").glob("*.csv"):
        kind, age = file.stem.split("_")
        make_folder(folders[kind])
        (folders[kind] / f"{kind}_{ago(int(age))}.csv").write_bytes(file.read_bytes())
    # The baseline is where a first run today would have put it.
    dimension = Dimension(
        config.model_copy(update={"baseline_date": default_baseline(today)}), home, spark, user="demo"
    )
    dimension.run(ago(30))
    dimension.answer("yes", reason="The laboratory is part of the new estimate")
    dimension.rekey("SRN-0940", "SRN-1040", on=ago(30), reason="Renumbered after the protocol was split")
    dimension.close(ago(61), reason="Signed by the controller")


def exercise(home: str) -> None:
    """Take the samples through each kind of write, so that the JVM loads the classes that runs need."""
    spark = SparkSession.builder.getOrCreate()
    seed(spark, Path(home))
    dimension = Dimension.open(DEFAULT_CONFIG, home, spark)
    dimension.run()
    workbook = entries(dimension.config.inbox_folder(Path(home)))[0]
    dimension.retract(workbook.name, reason="exercise")


if __name__ == "__main__":
    try:
        session = open_session(Config.read(DEFAULT_CONFIG), sys.argv[1])
        seed(session, Path(sys.argv[1]))
        add_past(session, Path(sys.argv[1]))
    except Scd2Error as error:
        sys.exit(str(error))
