"""Offloading Distributed Applications onto SmartNICs using iPipe (SIGCOMM 2019)."""

from nictune.harness.paper.ipipe import (
    cards,
    characterization,
    functions,
    migration,
    savings,
    scheduler,
)
from nictune.harness.paper.paper import Paper

IPIPE = Paper.of(
    name="ipipe",
    title="Offloading Distributed Applications onto SmartNICs using iPipe (SIGCOMM 2019)",
    cards=cards.ALL,
    parts=[
        *characterization.PARTS,
        savings.PART,
        scheduler.PART,
        functions.PART,
        migration.PART,
    ],
)
