"""Tenants on a simulated CN2360, with the limits that the probes find there."""

import random

import pytest
from simulations import card_testbed, simulate

from nictune.harness.apps.options import Options
from nictune.harness.sweeps.points import accel_point, timed
from nictune.harness.tenants.file import parse_tenancy
from nictune.harness.tenants.interference import TWIN, Probe, interference_of
from nictune.harness.tenants.run import Tenants, calibrate
from nictune.harness.tenants.task import results_of, tenants_task
from nictune.models.isolation import ALL, ANTAGONISTS
from nictune.models.settings import CACHE_WAY, DEFAULTS

CARD = card_testbed("liquidio-cn2360")


def limits_of(testbed):
    users = parse_tenancy({"tenants": [{"app": "accelerator-hog"}] * 2})
    return calibrate(Tenants(users, "", Options()), testbed, None)


@pytest.fixture(scope="module")
def limits():
    return limits_of(CARD)


def run(tenants, times_us, settings, testbed=CARD, build="release", **rest):
    tenancy = parse_tenancy({"tenants": tenants, **rest})
    task = tenants_task(tenancy, testbed, *times_us) | {"settings": settings, "hardware_seed": 1}
    (outcome,) = simulate(testbed, "tenants", [task], build)
    found = [results_of(outcome, one.name) for one in tenancy.tenants]
    assert not any(own["wrong"] or "failure" in own for own in found)
    return found


@pytest.mark.parametrize(
    ("changes", "way_bytes"),
    [({}, 2**18), ({"soc__l2_bytes": 2**20, "soc__cache_ways": 8}, 2**17)],
)
def test_the_probes_find_the_caches_geometry_and_the_engines_knee(changes, way_bytes):
    found = limits_of(card_testbed("liquidio-cn2360", **changes))
    assert found[CACHE_WAY] == way_bytes
    large_us = found["tenants.deflate.request_us"] + 16 * found["tenants.deflate.kib_us"]
    assert 0.88 * 3000 < 1e6 / large_us < 3000


@pytest.mark.parametrize(
    ("victim", "harmed_to"),
    [
        ("switch", {"core-hog": 0.6, "large-packets": 0.4, ALL: 0.9}),
        ("kv", {"core-hog": 0.7, "large-packets": 0.4, "cache-thrasher": 0.92, ALL: 0.4}),
        ("compression", {"accelerator-hog": 0.4, ALL: 0.8}),
    ],
)
def test_a_victim_keeps_its_share_and_loses_it_without_the_mechanism(limits, victim, harmed_to):
    # The others leave the engine to the last victim, and take long to simulate beside it.
    beside = harmed_to if victim == "compression" else (*ANTAGONISTS, ALL)
    tasks = Probe(CARD, DEFAULTS | limits, seed=1).tasks(victim)
    wanted = [task | {"settings": limits} for task in tasks if task["beside"] in (TWIN, *beside)]
    cells = interference_of(simulate(CARD, "tenants", wanted))
    assert [one.antagonist for one in cells] == list(beside)
    for one in cells:
        assert one.isolated >= 0.95, one
        assert one.unisolated <= harmed_to.get(one.antagonist, float("inf")), one


def test_only_an_overloaded_tenant_drops(limits):
    tenants = [
        {"app": "vswitch", "cores": 2, "load": {"rate": 500_000}},
        {"app": "core-hog", "load": {"rate": 2_000_000}},
    ]
    modest, greedy = run(tenants, (500, 2000), limits)
    assert modest["dropped"] == 0 < greedy["dropped"]
    assert run(tenants, (500, 2000), limits, isolation={"pools": False})[0]["mops"] < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_egress_follows_the_weights_for_any_sizes(limits, seed):
    """Cores could not fill the link with the smallest frames, so then it is limited."""
    rng, is_limited = random.Random(seed), seed % 2
    sizes = [64, rng.randint(64, 1514), 1514] if is_limited else rng.sample(range(800, 1515), 3)
    weights = [rng.randint(1, 3) for _ in sizes]
    tenants = [
        {"app": "large-packets", "cores": 5, "weight": weight, "options": {"bytes": size}}
        for weight, size in zip(weights, sizes, strict=True)
    ]
    limit = {"egress_gbps": 2} if is_limited else {}
    rates = [
        own["gbps"] for own in run(tenants, (1500, 8000 if is_limited else 2000), limits, **limit)
    ]
    assert sum(rates) == pytest.approx(2 if is_limited else 24, rel=0.05)
    assert [r / sum(rates) for r in rates] == pytest.approx(
        [w / sum(weights) for w in weights], rel=0.02
    )


def test_a_tenants_classes_divide_only_its_own_share(limits):
    rules = [{"match": {"dport": 2}, "actions": "swap output:1"}, {"actions": "swap output"}]
    load = {"rate": 1_500_000, "ports": [1, 2], "size": 1000}
    tenants = [
        {
            "app": "vswitch",
            "cores": 4,
            "classes": [3, 1],
            "options": {"rules": rules},
            "load": load,
        },
        {"app": "large-packets"},
    ]
    own, other = run(tenants, (500, 8000), limits, egress_gbps=4)
    assert own["class0_bytes"] / own["class1_bytes"] == pytest.approx(3, rel=0.02)
    assert own["gbps"] == pytest.approx(other["gbps"], rel=0.02)


@pytest.mark.parametrize("blocking", [True, False])
def test_a_lone_user_gets_nearly_all_of_an_idle_accelerator(limits, blocking):
    """Its own share is a tenth, and it borrows the rest."""
    peak = accel_point(CARD, "accel", "deflate", "device", size=16384, batch=1, depth=8, laps=8)
    (probed,) = simulate(CARD, "probe", [timed(peak, 1000) | {"hardware_seed": 1}])
    tenants = [
        {"app": "accelerator-hog", "cores": 2, "options": {"blocking": blocking}},
        {"app": "vswitch", "weight": 9, "load": "none"},
    ]
    lone, _ = run(tenants, (20_000, 100_000), limits)
    assert 0.9 <= lone["mops"] / probed.metrics["soc"]["mops"] <= 1.01  # it counts whole calls


def test_a_card_without_the_engine_compresses_on_the_tenants_cores():
    rules = [{"actions": "swap compress host", "match": {"from": "wire"}}, {"actions": "output"}]
    tenants = [
        {"app": "vswitch", "options": {"rules": rules}, "load": {"size": 1000}},
        {"app": "kv", "cores": 2, "load": {"set_percent": 30, "keys": 64}},
    ]
    card = card_testbed("bluefield2", accelerators__deflate=None)
    switch, kv = run(tenants, (1000, 1000), {}, card, "sanitized")
    assert switch["device_calls"] == 0 < 1e3 * switch["gbps"] / switch["mops"] / 8 < 700
    assert kv["mops"] > 0 < kv["app.hits"]
