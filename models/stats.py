"""Estimates with intervals, and comparisons of paired runs."""

from typing import Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

Floats = NDArray[np.float64]
Verdict = Literal["better", "same", "worse"]

CONFIDENCE = 0.9
Z90 = 1.6449
RESAMPLES = 200
MAX_LOG = 200  # far beyond any measurement, and far from overflow


class Estimate(BaseModel):
    """A value and its 90 % interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, low: float, high: float) -> "Estimate":
        """Rounded to ten figures, with the interval widened to hold the value."""
        ends = (value, min(low, high, value), max(low, high, value))
        value, low, high = (float(f"{number:.10g}") for number in ends)
        return cls(value=value, low=low, high=high)

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        return cls.of(value, value, value)

    @classmethod
    def from_log(cls, log: float, spread: float) -> "Estimate":
        """From a logarithm and its standard deviation."""
        ends = np.clip([log, log - Z90 * spread, log + Z90 * spread], -MAX_LOG, MAX_LOG)
        return cls.of(*np.exp(ends))

    @classmethod
    def from_resamples(cls, value: float, resamples: ArrayLike) -> "Estimate":
        tail = (1 - CONFIDENCE) / 2
        low, high = np.quantile(np.asarray(resamples), [tail, 1 - tail])
        return cls.of(value, low, high)


def resampled_medians(samples: Floats, rng: np.random.Generator) -> Floats:
    """The bootstrap distribution of the median, at a cost that does not grow with the samples."""
    # The median of n draws is a sample's quantile, whose level has a beta distribution.
    half = (len(samples) + 1) / 2
    ranks = (rng.beta(half, half, RESAMPLES) * len(samples)).astype(int)
    return np.asarray(np.sort(samples)[np.minimum(ranks, len(samples) - 1)])


def paired_ratio(ours: ArrayLike, theirs: ArrayLike, confidence: float) -> Estimate:
    """The geometric mean of ours / theirs over two or more pairs, with Student's interval."""
    logs = np.log(np.asarray(ours, dtype=float) / np.asarray(theirs, dtype=float))
    t = scipy.special.stdtrit(len(logs) - 1, (1 + confidence) / 2)
    margin = t * logs.std(ddof=1) / np.sqrt(len(logs))
    return Estimate.of(*np.exp(np.clip(logs.mean() + np.array([0, -margin, margin]), -50, 50)))


def is_lower_better(metric: str) -> bool:
    return metric.endswith("_us")


def gain(metric: str, new: ArrayLike, old: ArrayLike, confidence: float) -> Estimate:
    """Above 1 when `new` is better, whichever way the metric points."""
    pair = (old, new) if is_lower_better(metric) else (new, old)
    return paired_ratio(*pair, confidence)


def verdict(ratio: Estimate) -> Verdict:
    return "better" if ratio.low > 1 else "worse" if ratio.high < 1 else "same"


def geometric_mean(values: ArrayLike) -> float:
    """To six figures, as files hold it."""
    return float(f"{np.exp(np.log(values).mean()):.6g}")
