"""Times the web app's pages, a preview and a confirmed write: `python -m benchmarks.web STUDIES`.

The store has 20 columns, a month of weekly exports, ten workbooks of 20 rows and 50 open questions. After each write
the pages are timed in order, twice each. The first one also replays the edited cells, which the others then share.
"""

import csv
import datetime as dt
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil
from openpyxl import Workbook

from clinical_scd2 import Dimension

ROUNDS = 3
PAGES = ("", "send", "studies?q=SRN-12", "questions", "approvals", "files", "file?name={workbook}", "month")
CONFIG = """name = "study"
history = "p.history"
keys = ["id"]
compare_cols = ["budget", "status"]
additive_cols = ["budget"]
types = {budget = "decimal(18,2)"}
approval = {above = 1_000_000, approvers = ["cfo"]}
"""
TODAY = dt.datetime.now(dt.UTC).date()


def _workbook(path: Path, numbers: Iterable[int]) -> Path:
    book = Workbook()
    for row in [("id", "budget (add)", "reason"), *((f"SRN-{each}", 250, path.stem) for each in numbers)]:
        book.worksheets[0].append(list(row))
    book.save(path)
    return path


def _prepare(home: Path, studies: int) -> str:
    """Make the store, and return the name of one of its workbooks."""
    (home / "study.toml").write_text(CONFIG)
    exports, inbox = home / "exports" / "study", home / "inbox" / "study"
    for folder in (exports, inbox):
        folder.mkdir(parents=True)
    for week in range(5):
        with (exports / f"master_{TODAY - dt.timedelta(weeks=5 - week)}.csv").open("w", newline="") as stream:
            writer = csv.writer(stream)
            writer.writerow(["id", "budget", "status", *(f"label_{at}" for at in range(17))])
            for each in range(studies):
                moved = 90 * (each < 50 and week == 4) + 517 * (each > 500 and each % 100 < week)
                labels = (f"Group {each * (at + 3) % 97}" for at in range(17))
                writer.writerow([f"SRN-{each}", 100_000 + each * 7919 % 900_000 + moved, "Active", *labels])
    for at in range(10):
        file = _workbook(inbox / f"sent{at}_{TODAY - dt.timedelta(days=20)}.xlsx", range(20 * at, 20 * at + 20))
    Dimension.open(home / "study.toml", home).run()
    return file.name


def main(studies: int) -> None:
    seconds: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with TemporaryDirectory() as folder:
        home = Path(folder)
        workbook = _prepare(home, studies)
        command = [Path(sys.executable).with_name("scd2"), "--config", home / "study.toml", "--home", home, "serve"]
        with subprocess.Popen([*map(str, command), "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            link = re.findall(r"http\S+", server.stdout.readline())[0]
            client = httpx.Client(base_url=link.partition("?")[0], trust_env=False, follow_redirects=True, timeout=600)
            client.get(link)

            def cpu() -> float:
                own = psutil.Process(server.pid)
                return sum(sum(each.cpu_times()[:2]) for each in (own, *own.children(recursive=True)))

            def timed(name: str, method: str, path: str, **body: Any) -> str:
                before, start = cpu(), time.perf_counter()
                page = client.request(method, path, headers={"Sec-Fetch-Site": "same-origin"}, **body)
                seconds[name].append((time.perf_counter() - start, cpu() - before))
                return page.raise_for_status().text

            def write(number: int) -> None:
                file = _workbook(home / f"new{number}.xlsx", range(200 + 20 * number, 220 + 20 * number))
                preview = timed("preview", "POST", "send", files={"file": (file.name, file.read_bytes())})
                timed(
                    "confirm", "POST", "confirm", data=dict(re.findall(r'name="(draft|shown)" value="(\w+)"', preview))
                )

            try:
                write(0)
                seconds.clear()
                for number in range(1, ROUNDS + 1):
                    write(number)
                    for page in PAGES:
                        for again in ("", ", again"):
                            timed(f"/{page}{again}", "GET", page.format(workbook=workbook))
                memory = [each.memory_info().rss // 2**20 for each in psutil.Process(server.pid).children()]
            finally:
                server.terminate()
    for name, found in seconds.items():
        print(f"{name:32} {median(wall for wall, _ in found):5.2f} s {median(cpu for _, cpu in found):5.2f} CPU s")
    print(f"The workers hold {memory} MB.")


if __name__ == "__main__":
    main(int(sys.argv[1]))
