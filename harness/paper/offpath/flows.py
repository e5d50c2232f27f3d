"""The paper's kinds of traffic as the probes' tasks, and their metrics."""

from collections import Counter
from typing import Any

from nictune.harness.jobs import Outcome, Task
from nictune.harness.sweeps.points import dma_point, in_company, rdma_point, timed
from nictune.harness.sweeps.rows import BESIDE
from nictune.harness.testbed import Testbed
from nictune.models.table import PACKET_COUNT

SIMULATED_WINDOW_US, WINDOW_US, SOFTWARE_WINDOW_US = 60, 10_000, 30_000
# Two queue pairs a thread, each with doorbells of 16.
PEAK = {"depth": 64, "batch": 32, "doorbell": 16, "qps": 2}
# Requesters time windows of their own, which agree only over several rounds of a deep queue.
LAPS = 6
LINKS = ("pcie0", "pcie1")


def finished(testbed: Testbed, point: Task) -> Task:
    if testbed.simulated_card:
        return timed(point, SIMULATED_WINDOW_US)
    return timed(point, SOFTWARE_WINDOW_US if testbed.source == "software" else WINDOW_US)


def single(testbed: Testbed, path: str, op: str, size: int, **shape: Any) -> Task:
    """As in the paper, sends are datagrams. A point that a device refuses costs only its claim."""
    own = {"connection": "ud" if op == "send" else "rc", "may_fail": True}
    return rdma_point(testbed, "paper", path, op, size, **own | shape)


def peak(testbed: Testbed, path: str, op: str, size: int, **shape: Any) -> Task:
    """From every core of every requester."""
    role = path.partition("-")[0]
    clients = len(testbed.clients) if role == "client" else 1
    everyone = {"threads": testbed.cores(role), "clients": clients}
    everyone["laps"] = 0 if testbed.source == "software" else LAPS
    return single(testbed, path, op, size, **PEAK | everyone | shape)


def dma(testbed: Testbed, op: str, size: int, **shape: Any) -> Task:
    own = {"size": size, "depth": 64, "batch": 16, "pieces": 1, "laps": LAPS}
    return dma_point(testbed, f"dma_{op}", "device", **own | shape)


def together(testbed: Testbed, first: Task, second: Task) -> Task:
    """Only as many clients take part as the first flow names."""
    pollers: Counter[str] = Counter()
    for flow in (first, second):
        pollers[flow["path"].partition("-")[0]] += flow.get("threads", 1)
    is_shared = first["shared_cores"] or second["shared_cores"] or testbed.shares_cores(pollers)
    both = in_company(testbed) | {"shared_cores": is_shared}
    return first | both | {"beside": second | both}


def split(testbed: Testbed, first: tuple[str, str], second: tuple[str, str], size: int) -> Task:
    """Two flows, as path and operation, with half of the clients or else of the cores each."""
    role, clients = first[0].partition("-")[0], len(testbed.clients)
    if role == "client" and clients > 1:
        shapes = [{"first_client": clients // 2}, {"clients": clients // 2}]
    else:
        shapes = [{"threads": max(1, testbed.cores(role) // 2)}] * 2
    pairs = zip((first, second), shapes, strict=True)
    return together(testbed, *(peak(testbed, path, op, size, **own) for (path, op), own in pairs))


def _packets(outcome: Outcome) -> dict[str, float]:
    """For one request. The counters include the warm-up, and so do the answers."""
    answers = outcome.metrics.get(outcome.task["requester"], {}).get("answers")
    counters = outcome.metrics.get("soc", {})
    found = {}
    for link in LINKS if answers and not outcome.task.get("lingers") else ():
        own = [v for name, v in counters.items() if name.startswith(f"{PACKET_COUNT}.{link}")]
        if own and answers:
            found[f"{link}_packets"] = sum(own) / answers
    return found


def flow_metrics(outcome: Outcome) -> dict[str, float]:
    """Rates add up over requesters, and over flows unless the second is only `background`."""
    task = outcome.task
    prefixes = ("",) if task.get("background") else ("", BESIDE)
    rates = {
        name: sum(own.get(p + name, 0.0) for own in outcome.metrics.values() for p in prefixes)
        for name in ("mops", "gbps")
    }
    own = outcome.metrics.get(task["requester"], {})
    kept = ["submit_mean_us", *["latency_p50_us"] * (task["depth"] == 1)]
    return rates | {name: own[name] for name in kept if name in own} | _packets(outcome)
