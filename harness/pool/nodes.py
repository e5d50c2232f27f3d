"""From a pool's file to its nodes: processes here, or the socs of an inventory."""

import os
from pathlib import Path
from typing import Any

from nictune.harness import folder
from nictune.harness.apps.run import runtime_form
from nictune.harness.doctor.checkup import insist_on_health
from nictune.harness.errors import InputError
from nictune.harness.files import read_document
from nictune.harness.pool.file import CardEntry, PoolFile, beside
from nictune.harness.pool.state import ENTRY, CardState, Node, PoolState, Settings
from nictune.harness.ssh import node_variables
from nictune.harness.testbed import Member, Testbed
from nictune.harness.testbeds import local
from nictune.harness.testbeds.choice import choose
from nictune.models.settings import Tuning

ENTRY_SHARE = 1 / 3  # of the CPUs, where they are too few


def _describe(member: Member, role: str, cpus: list[int]) -> dict[str, Any]:
    """It has no packet ports. Software engines run on the calling core."""
    kept = {name: member.devices[name] for name in ("eal", "doca") if name in member.devices}
    if role == "soc" and "verbs" in member.devices:
        kept["verbs"] = member.devices["verbs"] | {"is_optional": True}
    own = {"role": role, "address": member.address, "cpus": cpus, "engine_cpu": member.engine_cpu}
    return own | kept | {"shares_memory": False}


def _tuning(entry: CardEntry, card: CardState, testbed: Testbed, file: Path) -> str | None:
    if not entry.tuned:
        return None
    if card.tuned_on != testbed.fingerprint:
        raise InputError(
            f"{file}: {entry.tuned} was tuned on {card.tuned_on}, and {card.name} is "
            f"{testbed.fingerprint}"
        )
    return runtime_form(read_document(beside(entry.tuned, file) / folder.TUNING, Tuning))


def _local_state(pool: PoolFile, file: Path, state: PoolState) -> None:
    testbed, cpus = local.local_testbed(), sorted(os.sched_getaffinity(0))
    member, dealt = testbed.member("soc"), 1
    for card in state.cards:
        own = [cpus[(dealt + core) % len(cpus)] for core in range(card.cores)]
        dealt += card.cores
        tuning = _tuning(pool.cards[card.name], card, testbed, file)
        description = _describe(member, "soc", own)
        state.nodes.append(
            Node(name=card.name, host=card.name, description=description, tuning=tuning)
        )
    state.nodes.append(
        Node(name=ENTRY, host=ENTRY, description=_describe(member, "client", cpus[:1]))
    )
    if dealt > len(cpus):
        state.entry_share = min(1, ENTRY_SHARE * len(cpus))
        state.core_share = min(1, (len(cpus) - state.entry_share) / (dealt - 1))


def _remote_state(pool: PoolFile, file: Path, state: PoolState, installs: bool) -> None:
    choices = [choose(state.testbed, card.name) for card in state.cards]
    if lacking := [one.name for one in choices if not one.card().soc]:
        raise InputError(f"a pool runs on socs, and {lacking[0]} has none")
    testbeds = [one.ready(insist_on_health(one, False, installs)) for one in choices]
    for card, testbed in zip(state.cards, testbeds, strict=True):
        soc = testbed.member("soc")
        if card.cores > len(soc.cpus):
            raise InputError(f"{file}: {card.name} has only {len(soc.cpus)} cores for workers")
        tuning = _tuning(pool.cards[card.name], card, testbed, file)
        description = _describe(soc, "soc", list(soc.cpus[: card.cores]))
        state.nodes.append(
            Node(name=card.name, host=soc.host, description=description, tuning=tuning)
        )
    client = testbeds[0].member("client")
    description = _describe(client, "client", list(client.cpus[:1]))
    state.nodes.append(Node(name=ENTRY, host=client.host, description=description))
    state.source = "hardware" if all(one.source == "hardware" for one in testbeds) else "software"


def new_state(pool: PoolFile, file: Path, installs: bool) -> PoolState:
    """Its nodes have no agents yet."""
    is_local = pool.testbed == local.NAME
    inventory = beside(Path(pool.testbed), file).absolute()
    if not is_local and not inventory.is_file():
        raise InputError(f"{file}: a pool's testbed is local or an inventory, not {pool.testbed}")
    if ENTRY in pool.cards:
        raise InputError(f"{file}: `{ENTRY}` is the name of the node where traffic enters")
    state = PoolState(
        testbed=local.NAME if is_local else str(inventory),
        source="software",
        settings=Settings(**{name: getattr(pool, name) for name in Settings.model_fields}),
        cards=[entry.capacities(name, file) for name, entry in pool.cards.items()],
        nodes=[],
    )
    if is_local:
        _local_state(pool, file, state)
    else:
        _remote_state(pool, file, state, installs)
    return state


def variables_of(state: PoolState, node: Node) -> dict[str, Any]:
    """For Ansible. They may hold passwords, so they stay in the inventory."""
    if state.testbed == local.NAME:
        return dict(local.local_testbed().member("soc").variables)
    card = choose(state.testbed, state.cards[0].name if node.name == ENTRY else node.name).card()
    if not (found := next((one for one in card.nodes if one.name == node.host), None)):
        raise InputError(f"{state.testbed} no longer has {node.host}")
    return node_variables(found, card.host)
