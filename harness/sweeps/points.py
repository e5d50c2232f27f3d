"""One point of each kind of probe, as a task."""

from typing import Any

from nictune.harness.jobs import Task
from nictune.harness.testbed import ENGINE, Testbed
from nictune.models.settings import DMA_OPS

KIB, MIB = 2**10, 2**20
TIMEOUT_S = 60
# Wide enough that no card's memory sees skew, and narrow enough to set up for every run.
RANGE_BYTES = 4 * MIB
SOFTWARE_RANGE_BYTES = 64 * KIB
LAPS = 2
ECHO_LAPS = 4
# Echoes bunch, so the clients' shares swing, and their rates over short windows add up to too much.
CROWDED_ECHO_LAPS = 16


def timed(point: Task, window_us: int) -> Task:
    """With all that a task needs beside the point itself."""
    roles = point["path"].split("-")
    warmup_us = max(window_us // 4, point.get("start_skew_us", 0))
    return {
        **{"threads": 1, "rate_per_s": 0, "requester": roles[0], "responder": roles[-1]},
        **{"window_us": window_us, "warmup_us": warmup_us, "timeout_s": TIMEOUT_S},
        **point,
        **({"beside": timed(point["beside"], window_us)} if "beside" in point else {}),
    }


def in_company(testbed: Testbed) -> Task:
    """Real nodes start a little apart, and all must be at full rate while any is timed."""
    return {"lingers": True, "start_skew_us": 20 if testbed.simulated_card else 20_000}


def echo_point(testbed: Testbed, probe: str, path: str, threads: int = 1, **point: int) -> Task:
    requester, responder = path.split("-")
    return {
        "kind": "port_echo" if requester == "client" else "channel_echo",
        "probe": probe,
        "path": path,
        "op": "echo",
        "threads": threads,
        "work_ns": 0,
        "shared_cores": testbed.shares_cores({requester: threads, responder: threads}),
        "watch": "latency_p50_us" if point["depth"] == 1 else "mops",
        **({"counters": True} if testbed.rdma else {}),
        # A simulation's window is shorter than a slow core takes for a deep queue.
        **({"laps": ECHO_LAPS} if testbed.simulated_card else {}),
        **point,
    }


def memory_point(role: str, size: int) -> Task:
    return {
        **{"kind": "memory", "probe": "memory", "path": role, "op": "read", "size": size},
        **{"batch": 1, "depth": 1, "shared_cores": False, "watch": "latency_p50_us"},
    }


def workload_point(testbed: Testbed, role: str, op: str) -> Task:
    """It runs on one of the node's `cores`."""
    own = {"kind": "workload", "probe": "workload", "op": op, "cores": testbed.cores(role)}
    return memory_point(role, KIB) | own


def accel_point(testbed: Testbed, probe: str, op: str, engine: str, **point: Any) -> Task:
    """On the soc, or on the host of a card that has none."""
    has_thread = engine == "device" and op in (*DMA_OPS, "regex")
    return {
        "kind": "accel",
        "probe": probe,
        "path": "soc" if testbed.has_soc else "host",
        "op": op,
        "engine": engine,
        "shared_cores": testbed.shares_cores({"soc": 1, ENGINE: int(has_thread)}),
        "watch": "mops",
        # A card's engine that fails is listed as missing, and the other results stand.
        **({"may_fail": True} if testbed.rdma and engine == "device" else {}),
        **point,
    }


def dma_point(testbed: Testbed, op: str, engine: str, **point: Any) -> Task:
    return accel_point(testbed, "dma", op, engine, **point) | {"kind": "dma", "path": "soc-host"}


def rdma_point(testbed: Testbed, probe: str, path: str, op: str, size: int, **shape: Any) -> Task:
    """One request at a time, unless `shape` says otherwise."""
    is_software = testbed.rdma and testbed.rdma.is_software
    laps = CROWDED_ECHO_LAPS if op == "send" and shape.get("clients", 1) > 1 else LAPS
    point = {
        **{"kind": "rdma", "probe": probe, "path": path, "op": op, "size": size},
        **{"connection": "rc", "depth": 1, "batch": 1, "doorbell": 1},
        **{"threads": 1, "qps": 1, "clients": 1, "counters": True},
        # A deep queue of large requests takes longer to go round than a window lasts.
        "laps": 0 if is_software else laps,
        "range": SOFTWARE_RANGE_BYTES if is_software else RANGE_BYTES,
        **shape,
    }
    requester, responder = path.split("-")
    senders = [m.name for m in testbed.members if m.role == requester][: point["clients"]]
    pollers = dict.fromkeys(senders, point["threads"])
    pollers[responder] = point["threads"] * point["clients"] * (op == "send")
    return point | {
        "shared_cores": testbed.shares_cores(pollers),
        "watch": "latency_p50_us" if point["depth"] == 1 else "mops",
        **(in_company(testbed) if point["clients"] > 1 else {}),
    }
