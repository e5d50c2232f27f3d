"""The RDMA points: sections 3 and 4.1 of the off-path paper."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from nictune.harness.jobs import Outcome, Task
from nictune.harness.sweeps.points import KIB, MIB, dma_point, in_company, rdma_point
from nictune.harness.testbed import Rdma, Testbed
from nictune.models.refine import bends

RATE = {"depth": 64, "batch": 16, "doorbell": 16}
# Where such requests fail altogether, that is a finding and no reason to end the tune.
LARGE = {"depth": 2, "may_fail": True}
ONE_SIDED = ("read", "write")
VERBS = (("read", "rc"), ("write", "rc"), ("send", "rc"), ("send", "ud"))
SOFTWARE_MAX_BYTES = 8 * MIB  # rxe's limit; a card's own is found by asking for more
MAX_BYTES = 1024 * MIB
MAX_LARGE_CLIENTS = 8


@dataclass(frozen=True)
class Effort:
    sizes: tuple[int, ...]
    large_step: int  # between the sizes from 256 KiB on
    mtu_multiples: tuple[int, ...]  # of 64 B, whose odd ones tell cache lines from an MTU of 128 B
    doorbells: tuple[int, ...]
    depths: tuple[int, ...]
    ranges: tuple[int, ...]
    refinements: int  # rounds
    new_sizes: int  # for a curve in each round
    crosscheck_reps: int


FULL = Effort(
    sizes=(8, *(64 * 4**n for n in range(6))),
    large_step=4,
    mtu_multiples=(*range(3, 24), *range(24, 49, 2)),
    doorbells=(1, 2, 4, 8, 16, 32, 64),
    depths=tuple(2**n for n in range(9)),
    ranges=(64, 256, *(KIB * 3**n // 2 * 3 for n in range(5)), MIB, 8 * MIB, 64 * MIB),
    refinements=2,
    new_sizes=3,
    crosscheck_reps=9,
)
QUICK = Effort(
    sizes=(64, 512, 4 * KIB, 32 * KIB),
    large_step=8,
    mtu_multiples=tuple(range(5, 27)),
    doorbells=(1, 4, 16, 64),
    depths=(1, 4, 16, 64, 256),
    ranges=(64, 1536, 48 * KIB, MIB),
    refinements=1,
    new_sizes=1,
    crosscheck_reps=3,
)


def _locked_bytes(point: Task) -> int:
    """On the node that needs most."""
    if point["op"] != "send":
        return int(max(point["range"], point["size"] * point["threads"]))
    conns = point["qps"] * point["threads"] * max(2, point["clients"])
    return int(2 * point["depth"] * point["size"] * conns)


def _requesters(testbed: Testbed, path: str, quick: bool) -> list[dict[str, int]]:
    """Ever more of them, so that the peak is seen to stop rising, or is known not to have."""
    role = path.partition("-")[0]
    cores, machines = testbed.cores(role), len(testbed.clients) if role == "client" else 1
    threads = {max(1, cores // 2), cores} if quick else {min(n, cores) for n in (1, 2, 4, 8, 16)}
    clients = {machines - 1, machines} if quick else {1, 2, 4, 8, machines - 1, machines}
    ladder = [{"threads": count, "qps": 2} for count in sorted(threads)]
    ladder += [ladder[-1] | {"clients": n} for n in sorted(clients) if 1 < n <= machines]
    return ladder[-1:] if quick and cores <= 2 and machines == 1 else ladder


def _curves(testbed: Testbed, rdma: Rdma, effort: Effort) -> Iterator[Task]:
    for path in testbed.paths:
        shapes = [{}, RATE, *(RATE | more for more in _requesters(testbed, path, effort is QUICK))]
        for (op, connection), shape in product(VERBS, shapes):
            largest = rdma.mtu_bytes if connection == "ud" else MAX_BYTES
            # The rungs on the way up only show whether the peaks, at either end, level off.
            sizes = (effort.sizes[0], effort.sizes[-1]) if shape in shapes[2:-1] else effort.sizes
            for size in sorted({min(size, largest) for size in sizes}):
                yield rdma_point(testbed, "rdma", path, op, size, connection=connection, **shape)
        for shape in shapes:
            yield rdma_point(testbed, "rdma", path, "atomic", 8, **shape)


def _large(testbed: Testbed, rdma: Rdma, effort: Effort) -> Iterator[Task]:
    largest = min(SOFTWARE_MAX_BYTES if rdma.is_software else MAX_BYTES, rdma.lockable_bytes // 2)
    sizes = sorted({min(256 * KIB * effort.large_step**n, largest) for n in range(8)})
    for path, op, size in product(testbed.paths, ONE_SIDED, sizes):
        # One client may be slower than the card is even after a collapse.
        clients = min(len(testbed.clients), MAX_LARGE_CLIENTS) if path.startswith("client") else 1
        point = rdma_point(testbed, "rdma", path, op, size, **LARGE, clients=clients)
        yield point | {"request_timeout_s": 30, "timeout_s": 180}


def _mtu(testbed: Testbed, rdma: Rdma, effort: Effort) -> Iterator[Task]:
    """A byte past a multiple of the PCIe MTU costs a whole packet's header."""
    # A software device has no PCIe, so a few points do.
    multiples = effort.mtu_multiples[::8] if rdma.is_software else effort.mtu_multiples
    for path in testbed.paths:
        shape = RATE | {"threads": min(4, testbed.cores(path.partition("-")[0])), "qps": 2}
        for multiple, past in product(multiples, (0, 8)):
            yield rdma_point(testbed, "mtu", path, "write", 64 * multiple + past, **shape)


