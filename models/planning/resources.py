"""What requests compete for. An amount is a resource's load at a million requests a second."""

from collections import defaultdict
from collections.abc import Iterable

from pydantic import BaseModel

from nictune.models.settings import ACCELERATORS, SIDES

GBPS_PER_BYTE = 8e-3

# Each is full duplex, so its two directions have one capacity.
LINKS = {
    "wire": ("wire.in", "wire.out"),
    "pcie1": ("pcie1.to_nic", "pcie1.from_nic"),
    "pcie0": ("pcie0.to_host", "pcie0.from_host"),
    "client.wire": ("client.wire.in", "client.wire.out"),
}
# Payload between host and soc. These have no capacity, and are there for limits.
TALLIES = ("host-soc.rdma", "host-soc.dma")
ENGINES = ("dma", *ACCELERATORS)

UNITS = {
    **{name: "Gbit/s" for directions in LINKS.values() for name in directions},
    **dict.fromkeys(TALLIES, "Gbit/s"),
    **dict.fromkeys(("nic.cores", "soc.memory", *(f"{side}.posts" for side in SIDES)), "M/s"),
    **{f"{side}.cores": "cores" for side in SIDES},
    **{f"engine.{name}": "engines" for name in ENGINES},
}

Amounts = dict[str, float]


class Capacity(BaseModel):
    value: float
    lower_bound: bool
    evidence: str


def total(parts: Iterable[tuple[float, Amounts]]) -> Amounts:
    """The sum of the parts, each so many times."""
    found: Amounts = defaultdict(float)
    for times, amounts in parts:
        for name, amount in amounts.items():
            found[name] += times * amount
    return {name: amount for name, amount in found.items() if amount > 0}


def from_stated(name: str, amount: float) -> float:
    """Users state what a request puts on a link in bytes."""
    return amount * GBPS_PER_BYTE if UNITS.get(name) == "Gbit/s" else amount


def as_stated(name: str, amount: float) -> float:
    return amount / from_stated(name, 1)
