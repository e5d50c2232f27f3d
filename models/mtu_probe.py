"""The probe `mtu`: a path's PCIe MTU, from unlabelled packet counters or else from its sawtooth."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.mtu import MAX_CONTROL_PACKETS, MIN_TEETH
from nictune.models.pcie import PAYLOADS, packets
from nictune.models.series import INTERVAL, Subject, medians, sawtooth_mtu, times_by_curve
from nictune.models.stats import Estimate, Floats
from nictune.models.table import PACKET_COUNT, partition

MAX_MISFIT_PACKETS = 0.2
MAX_MISFIT_SHARE = 0.01
MIN_LEAD = 2  # the next explanation must miss by this many times as much


def _misfit(counts: Floats, data_packets: Floats) -> float:
    extra = counts - data_packets
    return float(np.abs(extra - np.clip(np.median(extra), 0, MAX_CONTROL_PACKETS)).mean())


def counted_mtus(sizes: Floats, counts: Floats) -> tuple[int, ...]:
    """A request may cross the counted link once, or twice in packets of two sizes."""
    # A counter that stands still would pass for an MTU that no size exceeds.
    stepping = [mtu for mtu in PAYLOADS if len(np.unique(packets(sizes, mtu))) >= MIN_TEETH]
    misfits = sorted(
        (_misfit(counts, np.sum([packets(sizes, mtu) for mtu in mtus], axis=0)), mtus)
        for crossings in (1, 2)
        for mtus in combinations_with_replacement(stepping, crossings)
    )
    if not misfits:
        return ()
    (least, mtus), (second, _) = misfits[:2]
    fits = least <= MAX_MISFIT_PACKETS + MAX_MISFIT_SHARE * counts.mean()
    return mtus if fits and second > MIN_LEAD * least + 0.01 else ()


def _from_counters(groups: list[tuple[Subject, pd.DataFrame]]) -> list[int]:
    found: set[int] = set()
    for _, rows in groups:
        if len(own := rows[rows["metric"] == PACKET_COUNT]):
            found.update(counted_mtus(*medians(own["size"].to_numpy(), own["value"].to_numpy())))
    return sorted(found)


def _from_rates(groups: list[tuple[Subject, pd.DataFrame]]) -> list[int]:
    sweeps = [(subject, times_by_curve(rows).get(INTERVAL)) for subject, rows in groups]
    found = {sawtooth_mtu(subject, *medians(*sweep)) or 0 for subject, sweep in sweeps if sweep}
    return sorted(found - {0}) if len(found - {0}) == 1 else []


def _path_findings(groups: list[tuple[Subject, pd.DataFrame]]) -> Iterator[Finding]:
    subject = next((s for s, _ in groups if "counter" not in s.conditions), groups[0][0])
    mtus = _from_counters(groups) or _from_rates(groups)
    # From a client, the data crosses at one size. A counter may also follow the wire's packets.
    if subject.path.startswith("client-") and len(mtus) > 1:
        mtus = [mtu for mtu in mtus if mtu < subject.wire_mtu_bytes]
        mtus = mtus if len(mtus) == 1 else []
    if mtus or subject.source != "software":
        yield Finding.about(subject, "pcie_mtu_bytes", Estimate.exact(mtus[0]) if mtus else None)
    if len(mtus) == 2:
        yield Finding.about(subject, "pcie_second_mtu_bytes", Estimate.exact(mtus[1]))


def mtu_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    by_path = defaultdict(list)
    for conditions, group in partition(rows, ["size"]):
        subject = Subject.of(conditions)
        by_path[subject.key()[:4]].append((subject, group))
    for groups in by_path.values():
        yield from _path_findings(groups)
