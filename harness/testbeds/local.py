"""The `local` testbed: three processes on this computer, over DPDK's software devices."""

import hashlib
import json
import os
import platform
from pathlib import Path
from typing import Any

from nictune.harness.paths import cache_dir
from nictune.harness.testbed import ENGINE, ROLES, Member, Testbed

NAME = "local"
MAX_CORES = 8
# Debian builds DPDK's ISA-L driver for x86 alone.
COMPRESSOR = "compress_isal" if platform.machine() == "x86_64" else "compress_zlib"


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


def _fingerprint(cpus: list[int]) -> str:
    """Settings hold for this processor with this many CPUs, on whichever computer."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = sorted(
        {line for line in lines if line.startswith(("model", "cpu family", "CPU part"))}
    )
    facts = json.dumps([NAME, platform.machine(), models, len(cpus)])
    return "local-" + hashlib.sha256(facts.encode()).hexdigest()[:12]


def _devices(role: str) -> dict[str, Any]:
    peers = ("soc", "host") if role == "client" else ("client",)
    links = [peer if role == "client" else role for peer in peers]
    side = "server" if role == "client" else "client"
    memifs = [
        f"net_memif_{link},role={side},socket=@RUN_DIR@/@JOB@-{link},socket-abstract=no"
        for link in links
    ]
    engines = ["dma_skeleton,lcore=0", "crypto_openssl", COMPRESSOR]
    return {
        "eal": ["--no-huge", "-m", "384"],
        "vdevs": memifs + (engines if role == "soc" else []),
        "ports": {peer: f"net_memif_{link}" for peer, link in zip(peers, links, strict=True)},
        "regex_thread": role == "soc",
    }


def memory_here_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def builds_dir() -> Path:
    return cache_dir() / "builds"


def local_testbed(cpus: list[int] | None = None) -> Testbed:
    """On the CPUs that this process may use, by default."""
    cpus = cpus or sorted(os.sched_getaffinity(0))
    placed = place_pollers(cpus)
    variables = {
        "ansible_connection": "local",
        "nictune_become": False,
        "nictune_home": str(builds_dir()),
    }
    members = [
        Member(
            role,
            role,
            f"{NAME}-{role}",
            NAME,
            placed[role],
            placed[ENGINE][0],
            _devices(role),
            variables,
            memory_here_bytes(),
        )
        for role in ("host", "soc", "client")
    ]
    return Testbed(NAME, "software", _fingerprint(cpus), members, "@RUN_DIR@/control-@JOB@", [NAME])
