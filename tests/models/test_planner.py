"""The planner, against optima and capacities that are known."""

import random
from functools import cache

import pytest
import synthetic_paths as card
import synthetic_rdma as rdma
from pytest import approx  # noqa: PT013

from nictune.models.fit import fit_models
from nictune.models.planning.costs import Prices
from nictune.models.planning.measured import Measured
from nictune.models.planning.planner import PlanError, answer
from nictune.models.planning.schema import Plan

CHUNK = 65536


def prices_of(points):
    return Prices(Measured(fit_models(rdma.table(points, noise=0.001, reps=3))))


@cache
def prices(**options):
    return prices_of(card.card(**options))


def solved(alternatives, on=None, **plan):
    return answer(Plan(alternatives=alternatives, **plan), on or prices())


def steps(*each, **more):
    keys = ("op", "path", "bytes")
    return {"steps": [dict(zip(keys, one, strict=True)) for one in each], **more}


def test_capacities_are_those_of_the_card():
    found = prices().capacities
    for name, value in {
        "wire.out": card.WIRE_GBPS,
        "nic.cores": card.NIC_MOPS,
        "soc.memory": card.SOC_MEMORY_MOPS,
        "soc.posts": card.SOC_POST_MOPS,
    }.items():
        assert (found[name].value, found[name].lower_bound) == (approx(value, rel=0.01), False)
    # The same reads load both PCIe links most, so either could have been their limit.
    assert found["pcie1.to_nic"].value == approx(card.PCIE_GBPS, rel=0.01)
    assert found["pcie1.to_nic"].lower_bound
    assert found["pcie0.to_host"].lower_bound


def test_the_budget_is_what_a_full_wire_leaves_of_the_link():
    wire_payload_gbps = card.wire_mops(CHUNK) * CHUNK * 8e-3
    spare_gbps = card.PCIE_GBPS - wire_payload_gbps * (512 + 24) / 512
    payload_share = 512 / (512 + 5 * 24)
    assert prices().budget.spare_gbps == approx(spare_gbps * payload_share, rel=0.03)
    assert prices(has_soc=False).budget is None


def test_one_slow_client_gives_a_lower_bound():
    reads = {"a": steps(("read", "client-host", CHUNK))}
    best = solved(reads, prices(most_clients=1), request_bytes=CHUNK, clients=8).best
    assert (best.gbps, best.lower_bound) == (approx(98, rel=0.01), True)
    best = solved(reads, request_bytes=CHUNK).best
    assert (best.gbps, best.binds, best.lower_bound) == (approx(196, rel=0.01), ["wire.out"], False)
    assert solved(reads, request_bytes=CHUNK, clients=1).best.binds == ["client.wire.in"]


@pytest.mark.parametrize("has_soc", [True, False])
@pytest.mark.parametrize(
    ("pcie_gbps", "stated_gbps", "wire_gbps"),
    [(30, 0, 40), (64, 0, 100), (128, 0, 200), (64, 200, 200)],
)
def test_a_narrow_pcie_link_does_not_pass_for_the_wire(
    monkeypatch, has_soc, pcie_gbps, stated_gbps, wire_gbps
):
    monkeypatch.setattr(card, "PCIE_GBPS", pcie_gbps)
    points = list(card.card(has_soc=has_soc))
    for side in ("host", "soc")[: 1 + has_soc] if stated_gbps else ():
        points += [rdma.point("link", f"client-{side}", "write", 1, {"line_rate_gbps": 200})]
    found = prices_of(points)
    wire = found.capacities["wire.out"]
    assert (wire.value, wire.lower_bound) == (approx(wire_gbps, rel=0.01), not stated_gbps)
    # The wire's headers are the larger, so small reads would seem to fill it first.
    best = solved({"a": steps(("read", "client-host", 64))}, found).best
    pcie_mops = card.pcie_mops(64, 512)
    assert best.mops == approx(min(pcie_mops, card.wire_mops(64, wire_gbps), 120), rel=0.02)


