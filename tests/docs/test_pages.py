"""The manual's commands and snippets run as they are printed, and give the output that it shows.

The tutorial runs first. Each other page then runs in a copy of the folder that the tutorial left.
"""

import doctest
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from clinical_scd2.config.dimension import Config
from support.manual import BLOCK, PAGES, ROOT, blocks, shell, snippets
from support.site import slow

SETTINGS = [(page.name, text) for page in PAGES[2:] for text in snippets(page.name, "toml")]


def run_page(name, folder):
    """A `text` block right after an `sh` block holds some of its output's lines."""
    assert snippets(name, "sh")
    output = None
    for kind, text in blocks(name):
        if kind == "text" and output is not None:
            assert [line for line in text.splitlines() if line and line not in output] == [], "\n".join(output)
        output = shell(text, folder, {"SCD2_CONFIG": "study.toml"}) if kind == "sh" else None


@pytest.fixture(scope="module")
def after_tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    run_page("tutorial.md", folder)
    return folder


@pytest.fixture
def folder(after_tutorial, tmp_path):
    return shutil.copytree(after_tutorial, tmp_path / "copy")


@pytest.mark.parametrize(
    "name", ["masters.md", "moving-in.md", "workbooks.md", "month-end.md", "ledger.md", "queries.md", slow("report.md")]
)
def test_the_commands_of_a_page(folder, name):
    run_page(name, folder)


@pytest.mark.parametrize(("name", "text"), SETTINGS, ids=[name for name, _ in SETTINGS])
def test_the_settings_of_a_page_are_valid(after_tutorial, name, text):
    """A part of a file is added to the tutorial's dimension, or to the whole one that its page gives."""
    whole = [each for each in snippets(name, "toml") if "keys =" in each] or [
        (after_tutorial / "study.toml").read_text()
    ]
    settings, part = tomllib.loads(whole[0]), tomllib.loads(text)
    airflow = settings.get("airflow", {}) | part.get("airflow", {})

    config = Config.model_validate(settings | part | {"airflow": airflow})

    assert set(part) <= config.model_fields_set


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
