import pytest
from builds import offer_the_tests_build


@pytest.fixture(scope="module", autouse=True)
def build(tmp_path_factory, cache):
    return offer_the_tests_build(tmp_path_factory.mktemp("flow"))
