"""What the measurements say about a path's links: rows with the probe `link`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from nictune.models import pcie
from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.series import Subject
from nictune.models.stats import Estimate
from nictune.models.table import partition

NAMES = {
    "line_rate_gbps": "line_rate_gbps",
    "link_gts": "pcie_gts",
    "link_lanes": "pcie_lanes",
    "capable_gts": "pcie_capable_gts",
    "capable_lanes": "pcie_capable_lanes",
    "max_payload_bytes": "pcie_mtu_bytes",
    "max_read_bytes": "pcie_max_read_bytes",
}


def link_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    """A value that was stated again replaces the earlier one."""
    for conditions, group in partition(rows, ["size"]):
        latest = dict(zip(group["metric"], group["value"], strict=True))
        for metric, name in NAMES.items():
            if value := latest.get(metric):
                yield Finding.about(Subject.of(conditions), name, Estimate.exact(value))


@dataclass(frozen=True)
class Links:
    line_gbps: float | None
    pcie: pcie.Link | None
    is_downgraded: bool  # the PCIe link runs below what the device can do


def links_of(findings: list[Finding], subject: Subject) -> Links:
    """Where two devices on a path disagree, neither is known to be the one."""
    label = subject.conditions.get("label")
    own = [f for f in findings if f.matches(probe="link", path=subject.path)]

    def stated(name: str) -> float | None:
        named = [f for f in own if f.name == name]
        chosen = [f for f in named if f.conditions.get("label") == label] or [
            f for f in named if "label" not in f.conditions
        ]
        values = {f.value for f in chosen}
        return values.pop() if len(values) == 1 else None

    gts, lanes = stated("pcie_gts") or 0, stated("pcie_lanes") or 0
    sizes = (int(stated(name) or 0) for name in ("pcie_mtu_bytes", "pcie_max_read_bytes"))
    link = None
    with suppress(ValueError):
        link = pcie.Link(pcie.generation_of(gts) or 0, int(lanes), *sizes)
    capable = (stated("pcie_capable_gts") or 0) * (stated("pcie_capable_lanes") or 0)
    return Links(stated("line_rate_gbps"), link, capable > gts * lanes)
