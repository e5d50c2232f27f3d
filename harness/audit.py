"""`--audit`: tries every value of each setting, with the others as tuned."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from nictune.harness import workloads
from nictune.harness.jobs import Job, Outcome, Task
from nictune.harness.sweeps import offpath, plan
from nictune.harness.sweeps.points import KIB, accel_point, rdma_point
from nictune.harness.testbed import Testbed
from nictune.models import audit
from nictune.models.audit import Audit, Rates, Regret
from nictune.models.settings import DEFAULTS, SETTINGS, Value

SWEEP_REPS = 2
FINAL_REPS = 10
APP_WINDOW_US = 40_000
NEED_A_SOC = ("doorbell_batch.host", "doorbell_batch.soc", "min_range_bytes.soc")
ACCEL_SIZES = tuple(256 * 2**n for n in range(8))

Judge = Callable[[Value], list[tuple[str, Task]]]  # a value's tasks, each with its program
Runner = Callable[[list[Job], str], list[tuple[str, Outcome]]]


@dataclass(frozen=True)
class Auditor:
    sweep: plan.Plan
    tuned: Mapping[str, Value]
    run: Runner

    @property
    def testbed(self) -> Testbed:
        return self.sweep.testbed

    def _apps(self, name: str) -> tuple[str, Judge] | None:
        users = [one for one in workloads.TRIED if name in one.settings and self.testbed.has_soc]
        window_us = workloads.window_on(self.testbed, APP_WINDOW_US)

        def judge(value: Value) -> list[tuple[str, Task]]:
            settings = {**self.tuned, name: value}
            return [
                (one.app, one.task(self.testbed, window_us, settings=settings)) for one in users
            ]

        return (", ".join(f"{one.app} ({one.name})" for one in users), judge) if users else None

    def _accel_points(self, name: str, value: Value) -> Iterator[Task]:
        _, op, knob = name.split(".")
        batch = value if knob == "batch" else self.tuned[f"accel.{op}.batch"]
        for size in (256, 4 * KIB) if knob == "batch" else ACCEL_SIZES:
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

    def _probes(self, name: str) -> tuple[str, Judge] | None:
        """For a setting that neither app uses: the rate of what it governs."""
        if name.startswith("accel.") and self.testbed.has_soc:
            words, points = "the accelerator's rate", self._accel_points
        elif name.startswith(("rdma.", "doorbell_batch.", "min_range_bytes.")) and (
            self.testbed.has_soc or name not in NEED_A_SOC
        ):
            words, points = "the rate of small RDMA requests", self._rdma_points
        else:
            return None
        return words, lambda value: [("probe", self.sweep.timed(p)) for p in points(name, value)]

    def judges(self) -> dict[str, tuple[str, Judge]]:
        needs_rdma = (*workloads.RDMA_SETTINGS, "min_range_bytes.")
        names = [name for name in SETTINGS if self.testbed.rdma or not name.startswith(needs_rdma)]
        found = {name: self._apps(name) or self._probes(name) for name in names}
        return {name: judge for name, judge in found.items() if judge}

    def _measure(
        self, stage: str, reps: int, wanted: Mapping[str, list[Value]]
    ) -> tuple[dict[str, dict[Value, Rates]], int]:
        """A task that judges several values runs once for all. Also returns the number of runs."""
        judges = self.judges()
        tasks = {(n, v): judges[n][1](v) for n, values in wanted.items() for v in values}
        groups: dict[str, dict[str, list[Task]]] = defaultdict(dict)
        for program, task in (pair for own in tasks.values() for pair in own):
            groups[program][json.dumps(task)] = [task]
        fixed = {"seed": self.sweep.seed + reps, "min_reps": reps, "max_reps": reps}
        jobs = [
            Job(name=f"{stage}-{program}", program=program, groups=list(own.values()), **fixed)
            for program, own in groups.items()
        ]
        outcomes = self.run(self.sweep.sharded(jobs), f"Auditing: {stage}") if jobs else []
        rates = defaultdict(list)
        for _, outcome in outcomes:
            if not outcome.missing:
                values = (own.get(outcome.task["watch"], 0) for own in outcome.metrics.values())
                rates[json.dumps(outcome.task)].append(sum(values))
        found: dict[str, dict[Value, Rates]] = defaultdict(dict)
        for (name, value), own in tasks.items():
            found[name][value] = [rates[json.dumps(task)] for _, task in own]
        whole = {n: by for n, by in found.items() if all(all(own) for own in by.values())}
        return whole, len(outcomes)

    def audit(self, tuner_runs: int) -> Audit:
        judges = self.judges()
        wanted = {name: audit.every_value(name, self.tuned[name]) for name in judges}
        swept, sweep_runs = self._measure("sweep", SWEEP_REPS, wanted)
        finalists = {
            name: list(dict.fromkeys([self.tuned[name], audit.best_of(own), DEFAULTS[name]]))
            for name, own in swept.items()
        }
        fresh, final_runs = self._measure("finalists", FINAL_REPS, finalists)
        settings = {
            name: Regret(
                chosen=self.tuned[name],
                best=audit.best_of(own),
                regret=audit.regret(own, self.tuned[name]),
                default_regret=audit.regret(own, DEFAULTS[name]),
                judged_by=judges[name][0],
                candidates=len(wanted[name]),
            )
            for name, own in fresh.items()
        }
        why = {True: "the testbed lacks its device", False: "nothing that runs here judges it"}
        return Audit(
            source=self.testbed.source,
            settings=settings,
            skipped={name: why[name in judges] for name in SETTINGS if name not in settings},
            runs={"tuner": tuner_runs, "audit": sweep_runs + final_runs},
        )
