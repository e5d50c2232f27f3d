"""Offloading Distributed Applications onto SmartNICs using iPipe (SIGCOMM 2019)."""

from nictune.harness.paper.ipipe import cards, characterization, scheduler
from nictune.harness.paper.paper import Paper

IPIPE = Paper.of(
    name="ipipe",
    title="Offloading Distributed Applications onto SmartNICs using iPipe (SIGCOMM 2019)",
    cards=cards.ALL,
    parts=[
        *characterization.PARTS,
        scheduler.PART,
    ],
)
