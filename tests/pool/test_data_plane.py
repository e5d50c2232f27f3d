"""Seeded simulations of scaling and failing, with a pipeline that checks what it sees."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from simulations import card_testbed

from nictune.harness.jobs import Job, Journal
from nictune.harness.paths import ROOT
from nictune.harness.pool.jobs import rack, rack_task
from nictune.harness.sim.run import simulation_command

CARDS, CORES, STAGES = 4, 4, 4
SIZE, GBPS, WINDOW_US = 200, 0.5, 16_000
SILENCE_US, BACKUP_US = 2000, 500
FAULTS = {"loss": 0.01, "repeat": 0.02, "delay": 0.05, "max_delay_ns": 100_000}


def simulate(tmp_path, apps, build="release", faults=None, **shared):
    """Each app is a run of its own."""
    testbed = rack(card_testbed(), CARDS)
    times = {"window_us": WINDOW_US, "silence_us": SILENCE_US, "backup_us": BACKUP_US}
    tasks = [rack_task(CARDS, CORES, [app], size=SIZE, **times | shared) for app in apps]
    job = Job(name="pool", program="checked", seed=1, groups=[[task] for task in tasks])
    programs = {"checked": ROOT / "build" / build / "tests" / "checked_pipeline"}
    program, conf, *rest = simulation_command(
        programs, testbed, job, tmp_path / "pool.jsonl", tmp_path
    )
    conf = json.dumps(json.loads(conf) | {"faults": faults})
    done = subprocess.run([program, conf, *rest], capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
    outcomes = list(Journal.read(tmp_path, job).outcomes(job))
    assert len(outcomes) == len(apps)
    return [(o.metrics, json.loads(o.notes["client"]["totals"])) for o in outcomes]


def places(rng, cards=range(CARDS)):
    everywhere = [[card, core] for card in cards for core in range(1, CORES)]
    return [rng.sample(everywhere, rng.randint(1, 6)) for _ in range(STAGES)]


def scaling(seed):
    rng = random.Random(seed)
    times_us = [0, *sorted(rng.randrange(WINDOW_US) for _ in range(8))]
    plans = [{"at_us": at_us, "gbps": GBPS, "stages": places(rng)} for at_us in times_us]
    sizes = {"flows": rng.choice((1, 3, 50, 1500)), "kept": rng.choice((1, 8, 1100))}
    return {"plans": plans, "shares": int(seed % 3 != 1), **sizes}


def total(metrics, name):
    return sum(node.get(name, 0) for node in metrics.values())


def states_after(app, packets):
    turns = [len(range(flow, packets, app["flows"])) for flow in range(app["flows"])]
    return [[f, turn] for f, n in enumerate(turns) for turn in range(max(0, n - app["kept"]), n)]


@pytest.mark.parametrize(
    ("build", "seeds", "faults"),
    [
        ("release", range(30), None),
        ("release", range(30, 60), FAULTS),
        ("sanitized", range(3), FAULTS),
    ],
)
def test_scaling_loses_and_reorders_nothing_and_states_stay_exact(tmp_path, build, seeds, faults):
    apps = [scaling(seed) | {"states_out": str(tmp_path / f"{seed}.jsonl")} for seed in seeds]
    results = simulate(tmp_path, apps, build, faults, silence_us=8000)
    for app, (metrics, totals) in zip(apps, results, strict=True):
        counts = metrics["client"]
        assert counts["passed"] == counts["entered"] == totals["count"]["packets"] > 500
        assert not any(
            counts[n] for n in ("lost", "reordered", "out_of_order", "gap", "wrong_result")
        )
        with Path(app["states_out"]).open() as pages:
            listed = sorted(state for page in pages for state in json.loads(page))
        assert listed == states_after(app, int(counts["entered"]))
        assert totals["churn"]["states"] == len(listed)
        assert app["shares"] or not total(metrics, "one_sided_fetches")
    for name in ("moves", "fetched", "direct_fetches", "one_sided_fetches"):
        assert sum(total(metrics, name) for metrics, _ in results)
    assert bool(sum(total(metrics, "resent") for metrics, _ in results)) == bool(faults)


def test_lanes_stay_where_their_states_find_no_room_at_the_new_replica(tmp_path):
    many, one = [[card, core] for card in range(CARDS) for core in (1, 2, 3)], [[0, 1]]
    plans = [{"stages": [many] * STAGES}, {"stages": [one] * STAGES, "at_us": 4000}]
    app = {"plans": plans, "flows": 1000, "kept": 10**6, "state_mib": 1}
    ((metrics, totals),) = simulate(tmp_path, [app], window_us=4100, silence_us=10**6)
    assert metrics["client"]["stays"]
    assert totals["churn"]["states"] == metrics["client"]["entered"]


def test_a_question_that_waits_behind_packets_follows_a_lane_that_moves(tmp_path):
    slow = [[card, 1] for card in range(3)]
    rest = [[[0, 2]], [[1, 2]], [[card, core] for card in range(CARDS) for core in range(2, 8)]]
    plans = [{"at_us": 30_000 * n, "stages": [slow[: 1 + n % 3], *rest]} for n in range(9)]
    app = {"plans": plans, "flows": 700, "extra_ns": [20_000]}
    ((metrics, _),) = simulate(tmp_path, [app], threads=8, window_us=270_000, silence_us=10**6)
    assert metrics["client"]["gap"] == 0 < metrics["client"]["fetched"]


def test_shared_states_are_read_without_their_cards_cores(tmp_path):
    plans = [{"gbps": GBPS, "stages": [[[0, 1]], [[0, 2]], [[1, 1]], [[1, 2]]]}]
    apps = [{"plans": plans, "flows": 3, "kept": 1100, "shares": shares} for shares in (0, 1)]
    (asked, _), (read, _) = simulate(tmp_path, apps, silence_us=40_000, backup_us=10**6)
    fetches = read["client"]["fetched"]
    assert fetches == asked["client"]["fetched"] == total(asked, "asked_fetches") > 1000
    assert total(read, "one_sided_fetches") == fetches - total(read, "asked_fetches")
    assert total(read, "one_sided_fetches") > 0.9 * fetches
    spared = asked["soc"]["orchestrator_packets"] - read["soc"]["orchestrator_packets"]
    assert spared == pytest.approx(total(read, "one_sided_fetches"), rel=0.05)


def test_fetches_go_on_as_questions_where_the_network_drops_rdma(tmp_path):
    plans = [{"gbps": GBPS, "stages": [[[0, 1]], [[0, 2]], [[1, 1]], [[1, 2]]]}]
    app = {"plans": plans, "flows": 3, "shares": 1}
    ((metrics, _),) = simulate(tmp_path, [app], "sanitized", {"bars_rdma": True})
    assert metrics["client"]["fetched"] == total(metrics, "asked_fetches") > 1000


def failing(seed):
    """A card is cut off, comes back with all its old states, and is used again."""
    rng = random.Random(seed)
    victim, cut_us = rng.randrange(CARDS), rng.randrange(3000, 5000)
    first = [[*own, [victim, 1]] if [victim, 1] not in own else own for own in places(rng)]
    rest = places(rng, [card for card in range(CARDS) if card != victim])
    plans = [
        {"stages": first},
        {"stages": rest, "after_us": rng.randrange(1000), "down": 1 << victim},
        {"stages": first, "at_us": 12_000},
    ]
    cuts_us = [
        [cut_us, cut_us + rng.randrange(2600, 5000)] if n == victim else None for n in range(CARDS)
    ]
    plans = [plan | {"gbps": GBPS} for plan in plans]
    return {"plans": plans, "cuts_us": cuts_us, "flows": 40, "shares": seed % 2}


@pytest.mark.parametrize(("build", "seeds"), [("release", range(40)), ("sanitized", range(2))])
def test_a_card_that_was_cut_off_comes_back_as_no_second_owner(tmp_path, build, seeds):
    results = simulate(tmp_path, [failing(seed) for seed in seeds], build)
    packets_per_us = 1e3 * GBPS / (8 * SIZE)
    for metrics, totals in results:
        counts = metrics["client"]
        assert (
            counts["passed"] + counts["lost"]
            == counts["entered"]
            > 0.9 * packets_per_us * WINDOW_US
        )
        assert not any(
            counts[n] for n in ("reordered", "out_of_order", "wrong_result", "fresh_starts")
        )
        assert min(counts["recoveries"], counts["lost"]) > 0
        assert totals["count"]["states"] == 40
        missing = counts["entered"] - totals["count"]["packets"]
        assert 0 <= missing <= counts["lost"] + 1.2 * packets_per_us * BACKUP_US
    assert sum(total(metrics, "fenced") for metrics, _ in results)