def _requester_settings(testbed: Testbed, effort: Effort) -> Iterator[Task]:
    for path, doorbell in product(testbed.paths, effort.doorbells):
        if path != "client-soc":
            shape = {"depth": 128, "batch": 64, "doorbell": doorbell}
            yield rdma_point(testbed, "doorbell", path, "read", 64, **shape)
    for path, op, size, depth in product(testbed.paths, ONE_SIDED, (64, 4 * KIB), effort.depths):
        if path.endswith("-host"):
            yield rdma_point(testbed, "depth", path, op, size, depth=depth)


def skew_point(testbed: Testbed, path: str, op: str, range_bytes: int) -> Task:
    """With every requester there is, since one alone would hide the memory's limit."""
    shape = RATE | _requesters(testbed, path, quick=True)[-1]
    return rdma_point(testbed, "skew", path, op, 64, **shape, range=range_bytes)


def _skew(testbed: Testbed, effort: Effort) -> Iterator[Task]:
    for path, op, range_bytes in product(testbed.paths[:2], ONE_SIDED, effort.ranges):
        yield skew_point(testbed, path, op, range_bytes)


def _flow(testbed: Testbed, name: str, size: int) -> Task:
    """It takes half of its node's cores at most, so that two fit."""
    path, op = name.split()
    if op == "dma_read":
        shape: dict[str, Any] = {"size": size, "depth": 64, "batch": 16, "pieces": 1}
        return dma_point(testbed, op, "device", **shape) | {"probe": "together", "threads": 1}
    threads = max(1, testbed.cores(path.partition("-")[0]) // 2)
    return rdma_point(testbed, "together", path, op, size, **RATE, threads=threads, qps=2)


def _pairs(testbed: Testbed) -> list[tuple[str, str]]:
    pairs = [(f"{path} read", f"{path} {op}") for path in testbed.paths for op in ONE_SIDED]
    if testbed.has_soc:
        others = ("client-soc", "host-soc", "soc-host")
        pairs += [(f"client-host {op}", f"{path} {op}") for path in others for op in ONE_SIDED]
        pairs.append(("client-host read", "soc-host dma_read"))
    return pairs


def _together(testbed: Testbed) -> Iterator[Task]:
    for size in (64, 4 * KIB):
        names = sorted({name for pair in _pairs(testbed) for name in pair})
        flows = {name: _flow(testbed, name, size) for name in names}
        yield from flows.values()
        for pair in _pairs(testbed):
            pollers: dict[str, int] = defaultdict(int)
            for name in pair:
                pollers[name.partition("-")[0]] += flows[name]["threads"]
            if all(count <= testbed.cores(role) for role, count in pollers.items()):
                both = in_company(testbed) | {"shared_cores": testbed.shares_cores(pollers)}
                both["may_fail"] = flows[pair[1]]["kind"] == "dma"
                yield flows[pair[0]] | both | {"beside": flows[pair[1]] | both}


def rdma_points(testbed: Testbed, rdma: Rdma, effort: Effort) -> Iterator[Task]:
    points = (
        *_curves(testbed, rdma, effort),
        *_large(testbed, rdma, effort),
        *_mtu(testbed, rdma, effort),
        *_requester_settings(testbed, effort),
        *_skew(testbed, effort),
        *_together(testbed),
    )
    for point in points:
        if point["kind"] != "rdma" or _locked_bytes(point) <= rdma.lockable_bytes // 2:
            yield point


def finer_tasks(outcomes: Iterable[Outcome], effort: Effort) -> Iterator[Task]:
    """For each curve of one requester, the same task at new sizes where it bends."""
    curves: dict[str, tuple[Task, dict[int, list[float]]]] = {}
    for outcome in outcomes:
        task = outcome.task
        is_curve = task["probe"] == "dma" or (task["probe"] == "rdma" and task["qps"] == 1)
        if is_curve and task.get("pieces", 1) == 1 and not outcome.missing:
            key = repr(sorted((task | {"size": 0}).items()))
            value = outcome.metrics[task["requester"]][task["watch"]]
            _, times = curves.setdefault(key, (task, defaultdict(list)))
            times[task["size"]].append(1 / value if task["watch"] == "mops" and value else value)
    for task, times in curves.values():
        sizes = sorted(times)
        for size in bends(sizes, [times[size] for size in sizes], effort.new_sizes):
            yield task | {"size": size}


def crosscheck_pairs(testbed: Testbed, rdma: Rdma) -> Iterator[list[Task]]:
    """As perftest works: one queue pair, no list of requests, and always the same buffer."""
    window_us, iterations = (300_000, 2000) if rdma.is_software else (100_000, 50_000)
    for op, size in (("read", 64), ("read", 4 * KIB), ("write", 4 * KIB), ("write", 64 * KIB)):
        shape = {"depth": 128, "batch": 16} if op == "write" else {}
        point = rdma_point(testbed, "crosscheck", "client-host", op, size, range=size, **shape)
        point |= {"window_us": window_us, "counters": False}
        count = max(256, iterations * 4 * KIB // max(size, 4 * KIB))
        theirs = {"kind": "perftest", "tool": "perftest", "iterations": count, "may_fail": True}
        yield [point | {"tool": "nictune"}, point | theirs]
