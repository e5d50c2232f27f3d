"""Differences between runs that noise does not explain."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import pandas as pd
import scipy

from nictune.models import regimes
from nictune.models.curve import UNKNOWN_SPREAD, by_size, median_errors, medians_of
from nictune.models.fit import curve_rows, ordered
from nictune.models.series import INTERVAL, Subject, times_by_curve
from nictune.models.stats import Floats, Verdict, geometric_mean
from nictune.models.table import COUNTERS, KNOBS, partition

FAMILY_CONFIDENCE = 0.95
DRIFT = np.log(1.02)  # runs of one unchanged set-up differ by this much throughout
MIN_SPREAD = 0.005
MIN_OUTLIER = np.log(1.05)
OUTLIER_SIGMAS = 3.5
MIN_RUNS_FOR_OUTLIERS = 3
BANDS_BYTES = (0, 1024, 65536, np.inf)

# What was asked of the card. All else, such as its name, MTU or firmware, may be what differs.
WORKLOAD = ("batch", "threads", "qps", "depth", "engine", "mode", "connection", "doorbell")
NEVER_IMPLIED = ("direction", "variant", "memory", "range", "beside")
# Each of their points is compared as a series, and only with the same probe's.
POINT_PROBES = (*KNOBS, "together")
CARD_NAMES = ("device", "label")


@dataclass(frozen=True)
class Sample:
    """One metric of one series, as logarithms of times, so that lower is always better."""

    subject: Subject
    metric: str
    sizes: Floats
    log_times: Floats
    errors: Floats  # 0 without repeats
    spare_repeats: int
    smallest_bytes: float = 0  # as measured: `sizes` may lack a cold first row

    def values(self, sizes: Floats) -> Floats:
        times = np.exp(self.log_times[np.searchsorted(self.sizes, sizes)])
        return sizes * 8e-3 / times if self.metric == "gbps" else times


class Difference(Subject):
    run: str
    metric: str
    from_bytes: float
    to_bytes: float
    baseline: float  # geometric means over those sizes
    value: float
    ratio: float  # above 1, the run is better than the baseline
    low: float
    high: float
    verdict: Verdict


class Gap(Subject):
    """Sizes that the baseline has, and that another run does not reach."""

    metric: str
    from_bytes: float
    to_bytes: float


def _samples_of(subject: Subject, rows: pd.DataFrame) -> Iterator[Sample]:
    curves = times_by_curve(rows)
    typical = "latency_p50_us" if "latency_p50_us" in curves else "latency_mean_us"
    for name in (name for name in (INTERVAL, typical, "latency_p99_us") if name in curves):
        sizes, repeats = by_size(*curves[name])
        counts = np.array([len(values) for values in repeats])
        # One run's tail is mostly luck.
        if name == "latency_p99_us" and counts.min() < 3:
            continue
        medians = medians_of(repeats)
        # A first row can be cold. A dip elsewhere may be the very fault that is looked for.
        kept = ~regimes.find_outliers(np.log(sizes), medians) | (counts >= 3) | (sizes > sizes[0])
        metric = "gbps" if name == INTERVAL else name
        errors, spare = median_errors(repeats)[kept], int((counts - 1).sum())
        yield Sample(subject, metric, sizes[kept], medians[kept], errors, spare, sizes[0])


def samples(measurements: pd.DataFrame) -> list[Sample]:
    rows = ordered(measurements[~measurements["metric"].isin(COUNTERS)])
    is_point = rows["probe"].isin(POINT_PROBES)
    groups = [
        *partition(curve_rows(rows[~is_point]), ["size"]),
        *partition(rows[is_point], ["size"]),
    ]
    return [one for conditions, own in groups for one in _samples_of(Subject.of(conditions), own)]


def _kind(sample: Sample) -> tuple[object, ...]:
    """What two samples must share, even where one of them does not state it."""
    subject = sample.subject
    probe = subject.probe if subject.probe in POINT_PROBES else ""
    stated = map(subject.conditions.get, NEVER_IMPLIED)
    return subject.path, subject.op, sample.metric, probe, subject.count("clients"), *stated


def _unlike(one: Sample, other: Sample) -> int | None:
    """How many conditions differ, or None if the two are not of the same workload."""
    a, b = one.subject.conditions, other.subject.conditions
    if any(name in a and name in b and a[name] != b[name] for name in WORKLOAD):
        return None
    if not np.isin(one.sizes, other.sizes).any():
        return None
    return sum(a.get(name) != b.get(name) for name in a.keys() | b.keys())


def match(baseline: list[Sample], other: list[Sample]) -> dict[int, Sample]:
    """For each of the baseline's samples, by index, the other run's that is most like it."""
    by_kind = defaultdict(list)
    for index, sample in enumerate(other):
        by_kind[_kind(sample)].append(index)
    candidates = [
        (unlike, -len(other[theirs].sizes), own, theirs)
        for own, sample in enumerate(baseline)
        for theirs in by_kind[_kind(sample)]
        if (unlike := _unlike(sample, other[theirs])) is not None
    ]
    matched, taken = {}, set()
    for _, _, own, theirs in sorted(candidates):
        if own not in matched and theirs not in taken:
            matched[own] = other[theirs]
            taken.add(theirs)
    return dict(sorted(matched.items()))


@dataclass(frozen=True)
class Pair:
    """Two samples at the sizes that both have."""

    baseline: Sample
    other: Sample
    sizes: Floats
    gains: Floats  # logarithms, positive where the other is better
    spreads: Floats
    freedom: int  # of those spreads; 0 where they are only assumed

    @classmethod
    def of(cls, baseline: Sample, other: Sample) -> "Pair":
        sizes, own, theirs = np.intersect1d(baseline.sizes, other.sizes, return_indices=True)
        gains = baseline.log_times[own] - other.log_times[theirs]
        spreads = np.hypot(baseline.errors[own], other.errors[theirs])
        freedom = baseline.spare_repeats + other.spare_repeats
        if not (baseline.spare_repeats and other.spare_repeats):
            # The side without repeats is taken to be as noisy as a single run of the other.
            spreads = spreads * np.sqrt(2 + freedom / len(sizes))
            if len(sizes) >= 5:
                spreads = np.maximum(spreads, regimes.local_scatter(np.log(sizes), gains))
                freedom += len(sizes) - 2
        spreads = spreads if freedom else np.full(len(sizes), UNKNOWN_SPREAD)
        return cls(baseline, other, sizes, gains, np.maximum(spreads, MIN_SPREAD), freedom)

    def difference(self, run: str, indices: Sequence[int], margin: float) -> Difference:
        at = np.array(indices)
        gain = float(self.gains[at].mean())
        ratio, low, high = np.exp(np.clip([gain, gain - margin, gain + margin], -50, 50)).round(4)
        baseline, value = (
            geometric_mean(one.values(self.sizes[at])) for one in (self.baseline, self.other)
        )
        return Difference(
            **self.other.subject.subject(),
            run=run,
            metric=self.other.metric,
            from_bytes=self.sizes[at[0]],
            to_bytes=self.sizes[at[-1]],
            baseline=baseline,
            value=value,
            ratio=ratio,
            low=low,
            high=high,
            verdict="better" if low > 1 else "worse" if high < 1 else "same",
        )

    def stretches(self, run: str, points: int, beyond: float) -> Iterator[Difference]:
        """Sizes in a row that differ by more than `beyond` one way, and clearly so together."""
        quantile = 1 - (1 - FAMILY_CONFIDENCE) / 2 / points
        t = scipy.special.stdtrit(self.freedom or np.inf, quantile)
        signs = np.sign(self.gains) * (np.abs(self.gains) > max(beyond, DRIFT))
        for sign, stretch in groupby(range(len(signs)), key=lambda index: signs[index]):
            indices = list(stretch)
            error = float(np.linalg.norm(self.spreads[indices])) / len(indices)
            if sign and (one := self.difference(run, indices, t * error + DRIFT)).verdict != "same":
                yield one


def _setup(sample: Sample) -> tuple[object, ...]:
    subject = sample.subject
    rest = sorted((k, v) for k, v in subject.conditions.items() if k not in CARD_NAMES)
    return *_kind(sample), *rest


def pairs(baseline: list[Sample], other: list[Sample]) -> list[Pair]:
    """Further cards in the other run, measured alike, are held to the same baseline."""
    matched = [(baseline[own], theirs) for own, theirs in match(baseline, other).items()]
    taken = {id(theirs) for _, theirs in matched}
    by_setup = {_setup(theirs): own for own, theirs in matched}
    for theirs in other:
        own = by_setup.get(_setup(theirs))
        if own and id(theirs) not in taken and _unlike(own, theirs) is not None:
            matched.append((own, theirs))
    return [Pair.of(*two) for two in matched]


def gaps(baseline: list[Sample], found: list[Pair]) -> Iterator[Gap]:
    """The tail is left out: whether it is compared depends on the number of repeats."""
    reached = defaultdict(list)
    for pair in found:
        reached[id(pair.baseline)].append((pair.other.smallest_bytes, pair.other.sizes[-1]))
    for own in (own for own in baseline if own.metric != "latency_p99_us"):
        for low, high in reached[id(own)] or [(0, 0)]:
            for sizes in filter(len, (own.sizes[own.sizes < low], own.sizes[own.sizes > high])):
                subject = own.subject.subject()
                yield Gap(**subject, metric=own.metric, from_bytes=sizes[0], to_bytes=sizes[-1])


def differences(
    by_run: dict[str, list[Pair]], slower_percent: float | None = None
) -> list[Difference]:
    """All that are significant or, given a percentage, those that are worse by more than it."""
    points = sum(len(pair.sizes) for own in by_run.values() for pair in own)

    def beyond(metric: str) -> float:
        share = (slower_percent or 0) / 100
        return float(-np.log(max(1 - share, 1e-9)) if metric == "gbps" else np.log1p(share))

    found = [
        one
        for run, own in by_run.items()
        for pair in own
        for one in pair.stretches(run, points, beyond(pair.other.metric))
    ]
    return [one for one in found if slower_percent is None or one.verdict == "worse"]


def _band_outliers(group: dict[str, Sample], sizes: Floats) -> Iterator[Difference]:
    logs = np.array([s.log_times[np.searchsorted(s.sizes, sizes)] for s in group.values()])
    centre = np.median(logs, axis=0)
    gains = np.median(centre - logs, axis=1)
    margin = max(MIN_OUTLIER, OUTLIER_SIGMAS * np.median(np.abs(gains)) / 0.6745)
    for (run, sample), own, gain in zip(group.items(), logs, gains, strict=True):
        # One size of one run can be off by luck.
        is_solid = len(sizes) > 1 or len(sample.sizes) == 1 or sample.spare_repeats > 0
        if abs(gain) > margin and is_solid:
            typical = Sample(sample.subject, sample.metric, sizes, centre, centre * 0, 0)
            pair = Pair(typical, sample, sizes, centre - own, centre * 0, 0)
            one = pair.difference(run, range(len(sizes)), margin)
            if one.verdict != "same":
                yield one


def outliers(runs: dict[str, list[Sample]]) -> Iterator[Difference]:
    """Runs that stand apart from the median of all, for small, medium or large requests."""
    reference = max(runs.values(), key=len)
    matches = {name: match(reference, own) for name, own in runs.items()}
    for index in range(len(reference)):
        group = {name: found[index] for name, found in matches.items() if index in found}
        if len(group) < MIN_RUNS_FOR_OUTLIERS:
            continue
        shared = np.array(sorted(set.intersection(*(set(s.sizes) for s in group.values()))))
        for low, high in pairwise(BANDS_BYTES):
            if len(sizes := shared[(low < shared) & (shared <= high)]):
                yield from _band_outliers(group, sizes)
