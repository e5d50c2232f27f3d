"""What an audit runs to judge a value of each setting."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from nictune.harness import workloads
from nictune.harness.apps.trials import THRESHOLDS, scheduler_trials
from nictune.harness.case_studies import replicate, rkvs
from nictune.harness.jobs import Task
from nictune.harness.sweeps import offpath, plan
from nictune.harness.sweeps.points import KIB, accel_point, rdma_point
from nictune.harness.testbed import Testbed
from nictune.models.audit import with_share
from nictune.models.settings import BUDGET, DEFAULTS, RDMA_SETTINGS, TENANT_SETTINGS, Value

APP_WINDOW_US = 40_000
CHAIN_WINDOW_US = 60_000  # it is timed with its start and its drain
SIMULATED_GETS_WINDOW_US = 100  # which is still thousands
BATCH_SIZES = (256, KIB, 4 * KIB, 16 * KIB)
# A threshold is only as well judged as these lie close.
THRESHOLD_SIZES = tuple(int(size) for size in np.geomspace(256, 32 * KIB, 29).round())
WITHOUT_A_SOC = ("doorbell_batch.client", "rdma.depth", "min_range_bytes.host")


@dataclass(frozen=True)
class Judge:
    words: str
    tasks: Callable[[Value], list[tuple[str, Task]]]  # of a value, each with its program
    # A share's default means nothing beside the other shares as tuned, so it takes theirs along.
    default_tasks: list[tuple[str, Task]] | None = None


@dataclass(frozen=True)
class Judges:
    sweep: plan.Plan
    tuned: Mapping[str, Value]

    @property
    def testbed(self) -> Testbed:
        return self.sweep.testbed

    def _apps(self, name: str) -> Judge:
        users = [one for one in workloads.TRIED if name in one.settings]
        window_us = workloads.window_on(self.testbed, APP_WINDOW_US)

        def tasks(value: Value) -> list[tuple[str, Task]]:
            settings = {**self.tuned, name: value}
            return [
                (one.app, one.task(self.testbed, window_us, settings=settings)) for one in users
            ]

        return Judge(", ".join(f"{one.app} ({one.name})" for one in users), tasks)

    def _scheduler(self, name: str) -> Judge | str:
        runs = scheduler_trials(self.testbed, self.sweep.quick)
        if not runs:
            return "over software RDMA, only the network would be timed"
        return Judge(
            f"{runs.app.name} (peak)",
            lambda value: [(runs.app.name, runs.task(settings={**self.tuned, name: value}))],
        )

    def _mix(self, name: str) -> Judge:
        """An alternative may need an engine that the card lacks."""
        app, testbed = name.split(".")[1], self.testbed
        if app == "rkvs":
            window_us = SIMULATED_GETS_WINDOW_US if testbed.simulated_card else APP_WINDOW_US
            task = rkvs.peak_task(testbed, rkvs.MIX, window_us=window_us)
        else:
            task = replicate.planned_task(testbed, workloads.window_on(testbed, CHAIN_WINDOW_US))

        def tasks(settings: Mapping[str, Value]) -> list[tuple[str, Task]]:
            return [(app, task | {"settings": settings, "may_fail": True})]

        default_mix = {n: v for n, v in DEFAULTS.items() if n.startswith(f"mix.{app}.")}
        return Judge(
            f"{app}, as in its plan",
            lambda share: tasks(with_share(self.tuned, name, share or 0)),
            tasks({**self.tuned, **default_mix}),
        )

    def _accel_points(self, name: str, value: Value) -> Iterator[Task]:
        _, op, knob = name.split(".")
        batch = value if knob == "batch" else self.tuned[f"accel.{op}.batch"]
        for size in BATCH_SIZES if knob == "batch" else THRESHOLD_SIZES:
            on_device = knob == "batch" or (value is not None and size >= value)
            engine, depth = ("device", batch) if on_device else ("core", 1)
            yield accel_point(
                self.testbed, "accel", op, engine, size=size, batch=depth, depth=depth
            )

    def _rdma_points(self, name: str, value: Value) -> Iterator[Task]:
        kind, _, side = name.partition(".")
        if kind == "doorbell_batch":
            path = next(path for path in self.testbed.paths if path.startswith(side))
            shape = {"depth": 256, "batch": 128, "doorbell": value}
            yield rdma_point(self.testbed, "doorbell", path, "read", 64, **shape)
        elif kind == "rdma":
            yield rdma_point(self.testbed, "depth", "client-host", "write", 64, depth=value)
        else:
            yield offpath.skew_point(self.testbed, f"client-{side}", "write", int(value or 0))

    def _probes(self, name: str) -> Judge:
        """The rate of what the setting governs."""
        if name.startswith("accel."):
            words, points = "the accelerator's rate", self._accel_points
        else:
            words, points = "the rate of small RDMA requests", self._rdma_points
        return Judge(
            words, lambda value: [("probe", self.sweep.timed(p)) for p in points(name, value)]
        )

    def of(self, name: str) -> Judge | str:
        """Or why there is none."""
        if name in (BUDGET, "watchdog.timeout_ms", *TENANT_SETTINGS):
            return "it is a limit that protects others, and has no fastest value"
        if not self.testbed.rdma and (name in RDMA_SETTINGS or name.startswith("mix.")):
            return "it needs RDMA"
        if not self.testbed.has_soc and name not in WITHOUT_A_SOC:
            return "it needs a soc"
        if name.startswith("mix."):
            return self._mix(name)
        if name in THRESHOLDS:
            return self._scheduler(name)
        if name.startswith("scheduler."):
            return "it matters only while an actor is in DRR, or about to be"
        if name in workloads.USED_SETTINGS and self.testbed.has_soc:
            return self._apps(name)
        if name.startswith("accel.") or name in RDMA_SETTINGS:
            return self._probes(name)
        return "no app uses it"
