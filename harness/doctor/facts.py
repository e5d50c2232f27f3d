"""What a survey found on one node."""

from pydantic import BaseModel

from nictune.harness.doctor.read_bluefield import BlueFieldFacts, read_bluefield
from nictune.harness.doctor.read_computer import ComputerFacts, read_computer
from nictune.harness.doctor.read_network import NetworkFacts, read_network
from nictune.harness.doctor.read_pcie import PcieFacts, read_pcie
from nictune.harness.doctor.survey import Survey

RDMA_MTUS_BYTES = (256, 512, 1024, 2048, 4096)
# What the kernel's iboe_get_mtu sets aside for RoCE's headers.
ROCE_HEADERS_BYTES = 96


class Facts(ComputerFacts, NetworkFacts, PcieFacts, BlueFieldFacts, BaseModel):
    """Every field has a default, which stands for unknown."""

    has_perftest: bool = False
    failed_tools: list[str] = []  # absent, refused or timed out


def rdma_mtu_bytes(mtu_bytes: int) -> int:
    fitting = (size for size in RDMA_MTUS_BYTES if size + ROCE_HEADERS_BYTES <= mtu_bytes)
    return max(fitting, default=0)


def parse_facts(text: str) -> Facts:
    survey = Survey(text)
    network = read_network(survey)
    parts: list[BaseModel] = [network]
    numa_node = None
    # Older kernels hang a software device under the PCI function of its interface.
    if not network.is_software:
        pcie = read_pcie(survey)
        numa_node = pcie.numa_node
        parts.append(pcie)
    parts += [read_computer(survey, numa_node), read_bluefield(survey, network.is_software)]
    return Facts(
        **{name: value for part in parts for name, value in part},
        has_perftest=survey.has("perftest"),
        failed_tools=survey.lines("failed"),
    )
