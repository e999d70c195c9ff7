"""A home filled with the shipped samples. `python -m clinical_scd2.samples HOME` makes one."""

import datetime as dt
import shutil
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.dimension import Dimension
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.session import start_session
from clinical_scd2.shipped import DEFAULT_CONFIG, SAMPLES
from clinical_scd2.storage.files import literal_path
from clinical_scd2.storage.tables import Tables

_MARK = ".scd2-demo"


def is_demo_home(home: Path) -> bool:
    return (home / _MARK).exists()


def seed(spark: SparkSession, home: Path) -> None:
    """Makes `home` afresh: the sample master as a Delta table, and today's workbook in the inbox."""
    home = home.absolute()
    if home.exists() and any(home.iterdir()) and not is_demo_home(home):
        raise InputError(f"{home} holds files that the demo did not make, so it is left alone. Name another home.")
    for folder in ("warehouse", "inbox", "runs"):
        shutil.rmtree(home / folder, ignore_errors=True)
    spec = Spec.read(DEFAULT_CONFIG)
    inbox = spec.inbox_folder(home)
    inbox.mkdir(parents=True)
    (home / _MARK).touch()
    shutil.copyfile(SAMPLES / "finance_changes.xlsx", inbox / f"finance_{spec.day_of(dt.datetime.now(dt.UTC))}.xlsx")

    text = spark.read.csv(literal_path(SAMPLES / "clinical_study.csv"), header=True, escape='"')
    types = {name: spec.types.get(name, "date" if name.endswith("_date") else "string") for name in text.columns}
    master = text.select(*[F.col(name).cast(kind) for name, kind in types.items()])
    Tables(spark, home / "warehouse").append(spec.master, master, {})


def exercise(home: str) -> None:
    """Takes the samples through each kind of write, so that the JVM loads the classes that runs need."""
    spark = SparkSession.builder.getOrCreate()
    seed(spark, Path(home))
    dimension = Dimension.open(DEFAULT_CONFIG, home, spark)
    dimension.run()
    workbook = next(dimension.spec.inbox_folder(Path(home)).iterdir())
    dimension.retract(workbook.name, reason="exercise")


if __name__ == "__main__":
    try:
        seed(start_session(local_launch(Path(sys.argv[1]))), Path(sys.argv[1]))
    except Scd2Error as error:
        sys.exit(str(error))
