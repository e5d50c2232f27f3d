"""The jobs that try and verify settings against an actor app's own workload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nictune.harness.apps.analytics import Analytics
from nictune.harness.apps.app import App
from nictune.harness.apps.options import Options
from nictune.harness.jobs import Job, Task, split_jobs
from nictune.harness.testbed import Testbed
from nictune.models.settings import DEFAULTS, Value

THRESHOLDS = ("scheduler.mean_thresh_us", "scheduler.tail_thresh_us")
# Those that `run --tune` tries. Every actor app depends on them.
APP_SETTINGS = (*THRESHOLDS, "scheduler.mailbox_thresh", "port.burst", "channel.batch")

# The scheduler's moves are 5 ms apart, and then each waits for the mean to stay high.
MOVE_EVERY_US = 7000
FURTHER_ACTORS = 2  # beside one for each worker
MIN_WARMUP_US = {"simulated": 20_000, "real": 60_000}
WINDOW_US = {"simulated": 12_000, "real": 60_000}


@dataclass(frozen=True)
class AppTrials:
    app: App
    testbed: Testbed
    quick: bool = False

    def task(self, **more: object) -> Task:
        kind = "simulated" if self.testbed.simulated_card else "real"
        task = self.app.task(self.testbed)
        window_us = task["window_us"] if self.app.options.seconds else WINDOW_US[kind]
        name = "open loop" if task.get("rate_per_s") else "peak"
        # A window in which actors are still moving would time neither placement.
        moves = task["placement"] == "dynamic" and not task["host_only"]
        settling_us = MOVE_EVERY_US * (task["threads"] + FURTHER_ACTORS) if moves else 0
        warmup_us = max(MIN_WARMUP_US[kind], settling_us, window_us // 4)
        return task | {"window_us": window_us, "warmup_us": warmup_us, "workload": name} | more

    def _job(self, stage: str, seed: int, reps: int, groups: list[list[Task]]) -> Job:
        name, program = f"{stage}-{self.app.name}", self.app.name
        fixed = {"seed": seed, "min_reps": reps, "max_reps": reps}
        return Job(name=name, program=program, groups=groups, **fixed)

    def trial_jobs(
        self, candidates: Mapping[str, list[Value]], names: Sequence[str], seed: int
    ) -> list[Job]:
        """`candidates` has every setting, with the proposed value first."""
        proposed = {name: values[0] for name, values in candidates.items()}
        groups = [
            [self.task(setting=name, settings=proposed | {name: v}) for v in candidates[name]]
            for name in names
            if len(candidates[name]) > 1
        ]
        job = self._job("trials", seed, 4 if self.quick else 8, groups)
        # Simulations run side by side.
        return split_jobs([job], len(groups) if self.testbed.simulated_card else 1)

    def verification_job(self, seed: int) -> Job:
        """The tuned arm overrides nothing, so it runs on tuning.json as the runtime reads it."""
        pair = [self.task(arm="default", settings=DEFAULTS), self.task(arm="tuned")]
        return self._job("verification", seed, 8 if self.quick else 20, [pair])


def scheduler_trials(testbed: Testbed, quick: bool) -> AppTrials | None:
    """A tune's app for the thresholds. Over software RDMA, only the network would be timed."""
    if not testbed.has_soc or (testbed.rdma and testbed.rdma.is_software):
        return None
    return AppTrials(Analytics(Options()), testbed, quick)
