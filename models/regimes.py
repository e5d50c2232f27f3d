"""Splits a curve into regimes, at the change points that lower its held-out error."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nictune.models.shape import Shapes
from nictune.models.stats import Floats

MAX_REGIMES = 5
MAX_FITTED_POINTS = 32
MIN_FIRST_POINTS = 3
NOISE_FLOOR = 0.01  # differences below this are not worth a regime
OUTLIER_FLOOR = 0.08
OUTLIER_SIGMAS = 4


def off_chord(log_sizes: Floats, log_times: Floats) -> Floats:
    """How far each inner point lies above the line between its neighbours."""
    share = (log_sizes[1:-1] - log_sizes[:-2]) / (log_sizes[2:] - log_sizes[:-2])
    return log_times[1:-1] - (1 - share) * log_times[:-2] - share * log_times[2:]


def scatter(log_sizes: Floats, log_times: Floats) -> float:
    """A robust standard deviation of one point."""
    if len(log_sizes) < 5:
        return 0.0
    return float(np.median(np.abs(off_chord(log_sizes, log_times))) / 0.6745 / np.sqrt(1.5))


def local_scatter(log_sizes: Floats, log_times: Floats) -> Floats:
    """For each of five or more points: the curve's scatter, or its neighbourhood's if greater."""
    distances = np.pad(np.abs(off_chord(log_sizes, log_times)), 4, mode="reflect")
    nearby = np.median(sliding_window_view(distances, 7), axis=1) / 0.6745 / np.sqrt(1.5)
    return np.asarray(np.maximum(nearby, scatter(log_sizes, log_times)))


def find_outliers(log_sizes: Floats, log_times: Floats) -> NDArray[np.bool_]:
    """Lone points after which the curve goes on as before, as it would not after a step.

    The last point may begin a collapse, so it always stays.
    """
    outliers = np.zeros(len(log_sizes), dtype=bool)
    if len(log_sizes) < 5:
        return outliers
    margin = max(OUTLIER_FLOOR, OUTLIER_SIGMAS * scatter(log_sizes, log_times))
    slopes = np.clip(np.diff(log_times) / np.diff(log_sizes), 0, 1)
    steepest_around = np.maximum(np.append(0, slopes[:-2]), np.append(slopes[2:], slopes[-3]))
    rise, run = log_times[2:] - log_times[:-2], log_sizes[2:] - log_sizes[:-2]
    resumes = rise < steepest_around * run + margin
    is_slow = off_chord(log_sizes, log_times) > margin
    is_fast = log_times[1:-1] < np.minimum(log_times[:-2], log_times[2:]) - margin
    outliers[1:-1] = (is_slow & resumes) | is_fast
    outliers[0] = log_times[0] > log_times[1:3].max() + margin
    # A true outlier makes its neighbours look odd, so only the oddest of a run counts.
    oddness = np.where(outliers, np.abs(np.pad(off_chord(log_sizes, log_times), 1)), 0)
    oddness[0] = np.inf if outliers[0] else 0
    beside = np.pad(oddness, 1)
    return np.asarray(outliers & (oddness >= np.maximum(beside[:-2], beside[2:])))


def representatives(log_sizes: Floats, log_times: Floats) -> NDArray[np.intp]:
    """The points to fit: all, or of a long sweep some even ones and both sides of its jumps."""
    count = len(log_sizes)
    if count <= MAX_FITTED_POINTS:
        return np.arange(count)
    rise, run = np.diff(log_times), np.diff(log_sizes)
    jumps = np.argsort(-np.maximum(rise - run, -rise), kind="stable")[: MAX_REGIMES - 1]
    each = (MAX_FITTED_POINTS - 2 * len(jumps)) // 2
    by_rank = np.linspace(0, count - 1, each).round().astype(int)
    by_octave = np.searchsorted(log_sizes, np.linspace(log_sizes[0], log_sizes[-1], each))
    return np.unique(np.concatenate([by_rank, np.minimum(by_octave, count - 1), jumps, jumps + 1]))


def _span_errors(shapes: Shapes, log_times: Floats) -> Floats:
    """The held-out squared error of a regime between any two boundaries."""
    count = len(log_times)
    edges = np.arange(count + 1)
    # A short regime fits anything, so it is allowed only at the end, where a collapse begins.
    first, last = np.triu_indices(len(edges), 1)
    is_long = (last - first >= MIN_FIRST_POINTS) & ((first == 0) | (first >= MIN_FIRST_POINTS))
    first, last = (ends[is_long | (last == count)] for ends in (first, last))
    masks = ((edges[:-1] >= first[:, None]) & (edges[:-1] < last[:, None])).astype(float)
    errors = np.full((len(edges), len(edges)), np.inf)
    errors[first, last] = (shapes.fit(log_times, masks).held_out ** 2).sum(axis=1)
    return errors


def split(shapes: Shapes, log_times: Floats, noise: float) -> list[tuple[int, int]]:
    """The regimes, as half-open ranges of points. `noise` is a point's known standard error."""
    count = len(log_times)
    if count < 2 * MIN_FIRST_POINTS:
        return [(0, count)]
    errors = _span_errors(shapes, log_times)
    floor = max(NOISE_FLOOR, noise, scatter(shapes.log_sizes, log_times)) ** 2

    best, paths = errors[0], [[0]] * (count + 1)
    candidates = []
    for regimes in range(1, min(MAX_REGIMES, count // MIN_FIRST_POINTS) + 1):
        # Searching for a boundary flatters even a held-out error, so each has a price.
        score = count * np.log(best[-1] / count + floor) + 2.5 * regimes * np.log(count)
        candidates.append((score, regimes, paths[-1]))
        totals = best[:, None] + errors
        best, paths = totals.min(axis=0), [[*paths[i], int(i)] for i in totals.argmin(axis=0)]
    starts = min(candidates)[2]
    return list(zip(starts, [*starts[1:], count], strict=True))
