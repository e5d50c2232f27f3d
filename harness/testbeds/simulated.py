"""A simulated card as a testbed. The sweeps learn only what a survey of real nodes would tell."""

from nictune.harness.sim.cards import SimulatedCard
from nictune.harness.testbed import MAX_WORKERS, Member, Rdma, Testbed
from nictune.harness.testbeds.local import memory_here_bytes

PREFIX = "sim:"
LOCKABLE_BYTES = 2**32


def simulated_testbed(card: SimulatedCard, max_cores: int = MAX_WORKERS) -> Testbed:
    hardware = card.hardware
    sides = {"host": hardware.host, "soc": hardware.soc, "client": hardware.clients}
    names = [(role, role) for role, side in sides.items() if side]
    names += [(f"client{n}", "client") for n in range(2, hardware.clients.count + 1)]
    cores = {role: min(side.cores, max_cores) for role, side in sides.items() if side}
    memory = {role: (side.memory_gib or 0) << 30 for role, side in sides.items() if side}
    members = [
        Member(
            name,
            role,
            name,
            name,
            range(cores[role]),
            0,
            {},
            {},
            memory[role] or memory_here_bytes(),
        )
        for name, role in names
    ]
    return Testbed(
        name=f"{PREFIX}{card.name}",
        source="simulated",
        fingerprint=card.fingerprint,
        members=members,
        control="control",
        locks=[],
        rdma=Rdma(False, hardware.network.mtu_bytes, LOCKABLE_BYTES, has_perftest=False),
        simulated_card=hardware.model_dump(),
        link_gbps=hardware.network.gbps,
    )
