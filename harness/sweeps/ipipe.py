"""The points of iPipe's section 2.2: echoes, headroom, memory, DMA, accelerators and work."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from nictune.harness.jobs import Task
from nictune.harness.sweeps.points import (
    KIB,
    MIB,
    accel_point,
    dma_point,
    echo_point,
    memory_point,
    workload_point,
)
from nictune.harness.testbed import Testbed
from nictune.models.settings import ACCELERATORS, DMA_OPS, QUANTUM_SIZES

MTU_BYTES = 1500
FULL_DEPTH = 256
GATHERED_PIECES = 8
BATCHES = (1, 8, 32)
CORE_BATCHES = (1, 32)  # a batch saves a core little
MAX_DMA_BYTES_IN_FLIGHT = 16 * MIB
WORKLOADS = (
    *("sketch", "cache", "ranker", "rate_limiter", "firewall", "router", "load_balancer"),
    *("packet_scheduler", "classifier", "replication"),
)


@dataclass(frozen=True)
class Effort:
    packet_sizes: tuple[int, ...]
    bursts: tuple[int, ...]
    works_ns: tuple[int, ...]
    working_sets: tuple[int, ...]
    dma_sizes: tuple[int, ...]
    accel_sizes: tuple[int, ...]
    device_batches: tuple[int, ...]
    workloads: tuple[str, ...] = WORKLOADS


FULL = Effort(
    packet_sizes=(64, 128, 256, 512, 1024, MTU_BYTES),
    bursts=(1, 4, 16, 32, 64, 128),
    works_ns=(0, *(25 * 2**n for n in range(10))),
    working_sets=tuple(sorted(m * KIB * 2**n for m in (4, 6) for n in range(17)))[:-1],
    dma_sizes=tuple(64 * 4**n for n in range(8)),
    accel_sizes=(64, 256, KIB, 4 * KIB, 16 * KIB, 32 * KIB),
    device_batches=(*BATCHES, 128),
)
QUICK = Effort(
    packet_sizes=QUANTUM_SIZES,
    bursts=(1, 8, 32, 128),
    works_ns=(0, *(25 * 4**n for n in range(6))),
    working_sets=tuple(4 * KIB * 2**n for n in range(16)),
    dma_sizes=(64, KIB, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB),
    accel_sizes=(64, KIB, 4 * KIB, 32 * KIB),
    device_batches=BATCHES,
)
# Simulated caches have no detail between these.
SIMULATED_WORKING_SETS = tuple(4 * KIB * 2**n for n in range(16))
# For Soft-RoCE, whose nodes may be emulated, and on which these say least.
SLOW = replace(
    QUICK,
    packet_sizes=(64, MTU_BYTES),
    bursts=(8, 32),
    works_ns=(0, 1_000, 10_000, 100_000),
    working_sets=(),
    dma_sizes=(64, 64 * KIB),
    accel_sizes=(),
    workloads=(),
)


def _echo_points(testbed: Testbed, effort: Effort) -> Iterator[Task]:
    for path, size in product(testbed.paths, effort.packet_sizes):
        cores = testbed.cores(*path.split("-"))
        more_threads = sorted({min(count, cores) for count in (2, 4, 8)} - {1})
        yield echo_point(testbed, "echo", path, size=size, batch=1, depth=1)
        for burst in effort.bursts:
            yield echo_point(testbed, "echo", path, size=size, batch=burst, depth=FULL_DEPTH)
        for threads in more_threads:
            yield echo_point(testbed, "echo", path, threads, size=size, batch=32, depth=FULL_DEPTH)


def _soc_points(testbed: Testbed, effort: Effort) -> Iterator[Task]:
    """How the soc forwards on all the cores that it has to itself (iPipe 2.2.2)."""
    threads = next(
        (
            n
            for n in range(testbed.queues_to("soc"), 1, -1)
            if not testbed.shares_cores({"client": n, "soc": n})
        ),
        1,
    )
    for depth in (2**n for n in range(9)):
        shape = {"size": MTU_BYTES, "batch": min(32, max(1, depth // 4)), "depth": depth}
        yield echo_point(testbed, "saturation", "client-soc", threads, **shape)
    for size, work_ns in product(QUANTUM_SIZES, effort.works_ns):
        shape = {"size": size, "batch": 32, "depth": FULL_DEPTH, "work_ns": work_ns}
        yield echo_point(testbed, "headroom", "client-soc", threads, **shape)


def _memory_points(testbed: Testbed, effort: Effort) -> Iterator[Task]:
    for role, size in product(("host", "soc")[: 1 + testbed.has_soc], effort.working_sets):
        yield memory_point(role, size)


def _dma_points(testbed: Testbed, effort: Effort) -> Iterator[Task]:
    shapes = [("blocking", batch, batch) for batch in (1, 8, 32)]
    shapes += [("nonblocking", 1, 16), ("nonblocking", 8, 16), ("nonblocking", 32, 64)]
    shapes += [("gathered", 1, 1)] + [("nonblocking", 1, 2)] * bool(testbed.rdma)
    # Only in shared memory can the soc's core do the copy instead.
    engines = ("device",) if testbed.rdma else ("device", "core")
    sizes = (*effort.dma_sizes, *(2 * MIB, 8 * MIB) * bool(testbed.rdma))
    for op, engine, size in product(DMA_OPS, engines, sizes):
        for mode, batch, depth in shapes:
            pieces = GATHERED_PIECES if mode == "gathered" else 1
            shape = {"mode": mode, "batch": batch, "depth": depth, "pieces": pieces}
            if size * depth <= MAX_DMA_BYTES_IN_FLIGHT:
                yield dma_point(testbed, op, engine, size=size, **shape)


def _accel_points(testbed: Testbed, effort: Effort) -> Iterator[Task]:
    for op, engine, size in product(ACCELERATORS, ("device", "core"), effort.accel_sizes):
        batches = effort.device_batches if engine == "device" else CORE_BATCHES
        # Text as short as that deflates to a stored block, whose inflation is only a copy.
        for batch in () if op == "inflate" and size < 256 else batches:
            yield accel_point(testbed, "accel", op, engine, size=size, batch=batch, depth=batch)


def points(testbed: Testbed, effort: Effort) -> Iterator[Task]:
    yield from _echo_points(testbed, effort)
    yield from _memory_points(testbed, effort)
    yield accel_point(testbed, "loop", "null", "core", size=1, batch=1, depth=1)
    if testbed.has_soc:
        yield from _soc_points(testbed, effort)
        yield from _dma_points(testbed, effort)
        yield from _accel_points(testbed, effort)
    # A client inflates for `replicate` when it is a backup, which limits that app's mix.
    for size in effort.accel_sizes[-2:] if testbed.has_soc and testbed.rdma else ():
        point = accel_point(testbed, "accel", "inflate", "core", size=size, batch=1, depth=1)
        yield point | {"path": "client", "clients": 1}
    for role, op in product(("host", "soc")[: 1 + testbed.has_soc], effort.workloads):
        yield workload_point(testbed, role, op)
