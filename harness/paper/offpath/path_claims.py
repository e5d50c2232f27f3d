"""How each claim of sections 2 to 4.1 is read from the probes' runs."""

from collections.abc import Sequence

from nictune.harness.paper.evidence import Evidence, NotRunError
from nictune.harness.paper.offpath import paths
from nictune.harness.paper.offpath.flows import LINKS
from nictune.harness.paper.offpath.paths import FULL_BYTES, LADDER, ONE_SIDED, RNIC, SMALL, SNIC
from nictune.harness.paper.paper import Reading

HOST_GHZ = 3.6  # the paper's server, in whose cycles it states the cost of posting
COLLAPSED_SHARE = 0.75
METRICS = {"latency": "latency_p50_us", "throughput": "mops", "interference": "mops"}

Side = tuple[str, str]  # a series and its card
PLAIN: Side = ("client-host", RNIC)
HOST: Side = ("client-host", SNIC)
SOC: Side = ("client-soc", SNIC)


def _small(e: Evidence, experiment: str, op: str, side: Side, size: int = SMALL[0]) -> float:
    return e.at(experiment, op, side[0], size, METRICS[experiment], side[1])


def _ratios(
    experiment: str, ops: Sequence[str], over: Side, under: Side, sizes: Sequence[int] = SMALL
) -> Reading:
    return lambda e: [
        _small(e, experiment, op, over, size) / _small(e, experiment, op, under, size)
        for op in ops
        for size in sizes
    ]


def _interference(series: str, sizes: Sequence[int]) -> Reading:
    return _ratios("interference", ["read"], (series, SNIC), (paths.ALONE, SNIC), sizes)


def _switch_pass_ns(e: Evidence) -> list[float]:
    return [(_small(e, "latency", "read", HOST) - _small(e, "latency", "read", PLAIN)) / 2 * 1e3]


def _mmio_cycles(e: Evidence, card: str) -> float:
    """It is the part of posting that a doorbell batch shares."""
    batch = paths.DOORBELLS[1]
    one_us, shared_us = (
        e.at("doorbells", "posting", "host-client", n, "submit_mean_us", card) for n in (1, batch)
    )
    return (one_us - shared_us) * batch / (batch - 1) * 1e3 * HOST_GHZ


def _packets(e: Evidence, op: str, path: str, links: Sequence[str]) -> float:
    if e.curves("large", op, "mops") and not e.curves("large", f"one {op}", f"{links[0]}_packets"):
        raise NotRunError("the card shows no counters of PCIe packets")
    count = sum(e.at("large", f"one {op}", path, FULL_BYTES, f"{n}_packets") for n in links)
    if not paths.all_are_counted(e, op, path):
        raise NotRunError("a real card's counters leave out the packets that answer reads")
    return count


def _packet_rate(op: str, path: str, links: Sequence[str]) -> Reading:
    return lambda e: [_packets(e, op, path, links) * e.at("large", op, path, FULL_BYTES, "mops")]


def _knee_mb(experiment: str, op: str, series: str, sizes: Sequence[int]) -> Reading:
    def read(e: Evidence) -> list[float]:
        gbps = {size: e.at(experiment, op, series, size, "gbps") for size in sizes}
        sound = [size for size in sizes if gbps[size] >= COLLAPSED_SHARE * max(gbps.values())]
        if sound[-1] == sizes[-1]:
            raise NotRunError(f"the bandwidth holds up to {sizes[-1] / paths.MB:g} MB")
        return [sound[-1] / paths.MB]

    return read


def _collapsed_gbps(e: Evidence) -> list[float]:
    _knee_mb("large", "read", "soc-host", (FULL_BYTES, LADDER[-1]))(
        e
    )  # without one, the claim is not run
    inside = ("host-soc", "soc-host")
    return [e.at("large", op, path, LADDER[-1], "gbps") for op in ONE_SIDED for path in inside]


def _skew(op: str) -> Reading:
    ranges = (paths.NARROW_BYTES, paths.WIDE_BYTES)
    return lambda e: [e.at("skew", op, "client-soc", span, "mops") for span in ranges]


def _directions(series: str, *pairs: str) -> Reading:
    return lambda e: [e.at("directions", "4 KiB", series, pair, "gbps") for pair in pairs]


def _doorbell_gain(path: str, largest: int) -> Reading:
    def read(e: Evidence) -> list[float]:
        batches = [n for n in paths.DOORBELLS if n <= largest]
        alone, *batched = (e.at("doorbells", "every core", path, n, "mops") for n in batches)
        return [mops / alone for mops in batched]

    return read


