"""The NIC's PCI function, and the links between it and the processor."""

from typing import NamedTuple

from pydantic import BaseModel

from nictune.harness.doctor.survey import Survey

CAPABILITY_LIST = 0x34
EXPRESS_CAPABILITY = 0x10
PAYLOAD_SHIFT, READ_SHIFT = 5, 12
DEVICE_CONTROL = 8
MAX_LANES = 32  # a function without a link reports 0, 63 or 255


class PcieFacts(BaseModel):
    pci: str | None = None  # a scalable function's is its parent's
    board: str | None = None
    numa_node: int | None = None
    virtual_functions: int | None = None  # None: it cannot have any
    pcie_gts: float | None = None  # these two are of the slowest link on the way to the processor
    pcie_lanes: int | None = None
    pcie_capable_gts: float | None = None
    pcie_capable_lanes: int | None = None
    pcie_limiting_bridge: str | None = None  # a slot or switch that cannot match the NIC
    pcie_max_payload_bytes: int | None = None
    pcie_max_read_bytes: int | None = None


class Link(NamedTuple):
    gts: float
    lanes: int

    @property
    def total_gts(self) -> float:
        return self.gts * self.lanes


def read_pcie(survey: Survey) -> PcieFacts:
    hops = survey.lines("hop")
    # A hypervisor's bridges report links that do not exist.
    if survey.has("hypervisor"):
        hops = hops[:1]
    current, capable = _links(survey, hops, "current"), _links(survey, hops, "max")
    own = capable.get(hops[0]) if hops else None
    slowest = min(current.values(), key=lambda link: link.total_gts) if own and current else None
    weaker = (hop for hop, link in capable.items() if own and link.total_gts < own.total_gts)
    return PcieFacts(
        pci=survey.text("pci/address"),
        board=survey.text("rdma/board_id") or pci_ids(survey),
        numa_node=survey.integer("pci/numa_node"),
        virtual_functions=survey.integer("pci/sriov_numvfs"),
        pcie_gts=slowest.gts if slowest else None,
        pcie_lanes=slowest.lanes if slowest else None,
        pcie_capable_gts=own.gts if own else None,
        pcie_capable_lanes=own.lanes if own else None,
        pcie_limiting_bridge=next(weaker, None),
        pcie_max_payload_bytes=_control_bytes(survey, PAYLOAD_SHIFT),
        pcie_max_read_bytes=_control_bytes(survey, READ_SHIFT),
    )


def pci_ids(survey: Survey) -> str | None:
    vendor, device = survey.text("pci/vendor"), survey.text("pci/device")
    return f"{vendor}:{device}".replace("0x", "") if vendor and device else None


def _links(survey: Survey, hops: list[str], kind: str) -> dict[str, Link]:
    found = {}
    for hop in hops:
        gts = survey.quantity(f"hop/{hop}/{kind}_link_speed")
        lanes = survey.integer(f"hop/{hop}/{kind}_link_width")
        if gts and lanes and lanes <= MAX_LANES:
            found[hop] = Link(gts, lanes)
    return found


def _control_bytes(survey: Survey, shift: int) -> int | None:
    """Only root reads past the first 64 bytes of configuration space, where capabilities lie."""
    try:
        config = bytes.fromhex(" ".join(survey.lines("pci/config")))
        offset = config[CAPABILITY_LIST] & ~3
        seen = set()
        while offset and offset not in seen:
            if config[offset] == EXPRESS_CAPABILITY:
                low, high = config[offset + DEVICE_CONTROL :][:2]
                return 128 << ((high << 8 | low) >> shift & 7)
            seen.add(offset)
            offset = config[offset + 1] & ~3
    except (ValueError, IndexError):
        return None
    return None
