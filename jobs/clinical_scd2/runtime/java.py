"""Finding Java and the installed Spark, without importing pyspark."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from clinical_scd2.core.errors import Scd2Error

OWN_JAVA = Path(sys.prefix, "jdk")  # where `make install` puts one
NO_SPARK = "Spark is not installed. Install this package with its extra [local]."
NO_JAVA = "Spark needs Java 17, 21 or 25. Install one (apt install openjdk-17-jre-headless), or set JAVA_HOME."


def spark_home() -> Path:
    found = find_spec("pyspark")
    if found is None or found.origin is None:
        raise Scd2Error(NO_SPARK)
    return Path(found.origin).parent


def java_environment() -> dict[str, str]:
    """The variables that make Spark's scripts use this environment's Spark, Python and Java."""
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
