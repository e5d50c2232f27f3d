"""Where to measure next: the gaps in which a curve bends or jumps."""

import numpy as np
from numpy.typing import ArrayLike

from nictune.models.curve import median_errors, medians_of
from nictune.models.regimes import off_chord, scatter
from nictune.models.stats import Floats

SIGMAS = 4
MIN_BEND = 0.03  # in the logarithm of time; a straight line predicts well enough below this
MIN_GAP = np.log(1.02)
MAX_IN_ONE_GAP = 3
ONE_SIDED = 3  # a bend this many times its neighbour's is not explained by the gap between them
LINE_BYTES = 64


def _errors(log_sizes: Floats, logs: list[Floats]) -> Floats:
    """Of each median: by the whole curve's repeats, or by its own where those scatter more."""
    pooled = median_errors(logs)
    if all(len(own) == 1 for own in logs):
        return pooled + scatter(log_sizes, medians_of(logs))
    own = [1.8 * np.median(np.abs(r - np.median(r))) / np.sqrt(len(r)) for r in logs]
    return np.asarray(np.maximum(pooled, own))


def _clear_bends(log_sizes: Floats, logs: list[Floats]) -> Floats:
    """How far each size lies off the line between its neighbours; 0 if noise explains that."""
    errors = _errors(log_sizes, logs)
    share = np.diff(log_sizes)[:-1] / (log_sizes[2:] - log_sizes[:-2])
    noise = np.linalg.norm([errors[1:-1], (1 - share) * errors[:-2], share * errors[2:]], axis=0)
    distances = np.abs(off_chord(log_sizes, medians_of(logs)))
    return np.pad(distances * (distances > np.maximum(MIN_BEND, SIGMAS * noise)), 1)


def _gap_scores(bent: Floats) -> Floats:
    """What lies inside a gap bends both its ends. A lone bend may lie on either side."""
    beside = np.pad(bent, 1)
    left = bent[:-1] * (bent[:-1] > ONE_SIDED * beside[:-3])
    right = bent[1:] * (bent[1:] > ONE_SIDED * beside[3:])
    scores: Floats = np.maximum(
        np.minimum(bent[:-1], bent[1:]), np.maximum(left, right) / ONE_SIDED
    )
    return scores


def _inside(low: float, high: float, count: int) -> set[int]:
    """Evenly spread in logarithms, on whole cache lines where the gap holds one."""
    found = set()
    for size in np.geomspace(low, high, count + 2)[1:-1]:
        lines = LINE_BYTES * (size // LINE_BYTES + np.arange(2)) if size > 2 * LINE_BYTES else ()
        fitting = [line for line in lines if low < line < high] or [round(size)]
        found.add(int(fitting[int(np.argmin(np.abs(np.array(fitting) - size)))]))
    return {size for size in found if low < size < high}


def bends(sizes: ArrayLike, repeats: list[Floats] | list[list[float]], count: int) -> list[int]:
    """At most `count` new sizes, rising. `repeats[i]` are times at the i-th of the rising sizes."""
    times = [np.asarray(own, dtype=float) for own in repeats]
    logs = [np.log(own[np.isfinite(own) & (own > 0)]) for own in times]
    known = np.asarray(sizes, dtype=float)[[len(own) > 0 for own in logs]]
    if len(known) < 3:
        return []
    scores = _gap_scores(_clear_bends(np.log(known), [own for own in logs if len(own)]))
    # Each further size in a gap is worth less than the one before.
    offers = [
        (score / nth**2, gap)
        for gap, score in enumerate(scores)
        for nth in range(1, MAX_IN_ONE_GAP + 1)
        if score > (nth**2 - 1) * MIN_BEND
        and np.log(known[gap + 1] / known[gap]) > nth * MIN_GAP
        and known[gap + 1] - known[gap] > nth
    ]
    gaps = [gap for _, gap in sorted(offers, reverse=True)[: max(count, 0)]]
    found = {s for gap in set(gaps) for s in _inside(known[gap], known[gap + 1], gaps.count(gap))}
    return sorted(found - set(np.asarray(sizes).tolist()))
