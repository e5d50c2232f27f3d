import pytest
from builds import offer_the_tests_build

from nictune.harness.sim import run as simulator


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    cache = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        folder = offer_the_tests_build(cache)
        patch.setattr(simulator, "build_here", lambda _: folder)
        yield
