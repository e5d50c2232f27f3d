"""A capacity is the highest load that the measurements put on a resource."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from nictune.models.findings import NEAR_PEAK
from nictune.models.links import links_of
from nictune.models.planning.measured import Measured, steps_of
from nictune.models.planning.resources import (
    ENGINES,
    GBPS_PER_BYTE,
    LINKS,
    TALLIES,
    Amounts,
    Capacity,
    total,
)
from nictune.models.planning.schema import Step
from nictune.models.planning.traffic import carried
from nictune.models.series import INTERVAL, Series
from nictune.models.settings import SIDES
from nictune.models.table import format_bytes
from nictune.models.wire import infer_wire, least_line_gbps, stated_wire

# From here on, a wrong guess at the packets' headers hardly moves a link's capacity.
BULK_BYTES = 1024
MAX_SIZES = 32  # of one series, so that a large import stays quick
_LINK_OF = {direction: link for link, directions in LINKS.items() for direction in directions}


@dataclass(frozen=True)
class _Point:
    series: Series
    size_bytes: float
    mops: float
    loads: Amounts  # of a link, its fuller direction; of the clients, one machine's

    def __str__(self) -> str:
        return f"{self.series.op}s of {format_bytes(self.size_bytes)} on {self.series.path}"


def absent_links(measured: Measured) -> set[str]:
    """A software device has no PCIe link, and a plain NIC has one."""
    if measured.models.source == "software":
        return {"pcie0", "pcie1"}
    return set() if measured.has_verbs("client-soc", "host-soc", "soc-host") else {"pcie1"}


def _points(measured: Measured) -> Iterator[_Point]:
    ignored = {*absent_links(measured), *TALLIES}
    for series in (*measured.verbs, *measured.dma):
        sizes = series.curves[INTERVAL].sizes
        sizes = sizes[:: math.ceil(len(sizes) / MAX_SIZES)]
        for size, rate in zip(sizes, series.predict("mops", sizes), strict=True):
            parts = ((rate.value, carried(measured.packets, s)) for s in steps_of(series, size))
            loads: Amounts = {}
            for direction, load in total(parts).items():
                name = _LINK_OF.get(direction, direction)
                machines = max(series.count("clients"), 1) if name.startswith("client.") else 1
                if name not in ignored:
                    loads[name] = max(loads.get(name, 0), load / machines)
            yield _Point(series, size, rate.value, loads)


def _fullest(points: list[_Point], name: str) -> list[_Point]:
    """Those near the highest load, the highest first."""
    own = [one for one in points if name in one.loads]
    if name in LINKS:
        own = [one for one in own if one.size_bytes >= BULK_BYTES] or own
        # An echo's acknowledgements share a direction with data, and a NIC may merge them.
        own = [one for one in own if one.series.op != "send"] or own
    own.sort(key=lambda one: -one.loads[name])
    return [one for one in own if one.loads[name] >= NEAR_PEAK * own[0].loads[name]]


def _proves(measured: Measured, point: _Point, name: str, tops: Amounts) -> bool:
    """Whether nothing else, that is known, can have held that measurement back."""
    series, metric = point.series, "gbps" if name in LINKS else "mops"
    if series.op not in ("read", "write") or not measured.is_saturated(series, metric):
        return False
    if name == "wire":
        gbps = point.mops * point.size_bytes * GBPS_PER_BYTE
        link = str(series.conditions.get("link", ""))
        if infer_wire(gbps, point.size_bytes, link, series.wire_mtu_bytes):
            return True
    # Unless the same NIC served the host faster, it may have been the limit for the soc too.
    is_memory = name in ("soc.reads", "soc.writes")
    if is_memory and point.mops >= NEAR_PEAK * (measured.small_mops("host", series.op) or 0):
        return False
    return all(load < NEAR_PEAK * tops[own] for own, load in point.loads.items() if own != name)


def _reached(measured: Measured, points: list[_Point]) -> dict[str, Capacity]:
    names = sorted({name for one in points for name in one.loads})
    fullest = {name: _fullest(points, name) for name in names}
    # The very highest of many noisy loads would flatter the card.
    tops = {name: median(one.loads[name] for one in fullest[name]) for name in names}
    found = {}
    for name in names:
        proof = next((one for one in fullest[name] if _proves(measured, one, name, tops)), None)
        evidence = f"{'filled' if proof else 'reached'} by {proof or fullest[name][0]}"
        found[name] = Capacity(value=tops[name], lower_bound=not proof, evidence=evidence)
    return found


def _stated_pcie(measured: Measured) -> Iterator[tuple[str, Capacity]]:
    for series in measured.rated(path="client-host")[:1]:
        if link := links_of(measured.models.findings, series).pcie:
            yield "pcie0", Capacity(value=link.packet_gbps, lower_bound=False, evidence=str(link))


def _line_rates(
    measured: Measured, point: _Point, found: dict[str, Capacity]
) -> Iterator[Capacity]:
    series, link = point.series, str(point.series.conditions.get("link", ""))
    # A measurement may lie a little over the rate that the wire really has.
    least_gbps = NEAR_PEAK * point.loads["wire"]
    known = {n: found[n] for n in ("pcie0", "pcie1") if n in found and not found[n].lower_bound}
    if stated_gbps := links_of(measured.models.findings, series).line_gbps:
        wire = stated_wire(stated_gbps, least_gbps, link, series.wire_mtu_bytes)
        yield Capacity(value=wire.line_gbps, lower_bound=False, evidence=str(wire))
    elif any(point.loads.get(name, 0) >= NEAR_PEAK * one.value for name, one in known.items()):
        evidence = f"the next line rate over {point}, which PCIe held back"
        yield Capacity(value=least_line_gbps(least_gbps, link), lower_bound=True, evidence=evidence)


def _wire(measured: Measured, points: list[_Point], found: dict[str, Capacity]) -> Capacity:
    """If PCIe's limit passed for the wire's, a plan would spare a wire that has room."""
    wire = found["wire"]
    # A software device's line rate is only a label.
    if not wire.lower_bound or measured.models.source == "software":
        return wire
    rates = (own for one in _fullest(points, "wire") for own in _line_rates(measured, one, found))
    return max([wire, *rates], key=lambda one: one.value)


def _cores(measured: Measured, side: str) -> Iterator[tuple[str, Capacity]]:
    """A machine may have more than the probes used."""
    own = [one for one in measured.rated() if one.path.partition("-")[0] == side]
    if own:
        count = max((one.count("threads") for one in own if not one.shared_cores), default=1)
        evidence = "the most threads that a probe ran"
        yield f"{side}.cores", Capacity(value=max(count, 1), lower_bound=True, evidence=evidence)


def _engines(measured: Measured) -> Iterator[tuple[str, Capacity]]:
    for name in ENGINES:
        if measured.dma if name == "dma" else measured.rated(op=name, engine="device"):
            evidence = "its best rate at each size, when one core feeds it"
            yield f"engine.{name}", Capacity(value=1, lower_bound=True, evidence=evidence)


def find_capacities(measured: Measured) -> dict[str, Capacity]:
    """Those of the clients are for one machine. `soc.reads` and `soc.writes` are still apart."""
    points = list(_points(measured))
    found = _reached(measured, points)
    for name, stated in _stated_pcie(measured):
        if name in found and found[name].lower_bound and found[name].value < stated.value:
            found[name] = stated
    if "wire" in found:
        found["wire"] = _wire(measured, points, found)
    for link in LINKS.keys() & found.keys():
        found |= dict.fromkeys(LINKS[link], found.pop(link))
    found |= dict(pair for side in SIDES for pair in _cores(measured, side))
    return found | dict(_engines(measured))


@dataclass(frozen=True)
class Budget:
    """The paper's P − N (4.1), in payload."""

    pcie_gbps: float  # P, headers included
    network_gbps: float  # N: what a full wire puts on that link, headers included
    spare_gbps: float
    is_uncertain: bool  # P or N is only a lower bound


def find_budget(measured: Measured, capacities: dict[str, Capacity]) -> Budget | None:
    """The RDMA between host and soc that fits on the NIC's link beside a full wire to the host."""
    pcie, wire = capacities.get("pcie1.to_nic"), capacities.get("wire.out")
    if not (pcie and wire and measured.has_verbs("host-soc", "soc-host")):
        return None
    remote, inside = (
        carried(measured.packets, Step(op="read", path=path, bytes=2**16))
        for path in ("client-host", "soc-host")
    )
    network_gbps = wire.value / remote["wire.out"] * remote["pcie1.to_nic"]
    payload_share = inside["host-soc.rdma"] / max(inside[name] for name in LINKS["pcie1"])
    spare_gbps = max(pcie.value - network_gbps, 0) * payload_share
    return Budget(pcie.value, network_gbps, spare_gbps, pcie.lower_bound or wire.lower_bound)
