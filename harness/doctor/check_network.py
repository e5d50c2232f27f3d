"""The way from a node's address to a usable RDMA port."""

from collections.abc import Iterator

from nictune.harness.doctor.facts import Facts
from nictune.harness.doctor.problem import Finding, install, listed, sudo, then
from nictune.harness.doctor.read_network import Gid
from nictune.harness.nodes import Node


def address(node: Node, facts: Facts) -> Finding | None:
    if facts.interface:
        return None
    if "ip" in facts.failed_tools:
        text = f"The ip command is missing or failed, so {node.address} could not be looked for."
        return Finding("address", "error", text, install("iproute2"))
    text = f"No interface has the address {node.address}"
    if offer := _other_addresses(facts):
        return Finding("address", "error", f"{text}; set nictune_address to {offer}.")
    capable = _rdma_interfaces(facts)
    if len(capable) != 1:
        where = f" ({', '.join(capable)})" if capable else ""
        return Finding("address", "error", f"{text}; add it to an RDMA interface{where}.")
    (interface,) = capable
    with_prefix = f"{node.address}/{24 if node.address.version == 4 else 64}"
    fix = sudo("ip", "address", "add", with_prefix, "dev", interface)
    return Finding("address", "error", f"{text}, and the RDMA interface {interface} has none.", fix)


def _rdma_interfaces(facts: Facts) -> list[str]:
    """A switch's ports have GIDs too, but serve only where there is nothing else."""
    names = {gid.interface for gid in facts.other_gids}
    return sorted(names - {each.interface for each in facts.representors} or names)


def _other_addresses(facts: Facts) -> str:
    gids = [gid for gid in facts.other_gids if not gid.ip.is_link_local]
    return " or ".join(dict.fromkeys(f"{gid.ip} ({gid.interface})" for gid in gids))


def rdma_device(node: Node, facts: Facts) -> Finding | None:
    if facts.rdma_device:
        return None
    text = f"{facts.interface}, which has {node.address}, has no RDMA device"
    is_mlx5 = any((each.driver or "").startswith("mlx5_core") for each in facts.stack)
    if is_mlx5 and not facts.has_mlx5_ib:
        text += " because mlx5_ib is not loaded."
        return Finding("rdma-device", "error", text, sudo("modprobe", "mlx5_ib"))
    if is_mlx5:
        text += " although mlx5_ib is loaded, so RoCE is probably turned off."
        return Finding("rdma-device", "error", text, _enable_roce(facts))
    if offer := _other_addresses(facts):
        return Finding("rdma-device", "error", f"{text}; set nictune_address to {offer}.")
    if capable := " or ".join(_rdma_interfaces(facts)):
        text += f"; give {capable} an address, and set nictune_address to it."
        return Finding("rdma-device", "error", text)
    name = f"rxe_{facts.interface}"
    fix = sudo("rdma", "link", "add", name, "type", "rxe", "netdev", facts.interface)
    text += "; load its NIC's RDMA driver, or measure Soft-RoCE instead."
    return Finding("rdma-device", "error", text, then(sudo("modprobe", "rdma_rxe"), fix))


def _enable_roce(facts: Facts) -> str:
    lowest = facts.stack[-1]
    device = f"{'pci' if lowest.sfnum is None else 'auxiliary'}/{lowest.function}"
    setting = ("name", "enable_roce", "value", "true", "cmode", "driverinit")
    return then(
        sudo("devlink", "dev", "param", "set", device, *setting),
        sudo("devlink", "dev", "reload", device),
    )


