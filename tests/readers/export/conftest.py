from functools import partial

import pytest

from readers.building import stage_in


@pytest.fixture
def stage(tmp_path):
    return partial(stage_in, tmp_path)
