from pathlib import Path

import pytest

from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.session import start_session
from support.site import Site

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The session that the command line starts for a small home, on two cores."""
    folder = tmp_path_factory.mktemp("spark")
    launch = local_launch(folder, share=3)
    launch.conf.update({"spark.master": "local[2]", "spark.sql.warehouse.dir": str(folder)})
    with pytest.MonkeyPatch.context() as patch:
        for name, value in launch.env.items():  # so that the tests' subprocesses inherit none of them
            patch.setenv(name, value)
        session = start_session(launch)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return SHARED


@pytest.fixture
def site(spark, tmp_path):
    # Spark reads some paths as patterns or URIs, so every test runs in a folder that would trip it.
    return Site(spark, tmp_path / "my [home] 100%")
