"""A PCIe link that is slower than the NIC could use."""

from collections.abc import Iterator

from nictune.harness.doctor.facts import Facts
from nictune.harness.doctor.problem import Finding
from nictune.harness.nodes import Node


def pcie(node: Node, facts: Facts) -> Iterator[Finding]:
    # A soc's link is inside the card, and a virtual machine's is whatever its hypervisor says.
    if node.role == "soc" or facts.is_virtual:
        return
    gts, lanes = facts.pcie_gts, facts.pcie_lanes
    capable_gts, capable_lanes = facts.pcie_capable_gts, facts.pcie_capable_lanes
    if not (gts and lanes and capable_gts and capable_lanes):
        return
    if gts * lanes >= capable_gts * capable_lanes:
        return
    if facts.pcie_limiting_bridge:
        advice = f"the bridge {facts.pcie_limiting_bridge} is the limit, so use a faster slot"
    else:
        advice = "reseat the card, and check the slot's speed and bifurcation in the BIOS"
    text = (
        f"The PCIe link of {facts.pci} runs at {gts:g} GT/s x{lanes}, below the NIC's "
        f"{capable_gts:g} GT/s x{capable_lanes}; {advice}."
    )
    yield Finding("pcie", "warning", text)
