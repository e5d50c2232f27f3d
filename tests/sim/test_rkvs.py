"""rkvs on simulated cards. The app checks each answer itself, so a run that ends is right."""

import pytest
from nodes import BUILDS
from simulations import card_testbed, simulate

from nictune.harness.case_studies import rkvs
from nictune.harness.case_studies.rkvs import Store, latency_task, peak_task, total
from nictune.harness.errors import InputError
from nictune.harness.ycsb import Ycsb

TESTBED = card_testbed(clients__count=3, clients__cores=2)
RECORDS = 2000
SMALL = Store(Ycsb(RECORDS))
UNIFORM = Store(Ycsb(RECORDS, distribution="uniform"), cached_share=0.25)
BUCKETS = 1.04  # for each get, at two keys for each home bucket


def run(tasks, build="release", testbed=TESTBED):
    return simulate(testbed, rkvs.PROGRAM, tasks, build)


def brief(alternative, store=SMALL, testbed=TESTBED, **more):
    return peak_task(testbed, alternative, store, **{"window_us": 100, "laps": 0} | more)


def steady(alternative, store=UNIFORM, testbed=TESTBED, **more):
    """From one client, which drains, so that every transfer belongs to an answer."""
    return brief(alternative, store, testbed, clients=1, window_us=500, **more)


def mix(**shares):
    return {f"mix.rkvs.a{n}": shares.get(f"a{n}", 0) for n in range(1, 6)}


def per_answer(outcome):
    counts = outcome.metrics["client"] | outcome.metrics.get("soc", {})
    names = ("host_reads", "soc_reads", "sends", "dma_device_ops", "dma_rdma_ops", "hits", "misses")
    return {name: counts[name] / counts["answers"] for name in names if counts.get(name)}


@pytest.mark.parametrize("build", BUILDS)
def test_each_alternative_takes_its_own_paths(build):
    cache = {"hits": 0.25, "misses": 0.75, "host_reads": 0.75}
    expected = {
        "a1": {"host_reads": BUCKETS + 1},
        "a2": {"sends": 1, "dma_device_ops": BUCKETS + 1},
        "a3": {"sends": 1, "dma_device_ops": 1},
        "a4": {"soc_reads": BUCKETS, "host_reads": 1},
        "a5": {"sends": 1, **cache},
        "a5_read": {"soc_reads": BUCKETS + 0.25, **cache},
    }
    for name, outcome in zip(expected, run(map(steady, expected), build), strict=True):
        assert per_answer(outcome) == pytest.approx(expected[name], abs=0.03), name
        assert total(outcome, f"gets_{name}") == total(outcome, "answers") > 1000


def test_the_default_window_outlasts_the_filling_of_the_hottest_keys_queue():
    store, testbed = Store(Ycsb(1000, update_share=0.5)), card_testbed()
    task = peak_task(testbed, "a4", store, window_us=store.simulated_window_us)
    longer = peak_task(testbed, "a4", store, window_us=3 * store.simulated_window_us)
    outcome, settled = run([task, longer], testbed=testbed)
    most_in_flight = task["clients"] * task["threads"] * task["depth"]
    assert total(outcome) * rkvs.latency_us(outcome) <= most_in_flight
    assert total(outcome) == pytest.approx(total(settled), rel=0.07)


def test_a_store_that_this_computer_cannot_hold_is_refused():
    with pytest.raises(InputError, match="lower recordcount"):
        peak_task(TESTBED, "a1", Store(Ycsb(10**8, 4096, update_share=0.5)))


def test_datagrams_carry_only_what_reads_nothing_from_the_soc():
    testbed = card_testbed(clients__count=3, clients__cores=2, nic__mops=4, noise=0)
    tasks = [
        brief(name, rkvs.Store(Ycsb(RECORDS), always_hits=True), testbed, datagrams=flag, laps=4)
        for name in ("a5", "a5_read")
        for flag in (False, True)
    ]
    sent, as_datagrams, read, still_read = map(total, run(tasks, testbed=testbed))
    assert (as_datagrams / sent, still_read / read) == pytest.approx((2, 1), rel=0.1)


@pytest.mark.parametrize(
    ("card", "settings"), [({"dma": None}, {}), ({}, {"dma_min_bytes.soc-host.dma_read": None})]
)
def test_rdma_stands_in_for_a_dma_engine_that_is_missing_or_barred(card, settings):
    testbed = card_testbed(**card)
    shallow = settings | {"rdma.depth": 2}  # so that transfers must wait for room
    (outcome,) = run([steady("a3", testbed=testbed, settings=shallow)], testbed=testbed)
    assert per_answer(outcome) == {"sends": 1, "dma_rdma_ops": 1}


