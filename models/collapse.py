"""A collapse: throughput that falls at some size, and stays down."""

import numpy as np

from nictune.models.regimes import scatter
from nictune.models.stats import Estimate, Floats

MIN_POINTS = 5
MIN_DROP = -np.log(0.75)
SIGMAS = 5
CALM = 0.15


def find_vouched_collapse(sizes: Floats, times: Floats, error: float) -> Estimate | None:
    """For sizes with enough repeats to stand alone. `error` is that of their logarithms."""
    logs = np.log(sizes / times)
    best_after = np.maximum.accumulate(logs[::-1])[::-1]
    held = np.maximum.accumulate(logs)
    needed = max(MIN_DROP, SIGMAS * np.sqrt(2) * error)
    fallen = np.flatnonzero(held[:-1] - best_after[1:] > needed) + 1
    if not len(fallen):
        return None
    first = int(fallen[0])
    return _onset(sizes, logs, first, held[first - 1], needed, earliest=1)


def _onset(
    sizes: Floats, logs: Floats, first: int, level: float, needed: float, earliest: int
) -> Estimate:
    """A fall over several sizes begins where a fifth of it is gone."""
    while first > earliest and level - logs[first - 1] > max((level - logs[-1]) / 5, needed / 2):
        first -= 1
    low, high = sizes[first - 1], sizes[first]
    return Estimate.of(np.sqrt(low * high), low, high)


def find_collapse(sizes: Floats, times: Floats) -> Estimate | None:
    """It lies between the last size that holds up and the first that does not."""
    if len(sizes) < MIN_POINTS:
        return None
    logs = np.log(sizes / times)
    needed = max(MIN_DROP, SIGMAS * scatter(np.log(sizes), logs))
    best_after = np.maximum.accumulate(logs[::-1])[::-1]
    # Two sizes in a row must have reached a level, so that one lucky size sets none.
    held = np.maximum.accumulate(np.minimum(logs[:-1], logs[1:]))
    fallen = np.flatnonzero(held[:-1] - best_after[2:] > needed) + 2
    if not len(fallen):
        return None
    first = int(fallen[0])
    # A last size has nothing after it to confirm it, so all before it must be calm.
    if first == len(sizes) - 1 and np.abs(np.diff(logs[first - 3 : first], 2)).max() > CALM:
        return None
    return _onset(sizes, logs, first, held[first - 2], needed, earliest=2)
