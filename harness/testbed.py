"""Testbeds: three roles, as an Ansible inventory."""

import hashlib
import json
import os
import platform
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nictune.harness.errors import InputError
from nictune.harness.paths import cache_dir

ROLES = ("client", "soc", "host")
MAX_CORES = 8
ENGINE = "engine"  # the thread of a software device, as one more poller
# Debian builds DPDK's ISA-L driver for x86 alone.
COMPRESSOR = "compress_isal" if platform.machine() == "x86_64" else "compress_zlib"


@dataclass(frozen=True)
class Testbed:
    name: str
    source: str
    cpus: Mapping[str, list[int]]  # of each role's workers in order, and of the ENGINE
    fingerprint: str

    __test__ = False  # not a test case, whatever its name suggests to pytest

    @property
    def cores(self) -> int:
        return len(self.cpus["soc"])

    def shares_cores(self, pollers: Mapping[str, int]) -> bool:
        """Whether any CPU gets two, with this many pollers for each role."""
        used = Counter(cpu for role, count in pollers.items() for cpu in self.cpus[role][:count])
        return max(used.values()) > 1

    def node(self, role: str, run_dir: Path) -> dict[str, Any]:
        """What the C program on that node needs to know."""
        peers = ("soc", "host") if role == "client" else ("client",)
        links = [peer if role == "client" else role for peer in peers]
        side = "server" if role == "client" else "client"
        memifs = [
            f"net_memif_{link},role={side},socket={run_dir}/@JOB@-{link},socket-abstract=no"
            for link in links
        ]
        engines = ["dma_skeleton,lcore=0", "crypto_openssl", COMPRESSOR]
        return {
            "role": role,
            "name": role,
            "index": 0,
            "members": ["host", "soc", "client"],
            "cpus": self.cpus[role],
            "engine_cpu": self.cpus[ENGINE][0],
            "eal": ["--no-huge", "-m", "384"],
            "vdevs": memifs + (engines if role == "soc" else []),
            "ports": {peer: f"net_memif_{link}" for peer, link in zip(peers, links, strict=True)},
            "regex_thread": role == "soc",
        }

    def inventory(self, run_dir: Path, journal_dir: Path) -> dict[str, Any]:
        common = {
            "ansible_connection": "local",
            "ansible_python_interpreter": os.path.realpath(sys.executable),
            "nictune_machine": "local",
            "nictune_home": str(cache_dir() / "builds"),
            "nictune_run_dir": str(run_dir),
            "nictune_journal_dir": str(journal_dir),
            "nictune_control": f"{run_dir}/control",
        }
        return {
            role: {"hosts": {f"local-{role}": {**common, "nictune_node": self.node(role, run_dir)}}}
            for role in ROLES
        }


def place_pollers(cpus: list[int]) -> dict[str, list[int]]:
    """Deal CPUs out to the roles. When they run short, the soc shares last, since it is tuned."""
    dealt = cpus[:-1] if len(cpus) > len(ROLES) else cpus
    cores = min(len(dealt), max(2, len(dealt) // len(ROLES)), MAX_CORES)
    placed: dict[str, list[int]] = {}
    for first, role in enumerate(ROLES):
        preferred = [dealt[(first + len(ROLES) * core) % len(dealt)] for core in range(cores)]
        placed[role] = list(dict.fromkeys(preferred + dealt))[:cores]
    placed[ENGINE] = [cpus[-1] if len(cpus) > len(ROLES) else placed["host"][0]]
    return placed


def _local_fingerprint(cpus: list[int]) -> str:
    """Settings hold for this processor with this many CPUs, on whichever computer."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = sorted(
        {line for line in lines if line.startswith(("model", "cpu family", "CPU part"))}
    )
    facts = json.dumps(["local", platform.machine(), models, len(cpus)])
    return "local-" + hashlib.sha256(facts.encode()).hexdigest()[:12]


def load_testbed(name: str) -> Testbed:
    if name != "local":
        raise InputError(f"there is no testbed {name!r}; the only one is 'local'")
    cpus = sorted(os.sched_getaffinity(0))
    return Testbed(name, "software", place_pollers(cpus), _local_fingerprint(cpus))
