import platform

import pytest

from nictune.harness.guest.machine import boot_guest


@pytest.fixture(scope="package")
def guest(cache):
    if platform.machine() != "x86_64":
        pytest.skip("the softroce guest needs an x86-64 computer")
    with boot_guest() as running:
        yield running
