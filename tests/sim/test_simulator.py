"""The simulator against what its cards' parameters imply, and its promises."""

import subprocess

import pytest
from nodes import BUILDS
from simulations import card_testbed, simulate

from nictune.harness.paths import ROOT
from nictune.harness.sim.cards import load_card
from nictune.harness.sweeps.offpath import RATE, skew_point
from nictune.harness.sweeps.plan import Plan
from nictune.harness.sweeps.points import MIB, dma_point, in_company, rdma_point, timed
from nictune.harness.sweeps.rows import measurement_rows
from nictune.harness.workloads import KV_PEAK, REPLICATE_DEFLATE, kv_open_loop

EVERYONE = RATE | {"threads": 4, "qps": 2, "clients": 8}


def measure(testbed, point, metric="gbps", **where):
    rows = measurement_rows(testbed, simulate(testbed, "probe", [timed(point, 100)]))
    wanted = {"metric": metric, **where}.items()
    return sum(float(row["value"]) for row in rows if wanted <= row.items())


def quiet(**changes):
    return card_testbed(noise=0, **changes)


@pytest.mark.parametrize("build", BUILDS)
def test_the_conformance_suite_passes(tmp_path, build):
    (tmp_path / "card.json").write_text(load_card("bluefield2").hardware.model_dump_json())
    command = [ROOT / "build" / build / "tests/test_conformance", "sim", tmp_path / "card.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("changes", "path", "payload_gbps"),
    [
        ({"network__gbps": 50}, "client-host", 50 * 4096 / (4096 + 98)),
        ({"pcie__gbps": 64}, "client-host", 64 * 0.94 * 512 / (512 + 24)),
        ({"pcie__gbps": 64}, "client-soc", 64 * 0.94 * 128 / (128 + 24)),
    ],
)
def test_the_slowest_link_binds_with_its_headers(changes, path, payload_gbps):
    testbed = quiet(**changes, network__header_bytes=98, pcie__efficiency=0.94)
    point = rdma_point(testbed, "rdma", path, "write", 65536, **EVERYONE)
    assert measure(testbed, point) == pytest.approx(payload_gbps, rel=0.02)


@pytest.mark.parametrize("connection", ["rc", "ud"])
@pytest.mark.parametrize("size", [1024, 4096])
def test_many_clients_echoes_add_up_to_no_more_than_the_wire(size, connection):
    testbed = quiet(network__header_bytes=98)
    crowd = {"depth": 64, "threads": 4, "clients": 7, "connection": connection}
    found = measure(testbed, rdma_point(testbed, "rdma", "client-host", "send", size, **crowd))
    assert 0.85 < found / (200 * size / (size + 98)) < 1.02


def test_the_wire_is_full_duplex():
    testbed = quiet(network__gbps=25)
    read, write = (
        rdma_point(testbed, "together", "client-host", op, 4096, **RATE) | in_company(testbed)
        for op in ("read", "write")
    )
    alone = measure(testbed, read)
    assert measure(testbed, read | {"beside": write}) == pytest.approx(2 * alone, rel=0.05)
    assert measure(testbed, read | {"beside": read}) == pytest.approx(alone / 2, rel=0.05)


def test_a_read_of_the_host_passes_the_switch_twice():
    latencies = [
        measure(testbed, rdma_point(testbed, "rdma", "client-host", "read", 64), "latency_p50_us")
        for testbed in (quiet(pcie__switch_ns=0), quiet(pcie__switch_ns=1000))
    ]
    assert latencies[1] - latencies[0] == pytest.approx(2, rel=0.02)


def test_waiting_for_a_doorbell_costs_the_soc_rate_and_no_latency():
    def found(waits):
        testbed = quiet(soc__doorbell_waits=waits)
        alone = rdma_point(testbed, "rdma", "soc-host", "read", 64)
        queued = rdma_point(testbed, "rdma", "soc-host", "read", 64, depth=64, batch=16)
        return measure(testbed, alone, "latency_p50_us"), 1 / measure(testbed, queued, "mops")

    card = load_card("bluefield2").hardware
    there_and_back_us = 2 * (card.soc.link_ns + card.pcie.switch_ns) / 1000
    (waiting_latency_us, waiting_us), (latency_us, posting_us) = found(True), found(False)
    assert waiting_latency_us == pytest.approx(latency_us, rel=0.01)
    assert waiting_us - posting_us == pytest.approx(there_and_back_us, rel=0.03)


def test_datagrams_cost_the_nic_half_as_much_as_acknowledged_sends():
    testbed = quiet(nic__mops=2, nic__dma_tags=1024)
    points = (
        rdma_point(testbed, "rdma", "client-host", "send", 64, **RATE, connection=connection)
        for connection in ("rc", "ud")
    )
    assert [measure(testbed, one, "mops") for one in points] == pytest.approx([1, 2], rel=0.03)


