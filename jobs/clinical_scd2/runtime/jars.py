"""Delta's jars: fetched once, then used offline."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.runtime.java import java_environment, require_java, spark_home

DELTA = "io.delta:delta-spark_4.2_2.13:4.4.1"
_NEEDED_GROUPS = ("io.delta", "io.unitycatalog")  # Spark has the rest
_LARGE_AND_IN_SPARK = "org.apache.hadoop:hadoop-client-runtime,org.apache.parquet:parquet-hadoop"


def delta_jars() -> list[Path]:
    cache = Path(os.environ.get("SCD2_CACHE") or Path.home() / ".cache" / "clinical-scd2").absolute()
    folder = cache / DELTA.replace(":", "-")
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "jars.lock"):
            if not folder.is_dir():
                _fetch(folder)
    return sorted(folder.glob("*.jar"))


def _fetch(folder: Path) -> None:
    """Lets Spark's own resolver download the jars. The folder appears whole or not at all."""
    require_java()
    print("Fetching Delta's jars (once) ...", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        nothing = Path(scratch, "nothing.py")
        nothing.touch()
        command = [str(spark_home() / "bin" / "spark-submit"), "--conf", f"spark.jars.ivy={scratch}"]
        command += ["--packages", DELTA, "--exclude-packages", _LARGE_AND_IN_SPARK]
        if mirror := os.environ.get("SCD2_MAVEN_MIRROR"):
            command += ["--repositories", mirror]
        done = subprocess.run(
            [*command, str(nothing)], env=os.environ | java_environment(), capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise Scd2Error(
                f"{done.stderr[-1500:]}\nCould not fetch {DELTA} from Maven Central. "
                "Connect once, or set SCD2_MAVEN_MIRROR to your Maven repository."
            )
        for jar in Path(scratch, "jars").iterdir():
            if not jar.name.startswith(_NEEDED_GROUPS):
                jar.unlink()
        Path(scratch, "jars").rename(folder)
