"""Chain replication to backups (off-path paper, 5.1): its tasks, and what their runs say."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nictune.harness.errors import InputError
from nictune.harness.jobs import Outcome, Task
from nictune.harness.sim.cards import SimulatedCard, changed
from nictune.harness.testbed import Testbed
from nictune.harness.workloads import Workload, metrics_of

PATHS = ("a1", "a2", "a3")
GREEDY = "a2+a3"  # the soc gets what it can take, and the host writes the rest
ALTERNATIVES = (*PATHS, GREEDY)
MIX = "mix"  # the shares and the budget in the settings
MAX_WRITERS = 32
BUSY_PERCENT = 50  # one other program on each core, under a fair scheduler


@dataclass(frozen=True)
class Chain:
    alternative: str = MIX
    writers: int = 1
    backups: int = 2
    compress: bool = False
    busy_host: bool = False

    def __post_init__(self) -> None:
        if self.alternative not in (*ALTERNATIVES, MIX):
            raise InputError(
                f"replicate has no alternative {self.alternative!r}; "
                f"choose from {', '.join(ALTERNATIVES)}"
            )

    @property
    def workload(self) -> Workload:
        """Its metric is the host's."""
        parameters = {
            "alternative": self.alternative,
            "writers": self.writers,
            "clients": self.backups,
            "compress": self.compress,
            "busy_percent": BUSY_PERCENT * self.busy_host,
        }
        return Workload("replicate", f"chain {self.alternative}", "gbps", parameters)

    def check(self, testbed: Testbed) -> None:
        if not testbed.rdma:
            raise InputError(f"backups are written by RDMA, which {testbed.name} lacks")
        if self.backups > len(testbed.clients):
            raise InputError(
                f"each backup needs a client, and {testbed.name} has {len(testbed.clients)}"
            )
        if not testbed.has_soc and self.alternative != "a3":
            raise InputError(f"{testbed.name} has no soc, so its only alternative is a3")

    def task(self, testbed: Testbed, window_us: int, **more: Any) -> Task:
        """A run is timed whole, with its start and its drain: allow 1 ms for each writer."""
        self.check(testbed)
        names = ["host", *(one.name for one in testbed.clients[: self.backups])]
        names += ["soc"] * (self.alternative != "a3")
        shared = testbed.shares_cores(dict.fromkeys(names, self.writers))
        return self.workload.task(testbed, window_us, shared_cores=shared, **more)


def planned_task(testbed: Testbed, window_us: int) -> Task:
    """The workload that workflows/plans/replicate.yaml describes."""
    writers, backups = testbed.cores("client", "host", "soc"), min(2, len(testbed.clients))
    return Chain(MIX, writers, backups, compress=True).task(testbed, window_us)


def mix_settings(
    shares: Mapping[str, float], budget_gbps: float | None = None
) -> dict[str, float | None]:
    """The `settings` of a task whose alternative is MIX, from shares by a1, a2 and a3."""
    if unknown := shares.keys() - set(PATHS):
        raise ValueError(f"a mix has no {', '.join(sorted(unknown))}")
    mix = {f"mix.replicate.{name}": shares.get(name, 0.0) for name in PATHS}
    return {**mix, "budget_gbps.host-soc": budget_gbps}


def with_servers_as_backups(card: SimulatedCard) -> SimulatedCard:
    """The paper's backups are servers like the primary, with a card that inflates for them."""
    hardware = card.hardware
    side = hardware.host.model_dump() | {
        "gbps": hardware.network.gbps,
        "pcie_gbps": hardware.pcie.gbps,
        "pcie_mtu": hardware.pcie.host_mtu,
    }
    if hardware.accelerators.inflate:
        side["inflate_gbps"] = hardware.accelerators.inflate.gbps
    return changed(card, card.name, {f"clients.{name}": value for name, value in side.items()})


@dataclass(frozen=True)
class Result:
    gbps: float  # of file data
    wire_gbps: float  # of what reached the first backup
    saved_share: float  # of the file's bytes, that compression kept off the wire
    shares: Mapping[str, float]  # of the file's bytes, by a1, a2 and a3
    host_cores: float  # that the writers' work would fill
    latency_mean_us: float  # from a chunk's write until the last backup's acknowledgement
    compressed_on: str | None  # engine, cores or both


def _compressed_on(soc: Mapping[str, float]) -> str | None:
    engine, cores = soc.get("deflate_device_ops"), soc.get("deflate_core_ops")
    return "both" if engine and cores else "engine" if engine else "cores" if cores else None


def result_of(outcome: Outcome) -> Result:
    metrics = metrics_of(outcome)
    host, total_bytes = metrics["host"], metrics["host"]["bytes"] or 1
    wire_bytes = metrics["client"]["wire_bytes"]
    return Result(
        gbps=host["gbps"],
        wire_gbps=host["gbps"] * wire_bytes / total_bytes,
        saved_share=(host["bytes"] - wire_bytes) / total_bytes,
        shares={name: host[f"{name}_bytes"] / total_bytes for name in PATHS},
        host_cores=host["cpu_us"] / host["elapsed_us"],
        latency_mean_us=host["latency_mean_us"],
        compressed_on=_compressed_on(metrics.get("soc", {})),
    )
