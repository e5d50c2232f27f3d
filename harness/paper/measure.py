"""Runs one experiment on one testbed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from nictune.harness.errors import NictuneError
from nictune.harness.jobs import Job, Journal, Task
from nictune.harness.launch import Launch, run_jobs
from nictune.harness.locks import exclusive
from nictune.harness.paper.experiment import Experiment, Point, Run, Sample
from nictune.harness.testbed import Testbed

REAL_REPS, QUICK_REAL_REPS = 5, 2

Extent = Literal["claims", "quick", "full"]


def _samples(
    experiment: Experiment, points: Sequence[Point], job: Job, journal: Journal
) -> Iterator[Sample]:
    by_task = {id(group[0]): point for group, point in zip(job.groups, points, strict=True)}
    for outcome in journal.outcomes(job):
        point = by_task[id(outcome.task)]
        yield Sample(
            group=point.group,
            series=point.series,
            x=point.x,
            rep=outcome.rep,
            metrics={} if outcome.missing else dict(experiment.metrics(outcome)),
            missing=outcome.missing,
        )


def _run(launch: Launch) -> None:
    """A journal that is already there is continued."""
    with exclusive(launch.testbed):
        run_jobs(launch, lambda _: None)
    if not all(launch.journal(job).note("done") for job in launch.jobs):
        raise NictuneError("the client's results did not all come back")


def _by_job(points: Sequence[Point], extent: Extent) -> dict[str, list[Point]]:
    """The claims' points have jobs of their own, so that every extent gives them the same seeds."""
    parts = defaultdict(list)
    for point in sorted(points, key=lambda point: not point.judged):
        if point.judged or extent == "full" or (point.sketches and extent == "quick"):
            words = ("claims" if point.judged else "figures", point.program, point.rival)
            parts["-".join(filter(None, words))].append(point)
    return parts


def _task(experiment: Experiment, point: Point) -> Task:
    return {"servers": experiment.servers} | point.task if experiment.servers > 1 else point.task


def measure(
    experiment: Experiment, card: str, testbed: Testbed, folder: Path, extent: Extent, seed: int
) -> Run:
    points = list(experiment.points(testbed))
    parts = _by_job(points, extent)
    reps = 1 if testbed.simulated_card else REAL_REPS if extent == "full" else QUICK_REAL_REPS
    jobs = [
        Job(
            name=name,
            program=own[0].program or experiment.program,
            seed=seed,
            groups=[[_task(experiment, point)] for point in own],
            min_reps=reps,
            max_reps=reps,
        )
        for name, own in parts.items()
    ]
    launch = Launch(testbed, jobs, folder, files=experiment.files(testbed))
    if jobs:
        _run(launch)
    samples = [
        sample
        for job in jobs
        for sample in _samples(experiment, parts[job.name], job, launch.journal(job))
    ]
    order = {(p.group, p.series, p.x): number for number, p in enumerate(points)}
    return Run(
        experiment=experiment.name,
        card=card,
        testbed=testbed.name,
        source=testbed.source,
        samples=sorted(samples, key=lambda one: order[one.group, one.series, one.x]),
    )
