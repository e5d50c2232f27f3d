"""Chain replication on simulated cards."""

import json
import random
from itertools import product
from pathlib import Path

import pytest
from nodes import BUILDS, program
from simulations import card_testbed, simulate

from nictune.harness.case_studies.replicate import (
    ALTERNATIVES,
    GREEDY,
    MIX,
    Chain,
    mix_settings,
    result_of,
    with_servers_as_backups,
)
from nictune.harness.cli import app_for
from nictune.harness.errors import InputError
from nictune.harness.sim.cards import load_card
from nictune.harness.testbeds.simulated import simulated_testbed

CHUNK = "chunk_bytes.soc-host.dma_read"
THIRDS = mix_settings({"a1": 1, "a2": 1, "a3": 1})
SERVERS = simulated_testbed(with_servers_as_backups(load_card("bluefield2")))


def content(size):
    """Text and noise take turns, so that some blocks deflate and some do not."""
    rng = random.Random(size)
    parts = (
        rng.randbytes(70_000) if n % 2 else b"%9d\n" % n * 7000 for n in range(size // 70_000 + 1)
    )
    return b"".join(parts)[:size]


def assert_identical(folder, testbed, cases, build):
    """Each case is a chain, a file's size and settings."""
    tasks = []
    for n, (chain, size, settings) in enumerate(cases):
        original = folder / f"original-{size}"
        if not original.exists():
            original.write_bytes(content(size))
        files = {"input": str(original), "output": str(folder / f"copy{n}")}
        tasks.append(chain.task(testbed, 1, settings=settings, **files))
    outcomes = simulate(testbed, "replicate", tasks, build)
    for task, (chain, _, _) in zip(tasks, cases, strict=True):
        copies = sorted(folder.glob(f"{Path(task['output']).name}.*"))
        assert [copy.suffix for copy in copies] == [f".{n + 1}" for n in range(chain.backups)]
        assert {copy.read_bytes() for copy in copies} == {Path(task["input"]).read_bytes()}, task
    return [result_of(outcome) for outcome in outcomes]


def results(cases, testbed=SERVERS, build="release", window_us=500):
    tasks = [chain.task(testbed, window_us, settings=settings) for chain, settings in cases]
    return [result_of(outcome) for outcome in simulate(testbed, "replicate", tasks, build)]


@pytest.mark.parametrize("build", BUILDS)
def test_every_alternative_gives_identical_replicas(tmp_path, build):
    cases = [
        (Chain(alternative, backups=backups, compress=compress), size, THIRDS)
        for alternative, compress in product((*ALTERNATIVES, MIX), (False, True))
        for size, backups in ((0, 2), (1, 1), (65536, 1), (6 * 65536 + 1, 3))
    ]
    assert_identical(tmp_path, card_testbed(clients__count=3), cases, build)


@pytest.mark.parametrize("build", BUILDS)
def test_slots_are_used_again_whatever_the_settings(tmp_path, build):
    """The engine takes less than a chunk, and connections may take one request at a time."""
    testbed = card_testbed(clients__count=2, dma__max_bytes=10_000)
    shapes = [
        (100_003, {CHUNK: 257, "doorbell_batch.soc": 8}),
        (2_500_001, {CHUNK: 40_001, "rdma.depth": 1}),
    ]
    cases = [
        (Chain(compress=compress), size, THIRDS | settings)
        for (size, settings), compress in product(shapes, (False, True))
    ]
    cases.append((Chain("a2", compress=True), 4_300_001, {CHUNK: 2**22}))
    assert_identical(tmp_path, testbed, cases, build)


def test_the_mix_and_the_budget_decide_where_the_bytes_go():
    uneven, halves = {"a1": 0.1, "a2": 0.3, "a3": 0.6}, {"a1": 0.5, "a3": 0.5}
    mixes = [(uneven, None), (halves, None), (halves, 20), (halves, 0), ({"a1": 1}, 20)]
    mixed, free, limited, denied, alone = results(
        [(Chain(writers=4, backups=1), mix_settings(*mix)) for mix in mixes], window_us=2000
    )
    assert mixed.shares == pytest.approx(uneven, abs=0.02)
    assert free.shares["a1"] == pytest.approx(0.5, abs=0.02)
    assert 14 < limited.gbps * limited.shares["a1"] <= 20
    assert limited.gbps > 1.1 * free.gbps
    assert denied.shares["a3"] == 1
    assert alone.gbps > 80


def test_each_alternative_meets_its_own_limit():
    a1, a2, a3, idle, busy = results(
        [(Chain(name, writers=3), {}) for name in ("a1", "a2", "a3")]
        + [(Chain("a3", busy_host=flag), {}) for flag in (False, True)]
    )
    # A1's data crosses one PCIe link twice, and the others are held by the network.
    assert a1.gbps < 256 / 2 < min(a2.gbps, a3.gbps) <= max(a2.gbps, a3.gbps) < 200
    assert busy.gbps == pytest.approx(idle.gbps / 2, rel=0.15)
    assert busy.host_cores == pytest.approx(idle.host_cores / 2, rel=0.15)


def test_the_host_writes_what_a_deflating_soc_cannot_take():
    offloaded, greedy, direct = results(
        [(Chain(name, writers=2, compress=True), {}) for name in ("a2", GREEDY, "a3")]
    )
    assert (offloaded.compressed_on, direct.compressed_on) == ("engine", None)
    assert offloaded.saved_share > greedy.saved_share > direct.saved_share == 0
    assert greedy.gbps > 2 * offloaded.gbps
    assert greedy.gbps * greedy.shares["a2"] > 0.7 * offloaded.gbps


def test_a_card_without_engines_deflates_on_its_cores_and_refuses_a2():
    testbed = card_testbed(dma=None, accelerators__deflate=None, clients__count=2)
    # More writers than a backup has cores.
    tasks = [Chain(name, writers=5, compress=True).task(testbed, 5) for name in ("a1", "a2")]
    a1, a2 = simulate(testbed, "replicate", tasks, "sanitized")
    assert result_of(a1).compressed_on == "cores"
    assert a1.metrics["client2"]["verified_replicas"] == 5
    assert a2.missing.startswith("soc: A2 needs a DMA engine")


@pytest.fixture
def run_replicate(tmp_path, monkeypatch):
    """The command, in this process and on the tests' build."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nictune.harness.sim.run.build_here", lambda _: program("replicate").parent)
    return lambda words: app_for("run")(["run", "replicate", *words.split()], standalone_mode=False)


def test_the_command_numbers_its_copies_and_overwrites_none(run_replicate, capsys):
    Path("data").write_bytes(content(100_000))
    words = "--testbed sim:bluefield2 --backups 2 --alternative A2 --input data --output copy"
    run_replicate(f"{words} --json")
    assert json.loads(capsys.readouterr().out)["metrics"]["host"]["a2_bytes"] == 100_000
    assert Path("copy.1").read_bytes() == Path("copy.2").read_bytes() == content(100_000)
    Path("copy.1").unlink()
    with pytest.raises(InputError, match=r"copy\.2 already exists"):
        run_replicate(words)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--backups 1", "RDMA, which local lacks"),
        ("--alternative a1", "need --backups"),
        ("--backups 1 --input data --writers 2", "--writers does not apply"),
        ("--testbed sim:bluefield2 --backups 2 --alternative a4", "no alternative 'a4'"),
        ("--testbed sim:bluefield2 --backups 16", "each backup needs a client"),
        ("--testbed sim:connectx6 --backups 1", "its only alternative is a3"),
    ],
)
def test_mistakes_are_refused(run_replicate, words, reason):
    with pytest.raises(InputError, match=reason):
        run_replicate(words)
