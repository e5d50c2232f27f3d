"""Rates that know their own uncertainty, and so can tell a lead from luck."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nictune.models.series import INTERVAL, Series
from nictune.models.stats import Z90, Estimate, Floats

WORTHWHILE = np.log(1.05)
SIGMAS_AMONG_SIZES = 3.5  # for a lead that was looked for at every size of a curve


@dataclass(frozen=True)
class Rate:
    """A logarithm, and its standard deviation."""

    log: float
    spread: float

    def beats(self, other: "Rate", sigmas: float = Z90) -> bool:
        lead = self.log - other.log
        return bool(lead > max(WORTHWHILE, sigmas * np.hypot(self.spread, other.spread)))

    def share_of(self, other: "Rate") -> str:
        return f"{100 * np.exp(self.log - other.log):.0f} %"

    def over(self, other: "Rate") -> Estimate:
        return Estimate.from_log(self.log - other.log, float(np.hypot(self.spread, other.spread)))

    def estimate(self) -> Estimate:
        return Estimate.from_log(self.log, self.spread)


def rated_sizes(series: Sequence[Series]) -> list[float]:
    return sorted({size for one in series for size in one.curves[INTERVAL].sizes})


def with_octaves(sizes: Sequence[float]) -> list[float]:
    """The rising sizes, and the powers of two between them."""
    octaves = np.arange(np.ceil(np.log2(sizes[0])), np.log2(sizes[-1]))
    return sorted({*sizes, *(2**octaves).tolist()})


def any_covers(series: Sequence[Series], size: float) -> bool:
    return any(one.curves[INTERVAL].covers(size) for one in series)


def _octaves_outside(series: Series, size: float) -> float:
    curve = series.curves[INTERVAL]
    if curve.covers(size):
        return 0
    return float(np.log2(max(curve.sizes[0] / size, size / curve.sizes[-1])))


def envelope(series: Sequence[Series], sizes: Sequence[float]) -> list[Rate]:
    """At each size, the bandwidth of the best of these series that measured nearest to it."""
    logs, spreads = np.stack([one.log_values("gbps", sizes) for one in series], axis=1)
    outside = np.array([[_octaves_outside(one, size) for size in sizes] for one in series])
    best: Floats = np.where(outside == outside.min(axis=0), logs, -np.inf).argmax(axis=0)
    return [Rate(logs[int(row), at], spreads[int(row), at]) for at, row in enumerate(best)]
