"""txn on simulated cards: under faults, and under its built-in load."""

import json
import subprocess

import pytest
from nodes import BUILDS
from simulations import card_testbed, simulate

from nictune.harness.apps.options import Options
from nictune.harness.apps.txn import Txn
from nictune.harness.paths import ROOT
from nictune.harness.sim.cards import load_card
from nictune.harness.testbeds.servers import with_servers

LIQUIDIO = with_servers([card_testbed("liquidio-cn2350")], 3)
# In the order of enum txn_bug.
BUGS = ("skips validation", "answers before the sync", "ignores lost locks", "checkpoints too soon")
LEAST_FOR_A_SEED = {
    "commits": 50,
    "false_conditions": 10,
    "conflicts": 30,
    "unavailable": 5,
    "unknowns": 3,
    "crashes": 5,
    "power_failures": 0.3,
    "partitions": 1,
    "migrations": 10,
    "checkpoints": 8,
    "recoveries": 8,
    "loaded_keys": 5,
    "replayed_writes": 20,
}


@pytest.fixture
def run_with_card(tmp_path):
    card = tmp_path / "card.json"
    card.write_text(load_card("bluefield2").hardware.model_dump_json())

    def run(build, name, *arguments):
        program = ROOT / "build" / build / "tests/runtime/apps/txn" / name
        command = [program, card, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=900)

    return run


@pytest.mark.parametrize(
    ("build", "first", "seeds"), [("release", 1, 1000), ("sanitized", 1001, 40)]
)
def test_histories_are_strictly_serializable(run_with_card, build, first, seeds):
    done = run_with_card(build, "simulate_txn", first, seeds)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = json.loads(done.stdout)
    for name, least in LEAST_FOR_A_SEED.items():
        assert counts[name] >= least * seeds, name
    assert min(counts["full_stores"], counts["full_logs"]) >= seeds // 100


def test_without_syncs_a_participants_crash_loses_nothing(run_with_card):
    done = run_with_card("release", "simulate_txn", 1, 50, '{"syncs": false}')
    assert done.returncode == 0, done.stdout + done.stderr
    counts = json.loads(done.stdout)
    assert min(counts["commits"], counts["replayed_writes"]) > 1000
    assert min(counts["crashes"], counts["checkpoints"]) > 200


def test_a_seed_replays_whatever_ran_before_it(run_with_card):
    first, second, both = (
        json.loads(run_with_card("release", "simulate_txn", *seeds).stdout)
        for seeds in ((1, 2), (3, 1), (1, 3))
    )
    assert both == {name: first[name] + second[name] for name in both}


@pytest.mark.parametrize("bug", BUGS)
def test_the_checker_finds_a_planted_bug(run_with_card, bug):
    task = json.dumps({"bug": 1 + BUGS.index(bug)})
    done = run_with_card("release", "simulate_txn_with_bugs", 1, 1000, task)
    assert done.returncode == 1
    assert done.stdout.endswith("the history is not strictly serializable\n")


@pytest.mark.parametrize("build", BUILDS)
def test_logs_on_the_simulated_disk(run_with_card, build):
    done = run_with_card(build, "test_log")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "OK ] a_crash_loses_and_garbles" in done.stdout


def loaded(options, build="release", **more):
    """The load itself checks every answer."""
    app = Txn(Options(**{"seconds": 0.004} | options))
    (outcome,) = simulate(LIQUIDIO, "txn", [app.task(LIQUIDIO) | {"keys": 20_000} | more], build)
    client = outcome.metrics["client"]
    assert (client["aborts"], client["unknowns"]) == (client["conflicts"], 0)
    assert not client.get("lost")
    return outcome.metrics | app.summary(outcome)


def total(metrics, name):
    return sum(own.get(name, 0) for own in metrics.values())


@pytest.mark.parametrize(("size", "value_bytes"), [(64, 8), (512, 436), (900, 816), (1514, 1430)])
def test_values_grow_with_the_frame(size, value_bytes):
    metrics = loaded({"size": size, "threads": 2, "rate": 20_000})
    assert metrics["client"]["commits"] > 50
    assert total(metrics, "store_bytes") == 20_000 * (128 + 5 + value_bytes)


def test_throughput_grows_with_the_cores():
    one, twelve = (loaded({"size": 512, "threads": n, "static": True})["all"] for n in (1, 12))
    assert twelve["commit_mops"] > 8 * one["commit_mops"]
    assert twelve["commit_share"] > 0.85


@pytest.mark.parametrize("host_only", [False, True])
def test_only_no_sync_answers_before_the_disk(host_only):
    options = {"threads": 2, "rate": 10_000, "host_only": host_only}
    synced, unsynced = (loaded(options | {"no_sync": no_sync}) for no_sync in (False, True))
    assert synced["client"]["latency_p50_us"] > unsynced["client"]["latency_p50_us"] + 20
    assert synced["host"]["log_batches"] > 10 * unsynced["host"]["log_batches"]
    assert ("soc" in synced) != host_only


@pytest.mark.parametrize(
    ("actor", "node", "build"),
    [("coordinator", "soc", "release"), ("participant", "soc2", "sanitized")],
)
def test_actors_move_and_checkpoint_under_load(actor, node, build):
    options = {"threads": 2, "rate": 40_000, "seconds": 0.012, "no_sync": node == "soc2"}
    small = {"keys": 50, "log_bytes": 8192, "retry_us": 1000}
    metrics = loaded(options, build, move=actor, move_every_us=500, **small)
    assert metrics[node]["migrations"] >= 3
    assert metrics["client"]["commits"] > 400
    assert total(metrics, "checkpoints") >= 4
