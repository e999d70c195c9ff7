"""Times `scd2 load` beside dbt-duckdb and dlt: whole processes with default settings, on the same exports."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks.dimension import COMPARED, KEY, WORK, Home, Master, fresh_folder
from benchmarks.measuring import run

PEERS = ("dbt", "dlt")
_PACKAGES = ["dbt-core==1.11.17", "dbt-duckdb==1.12.0", "dlt[duckdb,parquet]==1.31.0", "duckdb==2.0.1", "deltalake"]
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DBT_VERSION_CHECK": "false", "RUNTIME__DLTHUB_TELEMETRY": "false"}


def compare(rows: int, suffix: str) -> None:
    """Give each tool a first export and the next day's, and fail unless all end with the same versions."""
    master = Master(rows)
    home, folders = Home.fresh("scd2", master), {peer: fresh_folder(peer) for peer in PEERS}
    python = [_environment() / "python", "-m", "benchmarks.peer_programs"]
    for work, export in zip(("first", "day"), master.exports([0, 1], suffix), strict=True):
        commands = {
            "scd2": home.scd2("load", export),
            "dbt": _dbt_snapshot(folders["dbt"], export),
            "dlt": [*python, "dlt", folders["dlt"], export],
        }
        for tool, command in commands.items():
            run(command, f"{tool} {work} {rows} {suffix}", _NO_TELEMETRY | {"DLT_DATA_DIR": str(folders["dlt"])})
    places = folders | {"scd2": home.table("history")}
    versions = {tool: run([*python, "versions", tool, place]).splitlines()[-1] for tool, place in places.items()}
    if len(set(versions.values())) > 1:
        raise SystemExit(f"The tools end with different versions at {rows:,} rows: {versions}")
    if suffix == "parquet":
        run(home.scd2("run", "--workbook", master.workbook(home.folder, 2)), f"scd2 workbook {rows}")
        if json.loads(run(home.scd2("status", "--format", "json")))["open_questions"]:
            run(home.scd2("run"), f"scd2 idle-asking {rows}")
            run(home.scd2("answer", "--all", "no", "--reason", "It is separate money."))
        run(home.scd2("run"), f"scd2 idle {rows}")


@cache
def _environment() -> Path:
    """Install the peers in an environment of their own, and return the folder of its programs."""
    venv, uv = WORK / "peers-venv", Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, venv], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "-p", venv, *_PACKAGES], check=True)
    return venv / "bin"


def _dbt_snapshot(folder: Path, export: Path) -> list[object]:
    """Write a project that snapshots an export, and return its command.

    Only a link changes from day to day, so that dbt can keep what it has parsed. JSON is YAML.
    """
    link = folder / f"export{export.suffix}"
    link.unlink(missing_ok=True)
    link.symlink_to(export)
    target = {"type": "duckdb", "path": str(folder / "store.duckdb"), "schema": "history"}
    (folder / "profiles.yml").write_text(json.dumps({"bench": {"target": "local", "outputs": {"local": target}}}))
    project = {"name": "bench", "profile": "bench", "flags": {"send_anonymous_usage_stats": False}}
    (folder / "dbt_project.yml").write_text(json.dumps(project))
    settings = f"unique_key='{KEY}', strategy='check', check_cols={COMPARED}, hard_deletes='invalidate'"
    (folder / "snapshots").mkdir(exist_ok=True)
    (folder / "snapshots" / "studies.sql").write_text(
        f"{{% snapshot studies %}}{{{{ config({settings}) }}}} select * from '{link}' {{% endsnapshot %}}"
    )
    return [_environment() / "dbt", "--quiet", "snapshot", "--project-dir", folder, "--profiles-dir", folder]
