"""The experiments of sections 3 and 4.1, which the probes run."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.offpath import flows
from nictune.harness.paper.offpath.flows import dma, peak, single, split, together
from nictune.harness.sweeps.points import KIB, MIB
from nictune.harness.testbed import Testbed

SNIC, RNIC = "bluefield2", "connectx6"
ONE_SIDED = ("read", "write")
VERBS = (*ONE_SIDED, "send")
SMALL = (16, 64, 256)  # the paper's "under 512 B"
SIZES = (*SMALL, 512, KIB, 4 * KIB)
FULL_BYTES = 256 * KIB
MB = 10**6
LADDER = tuple(n * MB // 2 for n in (1, 2, 3, 4, 8, 12, 16, 18, 20, 24, 32))
NARROW_BYTES, WIDE_BYTES = 1536, 48 * KIB
DOORBELLS = (1, 16, 32, 48, 64, 80)
SATURATING_CLIENTS = 5
BOTH = "client-host + client-soc"
ALONE, BESIDE_RDMA, BESIDE_DMA = "alone", "beside host-soc", "beside DMA"
# The probes compute nothing, and follow no pointers.
UNUSED = (
    *("accelerators.*", "*.l?_bytes", "*.l?_ns", "*.instruction_ns", "*.copy_gbps", "*.hash_gbps"),
    *("*.aes_gcm_gbps", "*.sha256_gbps", "*flate_gbps", "*.regex_gbps", "dma.max_pieces"),
)
UNUSED_BY_RDMA = (*UNUSED, "dma.*")


def all_are_counted(evidence: Evidence, op: str, path: str) -> bool:
    """A real card's counters see only posted packets, which is to say writes to memory."""
    return bool(evidence.simulated) or (op == "write" and path.startswith("client"))


def _latency(testbed: Testbed) -> Iterator[Point]:
    for op, path, size in product(VERBS, testbed.paths, SIZES):
        yield Point(op, path, size, single(testbed, path, op, size), size in SMALL)


def _throughput(testbed: Testbed) -> Iterator[Point]:
    for op, path, size in product(VERBS, testbed.paths, SIZES):
        judged = size in SMALL and (size == SMALL[0] or (op != "send" and "client" in path))
        yield Point(op, path, size, peak(testbed, path, op, size), judged)
    for op, size in product(VERBS, SIZES if testbed.has_soc else ()):
        task = split(testbed, ("client-host", op), ("client-soc", op), size)
        yield Point(op, BOTH, size, task, judged=False)


def _interference(testbed: Testbed) -> Iterator[Point]:
    clients = min(SATURATING_CLIENTS, len(testbed.clients))
    for op, size in product(ONE_SIDED, SIZES):
        alone = peak(testbed, "client-host", op, size, clients=clients) | {"background": True}
        others = {
            BESIDE_RDMA: peak(testbed, "host-soc", op, size),
            BESIDE_DMA: dma(testbed, op, size),
        }
        judged = op == "read" and size in SMALL
        yield Point(op, ALONE, size, alone, judged)
        for name, other in others.items():
            yield Point(op, name, size, together(testbed, alone, other), judged)


def _directions(testbed: Testbed) -> Iterator[Point]:
    for ops in (("read", "read"), ("write", "write"), ("read", "write")):
        name = " + ".join(ops)
        for path in testbed.paths[:3]:
            task = split(testbed, (path, ops[0]), (path, ops[1]), 4 * KIB)
            yield Point("4 KiB", path, name, task, judged=True)
        task = together(testbed, *(dma(testbed, op, 4 * KIB) for op in ops))
        yield Point("4 KiB", "DMA", name, task, judged=True)


def _skew(testbed: Testbed) -> Iterator[Point]:
    ranges = (*(NARROW_BYTES * 2**n for n in range(8)), 768 * KIB)
    for op, path, span in product(ONE_SIDED, testbed.paths[:2], ranges):
        task = peak(testbed, path, op, 64, range=span)
        yield Point(op, path, span, task, span in (NARROW_BYTES, WIDE_BYTES))


