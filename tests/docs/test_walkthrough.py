import doctest
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "walkthrough.md"


@pytest.mark.spark_only
def test_every_example_gives_what_the_page_shows(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False)
    assert (failed, attempted) == (0, PAGE.read_text().count(">>> "))
