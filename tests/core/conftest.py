import pytest

from support.site import Site


@pytest.fixture
def site(spark, tmp_path):
    # Spark reads some paths as patterns or URIs, so every test runs in a folder that would trip it.
    return Site(spark, tmp_path / "my [home] 100%")
