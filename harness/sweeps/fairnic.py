"""The points from which the limits for tenants follow (FairNIC 3.3 and 3.4)."""

from collections.abc import Iterator, Sequence
from itertools import product

from nictune.harness.jobs import Task
from nictune.harness.sweeps.points import KIB, MIB, accel_point, memory_point
from nictune.harness.testbed import Testbed

SIZES = (KIB, 16 * KIB)
# Of an accelerator's peak. The tenants get the highest below 100 at which nothing queues.
LOADS_PERCENT = (10, 50, 80, 90, 95, 110, 150)
QUICK_LOADS_PERCENT = (10, 80, 95, 150)
DEPTH, LAPS = 32, 3

HUGE_PAGE_BYTES = 2 * MIB
LINES = (4, 8, 12, 16, 24, 32, 48, 64)
STRIDES = tuple(8 * KIB * 2**n for n in range(8))
UNCACHED_BYTES = 128 * MIB


def queueing_point(testbed: Testbed, op: str, size: int, percent: int) -> Task:
    shape = {"size": size, "batch": 1, "depth": DEPTH, "laps": LAPS, "load_percent": percent}
    return accel_point(testbed, "queueing", op, "device", **shape)


def queueing_points(testbed: Testbed, ops: Sequence[str], quick: bool) -> Iterator[Task]:
    for op, size, percent in product(ops, SIZES, QUICK_LOADS_PERCENT if quick else LOADS_PERCENT):
        yield queueing_point(testbed, op, size, percent)


def conflict_points() -> Iterator[Task]:
    """Ever more lines of one set, and then the most of them in ever fewer sets."""
    shapes = [(lines, HUGE_PAGE_BYTES) for lines in LINES] + [(LINES[-1], one) for one in STRIDES]
    for lines, stride in shapes:
        yield memory_point("soc", stride) | {"probe": "conflict", "lines": lines}
