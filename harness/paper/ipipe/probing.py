"""What the modules of section 2.2 share. On each card, their points are one experiment."""

from nictune.harness.jobs import Outcome, Task
from nictune.harness.sweeps.points import timed
from nictune.harness.testbed import Testbed

NAME = "characterization"
METRICS = ("mops", "gbps", "latency_mean_us", "latency_p99_us", "submit_mean_us")
SIMULATED_WINDOW_US, WINDOW_US = 200, 10_000


def task(testbed: Testbed, point: Task) -> Task:
    return timed(point, SIMULATED_WINDOW_US if testbed.simulated_card else WINDOW_US)


def metrics(outcome: Outcome) -> dict[str, float]:
    own = outcome.metrics[outcome.task["requester"]]
    return {name: own[name] for name in METRICS if name in own}
