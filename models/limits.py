"""Why not line rate? The limit that binds at each size, and what would lift it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np

from nictune.models.findings import Finding, by_peak, families, family_key, has_plateau, peak_of
from nictune.models.links import Links, links_of
from nictune.models.requesters import independent_unit, requesters
from nictune.models.series import INTERVAL, Series, Subject
from nictune.models.stats import Z90, Floats
from nictune.models.table import format_bytes
from nictune.models.wire import LARGEST_MTU_BYTES, Wire, infer_wire, stated_wire

AT_CEILING = 0.92
OVER_CEILING = 1.08  # a rate this far above a ceiling shows that it is not this path's
NEAR_OWN_PEAK = 0.9
FASTER = np.log(1.1)
NEAR_WINDOW = (0.8, 1.25)
CARRIERS = {"pcie": "PCIe", "wire": "the wire"}
MAX_SIBLINGS = 16
LARGE_BYTES = 65536  # no RDMA card's message rate binds from here on
WINDOW_CONDITIONS = ("qps", "depth", "threads", "clients", "outstanding", "shared_cores")

Kind = Literal["wire", "pcie", "message_rate", "in_flight", "collapse", "bandwidth", "unknown"]


class Limit(Subject):
    from_bytes: float
    to_bytes: float
    limit: Kind
    gbps: float  # the most within these sizes
    evidence: str
    remedy: str
    is_best: bool  # of the series with its path's highest peak, or with its collapse


def in_flight(series: Series) -> int | None:
    """The most requests under way. A queue pair holds back reads beyond `outstanding`."""
    if "depth" not in series.conditions:
        return None
    depth = series.count("depth")
    if series.op in ("read", "atomic") and "outstanding" in series.conditions:
        depth = min(depth, series.count("outstanding"))
    return depth * requesters(series)


@dataclass
class _Diagnosis:
    """Of one series, at each of its sizes."""

    series: Series
    family: list[Series]
    links: Links
    wire: Wire | None
    peaks: dict[str, Finding]  # the family's, by name

    def __post_init__(self) -> None:
        self.sizes = np.array(self.series.curves[INTERVAL].sizes)
        self.logs, self.spreads = self.series.log_values("gbps", self.sizes)
        self.gbps = np.exp(self.logs)
        self.ceilings = {
            name: ceiling
            for name, ceiling in self._all_ceilings()
            if (self.gbps <= OVER_CEILING * ceiling).all()
        }
        self.faster, self.more_was_tried = self._with_more_in_flight()

    def _all_ceilings(self) -> Iterator[tuple[Kind, Floats]]:
        ways, link = 2 if self.series.matches(direction="both") else 1, self.links.pcie
        if self.wire:
            yield "wire", ways * self.series.count("ports") * self.wire.payload_gbps(self.sizes)
        if link:
            # An RDMA transfer is read from memory at one end and written at the other.
            reads, writes = link.read_gbps(self.sizes), link.write_gbps(self.sizes)
            only = {"dma_read": reads, "dma_write": writes}.get(self.series.op)
            yield "pcie", ways * (np.minimum(reads, writes) if only is None else only)

    def _with_more_in_flight(self) -> tuple[list[Series | None], bool]:
        """At each size, the nearest series with more in flight that is clearly faster."""
        own, faster = in_flight(self.series) or np.inf, [None] * len(self.sizes)
        siblings = sorted(
            (s for s in self.family if _is_sibling(s, self.series) and (in_flight(s) or 0) > own),
            key=lambda s: in_flight(s) or 0,
        )[:MAX_SIBLINGS]
        found: list[Series | None] = list(faster)
        for sibling in reversed(siblings):
            logs, spreads = sibling.log_values("gbps", self.sizes)
            leads = logs - self.logs > np.maximum(FASTER, Z90 * np.hypot(spreads, self.spreads))
            for index in np.flatnonzero(leads):
                if sibling.curves[INTERVAL].covers(self.sizes[index]):
                    found[index] = sibling
        return found, bool(siblings)

    def _fills_its_window(self) -> Floats:
        """Little's law: the rate is about the requests in flight over one request's latency."""
        window = in_flight(self.series)
        timed = [s for s in self.family if "latency_p50_us" in s.curves and s.count("depth") == 1]
        if window == 1 or not window or not timed or self.more_was_tried:
            return np.full(len(self.sizes), window == 1)
        latency_us = np.exp(timed[0].log_values("latency_p50_us", self.sizes)[0])
        share = self.gbps / (self.sizes * 8e-3) * latency_us / window
        # A window binds from the smallest size on. A match further along is chance.
        return np.asarray(np.cumprod((NEAR_WINDOW[0] <= share) & (share <= NEAR_WINDOW[1])))

    def kinds(self) -> Iterator[Kind]:
        collapse, windowed = self.series.collapse_bytes, self._fills_its_window()
        peak_at, plateaus = int(self.gbps.argmax()), has_plateau(self.series)
        for index, size in enumerate(self.sizes):
            lowest = min(self.ceilings, key=lambda name: self.ceilings[name][index], default=None)
            is_rising = index <= peak_at and self.gbps[index] < NEAR_OWN_PEAK * self.gbps[peak_at]
            if collapse and size > collapse.low:
                yield "collapse"
            elif lowest and self.gbps[index] >= AT_CEILING * self.ceilings[lowest][index]:
                yield lowest
            elif self.faster[index] or windowed[index]:
                yield "in_flight"
            elif len(self.sizes) == 1:
                is_atomic = self.series.matches(probe="rdma", op="atomic")
                yield "message_rate" if is_atomic else "unknown"
            elif is_rising or not plateaus:
                yield "message_rate"
            else:
                # More in flight may show its gain only further along the same plateau.
                yield "in_flight" if any(self.faster[index:]) else "bandwidth"

    def _explain_ceiling(self, kind: Kind, at: int) -> tuple[str, str]:
        ceiling = self.ceilings[kind][at]
        carrier = self.wire if kind == "wire" else self.links.pcie
        evidence = (
            f"At {format_bytes(self.sizes[at])} it reaches {100 * self.gbps[at] / ceiling:.0f} % "
            f"of the {ceiling:.4g} Gbit/s of payload that {carrier} carries"
        )
        if kind == "wire" and self.wire:
            guess = ", whose rate is inferred from this plateau" * self.wire.is_inferred
            has_small_mtu = self.wire.mtu_bytes < LARGEST_MTU_BYTES
            mtu = f"An RDMA MTU of {LARGEST_MTU_BYTES} B, or a" if has_small_mtu else "A"
            return f"{evidence}{guess}.", f"{mtu} faster link or another port."
        if self.links.is_downgraded:
            return f"{evidence}.", "A slot in which the card gets its full speed and width."
        return f"{evidence}.", "A larger MaxPayload, or a wider or newer PCIe link."

    def _explain_window(self, indices: list[int]) -> tuple[str, str]:
        remedy, window = "More queue pairs, or a deeper queue.", in_flight(self.series)
        for index in indices:
            if sibling := self.faster[index]:
                size = self.sizes[index]
                gain = sibling.predict("gbps", [size])[0].value / self.gbps[index] - 1
                return (
                    f"At {format_bytes(size)}, {in_flight(sibling)} requests in flight give "
                    f"{100 * gain:.0f} % more than these {window}."
                ), _more_requesters(self.series, sibling) or remedy
        evidence = f"The rate is that of {window} in flight, each for one round trip."
        if window == 1 or any(self.faster):
            return evidence, remedy
        doubt = "The card's own message rate could be the same; only a run with more can tell."
        return f"{evidence} {doubt}", "Try more queue pairs, or a deeper queue."

    def _explain_rate(self, indices: list[int]) -> tuple[str, str]:
        mops = np.exp(self.series.log_values("mops", self.sizes[indices])[0])
        tried = ", and more in flight does not raise it" * self.more_was_tried
        evidence = f"The cost of each request holds it to {mops.max():.3g} million a second{tried}."
        if mops[-1] < mops.max() / 2:
            evidence += (
                f" By {format_bytes(self.sizes[indices[-1]])} the bytes cost more than the "
                f"request, and leave {mops[-1]:.3g} million."
            )
        if self.series.matches(probe="rdma", op="atomic"):
            return evidence, "More requesters, or several requests in each doorbell."
        return evidence, "Larger requests, several in each doorbell, or more cores that post."

    def _explain_bandwidth(self, at: int) -> tuple[str, str]:
        below = [
            f"{100 * self.gbps[at] / ceiling[at]:.0f} % of {CARRIERS[name]}"
            for name, ceiling in self.ceilings.items()
        ]
        verb = "levels off at" if self.gbps[at] >= AT_CEILING * self.gbps.max() else "reaches"
        evidence = f"It {verb} {self.gbps[at]:.4g} Gbit/s"
        evidence += f", which is only {' and '.join(below)}." if below else "."
        if self.series.source == "software":
            return evidence, "Faster cores or memory: a software device only copies."
        unknown = ["the output of lspci -vvv"] * ("pcie" not in self.ceilings)
        unknown += ["--link-gbps"] * (self.wire is None and _crosses_wire(self.series))
        remedy = "Look at the other end's link, at memory and NUMA placement, and at the switches."
        can_import = unknown and self.series.probe != "rdma"
        hint = f"To check the links, import with {' and '.join(unknown)}. " if can_import else ""
        return evidence, hint + remedy

    def whose(self, kind: Kind, indices: list[int]) -> str:
        """What is known about whose limit it is, where the requester's would look the same."""
        is_guess = kind == "wire" and self.wire and self.wire.is_inferred
        if kind not in ("message_rate", "bandwidth") and not is_guess:
            return ""
        metric = "mops" if kind == "message_rate" else "gbps"
        peak = self.peaks[f"peak_{metric}"]
        own = np.exp(self.series.log_values(metric, self.sizes[indices])[0]).max()
        if not peak.note or peak.lower_bound or own >= NEAR_OWN_PEAK * (peak.value or 0):
            return peak.note
        return "Other conditions reach more, so this is not the most that the card can do."

    def explain(self, kind: Kind, indices: list[int]) -> tuple[str, str]:
        at = max(indices, key=lambda index: self.gbps[index])
        if kind in ("wire", "pcie"):
            return self._explain_ceiling(kind, at)
        if kind == "in_flight":
            return self._explain_window(indices)
        if kind == "bandwidth":
            return self._explain_bandwidth(at)
        if kind == "message_rate":
            return self._explain_rate(indices)
        if kind == "collapse":
            return (
                f"It falls from {self.gbps.max():.4g} to {self.gbps[at]:.4g} Gbit/s or less.",
                f"Split transfers into pieces of {format_bytes(self.sizes[indices[0] - 1])}.",
            )
        return "One size cannot tell a rate limit from a bandwidth limit.", "Measure more sizes."


