"""Figures 3 to 12, and Table 4."""

from collections.abc import Iterator, Sequence

from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.offpath import formulas, paths
from nictune.harness.paper.offpath.flows import LINKS
from nictune.harness.paper.offpath.paths import FULL_BYTES, ONE_SIDED, RNIC, VERBS
from nictune.harness.paper.paper import Figure, Panel
from nictune.harness.report.table import Table
from nictune.models.pcie import path_packets
from nictune.models.table import format_bytes

UNITS = {"latency_p50_us": "median latency (µs)", "mops": "Mop/s", "gbps": "Gbit/s"}


def _panels(
    e: Evidence, experiment: str, groups: Sequence[str], metric: str, x_label: str
) -> list[Panel]:
    return [Panel(g, x_label, UNITS[metric], e.curves(experiment, g, metric)) for g in groups]


def _plain(curves: dict[str, Curve], path: str) -> dict[str, Curve]:
    return {f"{path}, plain NIC": curves[path]} if path in curves else {}


def _figure_3(e: Evidence) -> Figure:
    panels = []
    for experiment, metric in (("latency", "latency_p50_us"), ("throughput", "mops")):
        for op in VERBS:
            curves = _plain(e.curves(experiment, op, metric, RNIC), "client-host")
            curves |= e.curves(experiment, op, metric)
            for name, own in e.curves("interference", op, metric).items():
                if name != paths.ALONE:
                    curves[f"client-host {name}"] = own
            panels.append(Panel(op, "size", UNITS[metric], curves))
    return Figure(3, "Latency and peak rate on each path", panels)


def _packet_rates(e: Evidence, op: str, path: str, links: Sequence[str]) -> Curve:
    counts = [e.curves("large", f"one {op}", f"{link}_packets").get(path, {}) for link in links]
    rates = e.curves("large", op, "mops").get(path, {})
    sizes = [size for size in rates if all(size in own for own in counts)]
    return {size: rates[size] * sum(own[size] for own in counts) for size in sizes}


def _large(e: Evidence, own_paths: Sequence[str], links: Sequence[str]) -> list[Panel]:
    flows = {f"{path} {op}": (op, path) for path in own_paths for op in ONE_SIDED}
    gbps = {n: e.curves("large", op, "gbps").get(path, {}) for n, (op, path) in flows.items()}
    counted = {name: flow for name, flow in flows.items() if paths.all_are_counted(e, *flow)}
    mpps = {name: _packet_rates(e, *flow, links) for name, flow in counted.items()}
    return [
        Panel("bandwidth", "size", UNITS["gbps"], gbps),
        Panel(f"packets on {' and '.join(links)}", "size", "Mpacket/s", mpps),
    ]


def _figure_10(e: Evidence) -> Figure:
    posting = e.curves("doorbells", "posting", "submit_mean_us")
    posting |= _plain(e.curves("doorbells", "posting", "submit_mean_us", RNIC), "host-client")
    bars: Curve = {name: own[1] * 1e3 for name, own in posting.items() if 1 in own}
    rates = _panels(
        e, "doorbells", ("every core", "one core"), "mops", "requests for each doorbell"
    )
    panels = [Panel("posting one read", "", "ns", {"posting": bars}), *rates]
    return Figure(10, "Posting, and doorbell batches", panels, "64 B reads from one machine.")


def _figure_11(e: Evidence) -> Figure:
    panels = [
        p for metric in ("mops", "gbps") for p in _panels(e, "dma", ONE_SIDED, metric, "size")
    ]
    return Figure(11, "RDMA and DMA from the soc to the host", panels)


def figures(e: Evidence) -> Iterator[Figure]:
    yield _figure_3(e)
    yield Figure(5, "Two flows on one path", _panels(e, "directions", ["4 KiB"], "gbps", ""))
    skew = _panels(e, "skew", ONE_SIDED, "mops", "address range")
    yield Figure(
        7, "Skewed access", skew, "64 B requests. The host has DDIO, and the soc has none."
    )
    yield Figure(
        8, "Large requests from clients", _large(e, ("client-host", "client-soc"), LINKS[1:])
    )
    yield Figure(
        9, "Large requests between host and soc", _large(e, ("host-soc", "soc-host"), LINKS)
    )
    yield _figure_10(e)
    yield _figure_11(e)
    note = "0 B requests. For two targets, five clients take the first, and the others the second."
    yield Figure(
        12, "Host and soc as targets", _panels(e, "targets", ONE_SIDED, "mops", "clients"), note
    )


def tables(e: Evidence) -> list[Table]:
    counted = {link: e.curves("large", "one write", f"{link}_packets") for link in LINKS[::-1]}
    mtus = formulas.mtus_bytes(e)
    rows = [
        [path, link, str(expected), f"{counted[link][path][FULL_BYTES]:.0f}"]
        for path in counted[LINKS[0]]
        for link, expected in zip(counted, path_packets(path, FULL_BYTES, *mtus), strict=True)
        if FULL_BYTES in counted[link].get(path, {}) and paths.all_are_counted(e, "write", path)
    ]
    intro = (
        f"For a write of {format_bytes(FULL_BYTES)}, with MTUs of {mtus[0]} B to the host and "
        f"{mtus[1]} B to the soc. The counters also see a requester's completion."
    )
    return [Table("Table 4: PCIe packets", intro, ("Path", "Link", "Formula", "Counted"), rows)]
