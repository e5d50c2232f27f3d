"""Where an accelerator starts to queue (FairNIC 3.4)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.series import Subject
from nictune.models.stats import Estimate, Floats, resampled_medians
from nictune.models.table import partition, repeats_by

PROBE, COLUMN = "queueing", "load_percent"
FINDINGS = ("idle_latency_us", "unqueued_mops", "overloaded_latency_us")


def _median(repeats: Floats, rng: np.random.Generator) -> Estimate:
    return Estimate.from_resamples(np.median(repeats), resampled_medians(repeats, rng))


def queueing_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    """A queue adds at least another request's time, and half of the idle latency."""
    rng = np.random.default_rng(0)
    for conditions, group in partition(rows, [COLUMN]):
        loads, latencies = repeats_by(group, COLUMN, "latency_p50_us")
        rated_loads, rates = repeats_by(group, COLUMN, "mops")
        if len(loads) < 2 or loads[0] >= 100 or not np.array_equal(loads, rated_loads):
            continue
        subject, medians = Subject.of(conditions), np.array(list(map(np.median, latencies)))
        request_us = 1 / max(map(np.median, rates))
        is_free = (loads < 100) & (medians <= medians[0] + max(request_us, medians[0] / 2))
        knee = int(np.flatnonzero(is_free)[-1])
        yield Finding.about(subject, "idle_latency_us", _median(latencies[0], rng))
        percent = int(loads[knee])
        yield Finding.about(
            subject, "unqueued_mops", _median(rates[knee], rng), **{COLUMN: percent}
        )
        if loads[-1] > 100:
            yield Finding.about(subject, "overloaded_latency_us", _median(latencies[-1], rng))
