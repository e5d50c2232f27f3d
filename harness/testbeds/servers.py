"""Testbeds for an app of several servers. With one card, all are processes on its two machines."""

from collections.abc import Sequence
from dataclasses import replace

from nictune.harness.testbed import Member, Testbed

SERVER_ROLES = ("host", "soc")


def _beside(member: Member, number: int, is_simulated: bool) -> Member:
    """Another process on that machine, without the packet ports, which serve only one."""
    vdevs = [one for one in member.devices.get("vdevs", []) if not one.startswith("net_")]
    devices = {**member.devices, "nics": [], "ports": {}, "vdevs": vdevs}
    # Ansible has one process for each name. It connects to the name unless it has an address.
    variables = {"ansible_host": member.host, **member.variables}
    turn = number % len(member.cpus)
    return replace(
        member,
        host=f"{member.host}-{number + 1}",
        machine=f"{member.machine}{number + 1}" if is_simulated else member.machine,
        cpus=[*member.cpus[turn:], *member.cpus[:turn]],
        devices=devices,
        variables=variables,
    )


def _members(cards: Sequence[Testbed], number: int, roles: Sequence[str]) -> list[Member]:
    card = cards[number % len(cards)]
    own = [member for member in card.members if member.name in roles]
    if number < len(cards):
        return own
    return [_beside(member, number, bool(card.simulated_card)) for member in own]


def with_servers(cards: Sequence[Testbed], count: int) -> Testbed:
    """For one job, with the first card's clients. Further members are host2 and so on."""
    first = cards[0]
    further = [
        replace(member, name=f"{member.role}{number + 1}")
        for number in range(1, count)
        for member in _members(cards, number, SERVER_ROLES)
    ]
    servers = [member for member in first.members if member.role != "client"]
    locks = sorted({lock for card in cards for lock in card.locks})
    return replace(first, members=[*servers, *further, *first.clients], locks=locks)


def servers_apart(cards: Sequence[Testbed], count: int) -> list[Testbed]:
    """For a job each, without packet ports. Cards may share a client, so control ports differ."""
    testbeds = []
    for number in range(count):
        card = cards[number % len(cards)]
        members = [
            _beside(member, 0, False)
            for member in _members(cards, number, (*SERVER_ROLES, "client"))
        ]
        host, _, port = card.control.rpartition(":")
        control = f"{host}:{int(port) + number}" if card.rdma else card.control
        testbeds.append(replace(card, members=members, control=control))
    return testbeds
