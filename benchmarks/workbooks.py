"""Times the readers: a workbook beside a bare openpyxl load of it, and a year of daily CSV exports.

Run `python benchmarks/workbooks.py`. Each figure is the median of three fresh processes: CPU seconds of the
reading alone, and the peak memory of the whole process.
"""

import csv
import random
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from multiprocessing import get_context
from pathlib import Path

import xlsxwriter

from clinical_scd2.config.dimension import Config
from clinical_scd2.readers.workbook.read import read_workbook
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from clinical_scd2.shipped import DEFAULT_CONFIG

SPEC = Config.read(DEFAULT_CONFIG)
ON = date(2026, 4, 11)
STATUSES = ["Planned", "Active", "On Hold", "Completed"]
EXPORTS, EXPORT_ROWS = 365, 3_000
DATE_TYPES = {f"milestone_{number}_date": "date" for number in range(4)}
Prepared = Callable[[], object]


def write_workbook(path: Path, rows: int) -> None:
    chance = random.Random(1)
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*SPEC.keys, *SPEC.compare_cols, "effective_date"])
        for row in range(1, rows + 1):
            amount, day = chance.randrange(10**8) / 100, ON - timedelta(chance.randrange(90))
            sheet.write_row(row, 0, [f"SRN-{row}", amount, chance.choice(STATUSES), f"CX-{row % 900}", day])


def write_export(path: Path) -> None:
    chance = random.Random(1)
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([*SPEC.keys, *SPEC.compare_cols, *DATE_TYPES, *(f"text_{number}" for number in range(12))])
        for row in range(EXPORT_ROWS):
            compared = [chance.randrange(10**8) / 100, chance.choice(STATUSES), f"CX-{row % 900}"]
            days = [ON - timedelta(chance.randrange(2000)) for _ in DATE_TYPES]
            writer.writerow([f"SRN-{row}", *compared, *days, *(f"Site {chance.randrange(999)}" for _ in range(12))])


def our_reader(path: Path) -> Prepared:
    def read() -> None:
        reading = read_workbook(path.name, path.read_bytes(), WorkbookSchema.of(SPEC), ON)
        assert len(reading.edits) == 3 * int(path.stem) and not reading.findings

    return read


def bare_openpyxl(path: Path) -> Prepared:
    import openpyxl

    return lambda: openpyxl.load_workbook(path, data_only=True)


def daily_exports(path: Path) -> Prepared:
    from clinical_scd2.readers.export.read import stage_export  # here, to keep pyarrow out of the workbooks' memory

    return lambda: [stage_export(path, path.with_suffix(".parquet"), day, SPEC, DATE_TYPES) for day in range(EXPORTS)]


def _timed(prepare: Callable[[Path], Prepared], path: Path) -> tuple[float, float]:
    work = prepare(path)
    started = time.process_time()
    work()
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # kB on Linux


def report(pool: ProcessPoolExecutor, title: str, prepare: Callable[[Path], Prepared], path: Path) -> float:
    runs = [pool.submit(_timed, prepare, path).result() for _ in range(3)]
    seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
    print(f"{title:<44}{seconds:7.2f} s{megabytes:7.0f} MB", flush=True)
    return seconds


def main() -> None:
    fresh_processes = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh_processes as pool:
        for rows in (10_000, 100_000):
            path = Path(folder, f"{rows}.xlsx")
            pool.submit(write_workbook, path, rows).result()
            ours = report(pool, f"{rows:,} rows, read and checked", our_reader, path)
            theirs = report(pool, f"{rows:,} rows, bare openpyxl load", bare_openpyxl, path)
            print(f"{'ratio':<44}{ours / theirs:7.2f}")
        path = Path(folder, "export.csv")
        write_export(path)
        report(pool, f"{EXPORTS} exports of {EXPORT_ROWS:,} rows x 20 columns", daily_exports, path)


if __name__ == "__main__":
    main()
