"""Both apps under their own loads, in real processes."""

import random

import pytest
from nodes import BUILDS, TESTBED, Nodes, run_tasks

from nictune.harness.workloads import (
    KV_PEAK,
    REPLICATE_DEFLATE,
    REPLICATE_PLAIN,
    USED_SETTINGS,
    kv_open_loop,
)
from nictune.models.settings import SETTINGS


def random_settings(rng):
    """Mostly the ends of each range, where the mistakes are."""
    settings = {}
    for name in sorted(USED_SETTINGS):
        setting = SETTINGS[name]
        odd = setting.nearest((setting.default or setting.max) * rng.random())
        settings[name] = rng.choice([setting.min, setting.max, setting.default, odd])
    return settings


@pytest.mark.parametrize("build", BUILDS)
def test_replicate_makes_exact_copies_under_any_settings(tmp_path, build):
    rng, tasks = random.Random(build), []
    for number, size in enumerate([0, 1, 32768, 32769, 65536, *rng.sample(range(3 * 2**20), 11)]):
        source = tmp_path / f"{number} é.in"
        source.write_bytes(rng.randbytes(size // 2) + b"a" * (size - size // 2))
        workload = rng.choice([REPLICATE_PLAIN, REPLICATE_DEFLATE])
        files = {"input": str(source), "output": str(source.with_suffix(".out"))}
        tasks.append(workload.task(TESTBED, 0, settings=random_settings(rng), **files))

    for outcome in run_tasks("replicate", tasks, build=build):
        original = (tmp_path / outcome.task["input"]).read_bytes()
        assert (tmp_path / outcome.task["output"]).read_bytes() == original
        assert outcome.metrics["client"]["bytes"] == len(original)
        if len(original) > 2**17:
            shrank = outcome.metrics["soc"]["wire_bytes"] < len(original)
            assert shrank == outcome.task["compress"]
    assert len(list(tmp_path.iterdir())) == 2 * len(tasks)


def test_replicate_never_overwrites(tmp_path):
    (tmp_path / "precious").write_text("kept")
    task = REPLICATE_PLAIN.task(TESTBED, 1000, output=str(tmp_path / "precious"))
    with Nodes("replicate", [task]) as nodes:
        assert nodes.start().wait("client") == (1, f"{tmp_path}/precious already exists")
    assert (tmp_path / "precious").read_text() == "kept"


@pytest.mark.parametrize("build", BUILDS)
def test_kv_answers_correctly_under_any_settings(build):
    """The load generator fails the run on a wrong or stale value."""
    rng = random.Random(build)
    load = {"keys": 50, "set_percent": 20}
    tasks = [
        workload.task(TESTBED, 50_000, settings=random_settings(rng), value_bytes=size, **load)
        for workload in (KV_PEAK, kv_open_loop(50_000))
        for size in (8, 100, 300, 1024)
    ]
    for outcome in run_tasks("kv", tasks, build=build):
        assert outcome.metrics["soc"]["hits"] > 0
        assert outcome.metrics["host"]["hits"] > 0
        assert outcome.metrics["soc"]["dropped"] == 0
