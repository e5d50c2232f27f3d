"""What an RDMA link can carry, from its line rate and its packets' overheads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nictune.models.pcie import packets
from nictune.models.stats import Floats

# RoCE v2: preamble and gap 20, Ethernet 18, IPv4 20, UDP 8, transport header 12 and its CRC 4.
ROCE_OVERHEAD_BYTES = 82
# InfiniBand: routing header 8, transport header 12 and two CRCs.
INFINIBAND_OVERHEAD_BYTES = 26
LARGEST_MTU_BYTES = 4096

ETHERNET_GBPS = (1, 10, 25, 40, 50, 100, 200, 400, 800)
# Four lanes from SDR to XDR, after line coding. From HDR on, two lanes give the rate before.
INFINIBAND_GBPS = (8, 16, 32, 40, 54.5, 100, 200, 400, 800)
_LINE_GBPS = {"ethernet": ETHERNET_GBPS, "ib": INFINIBAND_GBPS}
# ibstat names SDR, DDR, QDR and FDR by their rates before line coding.
INFINIBAND_CODED_GBPS: dict[float, float] = {10: 8, 20: 16, 40: 32, 56: 54.5}
AT_LINE_RATE = (0.96, 1.005)


@dataclass(frozen=True)
class Wire:
    line_gbps: float
    link: str = ""  # `ethernet`, `ib`, or unknown
    mtu_bytes: int = LARGEST_MTU_BYTES
    is_inferred: bool = False

    def __str__(self) -> str:
        return f"a {self.line_gbps:g} Gbit/s link"

    def payload_gbps(self, size_bytes: ArrayLike) -> Floats:
        """For an unknown link this takes the smaller overhead, so it stays a ceiling."""
        overhead = ROCE_OVERHEAD_BYTES if self.link == "ethernet" else INFINIBAND_OVERHEAD_BYTES
        sizes = np.asarray(size_bytes, dtype=float)
        on_wire = sizes + overhead * packets(sizes, self.mtu_bytes)
        return np.asarray(self.line_gbps * sizes / on_wire)


def stated_wire(line_gbps: float, peak_gbps: float, link: str, mtu_bytes: int) -> Wire:
    """FDR10 is called 40 as QDR is, and only the peak tells the two apart."""
    coded_gbps = INFINIBAND_CODED_GBPS.get(line_gbps, line_gbps) if link == "ib" else line_gbps
    return Wire(coded_gbps if peak_gbps <= coded_gbps else line_gbps, link, mtu_bytes)


def least_line_gbps(carried_gbps: float, link: str) -> float:
    """The lowest standard rate that carries so much. Past the highest, that much itself."""
    rates = _LINE_GBPS.get(link, (*ETHERNET_GBPS, *INFINIBAND_GBPS))
    return min((rate for rate in rates if rate >= carried_gbps), default=carried_gbps)


def infer_wire(peak_gbps: float, size_bytes: float, link: str, mtu_bytes: int) -> Wire | None:
    """The standard line rate whose ceiling a plateau sits just under, if there is one."""
    for line_gbps in _LINE_GBPS.get(link, ETHERNET_GBPS):
        wire = Wire(line_gbps, link, mtu_bytes, is_inferred=True)
        if AT_LINE_RATE[0] <= peak_gbps / wire.payload_gbps(size_bytes) <= AT_LINE_RATE[1]:
            return wire
    return None
