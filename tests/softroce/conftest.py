import json
import platform
import shutil
from pathlib import Path

import pytest
from guests import BUILD

from nictune.harness.guest.machine import boot_guest
from nictune.harness.sources import pack_sources, run_script
from nictune.harness.testbeds.local import builds_dir


def offer_the_tests_build(scratch):
    """Where the commands look for theirs, which spares another."""
    found = run_script("check", str(builds_dir()), pack_sources(scratch / "sources.tar"))
    folder = Path(json.loads(found)["build"], "bin")
    if not folder.exists():
        folder.mkdir(parents=True)
        for program in filter(Path.is_file, BUILD.glob("*/nictune-*")):
            shutil.copy(program, folder)


@pytest.fixture(scope="package")
def guest(cache):
    if platform.machine() != "x86_64":
        pytest.skip("the softroce guest needs an x86-64 computer")
    offer_the_tests_build(cache)
    with boot_guest() as running:
        yield running