def _more_requesters(series: Series, faster: Series) -> str:
    """The remedy, where the faster series differs by more than its queues."""
    if independent_unit(series):
        for name, words in (("clients", "client machines"), ("threads", "threads")):
            if faster.count(name) > series.count(name):
                return f"More {words}: this limit is the requester's, and not the card's."
    return ""


def _is_sibling(one: Series, other: Series) -> bool:
    def rest(series: Series) -> dict[str, object]:
        return {k: v for k, v in series.conditions.items() if k not in WINDOW_CONDITIONS}

    return INTERVAL in one.curves and rest(one) == rest(other)


def _crosses_wire(series: Series) -> bool:
    is_rdma = series.op in ("read", "write", "send", "atomic")
    return is_rdma and series.path.startswith("client-") and series.source != "software"


def _wire(series: Series, best: Series, links: Links) -> Wire | None:
    def packet_format(one: Series) -> tuple[str, int]:
        mtu = one.count("mtu") if "mtu" in one.conditions else LARGEST_MTU_BYTES
        return str(one.conditions.get("link", "")), max(mtu, 1)

    if not _crosses_wire(series):
        return None
    peak, size = peak_of(best, "gbps")
    ways = (2 if best.matches(direction="both") else 1) * max(best.count("ports"), 1)
    if links.line_gbps:
        return stated_wire(links.line_gbps, peak.value / ways, *packet_format(series))
    is_flat = has_plateau(best) or (len(best.curves[INTERVAL].sizes) == 1 and size >= LARGE_BYTES)
    found = infer_wire(peak.value / ways, size, *packet_format(best)) if is_flat else None
    return found and Wire(found.line_gbps, *packet_format(series), is_inferred=True)


