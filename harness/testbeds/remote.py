"""From a card's nodes, and what a survey found on them, to a testbed."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from nictune.harness.doctor.facts import RDMA_MTUS_BYTES, Facts, rdma_mtu_bytes
from nictune.harness.nodes import Node, Port
from nictune.harness.ssh import node_variables
from nictune.harness.testbed import MAX_WORKERS, ROLES, Member, Rdma, Testbed
from nictune.harness.testbeds.inventory import Card

PCIE_METRICS = {
    "link_gts": "pcie_gts",
    "link_lanes": "pcie_lanes",
    "capable_gts": "pcie_capable_gts",
    "capable_lanes": "pcie_capable_lanes",
    "max_payload_bytes": "pcie_max_payload_bytes",
    "max_read_bytes": "pcie_max_read_bytes",
}

FactsByNode = Mapping[str, Facts]


def _place(node: Node, card: Card, facts: FactsByNode) -> tuple[list[int], int]:
    """Its workers' CPUs and its main thread's, near the NIC. Nodes on one computer take turns."""
    own = facts[node.name]
    near = own.nic_cpus or own.cpus
    if node.cpus:
        return list(node.cpus), next((cpu for cpu in near if cpu not in node.cpus), near[0])
    mates = [one for one in card.nodes if facts[one.name].machine_id == own.machine_id]
    turn = sorted(mates, key=lambda one: ROLES.index(one.role)).index(node)
    # The first CPU also takes most interrupts.
    dealt = near[1:] if len(near) > 2 * len(mates) else near
    share = dealt[turn % len(dealt) :: len(mates)]
    return list(dict.fromkeys(share + dealt))[: min(max(2, len(share)), MAX_WORKERS)], near[0]


def _port_to(node: Node, role: str) -> Port | None:
    return next((port for port in node.ports if role in port.peers), None)


def _nics(node: Node, card: Card) -> list[dict[str, Any]]:
    """Only ports that face one. Between other nodes, frames go over RDMA."""
    client = card.clients[0]
    servers = [one for one in card.nodes if one.role != "client"]
    facing = [
        (near, far, server)
        for server in servers
        if (near := _port_to(client, server.role)) and (far := _port_to(server, "client"))
    ]
    peers: dict[Port, list[str]] = {}
    for near, far, server in facing:
        if node is client:
            peers.setdefault(near, []).append(server.role)
        elif node is server:
            peers[far] = ["client"]
    # A flow finds its queue by the same hash at both ends, so all have equally many.
    queues = min((port.queues for near, far, _ in facing for port in (near, far)), default=1)
    return [
        port.model_dump(mode="json") | {"peers": own, "queues": queues}
        for port, own in peers.items()
    ]


def _devices(node: Node, card: Card, facts: Facts) -> dict[str, Any]:
    verbs = {
        "address": str(node.address),
        "gid_index": node.gid_index,
        "traffic_class": node.traffic_class,
    }
    devices = {
        "shares_memory": False,
        "verbs": verbs,
        "nics": _nics(node, card),
    }
    if card.soc and node.role != "client" and node.doca:
        # The soc's address is on a scalable function, but its engines are the card's.
        pci = node.doca_pci or (facts.pci if node.role == "host" else None)
        devices["doca"] = {"pci": pci} if pci else {}
    return devices


def _member(node: Node, card: Card, facts: FactsByNode) -> Member:
    number = card.clients.index(node) + 1 if node.role == "client" else 1
    cpus, engine_cpu = _place(node, card, facts)
    return Member(
        name=f"{node.role}{number}" if number > 1 else node.role,
        role=node.role,
        host=node.name,
        machine=facts[node.name].machine_id or node.name,
        cpus=cpus,
        engine_cpu=engine_cpu,
        devices=_devices(node, card, facts[node.name]),
        variables=node_variables(node, card.host),
        memory_bytes=facts[node.name].memory_available_bytes,
    )


def _lockable_bytes(facts: Facts) -> int:
    """A power of two, so that a resumed tune plans the same although free memory has moved."""
    limit = min(facts.memory_available_bytes // 2, facts.memlock_bytes or 2**32, 2**32)
    return 1 << max(limit.bit_length() - 1, 0)


def _links(card: Card, facts: FactsByNode) -> dict[tuple[str, str], dict[str, float]]:
    host = facts[card.host.name]
    pcie = {metric: getattr(host, name) for metric, name in PCIE_METRICS.items()}
    links = {("client-host", "pcie"): {name: value for name, value in pcie.items() if value}}
    if host.link_gbps:
        # The card's own port, since the clients' links add up.
        for role in {"host", "soc"} & {node.role for node in card.nodes}:
            links[f"client-{role}", "wire"] = {"line_rate_gbps": host.link_gbps}
    return dict(sorted(links.items()))


def fingerprint(card: Card, facts: FactsByNode) -> str:
    """Settings hold for this kind of card, in this mode, in this kind of server."""
    traits = [
        (f.architecture, f.cpu_model, f.rdma_driver, f.board, f.link_gbps, f.bluefield_generation)
        for f in (facts[node.name] for node in card.nodes if node.role != "client")
    ]
    driver = facts[card.host.name].rdma_driver or "rdma"
    return f"{driver}-{hashlib.sha256(json.dumps(traits).encode()).hexdigest()[:12]}"


def remote_testbed(card: Card, facts: FactsByNode) -> Testbed:
    own = [facts[node.name] for node in card.nodes]
    client = card.clients[0]
    address = f"[{client.address}]" if client.address.version == 6 else client.address
    members = [_member(node, card, facts) for node in card.nodes]
    rdma = Rdma(
        is_software=any(one.is_software for one in own),
        mtu_bytes=min(rdma_mtu_bytes(f.mtu_bytes or 0) for f in own) or RDMA_MTUS_BYTES[0],
        lockable_bytes=min(map(_lockable_bytes, own)),
        has_perftest=facts[client.name].has_perftest and facts[card.host.name].has_perftest,
    )
    return Testbed(
        name=card.name,
        source="software" if rdma.is_software else "hardware",
        fingerprint=fingerprint(card, facts),
        members=members,
        control=f"{address}:{client.control_port}",
        locks=sorted({member.machine for member in members}),
        rdma=rdma,
        links=_links(card, facts),
        link_gbps=facts[card.host.name].link_gbps,
    )
