"""Figures 9 to 17, and the table of section 8.3."""

import math
from collections.abc import Iterator

from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.meili import timelines
from nictune.harness.paper.meili.experiments import (
    FIVE,
    LOCAL,
    MEILI,
    NAME,
    TOGETHER,
    UPF_GBPS,
    UPFS,
)
from nictune.harness.paper.paper import Figure, Panel
from nictune.harness.report.table import Table
from nictune.models.table import short

GBPS, MEAN = "Gbit/s", "latency_mean_us"
SLOWED = (
    "Simulated at a hundredth of these rates, on cores that are as much slower. Times are real."
)


def _by_app(e: Evidence, group: str, series: str, metric: str) -> Curve:
    found = {app: e.curves(NAME, group, f"{n}.{metric}").get(series) for n, app in enumerate(FIVE)}
    return {app: curve[0] for app, curve in found.items() if curve}


def _pooling(e: Evidence) -> Iterator[Figure]:
    rates = {name: curve[0] for name, curve in e.curves(NAME, "efficiency", "least_gbps").items()}
    note = "What the slowest of the five apps achieves at the highest target that can be placed."
    panel = Panel("", "", GBPS, {"each app": dict(rates.items())})
    yield Figure(9, "The most that each app gets of twelve BlueFields", [panel], note)
    statistics = {"mean": MEAN, "median": "latency_p50_us", "99th percentile": "latency_p99_us"}
    curves = {n: e.curves(NAME, "ipsec", metric).get(MEILI, {}) for n, metric in statistics.items()}
    panel = Panel("", f"target ({GBPS})", "µs", curves)
    yield Figure(10, "IPsec over a BlueField-2's regex engine and a Pensando's AES", [panel])
    curves = e.curves(NAME, "latency", MEAN) | {TOGETHER: _by_app(e, "latency", TOGETHER, MEAN)}
    note = "On one card, and placed as for Figure 9: alone, and with the others. All at 30 % load."
    yield Figure(11, "The apps' mean latency", [Panel("", "", "µs", curves)], note)


def _pipelines(e: Evidence, app: str) -> Panel:
    curves = e.curves(NAME, f"pipelines-{app}", "gbps")
    if (one := curves.get(LOCAL, {}).get(1)) and app != "ISG":
        curves["baseline"] = dict.fromkeys(curves[LOCAL], one)
    return Panel(app, "pipelines", GBPS, curves)


def _overheads(e: Evidence) -> Iterator[Figure]:
    panels = [_pipelines(e, app) for app in (*FIVE, "ISG")]
    yield Figure(
        12,
        "More pipelines on one card, or each on another",
        panels,
        "The baseline is one pipeline.",
    )
    panel = Panel("", "replicas of the second stage", "µs", e.curves(NAME, "partitioning", MEAN))
    yield Figure(13, "Latency with the second stage on the same card, or on others", [panel])
    panel = Panel("", "size", GBPS, e.curves(NAME, "redirection", "gbps"))
    yield Figure(14, "What one orchestrator takes in and sends on", [panel])
    panel = Panel("", "size", "µs", e.curves(NAME, "redirection", "orchestrator_us"))
    yield Figure(15, "The orchestrator's time for a packet", [panel])


def _timeline(e: Evidence, group: str, series: str, prefix: str = "") -> Curve:
    rates = timelines.rates_gbps(e, NAME, group, series, prefix)
    return {timelines.BIN_MS * number: gbps for number, gbps in enumerate(rates)}


def _changes(e: Evidence) -> Iterator[Figure]:
    achieved = _timeline(e, "scaling", "FW")
    target: Curve = {ms: timelines.TARGETS_GBPS[int(ms) // timelines.PHASE_MS] for ms in achieved}
    panel = Panel("", "ms", GBPS, {"target": target, "achieved": achieved})
    yield Figure(16, "The firewall under changing targets", [panel], SLOWED)
    both = (timelines.WITH, timelines.WITHOUT)
    panels = [
        Panel(
            app, "ms", GBPS, {series: _timeline(e, "failover", series, f"{n}.") for series in both}
        )
        for n, app in enumerate(timelines.FAILING)
    ]
    note = "Cards are cut off at {} and {} ms. The peaks make up for traffic that waited. "
    yield Figure(
        17, "Two apps while cards fail", panels, note.format(*timelines.FAILURES_MS) + SLOWED
    )


def figures(e: Evidence) -> Iterator[Figure]:
    for part in (_pooling, _overheads, _changes):
        yield from part(e)


def host_cores(host_gbps: float) -> int:
    return math.ceil(UPF_GBPS / host_gbps)


def tables(e: Evidence) -> Iterator[Table]:
    on_host = e.curves(NAME, "upf", "gbps").get("host", {})
    pooled = {app: e.curves(NAME, "upf", f"{n}.gbps").get(MEILI) for n, app in enumerate(UPFS)}
    rows = (
        [app, short(on_host[app]), str(host_cores(on_host[app])), short(own[0])]
        for app, own in pooled.items()
        if own and app in on_host
    )
    header = ["function", "on a host core (Gbit/s)", "host cores", "in the pool (Gbit/s)"]
    yield Table("The 5G user plane", f"Each function at {UPF_GBPS} Gbit/s.", header, rows)
