"""How the report words names and numbers."""

from collections.abc import Sequence

from nictune.models.curve import Regime
from nictune.models.findings import Finding
from nictune.models.series import Subject
from nictune.models.settings import Choice
from nictune.models.stats import Estimate
from nictune.models.table import BOOKKEEPING, format_bytes

SOURCES = {
    "hardware": "measured on real hardware",
    "software": "really measured, but on software devices: they say nothing about any SmartNIC",
    "simulated": "from a simulated card",
    "imported": "imported from another tool's output",
}
METRICS = {
    "latency_mean_us": "mean",
    "latency_p50_us": "median",
    "latency_p99_us": "99th percentile",
    "mops": "rate",
    "gbps": "throughput",
    "interval_us": "time between completions",
}
BACK_ENDS = (
    "None of nictune's back ends (dpdk, verbs, doca) had been run on a SmartNIC when this version "
    "was released: dpdk is tested on software devices, verbs on Soft-RoCE, and doca only against "
    "a test double."
)
COUNTERS = {
    "pause_frames": "pause frames",
    "ecn_marks": "ECN marks",
    "retransmits": "retransmits",
    "lost": "losses",
}
SECTIONS = {
    "paths": "RDMA on all paths",
    "knobs": "Doorbells, depth and skew",
    "carriers": "RDMA against DMA",
    "rdma": "RDMA on each path",
    "echo": "Echo",
    "dma": "DMA",
    "accel": "Accelerators",
}
LIMITS = {
    "wire": "the wire",
    "pcie": "PCIe",
    "message_rate": "message rate",
    "in_flight": "too few in flight",
    "collapse": "a collapse",
    "bandwidth": "another bandwidth limit",
    "unknown": "cannot tell",
}
FINDINGS = {
    "base_latency_us": "base latency",
    "peak_gbps": "peak throughput",
    "peak_mops": "peak rate",
    "memory_latency_us": "load latency",
    "cache_bytes": "cache size",
    "way_bytes": "span of the last cache's sets",
    "headroom_us": "headroom",
    "forwarding_us": "forwarding time",
    "loaded_mean_us": "mean latency at the peak rate",
    "loaded_p99_us": "99th percentile at the peak rate",
    "min_size_bytes": "smallest size for 95 %",
    "min_qps": "fewest queue pairs for 95 %",
    "knee_bytes": "knee",
    "collapse_bytes": "collapse",
    "pcie_mtu_bytes": "PCIe MTU",
    "pcie_max_read_bytes": "PCIe MaxReadReq",
    "pcie_gts": "PCIe speed",
    "pcie_lanes": "PCIe lanes",
    "pcie_capable_gts": "PCIe speed that the device can do",
    "pcie_capable_lanes": "PCIe lanes that the device has",
    "line_rate_gbps": "line rate",
    "loop_cost_us": "the probe loop's own cost",
    "pcie_second_mtu_bytes": "second PCIe packet size",
    "doorbell_batch": "smallest doorbell batch for 95 %",
    "doorbell_gain": "gain of doorbell batches",
    "min_depth": "least depth for 95 %",
    "min_range_bytes": "least address range for 95 %",
    "skew_loss": "loss in the narrowest range",
    "dma_from_bytes": "DMA leads from",
    "dma_until_bytes": "DMA leads until",
    "dma_gain": "DMA over RDMA, at best",
    "beside_share": "share of its rate alone",
    "opposite_total_gbps": "total of opposite directions",
    "same_total_gbps": "total in the same direction",
    "crosscheck_ratio": "nictune over perftest",
    "work_us": "one core's time for a request",
    "slowdown_ratio": "a soc core's time over a host core's",
    "replaced_cores": "host cores that the soc replaces",
    "replaced_fed_cores": "host cores that the soc replaces, fed by the network",
    "peak_rate_ratio": "the soc's rate over the peak packet rate",
}
WORKLOADS = {
    "sketch": "Count-min sketch",
    "cache": "Key-value cache",
    "ranker": "Top ranker",
    "rate_limiter": "Rate limiter",
    "firewall": "Firewall",
    "router": "Router",
    "load_balancer": "Load balancer",
    "packet_scheduler": "Packet scheduler",
    "classifier": "Bayes classifier",
    "replication": "Replication",
}


