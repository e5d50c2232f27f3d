"""The plots of the RDMA probes, the summaries first."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nictune.harness.report import words
from nictune.harness.report.figure import COLOURS, Line, Plot
from nictune.harness.report.plots import SeriesRows, curve_line, curve_plots, with_rows
from nictune.models.carriers import Race
from nictune.models.findings import by_peak, families
from nictune.models.fit import Models
from nictune.models.series import Series
from nictune.models.settings import DMA_OPS
from nictune.models.stats import Z90
from nictune.models.sweeps import Sweep, knob_repeats, sweep_rows
from nictune.models.table import KNOBS, format_bytes

KNOB_AXES = {
    "doorbell": "requests in a doorbell",
    "depth": "requests in flight",
    "skew": "address range",
}


def _plots(
    section: str, title: str, source: str, axes: tuple[str, str], lines: list[Line]
) -> Iterator[Plot]:
    for first in range(0, len(lines), len(COLOURS)):
        own = lines[first : first + len(COLOURS)]
        yield Plot(words.SECTIONS[section], title, source, *axes, lines=own)


def _path_plots(fitted: SeriesRows) -> Iterator[Plot]:
    """Each operation with a line for each path."""
    rows_of = {series.key(): rows for series, rows in fitted}
    lines: dict[tuple[str, str, str], list[Line]] = defaultdict(list)
    for family in families([series for series, _ in fitted]):
        timed = [s for s in family if s.count("depth") == 1 and s.curve("latency_p50_us")]
        for metric, candidates in (("gbps", by_peak(family)), ("latency_p50_us", timed)):
            for series in candidates[:1]:
                line = curve_line(series.path, series, rows_of[series.key()], metric)
                name = words.join(series.op, words.datagrams(series))
                lines[series.source, name, metric].append(line)
    for (source, name, metric), own in sorted(lines.items()):
        what, unit = ("best throughput", "Gbit/s") if metric == "gbps" else ("median latency", "µs")
        yield from _plots("paths", f"{name}: {what}", source, (unit, "size"), own)


def _sweep_line(sweep: Sweep, rows: pd.DataFrame) -> Line:
    places, repeats = knob_repeats(rows, KNOBS[sweep.probe])
    dots = np.repeat(places, [len(own) for own in repeats]), np.concatenate(repeats)
    logs, margins = np.array(sweep.logs), Z90 * np.array(sweep.spreads)
    fit = np.array(sweep.places), np.exp(logs)
    label = words.join(f"{sweep.op} on {sweep.path}", *words.flags(sweep))
    band = np.exp(logs - margins), np.exp(logs + margins)
    return Line(label, dots, fit, band, mark=sweep.least().value)


def _sweep_plots(models: Models, rows: pd.DataFrame) -> Iterator[Plot]:
    rows_of = {subject.key(): group for subject, group in sweep_rows(rows)}
    lines = defaultdict(list)
    for sweep in models.sweeps:
        line = _sweep_line(sweep, rows_of[sweep.key()])
        lines[sweep.source, sweep.probe, sweep.count("size")].append(line)
    for (source, probe, size), own in lines.items():
        title = f"{probe}, {format_bytes(size)} (dotted: enough)"
        yield from _plots("knobs", title, source, ("Mop/s", KNOB_AXES[probe]), own)


def _carrier_lines(name: str, series: list[Series], rows: pd.DataFrame) -> Iterator[Line]:
    for one, own in with_rows(series, rows):
        label = words.join(name, *(f"{c} {one.count(c)}" for c in ("batch", "depth")))
        yield curve_line(label, one, own, "gbps")


def _carrier_plots(models: Models, rows: pd.DataFrame) -> Iterator[Plot]:
    own = rows[rows["path"] == "soc-host"]
    for op in DMA_OPS:
        if race := Race.of(models.series, op):
            lines = [
                *_carrier_lines("DMA", race.engine, own),
                *_carrier_lines("RDMA", race.rdma, own),
            ]
            title = f"the soc's {op.removeprefix('dma_')}s of host memory"
            yield from _plots("carriers", title, race.rdma[0].source, ("Gbit/s", "size"), lines)


def _is_curve(series: Series) -> bool:
    return any(len(curve.sizes) > 1 for curve in series.curves.values())


def rdma_plots(models: Models, rows: pd.DataFrame) -> Iterator[Plot]:
    """Atomics have one size, so only the tables show them."""
    fitted = with_rows([s for s in models.select(probe="rdma") if _is_curve(s)], rows)
    yield from _path_plots(fitted)
    yield from _sweep_plots(models, rows)
    yield from _carrier_plots(models, rows)
    yield from curve_plots(fitted)
