"""From the facts of one card's nodes to their problems. Nothing here touches a node."""

from collections.abc import Iterator, Sequence
from typing import get_args

from nictune.harness.doctor import check_bluefield, check_computer, check_network, check_peers
from nictune.harness.doctor.check_doca import doca
from nictune.harness.doctor.check_pcie import pcie
from nictune.harness.doctor.check_ports import packet_ports
from nictune.harness.doctor.facts import Facts
from nictune.harness.doctor.problem import Finding, Problem, Severity, install, listed
from nictune.harness.nodes import Node

__all__ = ["Problem", "examine", "examine_computer"]


def examine(nodes: Sequence[tuple[Node, Facts]]) -> list[Problem]:
    """In the order of the nodes, and each node's gravest first."""
    mistaken = check_peers.soc_is_host(nodes)
    has_soc = any(node.role == "soc" for node, _ in nodes)
    # The survey of such a soc describes its host, and would mislead every other check.
    real = [(node, facts) for node, facts in nodes if not (mistaken and node.role == "soc")]
    problems = [
        *mistaken,
        *(found.on(node.name) for node, facts in real for found in _alone(node, facts, has_soc)),
        *check_peers.between(real),
        *check_bluefield.card(real, has_soc),
    ]
    names = [node.name for node, _ in nodes]
    severities = get_args(Severity)
    return sorted(problems, key=lambda p: (names.index(p.node), severities.index(p.severity)))


def examine_computer(name: str, facts: Facts) -> list[Problem]:
    """For the `local` testbed, which has no NIC."""
    findings = [*check_computer.governor(facts, facts.cpus), *check_computer.cpu_count(facts)]
    return [found.on(name) for found in findings]


def _alone(node: Node, facts: Facts, has_soc: bool) -> Iterator[Finding]:
    # Each of these causes all that follow it, so only the first is told.
    obstacle = (
        check_network.address(node, facts)
        or check_bluefield.scalable_function(node, facts)
        or check_network.rdma_device(node, facts)
        or check_network.link_state(facts)
        or check_network.verbs(facts)
        or check_network.gid(node, facts)
    )
    yield from [obstacle] if obstacle else check_network.link_speed(node, facts)
    yield from check_computer.memlock(facts)
    yield from check_computer.hugepages(node, facts)
    yield from check_computer.placement(node, facts)
    yield from check_computer.governor(facts, node.cpus or facts.nic_cpus)
    yield from pcie(node, facts)
    yield from packet_ports(node, facts)
    yield from doca(node, facts, has_soc)
    yield from _unread(node, facts, has_soc)


def _unread(node: Node, facts: Facts, has_soc: bool) -> Iterator[Finding]:
    """What the survey could not see, so that silence is not taken for health."""
    lacks_mode = node.role == "host" and facts.bluefield_generation and not facts.bluefield_mode
    lacks_switch = node.role == "soc" and "ovs-vsctl" in facts.failed_tools
    hidden = {
        "the PCIe payload size": facts.pci and not facts.pcie_max_payload_bytes,
        "the BlueField's mode": lacks_mode,
        "Open vSwitch's settings": lacks_switch,
    }
    if not facts.is_root and (names := [name for name, is_hidden in hidden.items() if is_hidden]):
        text = f"Only root can read {listed(names)}; set ansible_become: true in the inventory."
        yield Finding("unread", "note", text)
    if facts.is_root and lacks_mode:
        if facts.mode_tool:
            text = f"{facts.mode_tool} failed or hung, so look up the BlueField's mode in its BMC."
            yield Finding("unread", "note", text)
        else:
            text = "The BlueField's mode is unknown without mlxconfig or mstconfig."
            yield Finding("unread", "note", text, install("mstflint"))
    if facts.is_root and lacks_switch:
        text = "Open vSwitch does not answer, and it is what forwards the card's traffic."
        yield Finding("ovs", "warning", text, check_bluefield.RESTART_OVS)
