"""A BlueField's mode, its scalable functions, and the switch that joins them to wire and host."""

import itertools
from collections.abc import Iterator

from nictune.harness.doctor.check_peers import Surveyed, set_mtu, with_role
from nictune.harness.doctor.facts import Facts, rdma_mtu_bytes
from nictune.harness.doctor.problem import Finding, Problem, sudo, then
from nictune.harness.doctor.read_bluefield import Representor
from nictune.harness.nodes import Node

RESTART_OVS = sudo("systemctl", "restart", "openvswitch-switch")
DPU_MODE = {
    "MODEL": 1,
    "PAGE_SUPPLIER": 0,
    "ESWITCH_MANAGER": 0,
    "IB_VPORT0": 0,
    "OFFLOAD_ENGINE": 0,
}


def card(nodes: Surveyed, has_soc: bool) -> Iterator[Problem]:
    # Both sides can read the mode, and one report is enough.
    sides = [*with_role(nodes, "host"), *with_role(nodes, "soc")]
    for node, facts in [side for side in sides if side[1].bluefield_mode][:1]:
        yield from (found.on(node.name) for found in _mode(facts, has_soc))
    mtu_bytes = min((facts.mtu_bytes for _, facts in nodes if facts.mtu_bytes), default=0)
    for node, facts in with_role(nodes, "soc"):
        if facts.bluefield_mode == "dpu" and facts.transport == "RoCE":
            yield from (found.on(node.name) for found in _switch(facts, mtu_bytes))


def _mode(facts: Facts, has_soc: bool) -> Iterator[Finding]:
    later = "DPU mode takes effect after a power cycle"
    if facts.bluefield_mode == "nic":
        text = f"The BlueField is in NIC mode, where its Arm side cannot be used; {later}."
        yield Finding("mode", "error" if has_soc else "note", text, _to_dpu_mode(facts))
    elif facts.bluefield_mode == "separated":
        text = (
            "The BlueField is in separated-host mode, where DMA cannot reach the host's memory; "
            f"{later}."
        )
        yield Finding("mode", "warning" if has_soc else "note", text, _to_dpu_mode(facts))
    elif not has_soc:
        text = "The BlueField is in DPU mode; add its Arm side as a soc to measure that too."
        yield Finding("mode", "note", text)


def _to_dpu_mode(facts: Facts) -> str:
    """Which settings make a mode differs between cards, so undo just those that this one has."""
    changes = [
        f"INTERNAL_CPU_{name}={value}"
        for name, value in DPU_MODE.items()
        if facts.mode_settings.get(name, value) != value
    ]
    return sudo(facts.mode_tool or "mlxconfig", "-d", facts.pci, "set", *changes)


def scalable_function(node: Node, facts: Facts) -> Finding | None:
    is_switch_port = any(
        each.name == r.interface for each in facts.stack for r in facts.representors
    )
    if node.role != "soc" or facts.bluefield_mode != "dpu" or not is_switch_port:
        return None
    text = (
        f"{node.address} is on {facts.interface}, a port of the card's switch, and RDMA needs a "
        "scalable function"
    )
    targets = [each.interface for each in facts.scalable_functions if each.interface]
    if not targets:
        text += "; create one, and move the address to it."
        return Finding("scalable-function", "error", text, create_function(facts))
    bits = next((each.prefix_bits for each in facts.addresses if each.ip == node.address), 24)
    fix = then(
        sudo("ip", "address", "del", f"{node.address}/{bits}", "dev", facts.interface),
        sudo("ip", "address", "add", f"{node.address}/{bits}", "dev", targets[0]),
        sudo("ip", "link", "set", "dev", targets[0], "up"),
    )
    return Finding("scalable-function", "error", f"{text} such as {targets[0]}.", fix)


def create_function(facts: Facts) -> str:
    if facts.bluefield_mode != "dpu":
        return ""
    taken = {each.sfnum for each in facts.scalable_functions}
    sfnum = next(number for number in itertools.count() if number not in taken)
    return sudo("mlnx-sf", "--action", "create", "--device", facts.pci, "--sfnum", sfnum)


def _switch(facts: Facts, mtu_bytes: int) -> Iterator[Finding]:
    if facts.ovs_offload is False and any(each.bridge for each in facts.representors):
        text = "Open vSwitch's hardware offload is off, so the Arm cores forward every packet."
        enable = sudo("ovs-vsctl", "set", "Open_vSwitch", ".", "other_config:hw-offload=true")
        yield Finding("ovs", "warning", text, then(enable, RESTART_OVS))
    ports = _ports_on_path(facts)
    bridge = next((port.bridge for port in ports if port.bridge), None)
    for port in ports:
        name = f"The switch port {port.interface}"
        if port.is_up is False:
            fix = sudo("ip", "link", "set", "dev", port.interface, "up")
            yield Finding("switch", "error", f"{name} is switched off.", fix)
        # An uplink may be in a bridge through its bond.
        if bridge and not port.bridge and port.port.startswith("pf"):
            fix = sudo("ovs-vsctl", "add-port", bridge, port.interface)
            yield Finding("switch", "error", f"{name} is in no bridge, so it is cut off.", fix)
        if port.mtu_bytes and rdma_mtu_bytes(port.mtu_bytes) < rdma_mtu_bytes(mtu_bytes):
            text = f"{name} has an MTU of {port.mtu_bytes}, and the nodes use {mtu_bytes}."
            yield Finding("mtu", "warning", text, set_mtu(port.interface, mtu_bytes))


def _ports_on_path(facts: Facts) -> list[Representor]:
    """Those of the wire, the host and the soc's own function."""
    sfnum = facts.stack[-1].sfnum if facts.stack else None
    if sfnum is None or not facts.pci:
        return []
    pf = facts.pci[-1]
    names = (f"p{pf}", f"pf{pf}", f"pf{pf}sf{sfnum}")
    return [port for name in names for port in facts.representors if port.port == name]