@pytest.mark.parametrize("build", BUILDS)
def test_gets_follow_the_tunings_mix(build):
    settings = mix(a1=0.05, a2=0.05, a3=0.1, a4=0.2, a5=0.1)
    mixed, default = run([steady("mix", settings=settings), steady("mix")], build)
    shares = [total(mixed, f"gets_a{n}") / total(mixed, "answers") for n in range(1, 6)]
    assert shares == pytest.approx([0.1, 0.1, 0.2, 0.4, 0.2], abs=0.03)
    assert total(default, "gets_a1") == total(default, "answers")


def test_the_first_clients_use_a5_and_the_rest_a4():
    (outcome,) = run([brief("a4+a5", a5_clients=2)])
    clients = [outcome.metrics[name] for name in ("client", "client2", "client3")]
    ways = [[name for name in own if name.startswith("gets_")] for own in clients]
    assert ways == [["gets_a5"], ["gets_a5"], ["gets_a4"]]
    whole = rkvs.summary(outcome)["all"]
    assert whole["mops"] == pytest.approx(sum(own["mops"] for own in clients))
    means_us = [own["latency_mean_us"] for own in clients]
    assert min(means_us) < whole["latency_mean_us"] < max(means_us)


def test_hits_follow_the_distribution():
    weights = [rank**-0.99 for rank in range(1, RECORDS + 1)]
    hotspot = Ycsb(RECORDS, distribution="hotspot", hot_records_share=0.2, hot_requests_share=0.9)
    expected = [
        (SMALL, sum(weights[: RECORDS // 10]) / sum(weights)),
        (Store(Ycsb(RECORDS), cached_share=1 / RECORDS), weights[0] / sum(weights)),
        (Store(hotspot), 0.45),
        (Store(Ycsb(RECORDS), always_hits=True), 1),
    ]
    outcomes = run([steady("a5", store) for store, _ in expected])
    hits = [per_answer(outcome)["hits"] for outcome in outcomes]
    assert hits == pytest.approx([share for _, share in expected], abs=0.025)


@pytest.mark.parametrize("build", BUILDS)
def test_no_get_is_stale_while_all_clients_update_a_few_keys(build):
    store = Store(Ycsb(12, value_bytes=1001, update_share=0.3), cached_share=0.5, replicated=3)
    tasks = [brief(name, store, depth=8, batch=2) for name in rkvs.ALTERNATIVES]
    tasks[-1]["settings"] = mix(a1=1, a2=1, a3=1, a4=1, a5=1)
    for outcome in run(tasks, build):
        name = outcome.task["alternative"]
        assert 0.2 < total(outcome, "updates") / total(outcome, "answers") < 0.4, name
        assert outcome.metrics["host" if name == "a1" else "soc"]["requests"] > 0
        # Only a copy is ever invalid, since a simulated write lands at once.
        assert (total(outcome, "retries") > 0) == (name not in ("a1", "a2", "a3", "a4")), name


def test_the_smallest_and_largest_records_and_stores_work():
    stores = [Store(Ycsb(1, 16, 0.5)), Store(Ycsb(2, 4096, 0.5)), Store(Ycsb(3, 17))]
    settings = mix(a1=1, a2=1, a3=1, a4=1, a5=1)
    tasks = [latency_task(TESTBED, "mix", store, settings=settings) for store in stores]
    assert all(total(outcome, "gets_a2") for outcome in run(tasks, "sanitized"))


def test_replicas_spread_a_hot_key_over_slow_memory_banks():
    testbed = card_testbed(clients__count=2, soc__dram__bank_read_mops=2)
    stores = [
        Store(Ycsb(50_000), replicas=count, cached_share=1e-4, always_hits=True)
        for count in (1, 16)
    ]
    single, spread = run([brief("a4", store, testbed) for store in stores], testbed=testbed)
    assert total(spread) > 2 * total(single)


def test_a_plain_nic_runs_a1_alone():
    testbed = card_testbed("connectx6")
    (outcome,) = run([latency_task(testbed, "a1", SMALL)], testbed=testbed)
    assert 4 < rkvs.latency_us(outcome) < 4.8  # two READs of 2 us, and the odd third
    with pytest.raises(InputError, match="a4 needs a soc"):
        peak_task(testbed, "a4")


@pytest.mark.parametrize(
    ("change", "words"),
    [({"settings": mix()}, "are all 0"), ({"value_bytes": 4097}, "value_bytes must be")],
)
def test_a_senseless_task_is_refused(change, words):
    with pytest.raises(AssertionError, match=words):
        run([brief("mix", **change)])
