"""Cache levels, from the plateaus of latency over working set (iPipe Table 2)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.series import Subject
from nictune.models.stats import Estimate, Floats, resampled_medians
from nictune.models.table import partition, repeats_by

PLATEAU_RISE = 1.3  # the most within one level
LEVEL_STEP = 1.8  # the least between two
PLATEAU_SPAN = 2  # the least ratio of a level's largest working set to its smallest


def find_plateaus(sizes: Floats, latencies: Floats) -> list[list[int]]:
    """The indices of the points on each level."""
    # Noise only ever adds latency, so a point is no slower than any larger working set.
    floor = np.minimum.accumulate(latencies[::-1])[::-1]
    plateaus: list[list[int]] = []
    start = 0
    while start < len(sizes):
        limit = PLATEAU_RISE * floor[start]
        points = [index for index in range(start, len(sizes)) if latencies[index] <= limit]
        is_wide = bool(points) and sizes[points[-1]] >= PLATEAU_SPAN * sizes[points[0]]
        is_new = not plateaus or floor[start] >= LEVEL_STEP * np.median(latencies[plateaus[-1]])
        if is_wide and is_new:
            plateaus.append(points)
            start = points[-1]
        start += 1
    return plateaus


def _capacity(sizes: Floats, latencies: Floats, level: list[int], above: list[int]) -> Estimate:
    """The last working set that is nearer to this level's latency than to the next's."""
    halfway = np.sqrt(np.median(latencies[level]) * np.median(latencies[above]))
    last = max(index for index in range(above[0]) if latencies[index] < halfway)
    return Estimate.of(sizes[last], sizes[level[-1]], sizes[last + 1])


def memory_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    """Every level has a latency, and all but the last a capacity."""
    rng = np.random.default_rng(0)
    for conditions, group in partition(rows, ["size"]):
        subject = Subject.of(conditions)
        sizes, repeats = repeats_by(group, "size", "latency_p50_us")
        latencies = np.array([np.median(values) for values in repeats])
        plateaus = find_plateaus(sizes, latencies)
        for level, points in enumerate(plateaus, 1):
            samples = np.concatenate([repeats[index] for index in points])
            latency = Estimate.from_resamples(np.median(samples), resampled_medians(samples, rng))
            yield Finding.about(subject, "memory_latency_us", latency, level=level)
            if level < len(plateaus):
                capacity = _capacity(sizes, latencies, points, plateaus[level])
                yield Finding.about(subject, "cache_bytes", capacity, level=level)
