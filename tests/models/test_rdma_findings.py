import math

import pytest
import synthetic_rdma as rdma
from synthetic_rdma import KIB, MIB, table

from nictune.models.fit import fit_models
from nictune.models.limits import in_flight


def fit(*groups, **options):
    return fit_models(table([point for group in groups for point in group], **options))


def only(models, name, **wanted):
    (finding,) = models.find(name, **wanted)
    return finding


def test_sweeps_give_the_least_that_is_enough_and_what_it_gains():
    models = fit(
        rdma.doorbell("soc-host", lambda n: 2 * min(n, 16) ** 0.5),
        rdma.doorbell("host-soc", lambda n: 10 if n == 1 else 9),
        rdma.depth("client-host", "read", lambda n: min(n, 32)),
        rdma.depth("client-host", "write", lambda n: n),
        rdma.skew("client-soc", "write", lambda span: 80 if span >= 64 * KIB else 20),
        rdma.skew("client-host", "write", lambda span: 80),
    )
    assert not models.series
    assert {f.path: f.value for f in models.find("doorbell_batch")} == {
        "soc-host": 16,
        "host-soc": 1,
    }
    gains = {f.path: f.value for f in models.find("doorbell_gain")}
    assert gains == pytest.approx({"soc-host": 4, "host-soc": 0.9}, rel=0.03)
    depths = [(f.op, f.value, f.lower_bound) for f in models.find("min_depth")]
    assert depths == [("read", 32, False), ("write", 256, True)]
    least = only(models, "min_range_bytes", path="client-soc")
    assert (least.low, least.value) == (16 * KIB, 64 * KIB)
    losses = {f.path: f.value for f in models.find("skew_loss")}
    assert losses == pytest.approx({"client-soc": 0.75, "client-host": 0}, abs=0.02)


@pytest.mark.parametrize(
    ("path", "more", "is_the_cards", "words"),
    [
        ("client-host", {"threads": 8, "qps": 4}, False, "Only one client machine"),
        ("client-host", {"clients": 2}, True, "More client machines did not raise"),
        ("client-host", {"clients": 2, "gbps": 60}, True, "More client machines did not raise"),
        ("client-host", {"clients": 2, "gbps": 60, "depth": 2}, False, "not seen to stop"),
        ("client-host", {"clients": 2, "sizes": [64]}, False, "not seen to stop"),
        ("client-host", {"clients": 2, "gbps": 140}, False, "not seen to stop"),
        ("client-host", {"clients": 2, "shared_cores": 1}, False, "not seen to stop"),
        ("host-soc", {"qps": 4}, False, "Only one thread"),
        ("host-soc", {"threads": 4}, True, "More threads did not raise"),
    ],
)
def test_a_requesters_limit_is_never_called_the_cards(path, more, is_the_cards, words):
    models = fit(rdma.curve(path, "read", gbps=70), rdma.curve(path, "read", **{"gbps": 70} | more))
    assert only(models, "peak_gbps").lower_bound != is_the_cards
    last = [limit for limit in models.limits if limit.is_best][-1]
    assert last.limit == "bandwidth"
    assert words in last.evidence


def test_more_clients_count_as_more_in_flight_and_are_the_remedy():
    models = fit(
        rdma.curve("client-host", "write", gbps=60),
        rdma.curve("client-host", "write", gbps=120, clients=3, threads=2),
    )
    assert [in_flight(series) for series in models.series] == [64, 384]
    last = [limit for limit in models.limits if limit.matches(clients=1)][-1]
    assert last.limit == "in_flight"
    assert last.remedy.startswith("More client machines")


def test_a_peak_that_doorbell_batches_exceed_is_a_lower_bound():
    curves = [*rdma.curve("soc-host", "read", 2), *rdma.curve("soc-host", "read", 2, threads=2)]
    assert not only(fit(curves), "peak_mops").lower_bound
    assert only(fit(curves, rdma.doorbell("soc-host", lambda n: 2 * n)), "peak_mops").lower_bound


def test_datagrams_are_a_family_of_their_own():
    models = fit(
        rdma.curve("client-host", "send", 5), rdma.curve("client-host", "send", 9, connection="ud")
    )
    peaks = {f.conditions["connection"]: f.value for f in models.find("peak_mops")}
    assert peaks == pytest.approx({"rc": 5, "ud": 9}, rel=0.03)


