import zlib
from pathlib import Path

import pytest

from support.engines import CLUSTER_DEFAULTS, Engines, point_at
from support.site import Site

SHARED = Path(__file__).parents[2] / "shared"
MARKERS = (
    "spark_only: needs the JVM, and gets it whatever --engine says",
    "sail_only: is about Sail, and is left out with --engine spark",
    "both_engines: runs on Sail and on Spark",
)


def pytest_addoption(parser):
    parser.addoption("--engine", choices=("sail", "spark"), default="sail", help="for the fixtures spark and site")
    parser.addoption("--ansi", choices=("true", "false"), help="Spark's ANSI mode, if not its version's default")
    parser.addoption("--cluster-defaults", action="store_true", help="Spark with a cluster's settings and zone")
    parser.addoption("--share", default="1/1", help="such as 2/3: the second of three shares of the tests")


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def pytest_generate_tests(metafunc):
    if "spark" not in metafunc.fixturenames or metafunc.config.option.engine == "spark":
        return
    for marker, engines in (("spark_only", ["spark"]), ("both_engines", ["sail", "spark"])):
        if metafunc.definition.get_closest_marker(marker):
            metafunc.parametrize("spark", engines, indirect=True, scope="session")
            return


def _engine_of(item):
    return item.callspec.params.get("spark") if hasattr(item, "callspec") else None


def pytest_collection_modifyitems(config, items):
    if config.option.engine == "spark":
        items[:] = [item for item in items if not item.get_closest_marker("sail_only") and _engine_of(item) != "sail"]
    share, shares = map(int, config.option.share.split("/"))
    items[:] = [item for item in items if zlib.crc32(item.nodeid.encode()) % shares == share - 1]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    point_at((_engine_of(item) or item.config.option.engine) if "spark" in item.fixturenames else None)


@pytest.fixture(scope="session")
def engines(tmp_path_factory, pytestconfig):
    conf = CLUSTER_DEFAULTS if pytestconfig.option.cluster_defaults else {}
    ansi = {"spark.sql.ansi.enabled": pytestconfig.option.ansi} if pytestconfig.option.ansi else {}
    both = Engines(tmp_path_factory.mktemp("spark"), conf | ansi)
    yield both
    both.stop()


@pytest.fixture(scope="session")
def spark(request, engines):
    """A session as the command line starts it for a small home: Sail's, unless a marker or --engine says Spark."""
    return engines.use(getattr(request, "param", request.config.option.engine))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return SHARED


@pytest.fixture
def site(spark, tmp_path):
    # Engines read some paths as patterns or URIs, so every test runs in a folder that would trip them.
    return Site(spark, tmp_path / "my [home] 100%")
