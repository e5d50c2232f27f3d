"""The apps' workloads, and the jobs that try and verify settings with them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from nictune.harness.errors import NictuneError
from nictune.harness.jobs import Job, Outcome, Task
from nictune.harness.testbed import ENGINE, ROLES, Testbed
from nictune.models.settings import DEFAULTS, Value, format_value
from nictune.models.trials import COLUMNS
from nictune.models.verification import Pairs

TRIAL_COLUMNS = (*COLUMNS, "shared_cores")
KV_STORE_MIB = 64
KV_HOT_KIB = 8192
SIMULATED_SPEEDUP = 20  # a simulated run is that much shorter, since it has no drift to average
RDMA_SETTINGS = ("doorbell_batch.", "rdma")  # how those start that shared memory has no use for


@dataclass(frozen=True)
class Workload:
    app: str
    name: str
    metric: str
    parameters: Mapping[str, Any]
    settings: tuple[str, ...] = ()  # those that it puts to trial

    def task(self, testbed: Testbed, window_us: int, **more: Any) -> Task:
        return {
            **self.parameters,
            "workload": self.name,
            "watch": self.metric,
            "threads": 1,
            "shared_cores": testbed.shares_cores(dict.fromkeys((*ROLES, ENGINE), 1)),
            "window_us": window_us,
            "warmup_us": window_us // 4,
            "timeout_s": 60 + 2 * window_us / 1e6,
            **more,
        }


# Mostly reads of Zipf-distributed keys. The soc holds about a quarter of them.
_KV = {"keys": 16384, "value_bytes": 100, "set_percent": 5, "store_mib": KV_STORE_MIB}
KV_PEAK = Workload(
    "kv",
    "peak",
    "mops",
    {**_KV, "hot_kib": 1024, "depth": 256, "batch": 32, "rate_per_s": 0},
    (
        "port.burst",
        "channel.batch",
        "chunk_bytes.soc-host.dma_write",
        "dma_min_bytes.soc-host.dma_read",
        "dma_min_bytes.soc-host.dma_write",
        "rdma_min_bytes.soc-host.dma_write",
        "doorbell_batch.client",
        "doorbell_batch.soc",
        "rdma.depth",
    ),
)
REPLICATE_PLAIN = Workload(
    "replicate",
    "plain",
    "gbps",
    {"compress": False},
    (
        "port.burst",
        "chunk_bytes.client-soc.echo",
        "chunk_bytes.soc-host.dma_read",
        "dma_min_bytes.soc-host.dma_read",
        "rdma_min_bytes.soc-host.dma_read",
        "doorbell_batch.soc",
        "rdma.depth",
    ),
)
REPLICATE_DEFLATE = Workload(
    "replicate",
    "deflate",
    "gbps",
    {"compress": True},
    ("chunk_bytes.soc-host.dma_read", "accel.deflate.batch", "accel.deflate.min_bytes"),
)
TRIED = (KV_PEAK, REPLICATE_PLAIN, REPLICATE_DEFLATE)
USED_SETTINGS = frozenset(name for workload in TRIED for name in workload.settings)


def kv_open_loop(rate_per_s: int) -> Workload:
    parameters = {**KV_PEAK.parameters, "depth": 1024, "rate_per_s": rate_per_s}
    return replace(KV_PEAK, name="open loop", metric="latency_p50_us", parameters=parameters)


def window_on(testbed: Testbed, real_us: int) -> int:
    return real_us // SIMULATED_SPEEDUP if testbed.simulated_card else real_us


def _jobs(stage: str, seed: int, reps: int, groups: dict[str, list[list[Task]]]) -> list[Job]:
    """The number of pairs is fixed: stopping when a result looks good would bias it."""
    return [
        Job(name=f"{stage}-{app}", program=app, seed=seed, groups=own, min_reps=reps, max_reps=reps)
        for app, own in groups.items()
    ]


def trial_jobs(
    testbed: Testbed, candidates: Mapping[str, list[Value]], quick: bool, seed: int
) -> list[Job]:
    """`candidates` has every setting, with the proposed value first."""
    proposed = {name: values[0] for name, values in candidates.items()}
    window_us, reps = (40_000, 5) if quick else (80_000, 10)
    window_us = window_on(testbed, window_us)
    # The defaults' own peak sets the load at which verification measures latency.
    groups = defaultdict(list, kv=[[KV_PEAK.task(testbed, window_us)]])
    for workload in TRIED:
        for name in workload.settings:
            arms = [
                workload.task(testbed, window_us, setting=name, settings=proposed | {name: value})
                for value in candidates[name]
            ]
            if len(arms) > 1 and (testbed.rdma or not name.startswith(RDMA_SETTINGS)):
                groups[workload.app].append(arms)
    return _jobs("trials", seed, reps, groups)


def checked_metrics(task: Task) -> list[str]:
    return list(dict.fromkeys([task["watch"], *["latency_p99_us"] * bool(task.get("rate_per_s"))]))


def metrics_of(outcome: Outcome) -> dict[str, dict[str, float]]:
    if outcome.missing:
        raise NictuneError(f"the app cannot run on the {outcome.missing}")
    return outcome.metrics


def trial_row(testbed: Testbed, app: str, outcome: Outcome) -> dict[str, Any]:
    task = outcome.task
    name = task.get("setting", "")
    return {
        "source": testbed.source,
        "app": app,
        "workload": task["workload"],
        "setting": name,
        "candidate": format_value(task["settings"][name]) if name else "",
        "rep": outcome.rep,
        "metric": task["watch"],
        "value": f"{metrics_of(outcome)['client'][task['watch']]:.6g}",
        "shared_cores": int(task["shared_cores"]),
    }


def verification_jobs(testbed: Testbed, kv_rate_per_s: int, quick: bool, seed: int) -> list[Job]:
    """The tuned arm overrides nothing, so it runs on tuning.json as the runtime reads it."""
    window_us, reps = (60_000, 8) if quick else (150_000, 20)
    window_us = window_on(testbed, window_us)
    groups = defaultdict(list)
    for workload in (*TRIED, kv_open_loop(kv_rate_per_s)):
        default = workload.task(testbed, window_us, arm="default", settings=DEFAULTS)
        groups[workload.app].append([default, workload.task(testbed, window_us, arm="tuned")])
    return _jobs("verification", seed, reps, groups)


def pairs_of(outcomes: list[tuple[str, Outcome]]) -> Iterator[Pairs]:
    by_workload = defaultdict(list)
    for app, outcome in outcomes:
        by_workload[app, outcome.task["workload"]].append(outcome)
    for (app, name), own in by_workload.items():
        for metric in checked_metrics(own[0].task):
            default, tuned = (
                [metrics_of(one)["client"][metric] for one in own if one.task["arm"] == arm]
                for arm in ("default", "tuned")
            )
            yield Pairs(app, name, metric, default, tuned, own[0].task["shared_cores"])
