"""Each fit drawn over its measurements."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nictune.harness.report import words
from nictune.harness.report.figure import COLOURS, Line, Plot
from nictune.models.fit import Models
from nictune.models.series import INTERVAL, Series, Subject, times_by_curve
from nictune.models.stats import Z90, Floats
from nictune.models.table import format_bytes, partition, repeats_by

SeriesRows = list[tuple[Series, pd.DataFrame]]


def curve_line(label: str, series: Series, rows: pd.DataFrame, metric: str) -> Line:
    curve = series.curve(metric)
    sizes, times = times_by_curve(rows)[INTERVAL if metric == "gbps" else metric]
    grid = np.unique(
        np.concatenate([np.geomspace(sizes.min(), sizes.max(), 32), curve.sizes if curve else []])
    )
    logs, spreads = series.log_values(metric, grid)
    band = np.exp(logs - Z90 * spreads), np.exp(logs + Z90 * spreads)
    dots = sizes, sizes * 8e-3 / times if metric == "gbps" else times
    return Line(label, dots, (grid, np.exp(logs)), band)


def _plots_of(title: str, family: SeriesRows, metrics: list[str], y_label: str) -> Iterator[Plot]:
    labels = words.telling_apart([series for series, _ in family])
    wanted = [
        (words.join(label, words.metric(m) if len(metrics) > 1 else ""), series, rows, m)
        for label, (series, rows) in zip(labels, family, strict=True)
        for m in metrics
        if series.curve(m)
    ]
    for first in range(0, len(wanted), len(COLOURS)):
        subject, lines = family[0][0], [curve_line(*one) for one in wanted[first:][: len(COLOURS)]]
        yield Plot(words.section(subject), title, subject.source, y_label, lines=lines)


def with_rows(all_series: list[Series], rows: pd.DataFrame) -> SeriesRows:
    own = rows[rows["probe"].isin({series.probe for series in all_series})]
    rows_of = {Subject.of(c).key(): group for c, group in partition(own, ["size"])}
    return [(series, rows_of[series.key()]) for series in all_series]


def curve_plots(fitted: SeriesRows) -> Iterator[Plot]:
    families = defaultdict(list)
    for series, rows in fitted:
        kind = words.join(str(series.conditions.get("mode", "")), words.datagrams(series))
        families[series.source, series.probe, series.op, series.path, kind].append((series, rows))
    for (_, _, op, path, kind), family in sorted(families.items()):
        title = words.join(f"{op} on {path}", kind)
        yield from _plots_of(f"{title}: throughput", family, ["gbps"], "Gbit/s")
        alone = [pair for pair in family if pair[0].count("depth") == 1]
        latencies = ["latency_p50_us", "latency_mean_us", "latency_p99_us"]
        if not any(series.curve(metric) for series, _ in alone for metric in latencies):
            latencies = ["latency_min_us"]
        yield from _plots_of(f"{title}: latency, one at a time", alone, latencies, "µs")
        yield from _plots_of(f"{title}: time to submit", family, ["submit_mean_us"], "µs of CPU")


def _dots(rows: pd.DataFrame, column: str, metric: str, scale: float = 1) -> tuple[Floats, Floats]:
    places, repeats = repeats_by(rows, column, metric)
    return np.repeat(places, [len(r) for r in repeats]), scale * np.concatenate([[], *repeats])


def _memory_plots(models: Models, rows: pd.DataFrame) -> Iterator[Plot]:
    for conditions, group in partition(rows, ["size"]):
        dots = _dots(group, "size", "latency_p50_us", 1e3)
        levels = [1e3 * (f.value or 0) for f in models.find("memory_latency_us", **conditions)]
        if levels:
            edges = [f.value or 0 for f in models.find("cache_bytes", **conditions)]
            steps = np.array([dots[0][0], *np.repeat(edges, 2), dots[0][-1]]), np.repeat(levels, 2)
            line = Line("loads, and the levels found", dots, steps)
            title, source = (
                f"pointer chasing on {conditions.get('path')}",
                str(conditions["source"]),
            )
            yield Plot("Memory", title, source, "ns a load", "working set", [line])


def _headroom_plots(models: Models, rows: pd.DataFrame) -> Iterator[Plot]:
    findings = models.find("headroom_us")
    if findings:
        title = "echo with work on each packet (dotted: the headroom)"
        plot = Plot("Forwarding", title, findings[0].source, "Mpacket/s", "work (ns)")
        for finding in findings:
            works, rates = _dots(rows[rows["size"] == finding.count("size")], "work_ns", "mops")
            dots, mark = (works[works > 0], rates[works > 0]), 1e3 * (finding.value or 0)
            plot.lines.append(
                Line(format_bytes(finding.count("size")), dots, median_line(dots), mark=mark)
            )
        yield plot


def median_line(dots: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    places = np.unique(dots[0])
    return places, np.array([np.median(dots[1][dots[0] == place]) for place in places])


def _saturation_plots(models: Models, rows: pd.DataFrame) -> Iterator[Plot]:
    for finding in models.find("loaded_mean_us")[:1]:
        for metrics, unit in (
            (["mops"], "Mpacket/s"),
            (["latency_mean_us", "latency_p99_us"], "µs"),
        ):
            title = f"{finding.count('size')} B echoes by load (dotted: the peak is reached)"
            plot = Plot("Forwarding", title, finding.source, unit, "requests in flight")
            for metric in metrics:
                dots = _dots(rows, "depth", metric)
                plot.lines.append(
                    Line(words.metric(metric), dots, median_line(dots), mark=finding.count("depth"))
                )
            yield plot


def _queueing_plots(models: Models, rows: pd.DataFrame) -> Iterator[Plot]:
    plots: dict[tuple[str, str], Plot] = {}
    for knee in models.find("unqueued_mops"):
        title = f"{knee.op} by offered load (dotted: no queue up to here)"
        empty = Plot("Accelerators", title, knee.source, "µs", "% of the peak rate")
        own = rows[(rows["op"] == knee.op) & (rows["size"] == knee.count("size"))]
        dots = _dots(own[own["source"] == knee.source], "load_percent", "latency_p50_us")
        label, mark = format_bytes(knee.count("size")), knee.count("load_percent")
        line = Line(label, dots, median_line(dots), mark=mark)
        plots.setdefault((knee.source, knee.op), empty).lines.append(line)
    yield from plots.values()


def general_plots(models: Models, rows: pd.DataFrame) -> Iterator[Plot]:
    """All but those of the RDMA probes."""
    yield from curve_plots(with_rows([s for s in models.series if s.probe != "rdma"], rows))
    yield from _headroom_plots(models, rows[rows["probe"] == "headroom"])
    yield from _saturation_plots(models, rows[rows["probe"] == "saturation"])
    yield from _queueing_plots(models, rows[rows["probe"] == "queueing"])
    yield from _memory_plots(models, rows[rows["probe"] == "memory"])
