"""What nodes must agree on."""

from collections.abc import Iterator, Sequence

from nictune.harness.doctor.facts import Facts, rdma_mtu_bytes
from nictune.harness.doctor.problem import Finding, Problem, sudo, then
from nictune.harness.nodes import Node

Surveyed = Sequence[tuple[Node, Facts]]
# Every card has the second on its side of the rshim link, and expects the first of its host.
RSHIM_HOST = "192.168.100.1/30"
RSHIM_SOC = "192.168.100.2"


def with_role(nodes: Surveyed, role: str) -> Surveyed:
    return [(node, facts) for node, facts in nodes if node.role == role]


def soc_is_host(nodes: Surveyed) -> list[Problem]:
    return [
        _mistaken_soc(soc, host, of_host)
        for soc, of_soc in with_role(nodes, "soc")
        for host, of_host in with_role(nodes, "host")
        if of_soc.machine_id
        and of_soc.machine_id == of_host.machine_id
        and not (of_soc.is_software or of_host.is_software)
    ]


def _mistaken_soc(soc: Node, host: Node, facts: Facts) -> Problem:
    text = f"Logging in to {soc.name} reaches {host.name}, not the card"
    taken = next((each for each in facts.addresses if str(each.ip) == RSHIM_SOC), None)
    if taken is None:
        text += "; set its ansible_host to the address of the card's Arm side."
        return Finding("identity", "error", text).on(soc.name)
    text += f", because {taken.interface} has the card's address {RSHIM_SOC}."
    fix = then(
        sudo("ip", "address", "del", f"{RSHIM_SOC}/{taken.prefix_bits}", "dev", taken.interface),
        sudo("ip", "address", "replace", RSHIM_HOST, "dev", taken.interface),
    )
    return Finding("identity", "error", text, fix).on(host.name)


def between(nodes: Surveyed) -> Iterator[Problem]:
    yield from _addresses(nodes)
    reachable = [(node, facts) for node, facts in nodes if facts.rdma_device]
    unlike = list(_transports(reachable))
    yield from unlike
    if not unlike:
        yield from _mtus(reachable)
        yield from _speeds(reachable)


def _addresses(nodes: Surveyed) -> Iterator[Problem]:
    owners: dict[object, str] = {}
    for node, _ in nodes:
        for address in dict.fromkeys([node.address, *(port.address for port in node.ports)]):
            if (owner := owners.setdefault(address, node.name)) != node.name:
                text = f"{address} is also an address of {owner}; give each node its own."
                yield Finding("address", "error", text).on(node.name)
    for host, _ in with_role(nodes, "host"):
        for node, _ in nodes:
            if node.address.version != host.address.version:
                text = (
                    f"{node.address} cannot reach {host.address} of {host.name}; give both an "
                    "address of the same IP version."
                )
                yield Finding("address", "error", text).on(node.name)


def _transports(nodes: Surveyed) -> Iterator[Problem]:
    for host, of_host in with_role(nodes, "host"):
        for node, facts in nodes:
            if not (facts.transport and of_host.transport) or facts.transport == of_host.transport:
                continue
            text = (
                f"{facts.rdma_device} speaks {facts.transport} and {host.name} speaks "
                f"{of_host.transport}; use ports of one kind (on a ConnectX, mlxconfig's "
                "LINK_TYPE_P1 chooses)."
            )
            yield Finding("transport", "error", text).on(node.name)


def _mtus(nodes: Surveyed) -> Iterator[Problem]:
    # InfiniBand's MTU comes from the subnet manager, whatever IPoIB's is.
    mtus = {n.name: f.mtu_bytes for n, f in nodes if f.mtu_bytes and f.transport != "InfiniBand"}
    widest = max(mtus, key=mtus.__getitem__, default="")
    for node, facts in nodes:
        if node.name not in mtus or mtus[node.name] == mtus[widest]:
            continue
        own, target = mtus[node.name], mtus[widest]
        text = f"The MTU of {facts.interface} is {own} and that of {widest} is {target}"
        narrow = [each for each in reversed(facts.stack) if (each.mtu_bytes or 0) < target]
        fix = then(*(set_mtu(each.name, target) for each in narrow))
        if rdma_mtu_bytes(own) == rdma_mtu_bytes(target):
            yield Finding("mtu", "note", f"{text}, which RDMA treats alike.", fix).on(node.name)
        else:
            text += (
                f", so RDMA packets carry {rdma_mtu_bytes(own)} bytes instead of "
                f"{rdma_mtu_bytes(target)}; any switch between them must allow {target} too."
            )
            yield Finding("mtu", "warning", text, fix).on(node.name)


def set_mtu(interface: str, mtu_bytes: int) -> str:
    return sudo("ip", "link", "set", "dev", interface, "mtu", mtu_bytes)


def _speeds(nodes: Surveyed) -> Iterator[Problem]:
    clients = {node.name: facts.link_gbps or 0 for node, facts in with_role(nodes, "client")}
    if not clients or not all(clients.values()):
        return
    total_gbps, fastest_gbps = sum(clients.values()), max(clients.values())
    for host, facts in with_role(nodes, "host"):
        gbps = facts.link_gbps
        if gbps and total_gbps < gbps:
            text = (
                f"The clients' links carry {total_gbps:g} Gb/s and that of {host.name} {gbps:g}, "
                "so peaks will be the clients'; speed up this link or add a client."
            )
            slowest = min(clients, key=clients.__getitem__)
            yield Finding("speed-mismatch", "warning", text).on(slowest)
        elif gbps and gbps < fastest_gbps:
            text = (
                f"{facts.interface} runs at {gbps:g} Gb/s and a client at {fastest_gbps:g}, so "
                "bursts may be dropped; match the speeds or turn on flow control in the switch."
            )
            yield Finding("speed-mismatch", "warning", text).on(host.name)
