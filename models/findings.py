"""Findings: the few numbers that characterize a path."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from nictune.models.requesters import Peak, attribute, requesters
from nictune.models.series import INTERVAL, Series, Subject
from nictune.models.stats import Estimate

NEAR_PEAK = 0.95

# Conditions that make another kind of transfer, with findings of its own.
KINDS = ("label", "direction", "memory", "variant")


class Finding(Subject):
    name: str
    value: float | None = None  # None: the data cannot tell
    low: float | None = None
    high: float | None = None
    lower_bound: bool = False  # the true value may lie beyond what was tried
    note: str = ""  # of a peak: what is known about whose limit it is

    @classmethod
    def about(
        cls, subject: Subject, name: str, estimate: Estimate | None, **conditions: int | float | str
    ) -> "Finding":
        own = subject.subject() | {"conditions": subject.conditions | conditions}
        return cls(**own, name=name, **(dict(estimate) if estimate else {}))


def _base_latency(family: list[Series]) -> Iterator[Finding]:
    """The latency of the smallest request, on its own."""
    for metric in ("latency_p50_us", "latency_mean_us"):
        timed = [s for s in family if metric in s.curves and s.count("depth") == 1]
        if timed:
            series = min(timed, key=lambda s: (s.curves[metric].sizes[0], requesters(s)))
            size = series.curves[metric].sizes[0]
            estimate = series.predict(metric, [size])[0]
            yield Finding.about(series, "base_latency_us", estimate, size=int(size))
            return


def peak_of(series: Series, metric: str) -> tuple[Estimate, float]:
    """The highest rate at any size measured, and that size."""
    sizes = series.curves[INTERVAL].sizes
    logs, spreads = series.log_values(metric, sizes)
    at = int(logs.argmax())
    return Estimate.from_log(logs[at], spreads[at]), sizes[at]


def by_peak(family: list[Series]) -> list[Series]:
    """Those with rates, the one that stands for the family first."""
    peaks = [(peak_of(s, "gbps")[0].value, s) for s in family if INTERVAL in s.curves]
    peaks.sort(key=lambda pair: -pair[0])
    rated = [series for _, series in peaks]
    if rated and rated[0].probe == "rdma":
        # Its series of very large requests may lead by a hair, but shows nothing of small ones.
        near = [series for peak, series in peaks if peak >= NEAR_PEAK * peaks[0][0]]
        first = max(near, key=lambda series: peak_of(series, "mops")[0].value)
        rated.sort(key=lambda series: series is not first)
    return rated


def _peaks(family: list[Series]) -> Iterator[Finding]:
    for metric in ("gbps", "mops"):
        peaks = [(s, *peak_of(s, metric)) for s in family if INTERVAL in s.curves]
        if peaks:
            series, estimate, size = max(peaks, key=lambda peak: peak[1].value)
            finding = Finding.about(series, f"peak_{metric}", estimate, size=int(size))
            is_known, finding.note = attribute([Peak(s, e.value, at) for s, e, at in peaks])
            finding.lower_bound = not is_known
            yield finding


def has_plateau(series: Series) -> bool:
    """Whether throughput has stopped growing with size."""
    size = peak_of(series, "gbps")[1]
    curve = series.curves[INTERVAL]
    if len(curve.sizes) < 2:
        return False
    if size < curve.sizes[-1]:
        return True
    before = max(size / 4, curve.sizes[0])
    logs = series.log_values("gbps", [before, size])[0]
    return bool(logs[1] - logs[0] < 0.25 * np.log(size / before))


def _least_for_peak(rated: list[Series]) -> Iterator[Finding]:
    """The smallest size and the fewest queue pairs that come near the peak."""
    peaks = [peak_of(series, "gbps")[0].value for series in rated]
    best, bar = rated[int(np.argmax(peaks))], NEAR_PEAK * max(peaks)
    near = [series for series, peak in zip(rated, peaks, strict=True) if peak >= bar]

    def first_size(series: Series) -> Estimate:
        sizes = series.curves[INTERVAL].sizes
        at = int(np.argmax(np.exp(series.log_values("gbps", sizes)[0]) >= bar * (1 - 1e-9)))
        return Estimate.of(sizes[at], sizes[max(at - 1, 0)], sizes[at])

    quickest = min(near, key=lambda series: (first_size(series).value, requesters(series)))
    yield Finding.about(
        quickest, "min_size_bytes", first_size(quickest) if has_plateau(best) else None
    )
    if counts := {series.queue_pairs for series in rated if "qps" in series.conditions}:
        fewest = min(near, key=lambda series: ("qps" not in series.conditions, series.queue_pairs))
        can_tell = len(counts) > 1 and "qps" in fewest.conditions
        yield Finding.about(
            fewest, "min_qps", Estimate.exact(fewest.queue_pairs) if can_tell else None
        )


def _knee(series: Series) -> Estimate | None:
    """The size whose bytes cost as much as the request itself, at the peak's bandwidth."""
    curve = series.curves[INTERVAL]
    peak, smallest = peak_of(series, "gbps")[0], series.predict("mops", curve.sizes[:1])[0]
    ends = ((peak.value, smallest.value), (peak.low, smallest.high), (peak.high, smallest.low))
    knee = Estimate.of(*(gbps / mops / 8e-3 for gbps, mops in ends))
    is_inside = 4 * curve.sizes[0] < knee.low and knee.high < curve.sizes[-1] / 4
    return knee if is_inside and has_plateau(series) else None


def _shape(family: list[Series]) -> Iterator[Finding]:
    rated = by_peak(family)
    if family[0].matches(probe="rdma", op="atomic"):
        return  # An atomic has one size.
    if rated:
        yield from _least_for_peak(rated)
        yield Finding.about(rated[0], "knee_bytes", _knee(rated[0]))
        collapsing = next((series for series in rated if series.collapse_bytes), rated[0])
        yield Finding.about(collapsing, "collapse_bytes", collapsing.collapse_bytes)
    telling = [series for series in family if series.pcie_mtu_bytes]
    mtus = {series.pcie_mtu_bytes or 0 for series in telling}
    if family[0].source != "software" and (rated or telling):
        mtu = Estimate.exact(mtus.pop()) if len(mtus) == 1 else None
        yield Finding.about((telling or rated)[0], "pcie_mtu_bytes", mtu)


def family_key(subject: Subject) -> tuple[str, ...]:
    kinds = (f"{name} {subject.conditions[name]}" for name in KINDS if name in subject.conditions)
    datagrams = ["ud"] * subject.matches(connection="ud")
    return subject.source, subject.path, subject.op, *datagrams, *kinds


def families(all_series: list[Series]) -> list[list[Series]]:
    """By path and operation. Work on the calling core is a yardstick, and not the path's."""
    found = defaultdict(list)
    for series in all_series:
        if not series.matches(engine="core"):
            found[family_key(series)].append(series)
    return [found[key] for key in sorted(found)]


def path_findings(all_series: list[Series]) -> Iterator[Finding]:
    for family in families(all_series):
        yield from _base_latency(family)
        yield from _peaks(family)
        yield from _shape(family)
