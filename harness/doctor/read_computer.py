"""A node's processors and memory, and what the launched process may use of them."""

import re
from collections import Counter

from pydantic import BaseModel

from nictune.harness.doctor.survey import Survey, integer

KIB = 1024
CAP_NET_RAW = 13
CAP_IPC_LOCK = 14
# Arm's /proc/cpuinfo has numbers in place of a name. These are the cores of BlueField-2 and -3.
ARM_CORES = {("0x41", "0xd08"): "Cortex-A72", ("0x41", "0xd42"): "Cortex-A78AE"}
# Nor has it a hypervisor flag.
VIRTUAL_PRODUCTS = r"QEMU|KVM|VMware|Virtual Machine"


class ComputerFacts(BaseModel):
    architecture: str = ""
    cpu_model: str = ""
    machine_id: str = ""  # of this boot, so nodes on one computer share it
    is_virtual: bool = False
    cpus: list[int] = []  # that the process may use
    isolated_cpus: list[int] = []  # outside its affinity, but a thread can be pinned to them
    numa_cpus: list[int] = []  # all of the NIC's NUMA node
    nic_cpus: list[int] = []  # the best of `cpus`: near the NIC, and one for each core first
    governors: dict[int, str] = {}
    user: str | None = None
    is_root: bool = False
    has_raw_sockets: bool = False
    memory_available_bytes: int = 0
    memlock_bytes: int | None = None  # None: no limit applies
    hugepages_free_bytes: int = 0  # of every size
    hugepage_bytes: int | None = None  # the default size, which the next two count
    hugepages: int = 0
    numa_hugepages: int | None = None  # on the NIC's NUMA node


def read_computer(survey: Survey, numa_node: int | None) -> ComputerFacts:
    cpus = _allowed_cpus(survey)
    numa_cpus = survey.cpus(f"numa/{numa_node}/cpus")
    product = f"{survey.text('dmi/sys_vendor')} {survey.text('dmi/product_name')}"
    return ComputerFacts(
        architecture=survey.text("architecture") or "",
        cpu_model=_cpu_model(survey),
        machine_id=survey.text("boot_id") or "",
        is_virtual=survey.has("hypervisor") or bool(re.search(VIRTUAL_PRODUCTS, product)),
        cpus=cpus,
        isolated_cpus=survey.cpus("cpus/isolated"),
        numa_cpus=numa_cpus,
        nic_cpus=_cores_first(survey, sorted(set(cpus) & set(numa_cpus)) or cpus),
        governors=_governors(survey),
        user=survey.text("user"),
        is_root=survey.integer("uid") == 0,
        has_raw_sockets=bool(survey.bit("capabilities", CAP_NET_RAW)),
        memory_available_bytes=(survey.integer("memory/MemAvailable") or 0) * KIB,
        memlock_bytes=None if _may_lock_any(survey) else survey.integer("memlock"),
        hugepages_free_bytes=_hugepages_free_bytes(survey),
        hugepage_bytes=(survey.integer("memory/Hugepagesize") or 0) * KIB or None,
        hugepages=survey.integer("memory/HugePages_Total") or 0,
        numa_hugepages=survey.integer(f"numa/{numa_node}/nr_hugepages"),
    )


def _cpu_model(survey: Survey) -> str:
    pairs = (line.partition(":") for line in survey.lines("cpuinfo"))
    info = {key.strip(): value.strip() for key, _, value in pairs}
    if "CPU part" not in info:
        return info.get("model name", "")
    core = (info.get("CPU implementer", "?"), info["CPU part"])
    return ARM_CORES.get(core, f"Arm implementer {core[0]} part {core[1]}")


def _allowed_cpus(survey: Survey) -> list[int]:
    """An affinity mask also covers CPUs that are offline or could be plugged in."""
    allowed, online = survey.cpus("cpus/allowed"), survey.cpus("cpus/online")
    return sorted(set(allowed) & set(online)) or allowed or online


def _cores_first(survey: Survey, cpus: list[int]) -> list[int]:
    threads: Counter[str] = Counter()
    rank = {}
    for cpu in cpus:
        core = survey.text(f"core/{cpu}") or str(cpu)
        rank[cpu] = threads[core]
        threads[core] += 1
    return sorted(cpus, key=rank.__getitem__)


def _governors(survey: Survey) -> dict[int, str]:
    found = {integer(name): survey.text(f"governor/{name}") for name in survey.names("governor")}
    return {cpu: governor for cpu, governor in found.items() if cpu is not None and governor}


def _may_lock_any(survey: Survey) -> bool:
    """The kernel ignores CAP_IPC_LOCK inside a user namespace, as in a rootless container."""
    uid_map = survey.text("uid_map")
    is_outermost = uid_map is None or uid_map.split() == ["0", "0", str(2**32 - 1)]
    return is_outermost and bool(survey.bit("capabilities", CAP_IPC_LOCK))


def _hugepages_free_bytes(survey: Survey) -> int:
    total = 0
    for size_kib in survey.names("hugepages"):
        free = survey.integer(f"hugepages/{size_kib}/free_hugepages") or 0
        # Pages promised to a mapping count as free until they are touched.
        promised = survey.integer(f"hugepages/{size_kib}/resv_hugepages") or 0
        total += max(free - promised, 0) * (integer(size_kib) or 0) * KIB
    return total
