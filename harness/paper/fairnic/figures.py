"""The paper's figures, and its Table 2."""

from collections.abc import Iterator

from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.fairnic.experiments import (
    ALONE,
    EGRESS_SIZES,
    ENGINES,
    ISOLATED,
    JUDGED_SIZE,
    LOADS_PERCENT,
    SHARED,
    TENANTS,
)
from nictune.harness.paper.paper import Figure, Panel
from nictune.harness.report.table import Cell, Table
from nictune.models.table import short

PERCENTS = (1, 10, 25, 50, 75, 90, 99)
SIZE_LABEL = "frame size (B)"
COHABITANTS = ("ovs1", "ovs2", "kvs1", "kvs2", "kvs3", "kvs4")
TABLE_2 = {ALONE: (65.69, 23.55), ISOLATED: (100.52, 23.55), SHARED: (6764.2, 3.2)}


def _curve(e: Evidence, group: str, series: str, metric: str) -> Curve:
    return e.curves(TENANTS, group, metric).get(series, {})


def _bars(e: Evidence, title: str, group: str, series: str, names: dict[str, str]) -> Panel:
    found = {label: _curve(e, group, series, f"{name}.gbps") for name, label in names.items()}
    return Panel(title, "", "Gbit/s", {"": {label: own[0] for label, own in found.items() if own}})


def _distribution(e: Evidence, group: str, x: int, lines: dict[str, tuple[str, str]]) -> Panel:
    """`lines` has each label's series and tenant."""
    places: dict[str, Curve] = {}
    for label, (series, name) in lines.items():
        found = {p: _curve(e, group, series, f"{name}.latency_p{p}_us") for p in PERCENTS}
        places[label] = {percent: own[x] for percent, own in found.items() if x in own}
    curves: dict[str, Curve] = {n: {p: float(p) for p in own} for n, own in places.items() if own}
    return Panel("latency", "µs", "% of answers", curves, places)


def _pair(e: Evidence, group: str, series: str, is_compressed: bool = False) -> Panel:
    """What is compressed counts as it was sent."""

    def rates(series: str, name: str) -> Curve:
        if not is_compressed:
            return _curve(e, group, series, f"{name}.gbps")
        return {x: 8 * int(x) * y for x, y in _curve(e, group, series, f"{name}.mops").items()}

    curves = {"ovs1, alone": rates(ALONE, "ovs1")} | {n: rates(series, n) for n in ("ovs1", "ovs2")}
    return Panel(series, SIZE_LABEL, "Mbit/s" if is_compressed else "Gbit/s", curves)


def _motivation(e: Evidence) -> Iterator[Figure]:
    senders = {f"b{size}": f"{size} B" for size in EGRESS_SIZES}
    switches = {"eight": "8 cores", "one": "1 core"}
    panels = [
        _bars(e, "egress by packets", "egress", SHARED, senders),
        _bars(e, "egress by bytes", "egress", ISOLATED, senders),
        _bars(e, "one pool", "ingress", SHARED, switches),
        _bars(e, "a pool each", "ingress", ISOLATED, switches),
    ]
    yield Figure(1, "Traffic scheduling", panels)
    panel = Panel("", "added cycles a packet", "Gbit/s", e.curves(TENANTS, "cycles", "own.gbps"))
    yield Figure(2, "Seven cores, by the work on each packet", [panel])
    latencies = e.curves(ENGINES, ENGINES, "latency_mean_us")
    panel = Panel("", "offered load, % of the peak", "µs", {"": latencies.get("deflate", {})})
    note = "Requests of 16 KiB arrive evenly. Past the peak, latency grows for as long as they do."
    yield Figure(3, "The ZIP engine's latency", [panel], note)
    ends = {"idle": LOADS_PERCENT[0], "overloaded": LOADS_PERCENT[-1]}
    bars: dict[str, Curve] = {
        label: {op: own[x] for op, own in latencies.items() if x in own}
        for label, x in ends.items()
    }
    note = "The probe has neither the paper's random numbers nor its key store."
    yield Figure(4, "Accelerators' latencies", [Panel("", "", "µs", bars, log_y=True)], note)


def figures(e: Evidence) -> Iterator[Figure]:
    yield from _motivation(e)
    rates = {name: _curve(e, "cohabitation", ISOLATED, f"{name}.gbps") for name in COHABITANTS}
    lines = {name: (ISOLATED, name) for name in COHABITANTS}
    panels = [
        Panel("throughput", SIZE_LABEL, "Gbit/s", rates),
        _distribution(e, "cohabitation", JUDGED_SIZE, lines),
    ]
    yield Figure(9, "Six tenants", panels, "Each is offered 4 Gbit/s. Latencies are at 1000 B.")
    lines = {series: (series, "ovs1") for series in TABLE_2}
    panels = [_pair(e, "cores", SHARED), _pair(e, "cores", ISOLATED)]
    panels.append(_distribution(e, "cores", JUDGED_SIZE, lines))
    yield Figure(
        10, "A switch beside a heavy one", panels, "Latencies are those of ovs1 at 1000 B."
    )
    panel = _distribution(e, "cache", 0, {series: (series, "kvs") for series in TABLE_2})
    yield Figure(11, "A key-value store beside a cache thrasher", [panel])
    panels = [_pair(e, "zip", series, is_compressed=True) for series in (SHARED, ISOLATED)]
    yield Figure(12, "Two switches that compress", panels, "ovs2 deflates ten times as much.")


def tables(e: Evidence) -> Iterator[Table]:
    def cell(series: str, metric: str, stated: float) -> Cell:
        found = _curve(e, "cache", series, f"kvs.{metric}")
        return Cell(short(found[0]) if found else "–", f"paper: {stated:g}")

    rows = (
        [Cell(series), cell(series, "latency_mean_us", latency_us), cell(series, "gbps", gbps)]
        for series, (latency_us, gbps) in TABLE_2.items()
    )
    header = ("", "Mean latency, µs", "Gbit/s")
    yield Table("Table 2: the key-value store and the cache", "", header, rows)
