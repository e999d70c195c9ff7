import pytest

from clinical_scd2.web.app import Workers
from clinical_scd2.web.worker import Worker
from report.conftest import browser
from web.office import Office

__all__ = ["browser"]


@pytest.fixture(scope="package")
def workers():
    both = Workers(Worker(), Worker())
    yield both
    for worker in both:
        worker.stop()


@pytest.fixture
def office(site, workers):
    return Office(site, workers)