def test_the_dma_engine_overlaps_requests_but_not_the_parts_of_one():
    def found(metric, depth, **changes):
        testbed = quiet(dma__gbps=8, **changes)
        shape = {"size": 1000, "batch": 1, "depth": depth, "pieces": 1}
        return measure(testbed, dma_point(testbed, "dma_read", "device", **shape), metric)

    assert found("gbps", 16, dma__op_ns=900) == pytest.approx(8, rel=0.02)
    assert found("gbps", 16, dma__op_ns=2000) == pytest.approx(4, rel=0.02)
    slow_us, fast_us = (found("latency_p50_us", 1, dma__op_ns=ns) for ns in (900, 0))
    assert slow_us - fast_us == pytest.approx(0.9, rel=0.03)


def test_skew_costs_only_without_ddio():
    def rate(range_bytes, **changes):
        testbed = quiet(**changes)
        return measure(testbed, skew_point(testbed, "client-soc", "write", range_bytes), "mops")

    dram = load_card("bluefield2").hardware.soc.dram
    assert rate(1536) == pytest.approx(dram.bank_write_mops, rel=0.03)
    assert rate(49152) > 3 * rate(1536)
    assert rate(1536, soc__ddio=True) == pytest.approx(rate(49152, soc__ddio=True), rel=0.03)


def test_only_reads_of_the_soc_collapse_and_only_past_their_size():
    testbed = quiet(soc__collapse_bytes=2 * MIB)

    def gbps(path, op, size):
        return measure(testbed, rdma_point(testbed, "rdma", path, op, size, depth=2, clients=8))

    assert gbps("client-soc", "read", 2 * MIB + 1) < 0.6 * gbps("client-soc", "read", 2 * MIB)
    assert min(gbps("client-soc", "write", 4 * MIB), gbps("client-host", "read", 4 * MIB)) > 180


def test_packets_are_counted_only_where_the_card_has_counters():
    for counters, packets in ((True, 9), (False, 0)):
        testbed = quiet(pcie__counters=counters)
        point = rdma_point(testbed, "mtu", "client-soc", "write", 1025, **RATE)
        assert measure(testbed, point, "pcie_packets", counter="pcie1.out") == packets


def test_a_doorbell_fetches_its_requests_once():
    testbed = quiet(pcie__counters=True, pcie__host_mtu=512)
    shape = {"batch": 8, "doorbell": 8, "depth": 8}
    point = rdma_point(testbed, "mtu", "host-soc", "read", 64, **shape)
    # Eight requests of 64 B fill one packet, and a read sends nothing else that way.
    found = measure(testbed, point, "pcie_packets", counter="pcie0.in")
    assert found == pytest.approx(1 / 8, abs=0.01)


def test_an_engine_that_the_card_lacks_is_missing():
    testbed = quiet(dma=None)
    point = dma_point(testbed, "dma_read", "device", size=64, batch=1, depth=1, pieces=1)
    (outcome,) = simulate(testbed, "probe", [timed(point, 10)])
    assert outcome.missing == "soc: no free device offers dma_read"


def sample_of_a_tune(testbed):
    tasks = [task for job in Plan(testbed, True, 1).coarse_jobs() for (task,) in job.groups]
    kinds = sorted({task["kind"] for task in tasks})
    return [one for kind in kinds for one in [t for t in tasks if t["kind"] == kind][::37]]


def test_a_seed_replays_a_run_exactly_whatever_ran_before_it():
    testbed = card_testbed()
    tasks = sample_of_a_tune(testbed)
    first, again, other = (
        [one.metrics for one in simulate(testbed, "probe", own, seed=seed)]
        for own, seed in ((tasks, 1), (tasks[:-7], 1), (tasks, 2))
    )
    assert first[:-7] == again
    assert sum(a == b for a, b in zip(first, other, strict=True)) < len(tasks) / 5


def test_every_probe_runs_clean_under_the_sanitizers():
    testbed = card_testbed(clients__count=2)
    outcomes = simulate(testbed, "probe", sample_of_a_tune(testbed), "sanitized")
    assert {one.task["kind"] for one in outcomes} >= {"rdma", "dma", "accel", "port_echo"}


@pytest.mark.parametrize("build", BUILDS)
def test_the_apps_move_real_data_and_replay(tmp_path, build):
    testbed = card_testbed(clients__count=1)
    (tmp_path / "input").write_bytes(bytes(range(251)) * 3000)
    files = {"input": str(tmp_path / "input"), "output": str(tmp_path / "output")}
    (copied,) = simulate(testbed, "replicate", [REPLICATE_DEFLATE.task(testbed, 1, **files)], build)
    assert (tmp_path / "output").read_bytes() == (tmp_path / "input").read_bytes()
    assert copied.metrics["soc"]["deflate_device_ops"] > 0

    tasks = [KV_PEAK.task(testbed, 500), kv_open_loop(200_000).task(testbed, 5000)]
    first, again = ([one.metrics for one in simulate(testbed, "kv", tasks, build)] for _ in "12")
    assert first == again
    assert first[1]["client"]["mops"] == pytest.approx(0.2, rel=0.1)
    assert first[0]["client"]["lost"] == first[1]["client"]["lost"] == 0
