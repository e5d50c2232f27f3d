"""What the soc has to spare while it forwards at its peak rate (iPipe 2.2.2 and 3.2.3)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy
from numpy.typing import NDArray

from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.series import Subject
from nictune.models.stats import Z90, Estimate, Floats, resampled_medians
from nictune.models.table import partition, repeats_by

NEAR_PEAK = 0.95


def _medians_and_resamples(repeats: list[Floats], rng: np.random.Generator) -> Floats:
    """Row 0 holds each point's median, and the other rows the bootstrap's."""
    return np.column_stack([[np.median(r), *resampled_medians(r, rng)] for r in repeats])


def _headroom_and_cost_us(works_us: Floats, packet_times_us: Floats) -> tuple[float, float]:
    """A core's time for a packet is the greater of the link's interval and its cost plus work."""
    times = scipy.optimize.isotonic_regression(packet_times_us).x
    limit = times[0] / NEAR_PEAK
    over = int(np.searchsorted(times, limit, side="right"))
    if over == len(times):
        headroom = works_us[-1]
    else:
        headroom = max(works_us[over] - (times[over] - limit), works_us[over - 1])
    return float(headroom), float(np.clip(limit - headroom, 0, times[0]))


def headroom_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    """The most work on each packet that keeps the peak rate, and the cost of forwarding it."""
    rng = np.random.default_rng(0)
    for conditions, group in partition(rows, ["work_ns"]):
        works_ns, repeats = repeats_by(group, "work_ns", "mops")
        if len(works_ns) < 2 or works_ns[0] != 0:
            continue
        subject = Subject.of(conditions)
        times_us = subject.count("threads") / _medians_and_resamples(repeats, rng)
        spare, cost = np.array([_headroom_and_cost_us(works_ns / 1e3, row) for row in times_us]).T
        headroom = Finding.about(subject, "headroom_us", Estimate.from_resamples(spare[0], spare))
        headroom.lower_bound = bool(spare[0] == works_ns[-1] / 1e3)
        yield headroom
        yield Finding.about(subject, "forwarding_us", Estimate.from_resamples(cost[0], cost))


def _first_at_peak(rates: Floats) -> NDArray[np.intp]:
    """For each row. The highest of many noisy rates is too high, so noise lowers the bar."""
    noise = np.median(np.log(rates).std(axis=0))
    share = min(NEAR_PEAK, np.exp(-Z90 * np.sqrt(2) * noise))
    rising = np.array([scipy.optimize.isotonic_regression(row).x for row in rates])
    return np.asarray(np.argmax(rising >= share * rising[:, -1:], axis=1))


def saturation_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    """Latency with just enough in flight for the peak rate. Any more would only queue."""
    rng = np.random.default_rng(0)
    for conditions, group in partition(rows, ["depth", "batch"]):
        depths, repeats = repeats_by(group, "depth", "mops")
        for name in ("mean", "p99"):
            timed_depths, latencies = repeats_by(group, "depth", f"latency_{name}_us")
            if len(depths) < 2 or not np.array_equal(depths, timed_depths):
                continue
            knees = _first_at_peak(_medians_and_resamples(repeats, rng))
            found = _medians_and_resamples(latencies, rng)[np.arange(len(knees)), knees]
            estimate = Estimate.from_resamples(found[0], found)
            depth = int(depths[knees[0]])
            yield Finding.about(Subject.of(conditions), f"loaded_{name}_us", estimate, depth=depth)
