"""Tasks for the disaggregated key-value store (off-path paper, 5.2), and their results."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nictune.harness.errors import InputError
from nictune.harness.jobs import Outcome, Task
from nictune.harness.sweeps.points import in_company
from nictune.harness.testbed import Testbed
from nictune.harness.workloads import metrics_of
from nictune.harness.ycsb import Ycsb

PROGRAM = "rkvs"
MIX = "mix"  # follows the settings mix.rkvs.a1 to .a5
SINGLE = ("a1", "a2", "a3", "a4", "a5", "a5_read")  # a5 is the form with SEND and RECV
COMBINED = "a4+a5"  # the first `a5_clients` use a5, and the rest a4
ALTERNATIVES = (*SINGLE, COMBINED, MIX)
MAX_CLIENTS = 16
PPM = 10**6
VERSION_BYTES, PADDING_BYTES, INDEXES_BYTES = 16, 64, 72  # about, for each record


@dataclass(frozen=True)
class Store:
    """The records and requests, and what the soc keeps of them."""

    workload: Ycsb = field(default_factory=Ycsb)
    cached_share: float = 0.1  # of the records, from the hottest on
    replicated: int = 16  # the hottest keys, which the soc has `replicas` times
    replicas: int = 8
    always_hits: bool = False  # ask only for cached keys, as the paper's Figure 17 does for A5

    @property
    def simulated_window_us(self) -> int:
        """A millisecond has tens of thousands of gets, but the hottest key's queue fills slowly."""
        return 10_000 if self.workload.update_share else 1000

    def memory_bytes(self, threads: int) -> int:
        """On all nodes together. With updates, each thread remembers every key's version."""
        workload = self.workload
        versions_bytes = VERSION_BYTES * threads * bool(workload.update_share)
        copies_bytes = (1 + self.cached_share) * (workload.value_bytes + PADDING_BYTES)
        return int(workload.records * (copies_bytes + INDEXES_BYTES + versions_bytes))

    def parameters(self) -> Task:
        workload = self.workload
        cached = max(1, round(self.cached_share * workload.records))
        drawn = cached if self.always_hits else workload.records
        hot = int(workload.hot_records_share * drawn)
        # A hotspot of no keys, or of all, leaves one uniform part.
        is_flat = workload.distribution == "hotspot" and hot in (0, drawn)
        return {
            "records": workload.records,
            "value_bytes": workload.value_bytes,
            "update_ppm": round(workload.update_share * PPM),
            "distribution": "uniform" if is_flat else workload.distribution,
            "drawn": drawn,
            "hot": hot,
            "hot_ppm": round(workload.hot_requests_share * PPM),
            "cached": cached,
            "replicated": min(self.replicated, cached),
            "replicas": self.replicas,
        }


PAPER = Store()
PAPER_ALL_HITS = Store(always_hits=True)


def check_alternative(alternative: str) -> None:
    if alternative not in ALTERNATIVES:
        raise InputError(f"rkvs has no alternative {alternative!r}; use {', '.join(ALTERNATIVES)}")


def _check_fits_here(store: Store, threads: int) -> None:
    """A simulation holds every node's memory in one process."""
    needed_gb = store.memory_bytes(threads) / 1e9
    present_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    if needed_gb > present_gb / 2:
        raise InputError(
            f"simulating {store.workload.records} records takes about {needed_gb:.3g} GB, over "
            f"half of this computer's {present_gb:.3g} GB; lower recordcount"
        )


def _task(testbed: Testbed, alternative: str, store: Store, shape: Task) -> Task:
    check_alternative(alternative)
    if not testbed.rdma:
        raise InputError("rkvs needs RDMA; use --testbed sim:bluefield2, softroce or an inventory")
    if not testbed.has_soc and alternative not in ("a1", MIX):
        raise InputError(f"{alternative} needs a soc, and {testbed.name} has none")
    if not 1 <= shape["clients"] <= len(testbed.clients):
        raise InputError(f"{testbed.name} has 1 to {len(testbed.clients)} clients")
    if testbed.simulated_card:
        _check_fits_here(store, shape["clients"] * shape["threads"])
    pollers = {member.name: shape["threads"] for member in testbed.clients[: shape["clients"]]}
    if alternative not in ("a1", "a4", "a5_read") or store.workload.update_share:
        pollers["host" if alternative == "a1" else "soc"] = shape["server_threads"]
    company = in_company(testbed) if shape["clients"] > 1 else {}
    return {
        **store.parameters(),
        **company,
        "alternative": alternative,
        "a5_clients": 1,
        "rate_per_s": 0,
        "warmup_us": max(shape["window_us"] // 4, company.get("start_skew_us", 0)),
        "timeout_s": 60 + 2 * shape["window_us"] / 1e6 + store.workload.records / 1e6,
        "shared_cores": testbed.shares_cores(pollers),
        **shape,
    }


def latency_task(testbed: Testbed, alternative: str, store: Store = PAPER, **more: Any) -> Task:
    """One request at a time, from one client. `more` overrides any of the task's keys."""
    shape = {
        **{"clients": 1, "threads": 1, "server_threads": 1, "depth": 1, "batch": 1},
        "watch": "latency_p50_us",
        "window_us": 2000 if testbed.simulated_card else 200_000,
    }
    return _task(testbed, alternative, store, shape | more)


def peak_task(
    testbed: Testbed,
    alternative: str,
    store: Store = PAPER,
    clients: int | None = None,
    **more: Any,
) -> Task:
    """Every core of that many clients, or of all. `more` may set `a5_clients` or `settings`."""
    shape = {
        "clients": min(len(testbed.clients), MAX_CLIENTS) if clients is None else clients,
        "threads": testbed.cores("client"),
        "server_threads": testbed.cores("soc", "host"),
        **{"depth": 32, "batch": 8, "laps": 4},
        "watch": "mops",
        "window_us": 400 if testbed.simulated_card else 200_000,
    }
    return _task(testbed, alternative, store, shape | more)


def _clients(outcome: Outcome) -> list[Mapping[str, float]]:
    return [own for own in metrics_of(outcome).values() if "mops" in own]


def total(outcome: Outcome, metric: str = "mops") -> float:
    """A rate or a count, over all clients."""
    return sum(own.get(metric, 0) for own in _clients(outcome))


def latency_us(outcome: Outcome, metric: str = "latency_mean_us") -> float:
    """The clients' latencies, weighted by their rates. For a quantile, that is an estimate."""
    return sum(own[metric] * own["mops"] for own in _clients(outcome)) / total(outcome)


def summary(outcome: Outcome) -> dict[str, dict[str, float]]:
    """All clients together, as one more node."""
    rates = {metric: total(outcome, metric) for metric in ("mops", "gbps")}
    return {"all": rates | {"latency_mean_us": latency_us(outcome)}}
