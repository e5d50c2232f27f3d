"""A testbed that is ready to measure on: its nodes, their CPUs and devices, and its limits."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROLES = ("client", "soc", "host")
MAX_WORKERS = 16
ENGINE = "engine"  # the thread of a software device, as one more poller


@dataclass(frozen=True)
class Member:
    """A node, under the name by which the C programs know it."""

    name: str  # its role, and for a further one also a number from 2
    role: str
    host: str  # its name in Ansible
    machine: str  # the same for members on one computer
    cpus: Sequence[int]  # of its workers, in order
    engine_cpu: int
    # The rest of its description (docs/architecture.md), in which @RUN_DIR@ and @JOB@ may stand.
    devices: Mapping[str, Any]
    variables: Mapping[str, Any]  # for Ansible
    memory_bytes: int = 0  # that apps may ask for

    @property
    def address(self) -> str:
        """For other servers, as it stands before a port."""
        address = self.devices.get("verbs", {}).get("address", "127.0.0.1")
        return f"[{address}]" if ":" in address else str(address)


@dataclass(frozen=True)
class Rdma:
    """What the nodes' RDMA devices leave room for."""

    is_software: bool
    mtu_bytes: int
    lockable_bytes: int  # on the node that has least
    has_perftest: bool


@dataclass(frozen=True)
class Testbed:
    name: str
    source: str
    fingerprint: str
    members: Sequence[Member]  # in the order in which they prepare
    control: str  # the coordinator's address, with the same placeholders
    locks: Sequence[str]  # what a measurement here must have to itself
    rdma: Rdma | None = None  # None: the nodes share memory instead
    # By path and kind of link, the facts that the nodes state.
    links: Mapping[tuple[str, str], Mapping[str, float]] = field(default_factory=dict)
    simulated_card: Mapping[str, Any] | None = None  # for the simulator alone
    link_gbps: float | None = None  # of the card's port, as its label says

    __test__ = False  # not a test case, whatever its name suggests to pytest

    def member(self, name: str) -> Member:
        return next(member for member in self.members if member.name == name)

    @property
    def has_soc(self) -> bool:
        return any(member.role == "soc" for member in self.members)

    @property
    def is_here(self) -> bool:
        """Its programs run on this computer."""
        return bool(self.simulated_card) or not self.rdma

    @property
    def clients(self) -> list[Member]:
        return [member for member in self.members if member.role == "client"]

    @property
    def paths(self) -> tuple[str, ...]:
        return ("client-host", *("client-soc", "host-soc", "soc-host") * self.has_soc)

    def cores(self, *roles: str) -> int:
        """The workers that every node in these roles can have."""
        return min(len(member.cpus) for member in self.members if member.role in roles)

    def queues_to(self, role: str) -> int:
        """From the client. On a real port each thread needs a queue that its flow is steered to."""
        nics = self.member(role).devices.get("nics", [])
        steered = [nic["queues"] if nic["rss"] and not nic["interface"] else 1 for nic in nics]
        return min([self.cores("client", role), *steered])

    def shares_cores(self, pollers: Mapping[str, int]) -> bool:
        """Whether any CPU gets two, with this many pollers for each member and for the ENGINE."""
        used = Counter(
            (member.machine, cpu)
            for member in self.members
            for cpu in member.cpus[: pollers.get(member.name, 0)]
        )
        if pollers.get(ENGINE) and not self.rdma:
            soc = self.member("soc")
            used[soc.machine, soc.engine_cpu] += 1
        return max(used.values(), default=0) > 1

    def node(self, name: str, run_dir: Path) -> dict[str, Any]:
        """What the C program on that node needs to know."""
        member = self.member(name)
        description = {
            "role": member.role,
            "name": name,
            "index": [one for one in self.members if one.role == member.role].index(member),
            "address": member.address,
            "members": [one.name for one in self.members],
            "cpus": list(member.cpus),
            "engine_cpu": member.engine_cpu,
            "run_dir": "@RUN_DIR@",
            "control": self.control,
            **member.devices,
        }
        return dict(json.loads(json.dumps(description).replace("@RUN_DIR@", str(run_dir))))
