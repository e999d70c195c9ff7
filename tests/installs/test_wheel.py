"""What the built wheel holds."""

import subprocess
import sys
from importlib.metadata import Distribution, version
from zipfile import ZipFile

import pytest

from tools.laptop.environment import CLONE


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=CLONE, check=True, capture_output=True)
    ZipFile(next(folder.glob("*.whl"))).extractall(folder / "unpacked")
    return folder / "unpacked"


def files_of(folder):
    return {file.relative_to(folder) for file in folder.rglob("*.*") if "__pycache__" not in file.parts}


def test_it_has_every_file_of_the_two_packages_and_none_of_the_tools(unpacked):
    packages = {path.name for path in unpacked.iterdir() if path.suffix != ".dist-info"}

    assert packages == {"clinical_scd2", "clinical_scd2_airflow"}
    assert files_of(CLONE / "jobs" / "clinical_scd2") <= files_of(unpacked / "clinical_scd2")
    assert files_of(CLONE / "plugins" / "clinical_scd2_airflow") == files_of(unpacked / "clinical_scd2_airflow")
    assert (unpacked / "clinical_scd2" / "include" / "submit.py").is_file()


def test_its_entry_points_lead_to_functions(unpacked):
    entry_points = Distribution.at(next(unpacked.glob("*.dist-info"))).entry_points

    assert {entry.name: callable(entry.load()) for entry in entry_points} == dict.fromkeys(
        ("scd2", "task", "clinical_scd2"), True
    )


def test_the_two_packages_that_share_pysparks_files_have_one_version():
    assert version("pyspark-client") == version("pyspark")
