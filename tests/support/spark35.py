"""Spark 3.5 with Delta 3, in an environment of its own: `python tests/support/spark35.py PYTEST-ARGUMENTS`."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
ENVIRONMENT = Path(os.environ.get("SCD2_SPARK35") or ROOT / ".spark35_cache")


def python35():
    """The environment's Python, with this checkout installed in it."""
    python, uv = ENVIRONMENT / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, ENVIRONMENT], check=True)
    packages = [
        "--editable",
        f"{ROOT}[web]",
        "pyspark==3.5.*",
        "aiosmtpd",
        "httpx",
        "chispa",
        "hypothesis",
        "pandas<3",
        "pytest-xdist",
    ]
    subprocess.run([*uv, "pip", "install", "--python", python, *packages], check=True)
    return python


if __name__ == "__main__":
    sys.exit(subprocess.run([python35(), "-m", "pytest", "--engine", "spark", *sys.argv[1:]], cwd=ROOT).returncode)
