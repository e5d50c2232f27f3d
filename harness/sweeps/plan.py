"""The jobs of a tune's measuring step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from nictune.harness.jobs import Job, Outcome, Task, split_jobs
from nictune.harness.sweeps import fairnic, ipipe, offpath
from nictune.harness.sweeps.points import memory_point, timed
from nictune.harness.testbed import Testbed
from nictune.models.settings import ACCELERATORS, RATIONED

# Soft-RoCE takes about a hundred times as long over a request as a card.
SOFTWARE_RDMA_WINDOW_FACTOR = 3


# A setting follows from these few points alone, and they are quick, so they get more repeats.
KNOB_PROBES = ("doorbell", "depth", "skew")


@dataclass(frozen=True)
class Pace:
    window_us: int
    min_reps: int
    max_reps: int
    budget_s: float  # for every 1000 points, or fewer
    tolerance: float = 0.03
    knob_reps_factor: int = 3


FULL = Pace(window_us=10_000, min_reps=5, max_reps=15, budget_s=95)
QUICK = Pace(window_us=3_000, min_reps=3, max_reps=6, budget_s=14)
# Virtual time has no drift or outlier for long windows and further repeats to average out.
SIMULATED = Pace(40, min_reps=3, max_reps=5, budget_s=1e9, tolerance=0.12, knob_reps_factor=2)
# The same on every computer, since a task's seed follows from its place in its job.
SIMULATED_SHARDS = 4


@dataclass(frozen=True)
class Plan:
    testbed: Testbed
    quick: bool
    seed: int

    @property
    def _offpath(self) -> offpath.Effort:
        return offpath.QUICK if self.quick else offpath.FULL

    @property
    def _is_slow(self) -> bool:
        return bool(self.testbed.rdma and self.testbed.rdma.is_software)

    @property
    def refinements(self) -> int:
        return self._offpath.refinements if self.testbed.rdma else 0

    @property
    def _pace(self) -> Pace:
        return SIMULATED if self.testbed.simulated_card else QUICK if self.quick else FULL

    def timed(self, point: Task) -> Task:
        factor = SOFTWARE_RDMA_WINDOW_FACTOR if self._is_slow else 1
        return timed(point, factor * self._pace.window_us)

    def _job(self, name: str, points: Iterable[Task], budget_share: float = 1) -> Job:
        pace, groups = self._pace, [[self.timed(point)] for point in points]
        return Job(
            name=name,
            program="probe",
            seed=self.seed,
            groups=groups,
            min_reps=pace.min_reps,
            max_reps=pace.max_reps,
            tolerance=pace.tolerance,
            budget_s=pace.budget_s * budget_share * max(1, len(groups) / 1000),
        )

    def sharded(self, jobs: list[Job]) -> list[Job]:
        return split_jobs(jobs, SIMULATED_SHARDS) if self.testbed.simulated_card else jobs

    def coarse_jobs(self) -> list[Job]:
        effort = ipipe.QUICK if self.quick else ipipe.FULL
        if self.testbed.simulated_card:
            effort = replace(effort, working_sets=ipipe.SIMULATED_WORKING_SETS)
        points = list(ipipe.points(self.testbed, ipipe.SLOW if self._is_slow else effort))
        rdma = self.testbed.rdma
        if rdma:
            points += offpath.rdma_points(self.testbed, rdma, self._offpath)
        if self.testbed.has_soc and not self._is_slow:
            ops = RATIONED if self.quick else ACCELERATORS
            points += fairnic.queueing_points(self.testbed, ops, self.quick)
            points += fairnic.conflict_points()
        jobs = [self._job("probes", (p for p in points if p["probe"] not in KNOB_PROBES))]
        if rdma:
            knobs = self._job("knobs", (p for p in points if p["probe"] in KNOB_PROBES))
            reps = self._pace.knob_reps_factor * knobs.min_reps
            jobs.append(knobs.model_copy(update={"min_reps": reps, "max_reps": reps}))
        if rdma and rdma.has_perftest:
            pairs = offpath.crosscheck_pairs(self.testbed, rdma)
            groups = [[timed(task, task["window_us"]) for task in pair] for pair in pairs]
            fixed = dict.fromkeys(("min_reps", "max_reps"), self._offpath.crosscheck_reps)
            jobs.append(
                Job(name="perftest", program="probe", seed=self.seed, groups=groups, **fixed)
            )
        return self.sharded(jobs)

    def isolation_jobs(self, ops: Sequence[str], has_cache: bool) -> list[Job]:
        """For tenants that run without a tune."""
        points = list(fairnic.queueing_points(self.testbed, ops, self.quick))
        if has_cache:
            points += [*fairnic.conflict_points(), memory_point("soc", fairnic.UNCACHED_BYTES)]
        job = self._job("limits", points)
        return [job.model_copy(update={"max_reps": job.min_reps})]

    def finer_jobs(self, number: int, so_far: Iterable[Outcome]) -> list[Job]:
        job = self._job(f"finer{number}", offpath.finer_tasks(so_far, self._offpath), 0.25)
        return self.sharded([job] if job.groups else [])