def _empty_reads_mops(e: Evidence, *series: str) -> list[float]:
    """With all the clients there are."""
    curves = e.curves("targets", "read", "mops")
    most = max(map(int, curves.get("client-host", [1])))
    if curves and most <= paths.SATURATING_CLIENTS:
        raise NotRunError(f"it needs more than {paths.SATURATING_CLIENTS} clients")
    return [e.at("targets", "read", name, most, "mops") for name in series]


def _both_targets(e: Evidence) -> list[float]:
    both = _empty_reads_mops(e, paths.BOTH, "client-soc + client-host")
    alone = _empty_reads_mops(e, "client-host", "client-soc")
    return [together / one for together, one in zip(both, alone, strict=True)]


def _dma_rate(e: Evidence) -> list[float]:
    return [
        e.at("dma", "write", "DMA", size, "mops") / e.at("dma", "write", "RDMA", size, "mops")
        for size in paths.SIZES[:-1]
    ]


INPUTS: dict[str, Reading] = {
    "offpath.net": lambda e: [e.parameter("network.gbps")],
    "offpath.pcie": lambda e: [e.parameter("pcie.gbps")],
    "offpath.mtu-host": lambda e: [FULL_BYTES / _packets(e, "write", "client-host", ["pcie1"])],
    "offpath.mtu-soc": lambda e: [FULL_BYTES / _packets(e, "write", "client-soc", ["pcie1"])],
    "offpath.rnic-read-lat": lambda e: [_small(e, "latency", "read", PLAIN)],
    "offpath.switch-pass": _switch_pass_ns,
    "offpath.mmio": lambda e: [_mmio_cycles(e, RNIC), _mmio_cycles(e, SNIC)],
    "offpath.nic-cores": lambda e: _empty_reads_mops(e, paths.BOTH),
    "offpath.host-echo": lambda e: [_small(e, "throughput", "send", PLAIN)],
    "offpath.soc-echo": lambda e: [_small(e, "throughput", "send", SOC)],
    "offpath.skew-write": _skew("write"),
    "offpath.skew-read": _skew("read"),
    "offpath.large-read": _knee_mb("large", "read", "client-soc", LADDER),
    "offpath.collapsed-bw": _collapsed_gbps,
    "offpath.post-rate": lambda e: [
        _small(e, "throughput", "read", (path, SNIC)) for path in ("soc-host", "host-soc")
    ],
    "offpath.dma-lat": lambda e: [
        e.at("dma", "latency", way, 64, "latency_p50_us") for way in ("DMA", "RDMA")
    ],
    "offpath.dma-rate": _dma_rate,
    "offpath.dma-knee": _knee_mb("dma", "write", "DMA", LADDER[:5]),
    "offpath.dma-duplex": _directions("DMA", "read + write"),
}
READINGS: dict[str, Reading] = INPUTS | {
    "offpath.read-tax": _ratios("latency", ["read"], HOST, PLAIN),
    "offpath.write-tax": _ratios("latency", ["write"], HOST, PLAIN),
    "offpath.send-tax": _ratios("latency", ["send"], HOST, PLAIN),
    "offpath.read-rate-tax": _ratios("throughput", ["read"], HOST, PLAIN),
    "offpath.soc-read-lat": _ratios("latency", ["read"], SOC, PLAIN),
    "offpath.soc-send-lat": _ratios("latency", ["send"], SOC, HOST),
    "offpath.soc-rate": _ratios("throughput", ONE_SIDED, SOC, HOST),
    "offpath.h2s-lat": _ratios("latency", paths.VERBS, ("host-soc", SNIC), SOC),
    "offpath.one-way-bw": _directions("client-host", "read + read", "write + write"),
    "offpath.duplex-bw": _directions("client-host", "read + write"),
    "offpath.host-pps": _packet_rate("write", "client-host", ["pcie0"]),
    "offpath.intra-bw": _directions("host-soc", "read + read", "write + write", "read + write"),
    "offpath.intra-pps": _packet_rate("read", "soc-host", LINKS),
    "offpath.doorbell-soc": _doorbell_gain("soc-host", largest=80),
    "offpath.doorbell-host": _doorbell_gain("host-soc", largest=48),
    "offpath.both-targets": _both_targets,
    "offpath.interference": _interference(paths.BESIDE_RDMA, SMALL),
    "offpath.interference-dma": _interference(paths.BESIDE_DMA, SMALL[:2]),
}