@pytest.mark.parametrize("gbps", [50, 52, 56])
@pytest.mark.parametrize("lspci", [{}, {"link_gts": 8, "link_lanes": 8, "max_payload_bytes": 256}])
def test_one_sweep_keeps_its_rate_under_a_stated_wire(gbps, lspci):
    sweep = [
        rdma.point("rdma", "client-host", "write", size, {"mops": min(9, gbps / (8e-3 * size))})
        for size in (2**n for n in range(3, 21))
    ]
    stated = rdma.point("link", "client-host", "write", 1, {"line_rate_gbps": 100, **lspci})
    found = prices_of([*sweep, stated])
    assert found.capacities["wire.out"].value == approx(100, rel=0.01)
    writes = {"a": steps(("write", "client-host", CHUNK))}
    assert solved(writes, found, request_bytes=CHUNK).best.gbps == approx(gbps, rel=0.05)


def test_relaying_by_rdma_crosses_the_nics_link_twice_and_by_dma_once():
    """The paper's P / (1 + ratio), in 5.1."""
    onward = ("write", "soc-client", CHUNK)
    a1, a2 = solved(
        {
            "a1": steps(("read", "soc-host", CHUNK), onward),
            "a2": steps(("dma_read", "soc-host", CHUNK), onward),
        },
        request_bytes=CHUNK,
    ).alternatives.values()
    assert a1.uses["pcie1.to_nic"] / CHUNK == approx(536 / 512 + 152 / 128, rel=0.01)
    assert a2.uses["pcie1.to_nic"] / CHUNK == approx(152 / 128, rel=0.01)
    assert (a1.binds, a1.gbps) == ("pcie1.to_nic", approx(112, rel=0.01))
    assert (a2.binds, a2.gbps) == ("engine.dma", approx(100, rel=0.01))


def test_opposite_directions_add_up():
    both = {op: steps((op, "client-host", CHUNK)) for op in ("read", "write")}
    assert solved(both, request_bytes=CHUNK).best.gbps > 380


def test_the_socs_cores_serve_what_they_can_and_reads_the_rest():
    found = solved(
        {
            "reads": steps(("read", "client-soc", 64), ("read", "client-host", 64)),
            "echo": steps(("send", "client-soc", 64), ("send", "soc-client", 64)),
        },
        limits={"soc.cores": 4},
        rank_by="latency",
    )
    assert found.best.mops == approx(card.NIC_MOPS / 2, rel=0.01)
    assert found.best.shares["echo"] == approx(4 / card.ECHO_US / 60, rel=0.02)
    assert found.best.latency_us == approx(3 / 6 + 5 * 5 / 6, rel=0.01)
    assert found.best.binds == ["nic.cores", "soc.cores"]


def test_a_kind_of_request_that_is_slow_takes_more_of_the_nic():
    def served(path, op, mops):
        for clients in (4, 8):
            yield from rdma.curve(path, op, mops, clients=clients)

    slow_reads = [*served("client-host", "read", 50), *served("client-host", "write", 100)]
    both = {"a": steps(("read", "client-host", 8), ("write", "client-host", 8))}
    stated = {"client.posts": 1000, "client.cores": 1000}
    best = solved(both, prices_of(slow_reads), capacities=stated).best
    assert (best.mops, best.binds) == (approx(1 / (1 / 50 + 1 / 100), rel=0.02), ["nic.cores"])


def test_a_collapse_binds_though_no_link_is_full():
    collapsing = prices_of(
        [*rdma.curve("client-host", "read"), *rdma.large("client-host", "read", 9e6)]
    )
    best = solved(
        {"a": steps(("read", "client-host", 2**26))}, collapsing, request_bytes=2**26
    ).best
    assert (best.gbps, best.binds) == (approx(90, rel=0.02), ["path.client-host.read"])


def test_a_collapse_lasts_past_the_largest_size_and_holds_for_sends_and_latency_too():
    points = [*rdma.curve("client-host", "write"), *rdma.large("client-host", "write", 9e6)]
    points += rdma.curve("client-host", "send")
    points += [rdma.point("rdma", "client-host", "write", 64, {"latency_p50_us": 2}, depth=1)]
    huge, on = 2**34, prices_of(points)
    write, send = (
        solved({"a": steps((op, "client-host", huge))}, on, request_bytes=huge).best
        for op in ("write", "send")
    )
    assert (write.gbps, send.gbps) == approx((90, 90), rel=0.03)
    assert write.latency_us == approx(1 / write.mops, rel=0.01)


def test_sends_between_host_and_soc_keep_to_the_budget_unless_they_only_steer():
    def found(size):
        plan = {"limits": {"host-soc.rdma": "budget"}, "request_bytes": size}
        return solved({"a": steps(("send", "soc-host", size))}, **plan)

    assert found(CHUNK).best.gbps == approx(prices().budget.spare_gbps, rel=0.001)
    assert "host-soc.rdma" not in found(40).resources


