"""RDMA measurements of an imagined off-path card, whose limits and best settings are known."""

import math
from itertools import product

import pandas as pd
import synthetic

from nictune.models.table import PATHS

KIB, MIB = 2**10, 2**20
SIZES = [8, 64, 256, KIB, 2 * KIB, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB]
LARGE_SIZES = [256 * KIB, MIB, 4 * MIB, 8 * MIB, 12 * MIB, 64 * MIB, 1024 * MIB]
FINE_SIZES = sorted({64 * n + past for n in range(2, 33) for past in (0, 8)})
DOORBELLS = [2**n for n in range(7)]
DEPTHS = [2**n for n in range(9)]
RANGES = [64 * 4**n for n in range(11)]


def table(points, **options):
    """As the harness reads it, with empty cells where a column does not apply."""
    frame = synthetic.rows(points, **options)
    numbers = ["size", "batch", "threads", "rep", "value"]
    return frame.assign(**{c: frame[c].map(_cell) for c in frame if c not in numbers})


def _cell(value):
    return "" if pd.isna(value) else f"{value:.0f}" if isinstance(value, float) else str(value)


def point(probe, path, op, size, metrics, **conditions):
    fixed = {"source": "hardware", "connection": "rc", "qps": 1, "clients": 1, "doorbell": 1}
    fixed |= {"depth": 64, "mtu": 4096, "link": "ethernet", "probe": probe, "path": path}
    return fixed | {"op": op, "size": size, "metrics": metrics} | conditions


def rate(size, mops, gbps):
    return {"mops": min(mops, gbps / (size * 8e-3))}


def curve(path, op, mops=10, gbps=180, sizes=SIZES, **conditions):
    for size in sizes:
        yield point("rdma", path, op, size, rate(size, mops, gbps), **conditions)


def large(path, op, collapse_bytes=math.inf, gbps=180, sizes=LARGE_SIZES):
    for size in sizes:
        metrics = rate(size, 10, gbps / (2 if size > collapse_bytes else 1))
        yield point("rdma", path, op, size, metrics, depth=2)


def latencies(path, op, sizes=SIZES, **conditions):
    for size in sizes:
        time_us = (2 + PATHS.index(path) / 3 + size * 5e-5) * (2 if op == "send" else 1)
        metrics = {"latency_p50_us": time_us, "latency_p99_us": 1.5 * time_us}
        yield point("rdma", path, op, size, metrics, depth=1, **conditions)


def doorbell(path, mops_of):
    for n in DOORBELLS:
        yield point("doorbell", path, "read", 64, {"mops": mops_of(n)}, doorbell=n, batch=64)


def depth(path, op, mops_of, size=64):
    for n in DEPTHS:
        yield point("depth", path, op, size, {"mops": mops_of(n)}, depth=n)


def skew(path, op, mops_of):
    for span in RANGES:
        yield point("skew", path, op, 64, {"mops": mops_of(span)}, range=span)


def dma(op, gbps_of):
    for size in (64 * 4**n for n in range(9)):
        where = {"source": "hardware", "probe": "dma", "path": "soc-host", "op": op, "size": size}
        shape = {"engine": "device", "mode": "nonblocking", "depth": 16}
        yield where | shape | {"metrics": {"gbps": gbps_of(size)}}


def packet_counts(path, **counters):
    for (name, count_of), size in product(counters.items(), FINE_SIZES):
        yield point("mtu", path, "write", size, {"pcie_packets": count_of(size)}, counter=name)


def sawtooth(path, mtu_bytes):
    for size in FINE_SIZES:
        gbps = 200 * size / (size + 24 * math.ceil(size / mtu_bytes))
        yield point("mtu", path, "write", size, {"gbps": gbps})


def together(size=4096):
    for flow, beside, gbps in (
        ("client-host read", "", 180),
        ("client-host write", "", 170),
        ("client-host read", "client-host read", 90),
        ("client-host read", "client-host write", 171),
        ("client-host write", "client-host read", 165),
        ("client-host read", "soc-host dma_read", 144),
        ("soc-host dma_read", "client-host read", 60),
        ("soc-host dma_read", "", 120),
    ):
        metrics = {"gbps": gbps * size / 4096}
        yield point("together", *flow.split(), size, metrics, beside=beside)


def crosscheck():
    for tool, factor in (("nictune", 1), ("perftest", 1.1)):
        latency = {"latency_p50_us": 2 * factor}
        yield point("crosscheck", "client-host", "read", 64, latency, tool=tool, depth=1)
        yield point("crosscheck", "client-host", "write", 65536, {"gbps": 180}, tool=tool)


def counting(points, **rises):
    """`rises` gives each counter's rise as a function of the point."""
    for one in points:
        yield one | {"metrics": one["metrics"] | {name: of(one) for name, of in rises.items()}}


def card(paths=PATHS, soc_gain=4):
    for path in paths:
        for op in ("read", "write", "send"):
            yield from latencies(path, op)
            yield from curve(path, op, mops=10 - PATHS.index(path))
            yield from curve(path, op, mops=30 - PATHS.index(path), threads=4)
        yield from latencies(path, "send", SIZES[:6], connection="ud")
        yield from curve(path, "send", 14, sizes=SIZES[:6], connection="ud")
        yield from latencies(path, "atomic", [8])
        yield from curve(path, "atomic", 2.5, sizes=[8])
        yield from large(path, "read", math.inf if path == "client-host" else 9e6)
        yield from sawtooth(path, 512 if path == "client-host" else 128)
    yield from doorbell("client-host", lambda n: 10 * min(n, 4) ** 0.2)
    yield from depth("client-host", "read", lambda n: min(n / 2.5, 10))
    yield from skew("client-host", "write", lambda span: 70)
    yield from crosscheck()
    if "soc-host" in paths:
        yield from doorbell("host-soc", lambda n: 10 if n == 1 else 9)
        yield from doorbell("soc-host", lambda n: 2 * soc_gain ** min(math.log2(n) / 4, 1))
        yield from skew("client-soc", "write", lambda span: 78 * min(span / 262144, 1) ** 0.15)
        yield from dma("dma_read", lambda size: min(size * 0.03, 240) / (3 if size > MIB else 1))
        yield from together(64)
        yield from together()