def _limits(diagnosis: _Diagnosis, is_best: bool) -> Iterator[Limit]:
    for kind, run in groupby(enumerate(diagnosis.kinds()), key=lambda pair: pair[1]):
        indices = [index for index, _ in run]
        evidence, remedy = diagnosis.explain(kind, indices)
        yield Limit(
            **diagnosis.series.subject(),
            from_bytes=diagnosis.sizes[indices[0]],
            to_bytes=diagnosis.sizes[indices[-1]],
            limit=kind,
            gbps=float(f"{diagnosis.gbps[indices].max():.6g}"),
            evidence=f"{evidence} {diagnosis.whose(kind, indices)}".rstrip(),
            remedy=remedy,
            is_best=is_best,
        )


def find_limits(all_series: list[Series], findings: list[Finding]) -> Iterator[Limit]:
    link_findings = [finding for finding in findings if finding.probe == "link"]
    peaks: dict[tuple[str, ...], dict[str, Finding]] = defaultdict(dict)
    for finding in (one for one in findings if one.name.startswith("peak_")):
        peaks[family_key(finding)][finding.name] = finding
    for family in families([series for series in all_series if "-" in series.path]):
        ranked = by_peak(family)
        # The probe `rdma` looks for a collapse in a series of its own.
        shown = ranked[:1] + [s for s in ranked if s.collapse_bytes and s.probe == "rdma"][:1]
        for series in (series for series in family if INTERVAL in series.curves):
            links = links_of(link_findings, series)
            wire = _wire(series, ranked[0], links)
            diagnosis = _Diagnosis(series, family, links, wire, peaks[family_key(series)])
            yield from _limits(diagnosis, any(series is one for one in shown))
