"""From measurements to models.json."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from nictune.models import conflicts, queueing
from nictune.models.carriers import carrier_findings
from nictune.models.counters import Rise, Rises, counted, find_rises
from nictune.models.crosscheck import Crosscheck, crosscheck_findings, find_crosschecks
from nictune.models.findings import Finding, path_findings
from nictune.models.forwarding import headroom_findings, saturation_findings
from nictune.models.lazy import pd
from nictune.models.limits import Limit, find_limits
from nictune.models.links import link_findings
from nictune.models.memory import memory_findings
from nictune.models.mtu_probe import mtu_findings
from nictune.models.offloading import PROBE as WORKLOAD
from nictune.models.offloading import offloading_findings
from nictune.models.rates import SIGMAS_AMONG_SIZES, Rate
from nictune.models.series import Series, Subject, fit_series
from nictune.models.stats import Z90, Estimate, resampled_medians
from nictune.models.sweeps import Sweep, fit_sweeps, sweep_findings
from nictune.models.table import COUNTERS, KNOBS, partition, repeats_by
from nictune.models.together import Sharing, find_sharing, sharing_findings


class Models(BaseModel):
    source: str  # several are joined with "+"
    fingerprint: str | None
    findings: list[Finding]
    limits: list[Limit]
    series: list[Series]
    sweeps: list[Sweep] = []
    sharing: list[Sharing] = []
    crosschecks: list[Crosscheck] = []
    counted: list[str] = []  # the network's trouble counters that were read
    rises: list[Rise] = []

    def select(self, /, **wanted: int | float | str) -> list[Series]:
        return [series for series in self.series if series.matches(**wanted)]

    def find(self, name: str, /, **wanted: int | float | str) -> list[Finding]:
        return [f for f in self.findings if f.name == name and f.matches(**wanted)]


def _loop_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    for conditions, group in partition(rows, []):
        for rates in repeats_by(group, "size", "mops")[1]:
            resamples = resampled_medians(1 / rates, np.random.default_rng(0))
            cost = Estimate.from_resamples(np.median(1 / rates), resamples)
            yield Finding.about(Subject.of(conditions), "loop_cost_us", cost)


# The probes whose results are not curves over size, and the further columns that each needs.
SPECIAL_PROBES = {
    "memory": (memory_findings, ()),
    "headroom": (headroom_findings, ("work_ns",)),
    "saturation": (saturation_findings, ("depth",)),
    "loop": (_loop_findings, ()),
    "link": (link_findings, ()),
    "mtu": (mtu_findings, ()),
    queueing.PROBE: (queueing.queueing_findings, (queueing.COLUMN,)),
}
# Those that have results of their own in Models. Without its column, a probe is a plain curve.
TABLED_PROBES = KNOBS | {"together": "beside", "crosscheck": "tool"}


def curve_rows(measurements: pd.DataFrame) -> pd.DataFrame:
    tabled = [probe for probe, column in TABLED_PROBES.items() if column in measurements]
    is_special = measurements["probe"].isin([*SPECIAL_PROBES, WORKLOAD, conflicts.PROBE, *tabled])
    return measurements[~is_special & ~measurements["metric"].isin(COUNTERS)]


def _distinct(measurements: pd.DataFrame, column: str) -> str:
    return "+".join(sorted({str(v) for v in measurements[column].unique()} - {""}))


def ordered(measurements: pd.DataFrame) -> pd.DataFrame:
    """So that the order of a file's rows and columns makes no difference."""
    fixed = ["source", "probe", "path", "op", "batch", "threads"]
    rows = measurements[fixed + sorted(set(measurements.columns) - set(fixed))]
    return rows.sort_values(["rep", "value"], kind="stable")


def _special_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    for probe, (find, needed) in SPECIAL_PROBES.items():
        if all(column in rows for column in needed):
            yield from find(rows[rows["probe"] == probe])


def _with_one_mtu(findings: list[Finding]) -> list[Finding]:
    """Where the probe `mtu` ran, the curves that cannot tell the MTU need not say so."""
    probed = {(one.source, one.path) for one in findings if one.probe == "mtu"}
    return [
        one
        for one in findings
        if (one.name, one.value) != ("pcie_mtu_bytes", None)
        or one.probe == "mtu"
        or (one.source, one.path) not in probed
    ]


def _doubt_peaks(findings: list[Finding], sweeps: list[Sweep]) -> None:
    """Threads may share a limit, such as that on doorbells, which only a sweep lifts."""
    for peak in findings:
        if peak.name != "peak_mops" or not peak.value or not peak.high:
            continue
        own = Rate(np.log(peak.value), np.log(peak.high / peak.value) / Z90)
        for sweep in sweeps:
            is_alike = sweep.matches(source=peak.source, path=peak.path, op=peak.op)
            if is_alike and sweep.plateau().beats(own, SIGMAS_AMONG_SIZES):
                rate = sweep.plateau().estimate().value
                more = f"The probe {sweep.probe} reached more: {rate:.3g} million a second."
                peak.note = f"{peak.note} {more}".lstrip() if peak.lower_bound else more
                peak.lower_bound = True
                break


def _add_findings(models: Models, rows: pd.DataFrame, series: list[Series]) -> None:
    rises = Rises(models.rises)
    rises.flag([*series, *models.sweeps, *models.sharing, *models.crosschecks])
    found = _with_one_mtu([*path_findings(series), *_special_findings(rows)])
    rises.flag(found)
    _doubt_peaks(found, models.sweeps)
    models.limits = list(find_limits(series, found))
    for limit in models.limits:
        limit.disturbed = rises.during(limit, (limit.from_bytes, limit.to_bytes))
    models.findings = [
        *found,
        *offloading_findings(rows[rows["probe"] == WORKLOAD], found),
        *conflicts.conflict_findings(rows),
        *sweep_findings(models.sweeps),
        *carrier_findings(series),
        *sharing_findings(models.sharing),
        *crosscheck_findings(models.crosschecks),
    ]


def fit_models(measurements: pd.DataFrame) -> Models:
    rows = ordered(measurements)
    series = [fit_series(*group) for group in partition(curve_rows(rows), ["size"])]
    together, checked = (rows[rows["probe"] == probe] for probe in ("together", "crosscheck"))
    models = Models(
        source=_distinct(rows, "source"),
        fingerprint=(_distinct(rows, "fingerprint") or None) if "fingerprint" in rows else None,
        findings=[],
        limits=[],
        series=[one for one in series if one.curves],
        sweeps=sorted(fit_sweeps(rows), key=lambda one: (one.path, one.op, one.count("size"))),
        sharing=list(find_sharing(together)) if "beside" in rows else [],
        crosschecks=list(find_crosschecks(checked)) if "tool" in rows else [],
        counted=counted(rows),
        rises=list(find_rises(rows)),
    )
    _add_findings(models, rows, series)
    return models
