"""What a report says, gathered from a run's folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

from nictune.harness import analysis, folder, workloads
from nictune.harness.description import Description
from nictune.harness.errors import InputError
from nictune.harness.files import read_document
from nictune.harness.report import rdma_tables, testbed_tables, words
from nictune.harness.report.audit_tables import audit_tables
from nictune.harness.report.figure import Plot
from nictune.harness.report.offload_tables import offload_tables
from nictune.harness.report.plan_tables import plan_tables
from nictune.harness.report.plots import general_plots
from nictune.harness.report.rdma_plots import rdma_plots
from nictune.harness.report.table import Table
from nictune.harness.report.tenant_tables import interference_tables, queueing_tables
from nictune.models import offloading, queueing
from nictune.models.audit import Audit
from nictune.models.curve import Regime
from nictune.models.findings import Finding, family_key
from nictune.models.fit import Models, ordered
from nictune.models.limits import Limit
from nictune.models.series import INTERVAL, Series
from nictune.models.settings import (
    DEFAULTS,
    PLAN_SETTINGS,
    RDMA_SETTINGS,
    TENANT_SETTINGS,
    Choice,
    Tuning,
)
from nictune.models.table import describe
from nictune.models.verification import Verification

PATH_FINDINGS = ("base_latency_us", "peak_mops", "peak_gbps")
SHAPE_FINDINGS = ("knee_bytes", "min_size_bytes", "min_qps", "collapse_bytes", "pcie_mtu_bytes")
MAX_ROWS = 300
MAX_PLOTS = 60  # of the RDMA probes, and as many of all else, so that neither crowds the other out
# The apps use these too, though their trials vary them only on some testbeds, or not at all.
UNTRIED_SETTINGS = (
    "min_range_bytes.host",
    "min_range_bytes.soc",
    *TENANT_SETTINGS,
    *(name for name in DEFAULTS if name.startswith("scheduler.")),
)


def _title(limit: Limit) -> str:
    source, path, op, *kinds = family_key(limit)
    return f"{words.join(f'{op} on {path}', *kinds)} ({source})"


@dataclass(frozen=True)
class Content:
    name: str
    models: Models
    tuning: Tuning
    description: Description | None
    verification: Verification | None
    audit: Audit | None
    plots: list[Plot]
    has_more_plots: bool
    is_tuning_stored: bool  # tuning.json has these very values

    @property
    def verified(self) -> Verification | None:
        """Only if it is of these very settings."""
        found, values = self.verification, self.tuning.values()
        # A setting that did not yet exist when the apps ran had, in effect, its default. If the
        # plans did not, neither did a workload that follows them.
        unnamed = DEFAULTS | {name: values[name] for name in PLAN_SETTINGS}
        return found if found and found.checks and unnamed | found.settings == values else None

    @property
    def why_unverified(self) -> str:
        if not self.verification:
            return "no app has run with them"
        if not self.verification.checks:
            return "the apps need a soc, and this testbed has none"
        return "the folder's verification was of other values"

    @property
    def has_rdma(self) -> bool:
        return bool(self.models.sweeps or self.models.select(probe="rdma"))

    def _shown_settings(self) -> dict[str, Choice]:
        return {
            name: choice
            for name, choice in self.tuning.settings.items()
            if choice.basis != "default"
            or (name not in PLAN_SETTINGS and (self.has_rdma or name not in RDMA_SETTINGS))
        }

    def settings(self) -> dict[str, dict[str, Choice]]:
        """As `reverted`, `kept`, `changed`, or `derived` if changed but used by no app."""
        groups: dict[str, dict[str, Choice]] = defaultdict(dict)
        used = {*workloads.USED_SETTINGS, *UNTRIED_SETTINGS, *PLAN_SETTINGS}
        for name, choice in self._shown_settings().items():
            if choice.basis == "reverted":
                groups["reverted"][name] = choice
            elif choice.value == choice.default:
                groups["kept"][name] = choice
            else:
                groups["changed" if name in used else "derived"][name] = choice
        return groups

    def rdma_tables(self) -> list[Table]:
        tables = list(rdma_tables.all_tables(self.models))
        if self.has_rdma or self.models.counted:
            tables.append(rdma_tables.counters(self.models))
        return tables

    def offload_tables(self) -> list[Table]:
        return list(offload_tables(self.models))

    def tenant_tables(self) -> list[Table]:
        found = self.verified
        leaks = interference_tables(found.interference, found.source) if found else ()
        return [*leaks, *queueing_tables(self.models)]

    def plan_tables(self) -> list[Table]:
        return list(plan_tables(self.models))

    def audit_tables(self) -> list[Table]:
        """Only if it is of these very settings."""
        values = self.tuning.values()
        if not self.audit or any(
            values.get(n) != one.chosen for n, one in self.audit.settings.items()
        ):
            return []
        return list(audit_tables(self.audit))

    def testbed_tables(self) -> list[Table]:
        return list(testbed_tables.device_tables(self.description)) if self.description else []

    def problems(self) -> list[Table]:
        return list(testbed_tables.problems(self.description)) if self.description else []

    def alarms(self) -> list[str]:
        """What a reader must know before any figure."""
        found = testbed_tables.test_doubles(self.description) if self.description else []
        missing = self.description.missing if self.description else []
        if any((one.probe, one.op) == ("accel", "deflate") for one in missing):
            found.append(
                "The soc has no deflate engine that nictune can use, so compression runs in "
                "software, on its cores."
            )
        if self.models.rises:
            rose = words.rose(sorted({rise.counter for rise in self.models.rises}))
            found.append(f"During some measurements, {rose}. The figures affected are marked.")
        return found

    def paths(self, names: Sequence[str]) -> dict[tuple[str, ...], dict[str, Finding]]:
        """By source, path, operation and any kind, for those that have one of these findings."""
        found: dict[tuple[str, ...], dict[str, Finding]] = defaultdict(dict)
        stated = {(f.path, f.name) for f in self.models.findings if f.probe == "link"}
        for one in self.models.findings:
            is_moot = one.value is None and (one.path, one.name) in stated
            if one.name in names and one.probe != "link" and not is_moot:
                found[family_key(one)][one.name] = one
        return dict(sorted(found.items()))

    def finding_tables(self) -> list[tuple[list[str], dict[tuple[str, ...], dict[str, Finding]]]]:
        found = self.paths(PATH_FINDINGS + SHAPE_FINDINGS)
        present = {name for own in found.values() for name in own}
        tables = [[n for n in names if n in present] for names in (PATH_FINDINGS, SHAPE_FINDINGS)]
        return [(names, self.paths(names)) for names in tables if names]

    def other_findings(self) -> list[Finding]:
        tabled = (
            *PATH_FINDINGS,
            *SHAPE_FINDINGS,
            *rdma_tables.FINDINGS,
            *offloading.FINDINGS,
            *queueing.FINDINGS,
        )
        return [f for f in self.models.findings if f.name not in tabled or f.probe == "link"]

    def limits(self, best: bool) -> list[tuple[str, str, list[Limit]]]:
        """For each path's best series, or for the others: a title, the conditions, the limits."""
        groups = groupby(self.models.limits, key=lambda limit: (limit.is_best, limit.key()))
        chosen = [list(limits) for (is_best, _), limits in groups if is_best == best]
        return [(_title(own[0]), describe(own[0].conditions), own) for own in chosen[:MAX_ROWS]]

    def parameters(self) -> list[tuple[Series, str, Regime]]:
        found = (
            (series, name, regime)
            for series in self.models.series
            for name, curve in series.curves.items()
            if name == INTERVAL or (name == "latency_p50_us" and series.count("depth") == 1)
            for regime in curve.regimes
        )
        return list(islice(found, MAX_ROWS))

    def gaps(self) -> list[str]:
        """What could not be measured."""
        missing = self.description.missing if self.description else []
        found = [f"{words.join(one.op, one.mode)} ({one.reason})" for one in missing]
        if self.models.source == "software":
            found.append("Anything about a card: its wire, its PCIe link and its engines.")
        mtus = self.models.find("pcie_mtu_bytes")
        if mtus and not any(one.value for one in mtus):
            found.append(
                "The PCIe MTU: it needs lspci's output, packet counts, or writes of sizes just "
                "below and above several multiples of 128 B."
            )
        if unsupported := sum(c.basis == "default" for c in self._shown_settings().values()):
            found.append(f"Evidence for {unsupported} settings, which keep their defaults.")
        return found

    def sections(self) -> dict[str, list[Plot]]:
        found: dict[str, list[Plot]] = {name: [] for name in words.SECTIONS.values()}
        for plot in self.plots:
            found.setdefault(plot.section, []).append(plot)
        return {name: plots for name, plots in found.items() if plots}


def _is_stored(path: Path, tuning: Tuning) -> bool:
    try:
        return read_document(path, Tuning).values() == tuning.values()
    except InputError:
        return False


def gather(run: Path, max_plots: int = MAX_PLOTS) -> Content:
    """Always matches the measurements, fitted before or not. Writes nothing."""
    measurements, models = analysis.load_measurements(run), analysis.load_models(run)
    tuning = analysis.tuning_of(run, models)
    testbed, verification = run / folder.TESTBED, run / folder.VERIFICATION
    description = read_document(testbed, Description) if testbed.exists() else None
    audit, rows = run / folder.AUDIT, ordered(measurements)
    groups = [
        list(islice(draw(models, rows), max_plots + 1)) for draw in (rdma_plots, general_plots)
    ]
    return Content(
        name=description.name if description else run.resolve().name,
        models=models,
        tuning=tuning,
        description=description,
        verification=read_document(verification, Verification) if verification.exists() else None,
        audit=read_document(audit, Audit) if audit.exists() else None,
        plots=[plot for group in groups for plot in group[:max_plots]],
        is_tuning_stored=_is_stored(run / folder.TUNING, tuning),
        has_more_plots=any(len(group) > max_plots for group in groups),
    )
