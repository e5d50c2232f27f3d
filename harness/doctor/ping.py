"""A few real requests on each path, by the probes themselves."""

from collections.abc import Iterator

from nictune.harness.doctor.problem import Problem
from nictune.harness.doctor.visit import Ping, Visit
from nictune.harness.errors import NictuneError
from nictune.harness.jobs import Job, Outcome, Task
from nictune.harness.launch import Launch, run_to_end
from nictune.harness.locks import exclusive
from nictune.harness.scratch import scratch_folder
from nictune.harness.sweeps.points import dma_point, echo_point, rdma_point, timed
from nictune.harness.testbed import Testbed

WINDOW_US = 20_000
SIMULATED_WINDOW_US = 50
# Two packets of the largest MTU, which a hop with a smaller one would drop.
LARGE_BYTES = 8192


def _points(testbed: Testbed) -> Iterator[tuple[str, Task]]:
    for path in testbed.paths:
        requester, responder = (testbed.member(role) for role in path.split("-"))
        if testbed.rdma:
            clients = len(testbed.clients) if requester.role == "client" else 1
            for op, size in (("read", 64), ("write", LARGE_BYTES), ("read", LARGE_BYTES)):
                point = rdma_point(testbed, "ping", path, op, size, clients=clients)
                yield f"RDMA {op} of {size} B", point
        if not testbed.rdma or (requester.role == "client" and responder.devices.get("nics")):
            yield "echo of 64 B", echo_point(testbed, "ping", path, size=64, batch=1, depth=1)
    if testbed.has_soc:
        shape = {"size": 64, "batch": 1, "depth": 1, "pieces": 1}
        yield "DMA read of 64 B", dma_point(testbed, "dma_read", "device", **shape)


def _problem(testbed: Testbed, what: str, outcome: Outcome) -> Problem:
    member, _, reason = (outcome.missing or "").partition(": ")
    node, path = testbed.member(member).host, outcome.task["path"]
    if outcome.task["kind"] == "dma":
        text = f"There is no DMA to measure, so RDMA will carry all of {path}: {reason}."
        return Problem(node=node, check="ping", severity="note", problem=text, fix="")
    text = f"The {what} on {path} failed: {reason}."
    return Problem(node=node, check="ping", severity="error", problem=text, fix="")


def ping_paths(testbed: Testbed, visit: Visit, keeps_build: bool) -> None:
    """Adds the pings, and the problems that they show, to the visit."""
    whats, points = zip(*_points(testbed), strict=True)
    window_us = SIMULATED_WINDOW_US if testbed.simulated_card else WINDOW_US
    groups = [[timed(point, window_us) | {"may_fail": True}] for point in points]
    job = Job(name="ping", program="probe", seed=1, groups=groups)
    try:
        with exclusive(testbed), scratch_folder() as scratch:
            launch = Launch(testbed, [job], scratch, keeps_build=keeps_build)
            outcomes = list(run_to_end(launch, "Pinging each path")[0].outcomes(job))
    except NictuneError as error:
        text = f"The probes did not run: {error}."
        visit.problems.append(
            Problem(node=testbed.name, check="ping", severity="error", problem=text, fix="")
        )
        return
    failed = set()
    for what, outcome in zip(whats, outcomes, strict=True):
        task = outcome.task
        latency_us = outcome.metrics.get(task["requester"], {}).get("latency_p50_us")
        if not (outcome.missing and task["kind"] == "dma"):
            visit.pings.append(
                Ping(
                    path=task["path"], what=what, latency_us=None if outcome.missing else latency_us
                )
            )
        # One cause fails all of a path's larger requests too.
        if outcome.missing and (task["path"], task["kind"]) not in failed:
            failed.add((task["path"], task["kind"]))
            visit.problems.append(_problem(testbed, what, outcome))
