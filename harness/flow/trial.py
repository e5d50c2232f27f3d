"""Runs many designs of one flow, as one program, under the flow's own load."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from nictune.harness.apps.flow import ROLES, FlowApp, Generated
from nictune.harness.apps.options import Options
from nictune.harness.apps.run import run_jobs_of
from nictune.harness.errors import NictuneError
from nictune.harness.flow.compiler import Compiled
from nictune.harness.flow.parts import Device, Policy
from nictune.harness.flow.plan import Plan
from nictune.harness.flow.space import Room
from nictune.harness.jobs import OWN_PROGRAM, Job, Outcome, Task, split_jobs
from nictune.harness.testbed import Testbed
from nictune.harness.workloads import metrics_of

WINDOW_US = {"simulated": 500, "real": 100_000}
REQUESTS = 12_000  # at least, in a window
REQUESTS_PER_ENTRY = 4  # for a cache, which half as many have warmed up
MAX_LAPS = 1000


@dataclass(frozen=True)
class Trials:
    compiled: Compiled
    testbed: Testbed
    options: Options
    cores: Mapping[Device, int]
    tuning: str | None = None

    @property
    def room(self) -> Room:
        usable = (device for device in Device if self.cores[device])
        return Room(self.cores, {d: self.testbed.queues_to(ROLES[d]) for d in usable})

    def app(self, plan: Plan, most: Mapping[Device, int] | None = None) -> FlowApp:
        path, graph = self.compiled.path, self.compiled.graph
        return FlowApp(path, graph, plan, self.options, most or self.cores)

    def task(self, plan: Plan, most: Mapping[Device, int] | None = None) -> Task:
        task, cache = self.app(plan, most).task(self.testbed), plan.graph.program.cache
        if self.options.seconds:
            return task
        entries = cache.entries if cache and plan.design.policy != Policy.OFF else 0
        laps = max(REQUESTS, REQUESTS_PER_ENTRY * entries) / task["depth"] / task["queues"]
        window_us = WINDOW_US["simulated" if self.testbed.simulated_card else "real"]
        timing = {"window_us": window_us, "warmup_us": window_us // 4}
        return task | timing | {"laps": min(MAX_LAPS, math.ceil(laps))}

    def _run(
        self, plans: Sequence[Plan], reps: int, seed: int, title: str, profiles: bool = False
    ) -> list[list[Outcome]]:
        most = dict.fromkeys(Device, 1) if profiles else None
        groups = [[self.task(plan, most) | {"design": n}] for n, plan in enumerate(plans)]
        job = Job(
            name="flow", program=OWN_PROGRAM, seed=seed, groups=groups, min_reps=reps, max_reps=reps
        )
        jobs = split_jobs([job], len(os.sched_getaffinity(0)) if self.testbed.simulated_card else 1)
        app = self.app(plans[0])
        app.carry(Generated.of(app.path, app.graph, plans, profiles), self.testbed.is_here)
        outcomes = run_jobs_of(app, self.testbed, jobs, self.tuning, title)
        return [[one for one in outcomes if one.task["design"] == n] for n in range(len(plans))]

    def profile(self, plans: Sequence[Plan], seed: int) -> list[dict[str, dict[str, float]]]:
        found = [
            metrics_of(own) for (own,) in self._run(plans, 1, seed, "Profiling", profiles=True)
        ]
        if any(side.get("packets_dropped") for one in found for side in one.values()):
            raise NictuneError(
                "the flow drops requests of its load, which would wait for their answers"
            )
        return found

    def rates(self, plans: Sequence[Plan], reps: int, seed: int, title: str) -> list[float]:
        """In Mop/s, as the median of each design's runs."""
        outcomes = self._run(plans, reps, seed, title)
        return [median(metrics_of(one)["client"]["mops"] for one in own) for own in outcomes]
