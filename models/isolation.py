"""The limits for tenants, and how well they hold."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import TYPE_CHECKING

from pydantic import BaseModel

from nictune.models.choices import Proposal, proposal
from nictune.models.settings import CACHE_WAY, RATIONED, price_names
from nictune.models.table import format_bytes

if TYPE_CHECKING:
    from nictune.models.fit import Models

# Each with the mechanism that stands against it.
ANTAGONISTS = {
    "core-hog": "cores",
    "large-packets": "egress",
    "cache-thrasher": "cache",
    "accelerator-hog": "accelerators",
}
ALL = "all"


class Interference(BaseModel):
    victim: str
    antagonist: str
    share_mops: float  # the victim's rate beside its own twin
    isolated: float | None  # its rate beside the antagonist, over that
    unisolated: float | None
    shared_cores: bool


def interference(
    victim: str,
    antagonist: str,
    beside_twin: Sequence[float],
    isolated: Sequence[float],
    unisolated: Sequence[float],
    shared_cores: bool,
) -> Interference:
    share = median(beside_twin)
    on, off = (round(median(own) / share, 4) if share else None for own in (isolated, unisolated))
    return Interference(
        victim=victim,
        antagonist=antagonist,
        share_mops=float(f"{share:.6g}"),
        isolated=on,
        unisolated=off,
        shared_cores=shared_cores,
    )


def _prices(models: "Models", op: str) -> Iterator[Proposal]:
    """The line through the times for a request at the smallest and at the largest size."""
    found = sorted(models.find("unqueued_mops", op=op, path="soc"), key=lambda f: f.count("size"))
    if not found or found[0].count("size") == found[-1].count("size"):
        return
    ends = found[0], found[-1]
    (small, small_us), (large, large_us) = ((f.count("size"), 1 / (f.value or 1)) for f in ends)
    kib_us = min(max(0, (large_us - small_us) / (large - small)), large_us / large) * 1024
    reason = (
        f"The {op} device starts to queue beyond {1e6 / small_us:,.0f} requests a second of "
        f"{format_bytes(small)}, and beyond {1e6 / large_us:,.0f} of {format_bytes(large)}."
    )
    values = (large_us - kib_us * large / 1024, kib_us)
    for name, value in zip(price_names(op), values, strict=True):
        yield proposal(name, value, reason, ends)


def isolation_proposals(models: "Models") -> Iterator[Proposal]:
    for op in RATIONED:
        yield from _prices(models, op)
    for one in models.find("way_bytes", path="soc")[:1]:
        reason = (
            f"More than {one.count('ways')} lines that lie a multiple of "
            f"{format_bytes(one.value)} apart evict each other from the soc's last cache."
            if one.value
            else "No lines within huge pages evict each other from the soc's last cache, as when "
            "it hashes addresses or the machine is virtual, so stripes cannot divide it."
        )
        yield proposal(CACHE_WAY, one.value, reason, [one])