def test_work_without_an_engine_falls_to_the_cores_and_unmeasured_work_is_left_out():
    found = solved(
        {op: steps((op, "soc", CHUNK)) for op in ("sha256", "regex")}, request_bytes=CHUNK
    )
    assert (found.best.gbps, found.best.binds) == (approx(8 * 8, rel=0.01), ["soc.cores"])
    assert "No sha256 engine" in found.notes[0]
    assert found.alternatives["regex"].left_out == "no regex on soc was measured"
    with pytest.raises(PlanError, match="no rate of RDMA on client-soc"):
        solved({"a": steps(("read", "client-soc", 64))}, prices(has_soc=False))


# `both` is the fastest alone, but leaves nothing for the two others.
CONTESTED = {
    "both": {"uses": {"x": 1, "y": 1}, "latency_us": 1},
    "left": {"uses": {"x": 1.25}, "latency_us": 2},
    "right": {"uses": {"y": 1.25, "host.cores": 0.1}, "latency_us": 4},
}
TEN_EACH = {"x": 10, "y": 10}


def test_the_linear_program_beats_the_greedy_answer():
    found = solved(CONTESTED, capacities=TEN_EACH)
    assert (found.greedy.mops, found.greedy.shares["both"]) == (approx(10), 1)
    assert found.best.mops == approx(16)
    assert found.best.shares == approx({"both": 0, "left": 0.5, "right": 0.5})


@pytest.mark.parametrize(
    ("plan", "mops", "latency_us"),
    [
        ({"limits": {"host.cores": 0}}, 10, 1),
        ({"limits": {"host.cores": 0.4}}, 13, 29 / 13),
        ({"max_latency_us": 2}, 160 / 13, 2),
        ({"goal": "latency", "demand_mops": 13}, 13, 29 / 13),
        ({"goal": "y", "demand_mops": 6}, 6, 2),
    ],
)
def test_goals_and_limits(plan, mops, latency_us):
    found = solved(CONTESTED, capacities=TEN_EACH, **plan)
    assert (found.best.mops, found.best.latency_us) == approx((mops, latency_us), rel=1e-4)
    assert not found.unmet


def test_a_goal_that_cannot_be_met_is_said_so():
    found = solved(CONTESTED, capacities=TEN_EACH, goal="latency", demand_mops=20)
    assert found.unmet == "the best mix serves 80 % of the demand, and fills x, y"
    too_slow = solved(CONTESTED, capacities=TEN_EACH, max_latency_us=0.5)
    assert too_slow.unmet == "no mix keeps to max_latency_us"
    assert "max_share" in solved({"a": {"uses": {"nic.cores": 1}, "max_share": 0.5}}).unmet


def random_plan(rng):
    capacities = {f"r{n}": 10 ** rng.uniform(-1, 2) for n in range(rng.randint(1, 4))}
    alternatives = {}
    for n in range(rng.randint(1, 5)):
        op, path = rng.choice(["read", "write", "send"]), rng.choice(["client-soc", "host-client"])
        alternatives[f"a{n}"] = steps(
            (op, path, int(2 ** rng.uniform(3, 16))),
            uses={name: rng.choice([0, 10 ** rng.uniform(-2, 1)]) for name in capacities},
            max_share=rng.choice([1, rng.random()]) if n else 1,
        )
    return Plan(alternatives=alternatives, capacities=capacities)


def test_no_resource_is_overdrawn_and_nothing_beats_the_best():
    rng, wins = random.Random(1), 0
    for _ in range(50):
        plan = random_plan(rng)
        found = answer(plan, prices())
        for mix in (found.best, found.greedy):
            assert sum(mix.shares.values()) == approx(1)
            assert all(mix.shares[n] <= a.max_share + 1e-4 for n, a in plan.alternatives.items())
            for name, resource in found.resources.items():
                used = sum(
                    mix.shares[n] * a.uses.get(name, 0) for n, a in found.alternatives.items()
                )
                load = used * mix.mops * (8e-3 if resource.unit == "Gbit/s" else 1)
                assert load <= (resource.capacity or load) * (1 + 1e-9)
        assert found.best.binds
        assert found.best.mops >= 0.9999 * max(found.greedy.mops, found.alternatives["a0"].mops)
        wins += found.best.mops > 1.01 * found.greedy.mops
    assert wins
