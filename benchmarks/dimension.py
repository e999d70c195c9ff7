"""Describes the benchmarks' dimension, and makes its inputs and its homes.

Large data is only touched in other processes, since a process inherits the peak memory of the one that starts it.
"""

import datetime as dt
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
WORK = ROOT / "benchmarks" / "work"
KEY, SECOND_KEY, BUDGET = "study_roll_number", "arm", "budget_latest_estimate_amt"
COMPARED = [BUDGET, "study_conduct_status", "drug_latest_name"]
FIRST_DAY = dt.date(2024, 1, 1)
SCATTER = 61_803_399  # shares no factor with 10**8
WORKBOOK_ROWS = 20


def date_of(day: int) -> dt.date:
    return FIRST_DAY + dt.timedelta(days=day)


@dataclass(frozen=True)
class Master:
    rows: int
    columns: int = 20
    shape: str = "plain"  # or compound, wide-text, all-changed or revalued

    @property
    def keys(self) -> list[str]:
        return [KEY, SECOND_KEY] if self.shape == "compound" else [KEY]

    def exports(self, days: Iterable[int], suffix: str = "parquet") -> list[Path]:
        """Return those days' exports, which are written once and kept."""
        folder = WORK / "exports" / f"{self.shape}-{self.rows}-{self.columns}"
        paths = {day: folder / f"studies_{date_of(day)}.{suffix}" for day in days}
        if missing := [f"{day}={path}" for day, path in paths.items() if not path.exists()]:
            self._write("export", *missing)
        return list(paths.values())

    def write_table(self, form: str, day: int, folder: Path) -> None:
        """Commit a day to a Delta table, as if on that day. `form` is delta, feed or past."""
        self._write(form, f"{day}={folder}")
        noon = dt.datetime.combine(date_of(day), dt.time(12), dt.UTC).timestamp()
        os.utime(max(folder.glob("_delta_log/*.json")), (noon, noon))

    def workbook(self, folder: Path, day: int) -> Path:
        """Write a workbook that adds to the budgets of 20 studies, which differ from day to day."""
        from openpyxl import Workbook

        book, path = Workbook(), folder / f"finance_{date_of(day)}.xlsx"
        book.worksheets[0].append([KEY, BUDGET])
        for number in range(day, day + self.rows, self.rows // WORKBOOK_ROWS):
            book.worksheets[0].append([f"SRN-{number % self.rows * SCATTER % 10**8:08}", 250 + day])
        book.save(path)
        return path

    def _write(self, form: str, *targets: str) -> None:
        size = [self.shape, str(self.rows), str(self.columns)]
        subprocess.run([sys.executable, "-m", "benchmarks.masters", form, *size, *targets], cwd=ROOT, check=True)


@dataclass(frozen=True)
class Home:
    """A home with its configuration."""

    folder: Path

    @classmethod
    def fresh(cls, name: str, master: Master, more_settings: str = "") -> "Home":
        home = cls(fresh_folder(name))
        settings = {"keys": master.keys, "compare_cols": COMPARED, "additive_cols": [BUDGET]}
        settings_text = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        types = f'[types]\n{BUDGET} = "decimal(18,2)"\n'
        home.config.write_text(f'name = "study"\nhistory = "bench.history"\n{settings_text}{more_settings}\n{types}')
        return home

    @property
    def config(self) -> Path:
        return self.folder / "study.toml"

    def table(self, name: str) -> Path:
        return self.folder / "warehouse" / "bench" / name

    def scd2(self, *arguments: object) -> list[object]:
        return [Path(sys.executable).with_name("scd2"), f"--config={self.config}", f"--home={self.folder}", *arguments]

    def copy(self, name: str) -> "Home":
        return Home(shutil.copytree(self.folder, fresh_folder(name), dirs_exist_ok=True))


def fresh_folder(name: str) -> Path:
    shutil.rmtree(folder := WORK / "homes" / name, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