def link_state(facts: Facts) -> Finding | None:
    port = f"Port {facts.rdma_port} of {facts.rdma_device}"
    down = [each.name for each in reversed(facts.stack) if each.is_up is False]
    has_carrier = facts.stack[0].has_carrier
    # A bond works with a member down.
    if down and not has_carrier:
        fix = then(*(sudo("ip", "link", "set", "dev", name, "up") for name in down))
        verb = "is" if len(down) == 1 else "are"
        return Finding("link", "error", f"{listed(down)} {verb} switched off.", fix)
    if facts.transport == "InfiniBand" and facts.rdma_state in ("INIT", "ARMED"):
        text = f"{port} is in state {facts.rdma_state}: no subnet manager has configured it."
        return Finding("link", "error", text, sudo("systemctl", "start", "opensm"))
    advice = "check the cable and the port at its other end"
    if facts.bluefield_generation:
        advice += ", and that the card's Arm side has booted and its representors are up"
    if has_carrier is False:
        return Finding("link", "error", f"{facts.interface} has no carrier; {advice}.")
    if facts.rdma_state and not facts.rdma_state.startswith("ACTIVE"):
        return Finding("link", "error", f"{port} is in state {facts.rdma_state}; {advice}.")
    return None


def link_speed(node: Node, facts: Facts) -> Iterator[Finding]:
    for member in facts.stack[1:]:
        text = f"{facts.interface} runs without its member {member.name}, which"
        if member.is_up is False:
            fix = sudo("ip", "link", "set", "dev", member.name, "up")
            yield Finding("link", "warning", f"{text} is switched off.", fix)
        elif member.has_carrier is False:
            yield Finding("link", "warning", f"{text} has no carrier; check its cable.")
    gbps, capable_gbps = facts.link_gbps, facts.link_capable_gbps
    # A soc's function has no link of its own, and its host tells of the card's.
    if gbps and capable_gbps and gbps < capable_gbps and node.role != "soc":
        lowest = facts.stack[-1].name
        text = (
            f"{lowest} runs at {gbps:g} Gb/s, and could reach {capable_gbps:g} if the cable and "
            "the other end allow it."
        )
        yield Finding("link-speed", "note", text, sudo("ethtool", "-s", lowest, "autoneg", "on"))


def verbs(facts: Facts) -> Finding | None:
    if not facts.verbs_file:
        text = (
            f"{facts.rdma_device} has no file in /dev/infiniband: ib_uverbs is not loaded, or a "
            "container hides it."
        )
        return Finding("verbs", "error", text, sudo("modprobe", "ib_uverbs"))
    if not facts.is_verbs_usable:
        text = f"{facts.user or 'This user'} may not open {facts.verbs_file}."
        return Finding("verbs", "error", text, sudo("chmod", "a+rw", facts.verbs_file))
    return None


def gid(node: Node, facts: Facts) -> Finding | None:
    # Only RoCE derives GIDs from IP addresses.
    if facts.transport != "RoCE":
        return None
    own = [gid for gid in facts.gids if (gid.ip, gid.interface) == (node.address, facts.interface)]
    right = [gid.index for gid in own if gid.is_v2]
    if not right:
        return _no_gid(node, facts, own)
    if node.gid_index is None or node.gid_index in right:
        return None
    chosen = next((gid for gid in facts.gids if gid.index == node.gid_index), None)
    if chosen is None:
        fault = "is empty"
    elif chosen in own:
        fault = "is RoCE v1"
    else:
        fault = f"belongs to {chosen.ip} on {chosen.interface}"
    text = (
        f"GID {node.gid_index} of {facts.rdma_device} {fault}; remove nictune_gid_index or set it "
        f"to {right[0]}, the RoCE v2 GID of {node.address}."
    )
    return Finding("gid", "error", text)


def _no_gid(node: Node, facts: Facts, own: list[Gid]) -> Finding:
    device = facts.rdma_device
    if own:
        text = f"{device} offers only RoCE v1 for {node.address}; use a NIC that has RoCE v2."
        return Finding("gid", "error", text)
    if not facts.gids and facts.rdma_driver == "mlx5_core":
        text = f"{device} has no GIDs at all, so RoCE is turned off."
        return Finding("gid", "error", text, _enable_roce(facts))
    text = f"{device} has no GID for {node.address}, which the kernel makes when it is added"
    bits = next((each.prefix_bits for each in facts.addresses if each.ip == node.address), None)
    if bits is None:
        return Finding("gid", "error", f"{text}; remove the address and add it again.")
    where = (f"{node.address}/{bits}", "dev", facts.interface)
    fix = then(sudo("ip", "address", "del", *where), sudo("ip", "address", "add", *where))
    return Finding("gid", "error", f"{text}.", fix)
