"""Gives tenants their parts of a card, as a task for nictune-tenants, and reads its outcome."""

from collections.abc import Iterator
from typing import Any

from nictune.harness.jobs import Outcome, Task
from nictune.harness.tenants.file import Tenancy, Tenant
from nictune.harness.tenants.values import MIB
from nictune.harness.testbed import Testbed
from nictune.models.table import format_bytes

PROGRAM = "tenants"
SOFTWARE_CORES = 15  # which take turns on whatever CPUs there are
RESCTRL = "/sys/fs/resctrl"


def tenant_cores(testbed: Testbed) -> int:
    """The soc's first is the dispatcher's."""
    return SOFTWARE_CORES if testbed.source == "software" else testbed.cores("soc") - 1


def shortfalls(tenancy: Tenancy, testbed: Testbed) -> Iterator[str]:
    cores, most = sum(one.cores for one in tenancy.tenants), tenant_cores(testbed)
    if cores > most:
        yield f"{cores} cores, and it has {most} for tenants: {cores - most} too few"
    memory = sum(one.memory_bytes for one in tenancy.tenants)
    if memory > (room := testbed.member("soc").memory_bytes):
        asked, had, short = map(format_bytes, (memory, room, memory - room))
        yield f"{asked} of memory, and it has {had}: {short} too little"
    if (link := testbed.link_gbps) and (gbps := tenancy.egress_gbps or 0) > link:
        yield f"{gbps:g} Gbit/s, and its link has {link:g}: {gbps - link:g} too few"


def library_name(tenant: Tenant) -> str:
    return f"tenant-{tenant.name}.so"


def _entry(tenant: Tenant, first_core: int, cores: int) -> dict[str, Any]:
    options, task = tenant.options, tenant.options.entry(cores, tenant.load)
    return {
        **{name: getattr(tenant, name) for name in ("name", "mac", "weight", "memory_bytes")},
        **{name: getattr(options, name) for name in ("engines", "has_host", "first_port")},
        "app": "own" if tenant.source else tenant.app,
        "library": library_name(tenant) if tenant.source else None,
        "first_core": first_core,
        "cores": cores,
        "classes": list(tenant.classes),
        "options": task,
        "store_bytes": cores * task["store_mib"] * MIB if tenant.app == "kv" else 0,
        "load": tenant.load.entry(cores) if tenant.load else {"ports": [9]},
    }


def _entries(tenancy: Tenancy) -> Iterator[dict[str, Any]]:
    """Without partitions, every tenant runs on all the cores."""
    total, first = sum(one.cores for one in tenancy.tenants), 0
    for one in tenancy.tenants:
        yield _entry(one, first, one.cores) if tenancy.isolation.cores else _entry(one, 0, total)
        first += one.cores


def tenants_task(tenancy: Tenancy, testbed: Testbed, warmup_us: int, window_us: int) -> Task:
    workers = 1 + sum(one.cores for one in tenancy.tenants)
    has_host = any(one.options.has_host for one in tenancy.tenants)
    pollers = {"client": 1, "soc": workers, "host": workers * has_host}
    return {
        "tenants": list(_entries(tenancy)),
        **{f"isolates_{name}": is_on for name, is_on in tenancy.isolation},
        "egress_kbps": round(1e6 * (tenancy.egress_gbps or 0)),
        "resctrl": RESCTRL if tenancy.resctrl else None,
        "shared_cores": testbed.shares_cores(pollers) or workers > testbed.cores("soc"),
        "warmup_us": warmup_us,
        "window_us": window_us,
        "timeout_s": 120 + 2 * (warmup_us + window_us) / 1e6,
    }


def results_of(outcome: Outcome, name: str) -> dict[str, Any]:
    """A tenant's metrics from all nodes, with any `failure` and why it is `unstriped`."""
    found: dict[str, Any] = {}
    for metrics in outcome.metrics.values():
        for key, value in metrics.items():
            owner, _, metric = key.partition(".")
            if owner == name:
                found[metric] = found.get(metric, 0) + value
    if found.get("wrong"):
        found["failure"] = f"it gave {found['wrong']:.0f} wrong answers"
    for node, notes in outcome.notes.items():
        if failure := notes.get(f"{name}.failure"):
            found["failure"] = f"on the {node}, {failure}"
        if why := notes.get(f"{name}.unstriped"):
            found["unstriped"] = why
    return found
