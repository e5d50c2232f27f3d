"""`--audit`: tries every value of each setting, with the others as tuned."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from nictune.harness.jobs import Job, Outcome, Task
from nictune.harness.judges import Judge, Judges
from nictune.harness.sweeps import plan
from nictune.models import audit
from nictune.models.audit import DEFAULT, Audit, Candidate, Rates, Regret
from nictune.models.settings import DEFAULTS, SETTINGS, Value


class Repeats(NamedTuple):
    app: int
    probe: int


# An app's run on a real card lasts four times a probe's, so each value is timed equally long.
SWEEP_REPS = Repeats(app=3, probe=12)
QUICK_SWEEP_REPS = Repeats(app=1, probe=3)
FINAL_REPS = Repeats(app=10, probe=10)

Runner = Callable[[list[Job], str], list[tuple[str, Outcome]]]


@dataclass(frozen=True)
class Auditor:
    sweep: plan.Plan
    tuned: Mapping[str, Value]
    run: Runner

    @cached_property
    def _found(self) -> dict[str, Judge | str]:
        return {name: Judges(self.sweep, self.tuned).of(name) for name in SETTINGS}

    @cached_property
    def _judges(self) -> dict[str, Judge]:
        return {name: one for name, one in self._found.items() if isinstance(one, Judge)}

    def _rates(
        self, stage: str, reps: Repeats, tasks: list[tuple[str, Task]]
    ) -> dict[str, list[float]]:
        """By task. One that judges several values runs once for all."""
        groups: dict[str, dict[str, list[Task]]] = defaultdict(dict)
        for program, task in tasks:
            groups[program][json.dumps(task)] = [task]
        jobs = []
        for program, own in groups.items():
            count = reps.probe if program == "probe" else reps.app
            fixed = {"seed": self.sweep.seed + count, "min_reps": count, "max_reps": count}
            name = f"{stage}-{program}"
            jobs.append(Job(name=name, program=program, groups=list(own.values()), **fixed))
        rates = defaultdict(list)
        for _, outcome in self.run(self.sweep.sharded(jobs), f"Auditing: {stage}") if jobs else []:
            if not outcome.missing:
                values = (own.get(outcome.task["watch"], 0) for own in outcome.metrics.values())
                rates[json.dumps(outcome.task)].append(sum(values))
        return dict(rates)

    def _tasks(self, name: str, candidate: Candidate) -> list[tuple[str, Task]]:
        judge = self._judges[name]
        if candidate == DEFAULT:
            return judge.default_tasks or judge.tasks(DEFAULTS[name])
        return judge.tasks(candidate)

    def _measure(
        self, stage: str, reps: Repeats, wanted: Mapping[str, Iterable[Candidate]]
    ) -> tuple[dict[str, dict[Candidate, Rates]], int]:
        """The settings whose chosen value and default both ran, and the number of runs."""
        tasks = {(n, c): self._tasks(n, c) for n, own in wanted.items() for c in (*own, DEFAULT)}
        rates = self._rates(stage, reps, [pair for own in tasks.values() for pair in own])
        found: dict[str, dict[Candidate, Rates]] = defaultdict(dict)
        for (name, value), own in tasks.items():
            if all(repeats := [rates.get(json.dumps(task), []) for _, task in own]):
                found[name][value] = repeats
        judged = {n: by for n, by in found.items() if {self.tuned[n], DEFAULT} <= by.keys()}
        return judged, sum(map(len, rates.values()))

    def audit(self, tuner_runs: int) -> Audit:
        wanted = {name: audit.every_value(name, self.tuned[name]) for name in self._judges}
        reps = QUICK_SWEEP_REPS if self.sweep.quick else SWEEP_REPS
        swept, sweep_runs = self._measure("sweep", reps, wanted)
        finalists = {name: (self.tuned[name], audit.best_of(own)) for name, own in swept.items()}
        fresh, final_runs = self._measure("finalists", FINAL_REPS, finalists)
        settings = {
            name: Regret(
                chosen=self.tuned[name],
                best=DEFAULTS[name] if (best := audit.best_of(own)) == DEFAULT else best,
                regret=audit.regret(own, self.tuned[name]),
                default_regret=audit.regret(own, DEFAULT),
                judged_by=self._judges[name].words,
                candidates=len(swept[name].keys() - {DEFAULT}),
            )
            for name, own in fresh.items()
        }
        return Audit(
            source=self.sweep.testbed.source,
            settings=settings,
            skipped={
                name: why if isinstance(why, str) else "the testbed lacks its device"
                for name, why in self._found.items()
                if name not in settings
            },
            runs={"tuner": tuner_runs, "audit": sweep_runs + final_runs},
        )
