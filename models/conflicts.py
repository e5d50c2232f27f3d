"""The geometry of the last cache, from the addresses that evict each other (FairNIC 4.3)."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.series import Subject
from nictune.models.stats import Estimate
from nictune.models.table import partition

PROBE, COLUMN = "conflict", "lines"
NEAR_MEMORY = 0.75  # of its latency, which no cache's and no TLB's miss reaches
MIN_UNCACHED_BYTES = 2**26


def _medians(rows: pd.DataFrame, columns: list[str]) -> pd.Series[float]:
    own = rows[rows["metric"] == "latency_p50_us"]
    places = [pd.to_numeric(own[name].astype(str), errors="coerce") for name in columns]
    return own.groupby(places)["value"].median()


def _way_bytes(latencies: pd.Series[float], limit_us: float) -> tuple[int, int] | None:
    """With the ways that it seems to have. Lines miss once their sets hold fewer of them."""
    misses = [(int(size), int(lines)) for size, lines in latencies[latencies >= limit_us].index]
    widest, most = latencies.index.max()
    fitting = [n for size, n in latencies.index if size == widest and (size, n) not in misses]
    if (widest, most) not in misses or not fitting:
        return None
    ways, stride = int(max(fitting)), min(size for size, lines in misses if lines == most)
    return min(2 ** (math.ceil(math.log2(most * stride / ways)) - 1), int(widest)), ways


def conflict_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    """It also needs the probe `memory`, for the time of a load that no cache serves."""
    if COLUMN not in rows:
        return
    for conditions, group in partition(rows[rows["probe"] == PROBE], ["size", COLUMN]):
        subject = Subject.of(conditions)
        is_alike = (rows["path"] == subject.path) & (rows["source"] == subject.source)
        memory = _medians(rows[is_alike & (rows["probe"] == "memory")], ["size"])
        latencies = _medians(group, ["size", COLUMN])
        if memory.empty or memory.index.max() < MIN_UNCACHED_BYTES or latencies.empty:
            continue
        found = _way_bytes(latencies, NEAR_MEMORY * memory.iloc[-1])
        if found:
            yield Finding.about(subject, "way_bytes", Estimate.exact(found[0]), ways=found[1])
        else:
            yield Finding.about(subject, "way_bytes", None)
