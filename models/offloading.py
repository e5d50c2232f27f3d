"""Which kinds of work are worth offloading: the soc's cores against the host's (iPipe 2.2.3)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.series import Subject
from nictune.models.stats import RESAMPLES, Z90, Estimate, Floats, resampled_medians
from nictune.models.table import partition, repeats_by

PROBE = "workload"
BUSY_SPARE_SHARE = 0.2  # even busy cores have the 5 % that the headroom may cost
FINDINGS = ("work_us", "slowdown_ratio", "replaced_cores", "replaced_fed_cores", "peak_rate_ratio")


@dataclass(frozen=True)
class Work:
    subject: Subject
    times_us: Floats  # the median, and then the bootstrap's


def _estimate(values: Floats) -> Estimate:
    return Estimate.from_resamples(values[0], values[1:])


def _works(rows: pd.DataFrame, rng: np.random.Generator) -> Iterator[Work]:
    for conditions, group in partition(rows, []):
        for repeats in repeats_by(group, "size", "latency_p50_us")[1]:
            times_us = np.array([np.median(repeats), *resampled_medians(repeats, rng)])
            yield Work(Subject.of(conditions), times_us)


def _drawn(one: Finding, rng: np.random.Generator) -> Floats:
    """Its value, and then values that spread as its interval does."""
    spread = ((one.high or 0) - (one.low or 0)) / (2 * Z90)
    return np.asarray(
        np.maximum(0, (one.value or 0) + spread * np.append(0, rng.normal(size=RESAMPLES)))
    )


def nearest_size(findings: Sequence[Finding], name: str, like: Subject) -> Finding | None:
    """Of the headroom's findings, the one whose packets are most like those requests."""
    own = (one for one in findings if (one.name, one.source) == (name, like.source))
    return min(own, key=lambda one: abs(one.count("size") - like.count("size")), default=None)


def _when_fed(
    soc: Work, host: Work, findings: Sequence[Finding], rng: np.random.Generator
) -> Iterator[Finding]:
    """Each request is then a packet, which the soc's cores must also forward."""
    headroom = nearest_size(findings, "headroom_us", soc.subject)
    forwarding = nearest_size(findings, "forwarding_us", soc.subject)
    if not headroom or not forwarding:
        return
    if not (budget_us := (headroom.value or 0) + (forwarding.value or 0)):
        return
    cores = soc.subject.count("cores")
    # Where the cores that were measured limit the rate, all of them would raise the peak.
    are_busy = (headroom.value or 0) < BUSY_SPARE_SHARE * budget_us
    peak_mops = (cores if are_busy else headroom.count("threads")) / budget_us
    mops = cores / (_drawn(forwarding, rng) + soc.times_us)
    shared = int(headroom.shared_cores or soc.subject.shared_cores)
    for name, values in (
        ("replaced_fed_cores", np.minimum(mops, peak_mops) * host.times_us),
        ("peak_rate_ratio", mops / peak_mops),
    ):
        one = Finding.about(soc.subject, name, _estimate(values), shared_cores=shared)
        # Without a knee, all of the time that was not shown to be spare counts as forwarding.
        one.lower_bound = headroom.lower_bound and name == "peak_rate_ratio"
        yield one


def offloading_findings(rows: pd.DataFrame, findings: Sequence[Finding]) -> Iterator[Finding]:
    """`findings` are the other probes', of which this needs the headroom's."""
    rng = np.random.default_rng(0)
    works = list(_works(rows, rng))
    hosts = {(w.subject.source, w.subject.op): w for w in works if w.subject.path == "host"}
    for work in works:
        subject = work.subject
        yield Finding.about(subject, "work_us", _estimate(work.times_us))
        if subject.path != "soc" or not (host := hosts.get((subject.source, subject.op))):
            continue
        slowdowns = work.times_us / host.times_us
        yield Finding.about(subject, "slowdown_ratio", _estimate(slowdowns))
        if "cores" in subject.conditions:
            cores = subject.count("cores") / slowdowns
            yield Finding.about(subject, "replaced_cores", _estimate(cores))
            yield from _when_fed(work, host, findings, rng)
