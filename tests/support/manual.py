"""The manual's pages and their fenced blocks."""

import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(name):
    """The language and the text of each block of a page in docs/."""
    return [(kind, dedent(body)) for _, kind, body in BLOCK.findall((ROOT / "docs" / name).read_text())]


def snippets(name, language):
    return [text for kind, text in blocks(name) if kind == language]


def shell(script, folder, env=None):
    """The lines that `script` prints, with this environment's programs on the path. No command may fail."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SPARK_", "SCD2_"))}
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", f"set -eo pipefail\n{script}"],
        cwd=folder,
        env=inherited | (env or {}) | path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout.splitlines()
