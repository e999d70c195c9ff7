"""The manual's commands and snippets run as they are printed, and give the output that it shows.

The tutorial runs first. Each other page then runs in a copy of the folder that the tutorial left.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.site import slow

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def run_page(name, folder):
    """A `text` block right after an `sh` block holds some of its output's lines. Commands must not fail."""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env = {name: value for name, value in env.items() if not name.startswith(("SPARK_", "SCD2_"))}
    text, output, ran = (ROOT / "docs" / name).read_text(), None, 0
    for indent, kind, body in BLOCK.findall(text):
        lines = [line.removeprefix(indent) for line in body.splitlines()]
        if kind == "sh":
            script = "\n".join(["set -eo pipefail", "export SCD2_CONFIG=study.toml", *lines])
            done = subprocess.run(
                ["bash", "-c", script], cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            )
            assert done.returncode == 0, f"{body}\n{done.stdout}"
            output, ran = done.stdout.splitlines(), ran + 1
            continue
        if kind == "text" and output is not None:
            assert [line for line in lines if line and line not in output] == [], "\n".join(output)
        output = None
    assert ran


@pytest.fixture(scope="module")
def after_tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    run_page("tutorial.md", folder)
    return folder


@pytest.fixture
def folder(after_tutorial, tmp_path):
    return shutil.copytree(after_tutorial, tmp_path / "copy")


@pytest.mark.parametrize("name", ["month-end.md", "ledger.md", "queries.md", slow("report.md")])
def test_the_commands_of_a_page(folder, name):
    run_page(name, folder)


def test_the_snippets_on_reading_the_history(folder):
    page = ROOT / "docs" / "queries.md"
    done = subprocess.run([sys.executable, "-m", "doctest", page], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    assert len(doctest.DocTestParser().get_examples(page.read_text())) > 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    def anchors(file):
        headings = re.findall(r"^#+ (.*)$", BLOCK.sub("", file.read_text()), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        file = page.parent / target if target else page
        if not file.exists() or (anchor and anchor not in anchors(file)):
            broken.append(f"{target}#{anchor}")
    assert broken == []
