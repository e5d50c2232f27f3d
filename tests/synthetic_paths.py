"""An imagined off-path card with round capacities, for the planner. Rates are worked out here."""

from itertools import product
from math import ceil

from synthetic_rdma import point

SIZES = (64, 1024, 65536)
WIRE_GBPS, PCIE_GBPS, NIC_MOPS, SOC_MEMORY_MOPS, SOC_POST_MOPS = 200, 250, 120, 80, 30
DEFLATE_GBPS, ECHO_US, POST_US = 40, 0.4, 0.1


def wire_mops(size, gbps=WIRE_GBPS):
    return gbps / (8e-3 * (size + 82 * ceil(size / 4096) + 16))


def pcie_mops(size, mtu, beside=0):
    return PCIE_GBPS / (8e-3 * (size + 24 * ceil(size / mtu) + beside))


def _remote(side, op, most_clients):
    for size, clients in product(SIZES, {1, min(4, most_clients), most_clients}):
        card = [wire_mops(size), pcie_mops(size, 512 if side == "host" else 128), NIC_MOPS]
        card += [SOC_MEMORY_MOPS] * (side == "soc")
        threads = 4 if clients > 1 else 1
        mops = min(*card, clients * wire_mops(size, 100), clients * threads / POST_US)
        shape = {"clients": clients, "threads": threads}
        yield point("rdma", f"client-{side}", op, size, {"mops": mops}, **shape)
    yield point("rdma", f"client-{side}", op, 64, {"latency_p50_us": 2 + (side == "host")}, depth=1)


def _soc():
    for size, threads in product(SIZES, (1, 4, 8)):
        # The data's way to the soc also carries the NIC's requests for it.
        link_mops = pcie_mops(size, 128, 24 * ceil(size / 512) + 24)
        mops = min(link_mops, SOC_POST_MOPS, threads / POST_US)
        yield point("rdma", "soc-host", "read", size, {"mops": mops}, threads=threads)
    yield point("rdma", "host-soc", "write", 64, {"mops": 1 / POST_US})
    for threads in (1, 8):
        yield point("rdma", "client-soc", "send", 64, {"mops": threads / ECHO_US}, threads=threads)
    yield point("rdma", "client-soc", "send", 64, {"latency_p50_us": 3}, depth=1)
    for size in SIZES:
        dma = {"mops": min(5, 100 / (8e-3 * size))}
        yield point("dma", "soc-host", "dma_read", size, dma, engine="device")
        yield point("accel", "soc", "deflate", size, {"gbps": DEFLATE_GBPS}, engine="device")
        for op in ("sha256", "inflate"):
            yield point("accel", "soc", op, size, {"gbps": 8}, engine="core")


def card(has_soc=True, most_clients=8):
    for side, mtu in {"host": 512, **({"soc": 128} if has_soc else {})}.items():
        yield point("link", f"client-{side}", "write", 1, {"max_payload_bytes": mtu})
        for op in ("read", "write"):
            yield from _remote(side, op, most_clients)
    if has_soc:
        yield from _soc()
