"""Puts the tests' build where the commands look for theirs, which spares another."""

import json
import shutil
from pathlib import Path

import pytest

from nictune.harness.building import run_script
from nictune.harness.paths import ROOT
from nictune.harness.sources import pack_sources
from nictune.harness.testbeds.local import builds_dir

RUNTIME = ROOT / "build" / "release" / "runtime"


def reuse_the_tests_objects(monkeypatch):
    """A node then builds and installs the packed sources as ever, but compiles none anew."""
    monkeypatch.setenv("CC", str(Path(__file__).with_name("reusing_cc.sh")))
    monkeypatch.setenv("REUSED_BUILD", str(RUNTIME.parent))


def offer_the_tests_build(scratch):
    found = run_script("check", str(builds_dir()), pack_sources(scratch / "sources.tar"))
    folder = Path(json.loads(found)["build"], "bin")
    if not folder.exists():
        shutil.copytree(ROOT / "runtime" / "include", folder.parent / "include")
        (folder.parent / "lib" / "pkgconfig").mkdir(parents=True)
        for library in RUNTIME.rglob("lib*.a"):
            shutil.copy(library, folder.parent / "lib")
        shutil.copytree(ROOT / "runtime" / "apps", folder.parent / "include" / "apps")
        shutil.copy(RUNTIME / "nictune.pc", folder.parent / "lib" / "pkgconfig")
        folder.mkdir()
        for program in filter(Path.is_file, ROOT.glob("build/release/**/nictune-*")):
            shutil.copy(program, folder)
    return folder


@pytest.fixture(scope="session", autouse=True)
def programs(cache):
    """For a conftest.py to import."""
    offer_the_tests_build(cache)
