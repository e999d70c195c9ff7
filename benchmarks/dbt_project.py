"""dbt snapshot of the benchmarks' master, in an environment of its own."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.data import COMPARED, KEY, MASTER

PACKAGES = ["dbt-core>=1.11,<1.12", "dbt-spark>=1.11,<1.12", "pyspark==4.2.0", "filelock"]


def environment(work: Path) -> Path:
    """The folder with its `python` and `dbt`."""
    venv, uv = work / "dbt-venv", str(Path(sys.executable).with_name("uv"))
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, str(venv)], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "-p", str(venv), *PACKAGES], check=True)
    return venv / "bin"


def write_project(home: Path, schema: str, conf: dict[str, str]) -> list[str]:
    """The arguments that run the snapshot. JSON is YAML."""
    folder = home / "project"
    (folder / "snapshots").mkdir(parents=True)
    target = {"type": "spark", "method": "session", "host": "NA", "schema": schema, "server_side_parameters": conf}
    (folder / "profiles.yml").write_text(json.dumps({"bench": {"target": "local", "outputs": {"local": target}}}))
    project = {"name": "bench", "profile": "bench", "flags": {"send_anonymous_usage_stats": False}}
    (folder / "dbt_project.yml").write_text(json.dumps(project))
    settings = (
        f"unique_key='{KEY}', strategy='check', check_cols={COMPARED}, hard_deletes='invalidate', file_format='delta'"
    )
    query = f"select * from delta.`{home / MASTER}`"
    (folder / "snapshots" / "snapshot.sql").write_text(
        f"{{% snapshot snapshot %}}{{{{ config({settings}) }}}} {query} {{% endsnapshot %}}"
    )
    return ["--quiet", "snapshot", "--project-dir", str(folder), "--profiles-dir", str(folder)]
