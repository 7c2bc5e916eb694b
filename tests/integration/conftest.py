import pytest
from support.fleets import Fleet, copy_collection


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    return copy_collection(tmp_path_factory.mktemp("collections"))


@pytest.fixture
def fleet(collections, tmp_path):
    return Fleet(collections, tmp_path)
