"""Interference: what a flow keeps of its rate when another runs beside it (off-path paper 4.1)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy

from nictune.models.curve import MIN_SPREAD, UNKNOWN_SPREAD
from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.rates import Rate
from nictune.models.series import INTERVAL, Subject, most_alike, times_by_curve
from nictune.models.stats import CONFIDENCE, Z90, Estimate, Floats
from nictune.models.table import partition


class Sharing(Subject):
    """One flow at one size, beside the flow that its condition `beside` names."""

    alone_gbps: Estimate | None
    beside_gbps: Estimate
    share: Estimate | None
    total_gbps: Estimate | None  # of the two flows

    @property
    def flow(self) -> str:
        return f"{self.path} {self.op}"

    @property
    def directions(self) -> str:
        """`opposite` or `same`, for two flows on one path."""
        other = self.conditions["beside"]
        if other == self.flow:
            return "same"
        is_opposite = {other, self.flow} == {f"{self.path} read", f"{self.path} write"}
        return "opposite" if is_opposite else ""


def _typical(gbps: Floats) -> Rate:
    """The median. Student's t widens its spread, since few repeats say little about that."""
    logs = np.log(gbps)
    if len(logs) < 2:
        return Rate(float(logs[0]), UNKNOWN_SPREAD)
    widening = scipy.special.stdtrit(len(logs) - 1, (1 + CONFIDENCE) / 2) / Z90
    error = 1.2 * logs.std(ddof=1) / np.sqrt(len(logs))
    return Rate(float(np.median(logs)), max(float(widening * error), MIN_SPREAD))


def _flows(rows: pd.DataFrame) -> Iterator[tuple[Subject, Rate]]:
    for conditions, group in partition(rows, []):
        if measured := times_by_curve(group).get(INTERVAL):
            yield Subject.of(conditions), _typical(measured[0] * 8e-3 / measured[1])


def _total(one: Estimate, other: Estimate) -> Estimate:
    """The two ran together, so their errors are not taken to cancel."""
    return Estimate.of(one.value + other.value, one.low + other.low, one.high + other.high)


def _find(
    flows: list[tuple[Subject, Rate]], like: Subject, flow: object, beside: str | None
) -> Rate | None:
    wanted = (like.source, like.count("size"), flow, beside)
    fitting = [
        (s, rate)
        for s, rate in flows
        if (s.source, s.count("size"), f"{s.path} {s.op}", s.conditions.get("beside")) == wanted
    ]
    return most_alike(like, fitting)


def find_sharing(rows: pd.DataFrame) -> Iterator[Sharing]:
    flows = list(_flows(rows))
    for subject, rate in flows:
        if beside := subject.conditions.get("beside"):
            flow = f"{subject.path} {subject.op}"
            alone = _find(flows, subject, flow, None)
            # Two identical flows are one row that holds their mean, which is then its own partner.
            partner = _find(flows, subject, beside, flow)
            yield Sharing(
                **subject.subject(),
                alone_gbps=alone.estimate() if alone else None,
                beside_gbps=rate.estimate(),
                share=rate.over(alone) if alone else None,
                total_gbps=_total(rate.estimate(), partner.estimate()) if partner else None,
            )


def sharing_findings(sharing: list[Sharing]) -> Iterator[Finding]:
    for one in sharing:
        yield Finding.about(one, "beside_share", one.share)
        if one.directions == "same" or (one.directions == "opposite" and one.op == "read"):
            yield Finding.about(one, f"{one.directions}_total_gbps", one.total_gbps)
