"""The scheduler on many cores, and moves under load, on simulated cards."""

import json
import subprocess

import pytest
from nodes import BUILDS
from simulations import card_testbed, simulate

from nictune.harness.paper.ipipe.migration import move_task
from nictune.harness.paper.ipipe.running import SUBJECTS
from nictune.harness.paths import ROOT
from nictune.harness.sim.cards import load_card
from nictune.harness.testbeds.servers import with_servers

# One has a queue in hardware, and the other steals work. The thresholds are iPipe's (5.4).
TAIL_THRESH_US = {"liquidio-cn2350": 52.8, "stingray": 44.6}
HEAVY_TAILED = {"short_ns": 5000, "long_ns": 500_000, "long_ppm": 20_000}
EXPONENTIAL = {"short_ns": 32_000, "long_ns": 32_000, "exponential": True, "mixed": True}


def task(testbed, **more):
    cores = testbed.cores("soc")
    return {
        **{"kind": "scheduler", "threads": cores, "queues": cores, "host_threads": 4},
        **{"long_ppm": 500_000, "exponential": False, "mixed": False, "shared_cores": False},
        **{"size": 512, "depth": 1024, "batch": 8, "warmup_us": 20_000, "timeout_s": 60},
        **more,
    }


def core_us(outcome):
    return outcome.metrics["soc"]["busy_us"] / outcome.metrics["client"]["answers"]


def at_nine_tenths(card, mix, schedulers, window_us):
    """The load is of the soc's cores, with the forwarding that a run without work shows."""
    testbed = card_testbed(card, noise=0)
    own = task(testbed, window_us=window_us, **mix)
    idle = own | {"short_ns": 0, "long_ns": 0, "rate_per_s": 300_000, "window_us": 1}
    share = own["long_ppm"] / 1e6
    work_us = (own["short_ns"] * (1 - share) + own["long_ns"] * share) / 1e3
    rate_per_s = 0.9 * own["threads"] / (work_us + core_us(*simulate(testbed, "probe", [idle])))
    own |= {"rate_per_s": round(rate_per_s * 1e6)}
    own["settings"] = {"scheduler.tail_thresh_us": TAIL_THRESH_US[card]}
    # A job each, so that all have the same seed and meet the same requests.
    found = [simulate(testbed, "probe", [own | {"scheduler": name}])[0] for name in schedulers]
    for one in found:
        assert one.metrics["client"]["lost"] == 0
        assert 0.87 < core_us(one) * one.metrics["client"]["mops"] / own["threads"] < 0.93
    return [one.metrics for one in found]


@pytest.mark.parametrize("card", TAIL_THRESH_US)
def test_the_hybrid_shields_short_requests_from_a_heavy_tail(card):
    runs = at_nine_tenths(card, HEAVY_TAILED, ("hybrid", "fcfs", "drr"), 300_000)
    hybrid, fcfs, drr = (one["client"]["short_latency_p99_us"] for one in runs)
    assert hybrid <= min(fcfs / 2, drr)
    soc = runs[0]["soc"]
    assert (soc["downgrades"], soc["upgrades"]) == (4, 0)
    assert soc["drr_cores"] >= 4
    assert (soc["steals"] > 0) == (card == "stingray")


@pytest.mark.parametrize("card", TAIL_THRESH_US)
def test_with_exponential_service_it_is_as_good_as_fcfs(card):
    runs = at_nine_tenths(card, EXPONENTIAL, ("hybrid", "fcfs"), 300_000)
    hybrid, fcfs = (one["client"]["latency_p99_us"] for one in runs)
    assert hybrid == pytest.approx(fcfs, rel=0.1)


def test_cores_follow_the_long_requests_unless_the_busy_share_forbids_it():
    """These keep 2.5 cores busy. The short ones need less than one, and meet their threshold."""
    testbed = card_testbed("stingray", noise=0)
    own = task(testbed, **HEAVY_TAILED | {"short_ns": 1000}, rate_per_s=250_000, window_us=30_000)
    tasks = [own | {"settings": {"scheduler.busy_share": share}} for share in (0.95, 0.01)]
    usual, frozen = (one.metrics for one in simulate(testbed, "probe", tasks))
    assert usual["soc"]["drr_cores"] >= 6
    assert usual["client"]["long_latency_p99_us"] < 1000
    assert frozen["soc"]["core_moves"] == 0 < usual["soc"]["core_moves"]


def test_an_overloaded_soc_sheds_actors_until_it_keeps_up():
    testbed = card_testbed("stingray", noise=0)
    own = task(testbed, short_ns=2000, long_ns=20_000, rate_per_s=850_000, window_us=20_000)
    own |= {"movable": True, "warmup_us": 60_000, "host_threads": 12}
    tasks = [own | {"placement": placement} for placement in ("dynamic", "static")]
    dynamic, static = (one.metrics for one in simulate(testbed, "probe", tasks))
    assert dynamic["client"]["mops"] == pytest.approx(0.85, rel=0.03)
    assert static["client"]["mops"] < 0.75
    assert dynamic["client"]["latency_p99_us"] < 200
    assert 1 <= dynamic["host"]["actors"] <= 4


def test_a_live_move_of_32_mb_pauses_for_under_a_tenth_of_stop_and_copy():
    """rkv's memtable, under 95 % reads. Its client checks every answer."""
    testbed = with_servers([card_testbed("liquidio-cn2350", noise=0)], 3)
    tasks = [move_task(testbed, "rkv", "memtable", kind) for kind in ("live", "stop-and-copy")]
    live, stopped = (one.metrics for one in simulate(testbed, "rkv", tasks))
    for run in (live, stopped):
        assert (run["soc"]["migrations"], run["client"]["lost"]) == (1, 0)
        assert run["soc"]["migration_bytes"] >= 32e6
    assert tasks[0]["set_percent"] == 5
    assert live["soc"]["migration_bytes"] > stopped["soc"]["migration_bytes"]
    assert live["soc"]["longest_pause_us"] <= stopped["soc"]["longest_pause_us"] / 10
    assert live["client"]["latency_p99_us"] <= stopped["soc"]["longest_pause_us"] / 10


@pytest.mark.parametrize("card", ["bluefield2", "liquidio-cn2350"])
@pytest.mark.parametrize(("build", "seeds"), list(zip(BUILDS, (100, 8), strict=True)))
def test_forced_moves_lose_repeat_and_reorder_nothing(tmp_path, card, build, seeds):
    (tmp_path / "card.json").write_text(load_card(card).hardware.model_dump_json())
    program = ROOT / "build" / build / "tests" / "simulate_migrations"
    command = [program, tmp_path / "card.json", "1", str(seeds)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = json.loads(done.stdout)
    assert counts["migrations"] > 5 * seeds
    assert counts["messages"] > 1000 * seeds


@pytest.mark.parametrize("app", SUBJECTS)
@pytest.mark.parametrize("card", TAIL_THRESH_US)
def test_a_request_to_an_idle_card_waits_for_no_sleeping_core(card, app):
    """A core that nothing wakes looks again after 20 us, which would show in the mean."""
    testbed = with_servers([card_testbed(card, noise=0)], 3)
    rates = (20_000, 200_000)
    tasks = [SUBJECTS[app].task(testbed, (1000, 8000), size=512, rate=rate) for rate in rates]
    idle, busier = (one.metrics["client"] for one in simulate(testbed, app, tasks))
    assert idle["latency_mean_us"] <= 1.1 * busier["latency_mean_us"]