@pytest.mark.parametrize(
    ("at_bytes", "sizes", "between"),
    [
        (9e6, rdma.LARGE_SIZES, (8 * MIB, 12 * MIB)),
        (3e5, rdma.LARGE_SIZES, (256 * KIB, MIB)),
        (9e6, [256 * KIB, 4 * MIB, 64 * MIB], (4 * MIB, 64 * MIB)),
        (math.inf, rdma.LARGE_SIZES, (None, None)),
    ],
)
def test_a_collapse_is_found_in_the_series_of_large_requests_alone(at_bytes, sizes, between):
    models = fit(
        rdma.curve("client-soc", "read"), rdma.large("client-soc", "read", at_bytes, 185, sizes)
    )
    collapse = only(models, "collapse_bytes")
    assert (collapse.low, collapse.high) == between
    shown = {limit.limit for limit in models.limits if limit.is_best}
    assert "message_rate" in shown
    assert ("collapse" in shown) == bool(collapse.value)
    assert only(models, "knee_bytes").value == pytest.approx(2250, rel=0.05)


def packets(*mtus):
    return lambda size: 1 + sum(math.ceil(size / mtu) for mtu in mtus)


@pytest.mark.parametrize(
    ("path", "counters", "mtus"),
    [
        ("client-host", {"a": packets(512), "b": lambda size: 0, "c": packets()}, [512]),
        ("client-soc", {"a": packets(128), "b": lambda size: size / 300}, [128]),
        ("host-soc", {"a": packets(128, 512), "b": packets(512)}, [128, 512]),
        ("host-soc", {"a": packets(256, 256)}, [256]),
        ("client-host", {"a": packets(256), "b": packets(512)}, [None]),
        ("client-host", {"a": packets(), "b": lambda size: 0}, [None]),
    ],
)
def test_unlabelled_counters_give_the_mtu(path, counters, mtus):
    models = fit(rdma.packet_counts(path, **counters), noise=0.005)
    assert [finding.value for finding in models.findings] == mtus


def test_the_mtu_probe_changes_no_other_finding():
    curve = list(rdma.curve("client-host", "write", gbps=100))
    before, after = (
        fit(curve, noise=0.002),
        fit(curve, rdma.sawtooth("client-host", 256), noise=0.002),
    )
    assert only(after, "pcie_mtu_bytes").value == 256
    others = [[f for f in m.findings if f.name != "pcie_mtu_bytes"] for m in (before, after)]
    assert others[0] == others[1]
    assert before.limits == after.limits


def test_flows_together_keep_a_share_and_add_up():
    models = fit(rdma.together())
    shares = {(f.op, f.conditions["beside"]): f.value for f in models.find("beside_share")}
    assert shares == pytest.approx(
        {
            ("read", "client-host read"): 0.5,
            ("read", "client-host write"): 0.95,
            ("write", "client-host read"): 0.97,
            ("read", "soc-host dma_read"): 0.8,
            ("dma_read", "client-host read"): 0.5,
        },
        rel=0.025,
    )
    for name, gbps in (("opposite_total_gbps", 336), ("same_total_gbps", 180)):
        assert only(models, name).value == pytest.approx(gbps, rel=0.02)


def test_the_crosscheck_pairs_repeats_and_so_sees_through_drift():
    rows = table(rdma.crosscheck(), reps=8)
    rows["value"] *= 1 + rows["rep"] % 3
    rows = rows[(rows["tool"] == "nictune") | (rows["rep"] != 1)]
    models = fit_models(rows)
    ratio = only(models, "crosscheck_ratio", op="read")
    assert 0.88 < ratio.low < ratio.value < ratio.high < 0.94
    assert [one.pairs for one in models.crosschecks] == [7, 7]


def test_only_what_was_measured_while_a_counter_rose_is_flagged():
    points = [*rdma.curve("client-host", "write", gbps=194), *rdma.curve("client-host", "read")]
    points += rdma.latencies("client-host", "write")

    def pauses(one):
        return 7 * (one["op"] == "write" and one["depth"] > 1 and one["size"] >= 4 * KIB)

    models = fit(rdma.counting(points, pause_frames=pauses, lost=lambda one: 0))
    assert models.counted == ["pause_frames", "lost"]
    (rise,) = models.rises
    assert (rise.counter, rise.sizes[0], rise.repeats) == ("pause_frames", 4 * KIB, 20)
    flagged = {(f.op, f.name) for f in models.findings if f.disturbed}
    assert ("write", "peak_gbps") in flagged
    assert not flagged & {
        ("write", "peak_mops"),
        ("write", "base_latency_us"),
        ("read", "peak_gbps"),
    }
    assert [(one.op, one.limit) for one in models.limits if one.disturbed] == [("write", "wire")]
