import pytest
from builds import offer_the_tests_build


@pytest.fixture(scope="session", autouse=True)
def _the_tests_build(cache, tmp_path_factory):
    offer_the_tests_build(tmp_path_factory.mktemp("sources"))
