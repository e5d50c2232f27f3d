"""A node's memory and processors."""

import math
from collections.abc import Iterator, Sequence

from nictune.harness.doctor.facts import Facts
from nictune.harness.doctor.problem import MIB, Finding, cpu_ranges, listed, mebibytes, write
from nictune.harness.nodes import Node

MEMLOCK_NEEDED_BYTES = 256 * MIB
LARGEST_REQUEST_BYTES = 1024 * MIB
HUGEPAGES_WANTED_BYTES = 512 * MIB
LOCAL_POLLERS = 4
GOVERNOR_FILES = "/sys/devices/system/cpu/cpu*/cpufreq/scaling_governor"


def memlock(facts: Facts) -> Iterator[Finding]:
    if facts.memlock_bytes is None or facts.memlock_bytes > LARGEST_REQUEST_BYTES:
        return
    text = f"A launched process may lock {mebibytes(facts.memlock_bytes)} of memory"
    fix = write(f"{facts.user or '*'} - memlock unlimited", "/etc/security/limits.d/nictune.conf")
    when = "a new limit applies from the next login, if sshd has UsePAM yes"
    if facts.memlock_bytes < MEMLOCK_NEEDED_BYTES:
        text += f", and a tune needs {mebibytes(MEMLOCK_NEEDED_BYTES)}; {when}."
        yield Finding("memlock", "error", text, fix)
    else:
        yield Finding("memlock", "note", f"{text}, so the largest requests are left out.", fix)


def hugepages(node: Node, facts: Facts) -> Iterator[Finding]:
    lacking_bytes = HUGEPAGES_WANTED_BYTES - facts.hugepages_free_bytes
    if lacking_bytes <= 0:
        return
    text = (
        f"{mebibytes(facts.hugepages_free_bytes)} of hugepages are free, of the "
        f"{mebibytes(HUGEPAGES_WANTED_BYTES)}"
    )
    fix = _reserve(facts, lacking_bytes)
    ending = "." if fix else "; boot a kernel that has CONFIG_HUGETLBFS."
    if devices := [port.device for port in node.ports if not port.interface]:
        text += f" that DPDK needs for {listed(devices)}{ending}"
        yield Finding("hugepages", "error", text, fix)
    elif facts.pci and not facts.is_virtual:
        text += f" that spare the NIC from translating small pages{ending}"
        yield Finding("hugepages", "warning", text, fix)


def _reserve(facts: Facts, lacking_bytes: int) -> str:
    """The files take a total, so pages that others use are counted in."""
    if not facts.hugepage_bytes:
        return ""
    more = math.ceil(lacking_bytes / facts.hugepage_bytes)
    if facts.numa_hugepages is None:
        return write(facts.hugepages + more, "/proc/sys/vm/nr_hugepages")
    pool = f"node{facts.numa_node}/hugepages/hugepages-{facts.hugepage_bytes // 1024}kB"
    return write(facts.numa_hugepages + more, f"/sys/devices/system/node/{pool}/nr_hugepages")


def placement(node: Node, facts: Facts) -> Iterator[Finding]:
    usable = {*facts.cpus, *facts.isolated_cpus}
    near = usable & set(facts.numa_cpus)
    chosen = set(node.cpus or ())
    nic = f"the NIC's NUMA node {facts.numa_node}"
    if usable and (refused := chosen - usable):
        text = (
            f"nictune_cpus has {cpu_ranges(refused)}, which a launched process may not use; "
            f"choose from {cpu_ranges(near or usable)}."
        )
        yield Finding("cpus", "error", text)
    elif near and (far := chosen - near):
        text = f"nictune_cpus has {cpu_ranges(far)}, off {nic}; choose from {cpu_ranges(near)}."
        yield Finding("numa", "warning", text)
    elif facts.numa_cpus and facts.cpus and not near & (chosen or set(facts.cpus)):
        text = f"A launched process gets CPUs {cpu_ranges(facts.cpus)}, all off {nic}; " + (
            f"set nictune_cpus to some of {cpu_ranges(near)}."
            if near
            else f"add some of {cpu_ranges(facts.numa_cpus)} to the login's cpuset."
        )
        yield Finding("numa", "warning", text)


def governor(facts: Facts, cpus: Sequence[int]) -> Iterator[Finding]:
    slow = [cpu for cpu in cpus if facts.governors.get(cpu, "performance") != "performance"]
    if slow:
        names = listed(sorted({facts.governors[cpu] for cpu in slow}))
        text = f"The governor of CPU {cpu_ranges(slow)} is {names}, so timings vary with its clock."
        yield Finding("governor", "warning", text, f"echo performance | sudo tee {GOVERNOR_FILES}")


def cpu_count(facts: Facts) -> Iterator[Finding]:
    if 0 < len(facts.cpus) < LOCAL_POLLERS:
        text = (
            f"Only {len(facts.cpus)} of the {LOCAL_POLLERS} CPUs that the pollers want can be "
            "used, so they share; a larger computer gives steadier figures."
        )
        yield Finding("cpus", "note", text)
