"""Section 2.2.5: from the soc to the host's memory, with Figures 7 to 10."""

from collections.abc import Iterator
from itertools import product

from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.experiment import Point
from nictune.harness.paper.ipipe import probing
from nictune.harness.paper.ipipe.cards import BLUEFIELD, CN2350
from nictune.harness.paper.ipipe.probing import NAME
from nictune.harness.paper.paper import Figure, Panel, Part, Reading
from nictune.harness.sweeps.points import KIB, dma_point, rdma_point
from nictune.harness.testbed import Testbed

OPS = ("read", "write")
SIZES = tuple(4 * 2**n for n in range(10))
SMALL, LARGE = 64, 2 * KIB
BLOCKING, NONBLOCKING, RDMA = "blocking", "nonblocking", "RDMA"
DEPTHS = {BLOCKING: 1, NONBLOCKING: 16}


def points(card: str, testbed: Testbed) -> Iterator[Point]:
    for op, size in product(OPS, SIZES):
        sketches = size in (SIZES[0], SMALL, 512, LARGE)
        for mode, depth in DEPTHS.items() if card == CN2350 else ():
            shape = {"size": size, "mode": mode, "batch": 1, "depth": depth, "pieces": 1}
            task = probing.task(testbed, dma_point(testbed, f"dma_{op}", "device", **shape))
            yield Point(mode, op, size, task, mode == BLOCKING and size in (SMALL, LARGE), sketches)
        if card == BLUEFIELD:
            task = probing.task(testbed, rdma_point(testbed, "rdma", "soc-host", op, size))
            yield Point(RDMA, op, size, task, judged=False, sketches=sketches)


def _gbps(e: Evidence, op: str, size: int) -> float:
    return e.at(NAME, BLOCKING, op, size, "gbps")


READINGS: dict[str, Reading] = {
    "ipipe.dma": lambda e: [_gbps(e, op, LARGE) / 8 for op in OPS],
    "ipipe.dma-small": lambda e: [_gbps(e, op, LARGE) / _gbps(e, op, SMALL) for op in OPS],
}


def _curves(e: Evidence, group: str, metric: str) -> dict[str, Curve]:
    curves = e.curves(NAME, group, metric, BLUEFIELD if group == RDMA else CN2350)
    return {f"{group} {op}": curve for op, curve in curves.items()}


def _rates(e: Evidence, *groups: str) -> list[Panel]:
    return [
        Panel(title, "size", unit, {n: c for g in groups for n, c in _curves(e, g, metric).items()})
        for title, metric, unit in (("rate", "mops", "Mop/s"), ("bandwidth", "gbps", "Gbit/s"))
    ]


def _figures(e: Evidence) -> Iterator[Figure]:
    blocking = _curves(e, BLOCKING, "latency_mean_us")
    panel = Panel("CN2350", "size", "µs", blocking | _curves(e, NONBLOCKING, "submit_mean_us"))
    note = "Without blocking, this is the time to hand a request over."
    yield Figure(7, "A core's time for a DMA", [panel], note)
    note = (
        f"Without blocking, {DEPTHS[NONBLOCKING]} are in flight. The card's whole engine is only "
        "as fast as the paper's blocking core shows, so large transfers gain too little."
    )
    yield Figure(8, "One CN2350 core's DMA", _rates(e, BLOCKING, NONBLOCKING), note)
    note = (
        "The BlueField's RDMA beside the CN2350's DMA, one request at a time. The shipped "
        "BlueField's costs are assumed, and its gap is wider than the paper's."
    )
    panel = Panel("latency", "size", "µs", _curves(e, RDMA, "latency_mean_us") | blocking)
    yield Figure(9, "Latency of RDMA from the soc to its host", [panel], note)
    yield Figure(10, "One core's RDMA from the soc to its host", _rates(e, RDMA, BLOCKING), note)


PART = Part(readings=READINGS, figures=_figures)
