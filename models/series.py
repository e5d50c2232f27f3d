"""A series is one operation on one path under one set of conditions, over sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from nictune.models.collapse import find_collapse, find_vouched_collapse
from nictune.models.curve import REPEATS_THAT_VOUCH, Curve, by_size, fit_curve, median_errors
from nictune.models.lazy import pd
from nictune.models.mtu import mtu_from_counts, mtu_from_sawtooth
from nictune.models.stats import Estimate, Floats
from nictune.models.table import PACKET_COUNT, RATES, Conditions

# The time between completions at full rate, from which both rate metrics follow.
INTERVAL = "interval_us"

# Where both rates are given, the larger number has more digits.
BANDWIDTH_IS_FINER_BYTES = 2**20
EXTREME = "latency_max_us"  # a single sample, which no curve describes
SMALLEST_RDMA_MTU_IN_USE = 1024

Result = TypeVar("Result")


class Subject(BaseModel):
    """What was measured, and where the numbers came from."""

    source: str
    probe: str
    path: str
    op: str
    conditions: Conditions
    disturbed: list[str] = []  # the network's trouble counters that rose meanwhile

    @classmethod
    def of(cls, conditions: Conditions) -> Subject:
        names = ("source", "probe", "path", "op")
        rest = {name: value for name, value in conditions.items() if name not in names}
        return cls(conditions=rest, **{name: str(conditions.get(name, "")) for name in names})

    def subject(self) -> dict[str, Any]:
        """These fields alone, with which to make something else about the same measurements."""
        return {name: getattr(self, name) for name in Subject.model_fields}

    def key(self) -> tuple[object, ...]:
        return self.source, self.probe, self.path, self.op, *sorted(self.conditions.items())

    def matches(self, /, **wanted: int | float | str) -> bool:
        own = {"source": self.source, "probe": self.probe, "path": self.path, "op": self.op}
        return all((own | self.conditions).get(name) == value for name, value in wanted.items())

    def count(self, name: str) -> int:
        """A numeric condition, which is 1 where it is not stated."""
        value = self.conditions.get(name)
        return value if isinstance(value, int) else 1

    @property
    def shared_cores(self) -> bool:
        return self.conditions.get("shared_cores") == 1

    @property
    def queue_pairs(self) -> int:
        """In all. Only the probe `rdma` is known to count them for each thread."""
        threads = self.count("threads") * self.count("clients") if self.probe == "rdma" else 1
        return threads * self.count("qps")

    @property
    def wire_mtu_bytes(self) -> int:
        return self.count("mtu") if "mtu" in self.conditions else SMALLEST_RDMA_MTU_IN_USE


def most_alike(like: Subject, results: Sequence[tuple[Subject, Result]]) -> Result | None:
    """The result whose conditions differ from these in the fewest."""

    def differing(pair: tuple[Subject, Result]) -> int:
        own, other = like.conditions, pair[0].conditions
        return sum(own.get(name) != other.get(name) for name in own | other)

    return min(results, key=differing)[1] if results else None


class Series(Subject):
    curves: dict[str, Curve]  # by metric, with INTERVAL for the rates
    collapse_bytes: Estimate | None = None
    pcie_mtu_bytes: int | None = None

    def curve(self, metric: str) -> Curve | None:
        return self.curves.get(INTERVAL if metric in RATES else metric)

    def log_values(self, metric: str, sizes: ArrayLike) -> tuple[Floats, Floats]:
        """Logarithms of the metric, and their standard deviations."""
        log_times, spreads = self.curves[INTERVAL if metric in RATES else metric].log_times(sizes)
        if metric == "gbps":
            return np.log(np.asarray(sizes, dtype=float) * 8e-3) - log_times, spreads
        return (-log_times if metric == "mops" else log_times), spreads

    def predict(self, metric: str, sizes: ArrayLike) -> list[Estimate]:
        logs, spreads = self.log_values(metric, sizes)
        return [Estimate.from_log(*pair) for pair in zip(logs, spreads, strict=True)]


def times_by_curve(rows: pd.DataFrame) -> dict[str, tuple[Floats, Floats]]:
    """The sizes and times that each curve is fitted to."""
    sizes, values = rows["size"].to_numpy(dtype=float), rows["value"].to_numpy(dtype=float)
    codes, metrics = pd.factorize(rows["metric"], sort=True)
    masks = {str(m): (codes == code) & (values > 0) for code, m in enumerate(metrics)}
    times = {m: (sizes[k], values[k]) for m, k in masks.items() if m.endswith("_us") and k.any()}

    nothing = np.zeros(len(rows), dtype=bool)
    by_rate, by_bandwidth = masks.get("mops", nothing), masks.get("gbps", nothing)
    is_large = sizes >= BANDWIDTH_IS_FINER_BYTES
    has_both = np.isin(sizes, np.intersect1d(sizes[by_rate], sizes[by_bandwidth]))
    by_rate, by_bandwidth = by_rate & ~(has_both & is_large), by_bandwidth & ~(has_both & ~is_large)
    either = by_rate | by_bandwidth
    if either.any():
        times[INTERVAL] = sizes[either], np.where(by_rate, 1, sizes * 8e-3)[either] / values[either]
    return times


def medians(sizes: Floats, values: Floats) -> tuple[Floats, Floats]:
    found = pd.Series(values).groupby(sizes).median()
    return np.asarray(found.index, dtype=float), np.asarray(found, dtype=float)


def sawtooth_mtu(subject: Subject, sizes: Floats, times_us: Floats) -> int | None:
    # Reads may come back in pieces of the chipset's choosing, and a software device has no PCIe.
    if subject.op not in ("write", "send", "dma_write") or subject.source == "software":
        return None
    found = mtu_from_sawtooth(sizes, times_us)
    # The wire's own packets leave teeth too.
    is_the_wires = found and found >= subject.wire_mtu_bytes and subject.op != "dma_write"
    return None if is_the_wires else found


def _pcie_mtu(
    subject: Subject, rows: pd.DataFrame, sweep: tuple[Floats, Floats] | None
) -> int | None:
    counted = rows[rows["metric"] == PACKET_COUNT]
    if len(counted):
        return mtu_from_counts(*medians(counted["size"].to_numpy(), counted["value"].to_numpy()))
    # The probe `rdma` crowds its sizes around bends, which could pass for teeth.
    return sawtooth_mtu(subject, *sweep) if sweep and subject.probe != "rdma" else None


def _collapse(
    subject: Subject, points: tuple[Floats, Floats], sweep: tuple[Floats, Floats]
) -> Estimate | None:
    """A series of the probe `rdma` may be short, and collapse right after its first size."""
    if subject.probe == "rdma":
        repeats = by_size(*points)[1]
        if min(map(len, repeats)) >= REPEATS_THAT_VOUCH:
            return find_vouched_collapse(*sweep, float(median_errors(repeats).max()))
    return find_collapse(*sweep)


def fit_series(conditions: Conditions, rows: pd.DataFrame) -> Series:
    subject, times = Subject.of(conditions), times_by_curve(rows)
    sweep = medians(*times[INTERVAL]) if INTERVAL in times else None
    return Series(
        **subject.subject(),
        curves={name: fit_curve(*points) for name, points in times.items() if name != EXTREME},
        collapse_bytes=_collapse(subject, times[INTERVAL], sweep) if sweep else None,
        pcie_mtu_bytes=_pcie_mtu(subject, rows, sweep),
    )
