import platform

import pytest
from builds import offer_the_tests_build

from nictune.harness.guest.machine import boot_guest


@pytest.fixture(scope="package")
def guest(cache):
    if platform.machine() != "x86_64":
        pytest.skip("the softroce guest needs an x86-64 computer")
    offer_the_tests_build(cache)
    with boot_guest() as running:
        yield running
