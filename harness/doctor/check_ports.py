"""The packet ports that an inventory names."""

from collections.abc import Iterator

from nictune.harness.doctor.check_bluefield import create_function
from nictune.harness.doctor.facts import Facts
from nictune.harness.doctor.problem import Finding, listed, sudo, then, write
from nictune.harness.doctor.read_network import PacketPort
from nictune.harness.nodes import Node, Port

MELLANOX = "0x15b3"
USER_DRIVERS = ("vfio-pci", "igb_uio", "uio_pci_generic")


def packet_ports(node: Node, facts: Facts) -> Iterator[Finding]:
    for port in node.ports:
        found = facts.packet_ports.get(port.device)
        if found is None:
            continue
        if not found.exists:
            yield _absent(port, facts)
        elif not port.interface and port.device in [each.function for each in facts.stack]:
            yield _shared(node, port, facts)
        elif found.is_up is False:
            fix = sudo("ip", "link", "set", "dev", port.device, "up")
            yield Finding("port", "error", f"The packet port {port.device} is switched off.", fix)
        elif port.pci:
            yield from _driver(port.pci, found)
    yield from _privilege(node, facts)


def _absent(port: Port, facts: Facts) -> Finding:
    text = f"The packet port {port.device} does not exist"
    if port.function:
        taken = [each.function for each in facts.stack]
        spare = [each.name for each in facts.scalable_functions if each.name not in taken]
        if spare:
            return Finding("port", "error", f"{text}; name {' or '.join(spare)} in nictune_ports.")
        if fix := create_function(facts):
            text += "; create a scalable function, and name it in nictune_ports."
            return Finding("port", "error", text, fix)
    return Finding("port", "error", f"{text}; correct nictune_ports.")


def _shared(node: Node, port: Port, facts: Facts) -> Finding:
    text = (
        f"The packet port {port.device} also carries {node.address}, so DPDK would take the "
        "kernel's traffic and with it the control connection; name another function in "
        "nictune_ports."
    )
    fix = ""
    if port.function and len(facts.scalable_functions) == 1:
        fix = create_function(facts)
    elif port.pci and facts.virtual_functions == 0:
        fix = write(1, f"/sys/bus/pci/devices/{port.pci}/sriov_numvfs")
    return Finding("port", "error", text, fix)


def _driver(pci: str, found: PacketPort) -> Iterator[Finding]:
    """DPDK drives NVIDIA's NICs through their kernel driver, and others in place of it."""
    text = f"The packet port {pci} is bound to {found.driver or 'no driver'}, and DPDK needs"
    if found.vendor == MELLANOX:
        if found.driver not in ("mlx5_core", "mlx4_core"):
            fix = sudo("dpdk-devbind.py", "--bind=mlx5_core", pci)
            yield Finding("port", "error", f"{text} mlx5_core.", fix)
    elif found.driver not in USER_DRIVERS:
        fix = then(sudo("modprobe", "vfio-pci"), sudo("dpdk-devbind.py", "--bind=vfio-pci", pci))
        yield Finding("port", "error", f"{text} vfio-pci.", fix)


def _privilege(node: Node, facts: Facts) -> Iterator[Finding]:
    # An interface needs only a raw socket.
    refused = [
        port.device
        for port in node.ports
        if not (facts.has_raw_sockets if port.interface else facts.is_root)
    ]
    if refused:
        advice = "give it CAP_NET_RAW" if facts.is_root else "set ansible_become: true"
        text = f"A process of {facts.user or 'this user'} may not open {listed(refused)}; {advice}."
        yield Finding("port", "error", text)
