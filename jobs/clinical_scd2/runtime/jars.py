"""Finds Java and Delta's jars, and fetches the jars once."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from clinical_scd2.core.errors import Scd2Error

OWN_JAVA = Path(sys.prefix, "jdk")  # where `make install` puts one
NO_SPARK = "Spark is not installed. Install this package with its extra [local]."
NO_JAVA = "Spark needs Java 17, 21 or 25. Install one (apt install openjdk-17-jre-headless), or set JAVA_HOME."
_DELTA = {  # by Spark's version
    "3.5": "io.delta:delta-spark_2.12:3.3.3",
    "4.0": "io.delta:delta-spark_4.0_2.13:4.4.1",
    "4.1": "io.delta:delta-spark_4.1_2.13:4.4.1",
    "4.2": "io.delta:delta-spark_4.2_2.13:4.4.1",
}
_DELTA_GROUPS = ("io.delta", "io.unitycatalog")  # Spark has the rest
_S3_GROUPS = ("org.apache.hadoop", "com.amazonaws", "software.amazon")
_LARGE_AND_IN_SPARK = "org.apache.hadoop:hadoop-client-runtime,org.apache.parquet:parquet-hadoop"


def spark_home() -> Path:
    found = find_spec("pyspark")
    if found is None or found.origin is None:
        raise Scd2Error(NO_SPARK)
    return Path(found.origin).parent


def java_environment() -> dict[str, str]:
    """Return the variables that make Spark's scripts use this environment's Spark, Python and Java."""
    variables = {"SPARK_HOME": str(spark_home()), "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    if (OWN_JAVA / "lib" / "jvm").is_dir():
        variables["JAVA_HOME"] = str(OWN_JAVA / "lib" / "jvm")
    return variables


def require_java() -> None:
    home = java_environment().get("JAVA_HOME") or os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr if java else ""
    version = re.search(r'version "(\d+)', banner)
    if version is None or not 17 <= int(version[1]) <= 25:
        raise Scd2Error(NO_JAVA)


def spark_version() -> str:
    return _jar_version("spark-core_*").rpartition(".")[0]


def delta_jars() -> list[Path]:
    if spark_version() not in _DELTA:
        raise Scd2Error(f"No Delta is known for Spark {spark_version()}. Install pyspark {', '.join(_DELTA)}.")
    return _jars(_DELTA[spark_version()], _DELTA_GROUPS)


def s3_jars() -> list[Path]:
    """Return Hadoop's connector for S3 and the AWS SDK. The first call fetches several hundred megabytes."""
    return _jars(f"org.apache.hadoop:hadoop-aws:{_jar_version('hadoop-client-api')}", _S3_GROUPS)


def _jar_version(name: str) -> str:
    for jar in spark_home().glob(f"jars/{name}-[0-9]*.jar"):
        return jar.stem.rpartition("-")[2]
    raise Scd2Error(NO_SPARK)


def _jars(package: str, groups: tuple[str, ...]) -> list[Path]:
    cache = Path(os.environ.get("SCD2_CACHE") or Path.home() / ".cache" / "clinical-scd2").absolute()
    folder = cache / package.replace(":", "-")
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "jars.lock"):
            if not folder.is_dir():
                _fetch(package, groups, folder)
    return sorted(folder.glob("*.jar"))


def _fetch(package: str, groups: tuple[str, ...], folder: Path) -> None:
    """Let Spark's own resolver download the jars. The folder appears whole or not at all."""
    require_java()
    print(f"Fetching {package} (once) ...", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        nothing = Path(scratch, "nothing.py")
        nothing.touch()
        command = [str(spark_home() / "bin" / "spark-submit"), "--conf", f"spark.jars.ivy={scratch}"]
        command += ["--packages", package, "--exclude-packages", _LARGE_AND_IN_SPARK]
        variables = os.environ | java_environment()
        if mirror := os.environ.get("SCD2_MAVEN_MIRROR"):
            command += ["--repositories", mirror]
            variables["DEFAULT_ARTIFACT_REPOSITORY"] = mirror  # or Spark would first wait for the public ones
        done = subprocess.run([*command, str(nothing)], env=variables, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Scd2Error(
                f"{done.stderr[-1500:]}\nCould not fetch {package} from Maven Central. "
                "Connect once, or set SCD2_MAVEN_MIRROR to your Maven repository."
            )
        for jar in Path(scratch, "jars").iterdir():
            if not jar.name.startswith(groups):
                jar.unlink()
        Path(scratch, "jars").rename(folder)
