import pytest
from builds import offer_the_tests_build


@pytest.fixture(scope="session", autouse=True)
def programs(cache):
    offer_the_tests_build(cache)
