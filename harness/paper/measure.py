"""Runs one experiment on one testbed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from nictune.harness.errors import NictuneError
from nictune.harness.jobs import Job, Journal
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


def measure(
    experiment: Experiment, card: str, testbed: Testbed, folder: Path, extent: Extent, seed: int
) -> Run:
    """The claims' points are a job of their own, so that every extent gives them the same seeds."""
    points = list(experiment.points(testbed))
    parts = {"claims": [p for p in points if p.judged]}
    if extent != "claims":
        parts["figures"] = [p for p in points if not p.judged and (p.sketches or extent == "full")]
    reps = 1 if testbed.simulated_card else REAL_REPS if extent == "full" else QUICK_REAL_REPS
    shared = {"program": experiment.program, "seed": seed, "min_reps": reps, "max_reps": reps}
    jobs = [
        Job.model_validate({"name": name, "groups": [[p.task] for p in own], **shared})
        for name, own in parts.items()
        if own
    ]
    launch = Launch(testbed, jobs, folder)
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
