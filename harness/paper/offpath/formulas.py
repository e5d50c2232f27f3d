"""The paper's analytic results, from a simulated card's ratings or else from the paper's own."""

from nictune.harness.paper.claims import load_claims
from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.paper import Reading
from nictune.models.pcie import path_packets

RATINGS = {
    "offpath.net": "network.gbps",
    "offpath.pcie": "pcie.gbps",
    "offpath.mtu-host": "pcie.host_mtu",
    "offpath.mtu-soc": "pcie.soc_mtu",
}


def _rating(evidence: Evidence, name: str) -> float:
    claim = f"offpath.{name}"
    if evidence.simulated:
        return evidence.parameter(RATINGS[claim])
    return load_claims()[claim].figures[0]


def mtus_bytes(evidence: Evidence) -> tuple[int, int]:
    return int(_rating(evidence, "mtu-host")), int(_rating(evidence, "mtu-soc"))


def _packets_mpps(evidence: Evidence) -> float:
    bytes_per_s = int(_rating(evidence, "net") * 1e9 / 8)
    return sum(path_packets("soc-host", bytes_per_s, *mtus_bytes(evidence))) / 1e6


def _spare_gbps(evidence: Evidence) -> float:
    return max(0, _rating(evidence, "pcie") - _rating(evidence, "net"))


def _aggregate_gbps(evidence: Evidence) -> float:
    return 2 * min(_rating(evidence, "net"), _rating(evidence, "pcie")) + _spare_gbps(evidence)


def _a1_gbps(evidence: Evidence, ratio: float) -> float:
    """The data enters the NIC twice: from the host, and compressed from the soc."""
    return min(_rating(evidence, "pcie") / (1 + ratio), _rating(evidence, "net") / ratio)


READINGS: dict[str, Reading] = {
    "offpath.packets": lambda e: [_packets_mpps(e)],
    "offpath.spare-pcie": lambda e: [_spare_gbps(e)],
    "offpath.aggregate": lambda e: [_aggregate_gbps(e)],
    "offpath.a1-bound": lambda e: [_a1_gbps(e, ratio=1)],
    "offpath.a1-breakeven": lambda e: [_spare_gbps(e) / _rating(e, "net")],
}