def _large(testbed: Testbed) -> Iterator[Point]:
    """Packets are counted apart, on one request at a time, so that none is left in flight."""
    largest = testbed.rdma.lockable_bytes // 2 if testbed.rdma else 0
    sizes = [
        size for size in (16 * KIB, 64 * KIB, FULL_BYTES, *LADDER, 64 * MIB) if size <= largest
    ]
    for op, path, size in product(ONE_SIDED, testbed.paths, sizes):
        shape = {"depth": max(2, MIB // size), "batch": 1, "doorbell": 1, "qps": 1, "threads": 1}
        patient = {"request_timeout_s": 30, "timeout_s": 180}
        judged = size in (FULL_BYTES, LADDER[-1]) or (size in LADDER and path == "client-soc")
        yield Point(op, path, size, peak(testbed, path, op, size, **shape) | patient, judged)
        yield Point(f"one {op}", path, size, single(testbed, path, op, size) | patient, judged)


def _doorbells(testbed: Testbed) -> Iterator[Point]:
    paths = ("client-host", *testbed.paths[2:])
    for path, doorbell in product(paths, DOORBELLS):
        shape = {"depth": 160, "batch": max(doorbell, 16), "doorbell": doorbell, "qps": 1}
        for group, threads in (("every core", {}), ("one core", {"threads": 1})):
            task = peak(testbed, path, "read", 64, **shape, **threads, clients=1)
            yield Point(group, path, doorbell, task, judged=not threads and testbed.has_soc)
    for path, doorbell in product(("host-client", *paths), DOORBELLS[:2]):
        shape = {"depth": doorbell, "batch": doorbell, "doorbell": doorbell, "times_submit": True}
        yield Point("posting", path, doorbell, single(testbed, path, "read", 64, **shape), True)


def _dma(testbed: Testbed) -> Iterator[Point]:
    sizes = (*SIZES, 16 * KIB, 64 * KIB, FULL_BYTES, *LADDER[:5], 8 * MB)
    for op, size in product(ONE_SIDED, sizes):
        deep = {} if size <= 16 * KIB else {"depth": 4, "batch": 1}
        judged = op == "write" and (size < 4 * KIB or size >= FULL_BYTES)
        rdma = peak(testbed, "soc-host", op, size, **deep, **{"threads": 1} if deep else {})
        yield Point(op, "RDMA", size, rdma, judged)
        # One core cannot post as many small requests as the engine takes.
        task = together(testbed, *[dma(testbed, op, size, **deep)] * 2)
        yield Point(op, "DMA", size, task, judged)
    yield Point("latency", "RDMA", 64, single(testbed, "soc-host", "read", 64), judged=True)
    yield Point("latency", "DMA", 64, dma(testbed, "read", 64, depth=1, batch=1), judged=True)


def _targets(testbed: Testbed) -> Iterator[Point]:
    """The first five clients take one target, and any further ones the same or the other."""
    most, targets = len(testbed.clients), testbed.paths[:2]
    for op, clients in product(ONE_SIDED, range(1, most + 1)):
        judged = op == "read" and clients == most
        for path, other in (targets, targets[::-1]):
            yield Point(op, path, clients, peak(testbed, path, op, 0, clients=clients), judged)
            if clients > SATURATING_CLIENTS:
                first = peak(testbed, path, op, 0, clients=SATURATING_CLIENTS)
                rest = peak(testbed, other, op, 0, clients=clients, first_client=SATURATING_CLIENTS)
                task = together(testbed, rest, first)
                yield Point(op, f"{path} + {other}", clients, task, judged)


def _experiment(
    name: str, points: Callable[[Testbed], Iterator[Point]], *cards: str, has_dma: bool = False
) -> Experiment:
    def finished(testbed: Testbed) -> Iterator[Point]:
        return (replace(p, task=flows.finished(testbed, p.task)) for p in points(testbed))

    unused = UNUSED if has_dma else UNUSED_BY_RDMA
    return Experiment(name, cards, "probe", finished, flows.flow_metrics, unused)


EXPERIMENTS = (
    _experiment("latency", _latency, SNIC, RNIC),
    _experiment("throughput", _throughput, SNIC, RNIC),
    _experiment("interference", _interference, SNIC, has_dma=True),
    _experiment("directions", _directions, SNIC, has_dma=True),
    _experiment("skew", _skew, SNIC),
    _experiment("large", _large, SNIC),
    _experiment("doorbells", _doorbells, SNIC, RNIC),
    _experiment("dma", _dma, SNIC, has_dma=True),
    _experiment("targets", _targets, SNIC),
)
