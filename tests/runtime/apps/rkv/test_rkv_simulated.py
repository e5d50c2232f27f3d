"""rkv on simulated cards: under every fault, and under its built-in load."""

import json
import subprocess

import pytest
from simulations import card_testbed, simulate

from nictune.harness.apps.options import Options
from nictune.harness.apps.rkv import Rkv, value_bytes
from nictune.harness.errors import InputError
from nictune.harness.paths import ROOT
from nictune.harness.sim.cards import changed, load_card
from nictune.harness.testbeds.servers import with_servers
from nictune.harness.workloads import metrics_of

# In the order of `enum rkv_bug`.
BUGS = (
    "acks before the sync",
    "reads without the lease",
    "applies a repeated request",
    "ignores the entries of a promise",
    "votes with an empty folder",
)
LEAST_PER_SEED = {
    "done": 80,
    "absent": 30,
    "refused": 10,
    "unknown": 5,
    "swaps": 2,
    "crashes": 3,
    "power_failures": 1,
    "partitions": 2,
    "migrations": 8,
    "erasures": 0.3,
    "flushes": 20,
    "compactions": 4,
    "transfers": 1,
}


def under_faults(tmp_path, build, program, *arguments):
    # An idle soc polls the host without pause, so a slow bus saves most of the events.
    card = changed(load_card("bluefield2"), "slow", {"pcie.latency_ns": 5000})
    (tmp_path / "card.json").write_text(card.hardware.model_dump_json())
    path = ROOT / "build" / build / "tests" / "runtime" / "apps" / "rkv" / program
    command = [path, tmp_path / "card.json", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=1800)


@pytest.mark.parametrize(("build", "seeds"), [("release", 1000), ("sanitized", 10)])
def test_histories_are_linearizable_and_the_healed_replicas_agree(tmp_path, build, seeds):
    done = under_faults(tmp_path, build, "simulate_rkv", 1, seeds)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = json.loads(done.stdout)
    assert not {k: counts[k] for k, least in LEAST_PER_SEED.items() if counts[k] < least * seeds}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_makes_the_checker_fail(tmp_path, bug):
    done = under_faults(tmp_path, "release", "simulate_rkv_bugs", 1, 1000, 1 + BUGS.index(bug))
    assert done.returncode == 1
    assert done.stdout.endswith("is not linearizable\n"), done.stdout + done.stderr


def under_load(keys=(), build="release", **options):
    testbed = with_servers([card_testbed("liquidio-cn2350")], Rkv.servers)
    task = Rkv(Options(**options)).task(testbed) | {"keys": 20_000} | dict(keys)
    metrics = metrics_of(simulate(testbed, "rkv", [task], build)[0])
    assert metrics["client"]["lost"] == 0
    return metrics


def test_the_load_scales_over_the_cores_and_hits_need_no_other_node():
    one, eight = (under_load(threads=n, seconds=0.003, static=True) for n in (1, 8))
    assert eight["client"]["mops"] > 6 * one["client"]["mops"]
    assert eight["soc"]["shards_led"] == eight["soc"]["elections"] == 8
    reads = under_load({"set_percent": 0}, threads=2, seconds=0.003, static=True)
    assert reads["soc"]["memtable_hits"] == reads["client"]["answers"] > 1000
    assert reads["host"]["messages"] + reads["soc2"]["messages"] < 100


def test_only_a_synced_write_waits_for_the_disks():
    synced, unsynced = (
        under_load({"set_percent": 100}, threads=2, seconds=0.005, rate=20_000, no_sync=no_sync)
        for no_sync in (False, True)
    )
    # A simulated sync takes 20 us.
    assert synced["client"]["latency_p50_us"] > unsynced["client"]["latency_p50_us"] + 20


@pytest.mark.parametrize(("build", "host_only"), [("release", True), ("sanitized", False)])
def test_no_answer_is_stale_while_memtables_are_flushed_and_merged(build, host_only):
    keys = {"keys": 2000, "set_percent": 50, "memtable_kib": 256}
    metrics = under_load(keys, build, threads=2, seconds=0.02, size=1442, host_only=host_only)
    assert metrics["host"]["flushes"] > 8
    assert metrics["host"]["compactions"] > 1


def test_a_live_move_of_a_32_mb_memtable_pauses_it_for_a_tenth_at_most():
    keys = {"keys": 300_000, "shards": 1, "lanes": 1, "queues": 2}
    keys |= {"move": "memtable", "move_every_us": 5000, "moves": 1}
    live, stopped = (
        under_load(keys, threads=4, seconds=0.06, rate=40_000, static=True, migration=how)["soc"]
        for how in ("live", "stop-and-copy")
    )
    assert live["migrations"] == stopped["migrations"] == 1
    assert stopped["migration_bytes"] > 31e6
    assert live["longest_pause_us"] < stopped["longest_pause_us"] / 10


@pytest.mark.parametrize("frame_bytes", [128, 256, 512, 1024, 1442])
def test_a_value_fills_its_frame(frame_bytes):
    length = value_bytes(frame_bytes)
    answer = f"VALUE {'k' * 16} 0 {length}\r\n{'v' * length}\r\nEND\r\n"
    assert 42 + 8 + len(answer) == frame_bytes


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memory_mib": 257}, "at most 256"),
        ({"size": 1443}, "at most 1442"),
        ({"data": ROOT}, "rkv without --listen"),
    ],
)
def test_options_past_the_limits_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        Rkv(Options(**options))
