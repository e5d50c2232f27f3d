"""What one transfer puts on each link and direction, as in the off-path paper's Figure 5."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from nictune.models.pcie import REQUEST_OVERHEAD_BYTES
from nictune.models.planning.resources import GBPS_PER_BYTE, Amounts, total
from nictune.models.planning.schema import Step
from nictune.models.settings import DMA_OPS

RDMA_HEADER_BYTES = 16  # the address, key and length, in a message's first packet
DESCRIPTOR_BYTES = 64  # a work request, or a completion
CONTROL_BYTES = 64  # a message up to this size only steers, so even a budget of 0 allows it
READ_REQUEST_BYTES = 512  # the usual MaxReadReq

# A side's PCIe links: towards the NIC, and away from it.
_TOWARDS = {"host": ("pcie0.from_host", "pcie1.to_nic"), "soc": ("pcie1.to_nic",)}
_AWAY = {"host": ("pcie0.to_host", "pcie1.from_nic"), "soc": ("pcie1.from_nic",)}


@dataclass(frozen=True)
class Packets:
    wire_mtu_bytes: int
    wire_overhead_bytes: int
    pcie_mtu_bytes: dict[str, int]  # of `host` and `soc`


def _pcie_gbps(size_bytes: float, mtu_bytes: int) -> float:
    return (size_bytes + math.ceil(size_bytes / mtu_bytes) * REQUEST_OVERHEAD_BYTES) * GBPS_PER_BYTE


def _fetch(packets: Packets, side: str, size_bytes: float) -> Amounts:
    """The NIC reads that side's memory. A client's PCIe link counts as part of its wire."""
    if side == "client":
        return {}
    asking = math.ceil(size_bytes / READ_REQUEST_BYTES) * REQUEST_OVERHEAD_BYTES * GBPS_PER_BYTE
    answer = _pcie_gbps(size_bytes, packets.pcie_mtu_bytes[side])
    return dict.fromkeys(_AWAY[side], asking) | dict.fromkeys(_TOWARDS[side], answer)


def _store(packets: Packets, side: str, size_bytes: float) -> Amounts:
    if side == "client":
        return {}
    return dict.fromkeys(_AWAY[side], _pcie_gbps(size_bytes, packets.pcie_mtu_bytes[side]))


def _wire_packets(packets: Packets, size_bytes: float) -> int:
    return max(1, math.ceil(size_bytes / packets.wire_mtu_bytes))


def _wire(packets: Packets, sender: str, receiver: str, size_bytes: float) -> Amounts:
    if "client" not in (sender, receiver):
        return {}
    headers = _wire_packets(packets, size_bytes) * packets.wire_overhead_bytes + RDMA_HEADER_BYTES
    ends = (
        "client.wire.out" if sender == "client" else "wire.out",
        "client.wire.in" if receiver == "client" else "wire.in",
    )
    return dict.fromkeys(ends, (size_bytes + headers) * GBPS_PER_BYTE)


def _verb(packets: Packets, step: Step) -> Iterator[Amounts]:
    near, far = step.requester, step.responder
    reads = step.op in ("read", "atomic")
    source, sink = (far, near) if reads else (near, far)
    yield {f"{near}.posts": 1}
    yield _fetch(packets, near, DESCRIPTOR_BYTES)
    yield _fetch(packets, source, step.bytes)
    yield _wire(packets, source, sink, step.bytes)
    yield _store(packets, sink, step.bytes)
    if step.reliable:
        # A read's request, or else the acknowledgement.
        yield _wire(packets, sink, source, 0)
    if step.op == "send":
        yield _store(packets, far, DESCRIPTOR_BYTES)
    if far == "soc":
        yield {"soc.reads" if reads else "soc.writes": 1}
    # Between host and soc, the one NIC is both requester and responder.
    ends = sum(side != "client" for side in (near, far))
    # A NIC's rate counts a packet together with its answer, which a datagram lacks.
    yield {"nic.cores": ends * _wire_packets(packets, step.bytes) / (1 if step.reliable else 2)}
    if ends == 2 and (step.op != "send" or step.bytes > CONTROL_BYTES):
        yield {"host-soc.rdma": step.bytes * GBPS_PER_BYTE}


def carried(packets: Packets, step: Step) -> Amounts:
    """By one verb or DMA. The DMA engine passes the NIC by, in packets that both ends can take."""
    if step.op not in DMA_OPS:
        return total((1, part) for part in _verb(packets, step))
    link = "pcie0.from_host" if step.op == "dma_read" else "pcie0.to_host"
    return {
        link: _pcie_gbps(step.bytes, min(packets.pcie_mtu_bytes.values())),
        "host-soc.dma": step.bytes * GBPS_PER_BYTE,
    }