def join(*parts: str) -> str:
    return ", ".join(part for part in parts if part)


def metric(name: str) -> str:
    return METRICS.get(name, name)


def section(subject: Subject) -> str:
    return SECTIONS.get(subject.probe, "Transfers")


def datagrams(subject: Subject) -> str:
    return "ud" if subject.matches(connection="ud") else ""


def rose(counters: Sequence[str]) -> str:
    return f"{join(*(COUNTERS.get(name, name) for name in counters))} rose" if counters else ""


def flags(one: Subject | Choice) -> list[str]:
    """The reasons to doubt it."""
    return [flag for flag in ("shared cores" * one.shared_cores, rose(one.disturbed)) if flag]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def quantity(value: float, name: str) -> str:
    """A value with the unit that its name ends in."""
    if name.endswith("_bytes"):
        return format_bytes(value)
    if name.endswith(("_share", "_loss")):
        return f"{100 * value:.0f} %"
    if name.endswith(("_gain", "_ratio")):
        return f"{value:.2f}×"
    if name.endswith("_us"):
        return f"{number(1e3 * value)} ns" if value < 1 else f"{number(value)} µs"
    return number(value) + {"gbps": " Gbit/s", "mops": " Mop/s", "_gts": " GT/s"}.get(name[-4:], "")


def finding(one: Finding) -> str:
    if one.value is None and one.name.startswith("dma_"):
        return "nowhere"
    if one.value is None:
        return "none seen" if one.name in ("knee_bytes", "collapse_bytes") else "cannot tell"
    return ("≥ " if one.lower_bound else "") + quantity(one.value, one.name)


def interval(one: Finding) -> str:
    # Not an interval, but what it takes: the fewest queue pairs may need larger requests.
    if one.name == "min_size_bytes" and one.value and one.queue_pairs > 1:
        return f"with {one.queue_pairs} queue pairs"
    if one.low is None or one.high is None or one.low == one.high:
        return ""
    return f"{quantity(one.low, one.name)} to {quantity(one.high, one.name)}"


def with_interval(one: Finding) -> str:
    details = join(interval(one), *flags(one))
    return f"{finding(one)} ({details})" if details else finding(one)


def sizes(low: float, high: float) -> str:
    return format_bytes(low) if low == high else f"{format_bytes(low)} to {format_bytes(high)}"


def _span(estimate: Estimate, name: str) -> str:
    ends = (quantity(value, name) for value in (estimate.value, estimate.low, estimate.high))
    return "{} ({} to {})".format(*ends)


def fixed_cost(regime: Regime) -> str:
    return _span(regime.fixed_us, "_us") if regime.fixed_us.value else "too small to see"


def bandwidth(regime: Regime) -> str:
    cost = regime.us_per_byte
    if not cost.value or not cost.low:
        return f"≥ {quantity(8e-3 / cost.high, 'gbps')}" if cost.high else "too large to see"
    return _span(Estimate.of(8e-3 / cost.value, 8e-3 / cost.high, 8e-3 / cost.low), "gbps")


def qualifier(one: Finding) -> str:
    if one.probe == "link":
        # The device's whole name stands once, beside its link's speed.
        device = str(one.conditions.get("device", ""))
        device = device if one.name == "pcie_gts" else device.partition(" ")[0]
        return "".join(f", {word}" for word in (one.conditions.get("label"), device) if word)
    if "level" in one.conditions:
        return f", level {one.count('level')}"
    return f", {format_bytes(one.count('size'))}" if one.count("size") > 1 else ""


def telling_apart(subjects: Sequence[Subject]) -> list[str]:
    """For each, the conditions in which they differ. The core must never pass for a device."""
    names = dict.fromkeys(name for one in subjects for name in one.conditions)
    varying = [
        name
        for name in names
        if name == "engine"
        or (name not in BOOKKEEPING and len({one.conditions.get(name) for one in subjects}) > 1)
    ]
    return [
        join(
            *(f"{name} {one.conditions[name]}" for name in varying if name in one.conditions),
            *flags(one),
        )
        for one in subjects
    ]
