"""Compares the apps' plans with the rates that the apps reach under them, on a simulated card.

Usage: python scripts/check_plans.py CARD DIR, where DIR holds a tune of that card.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

from nictune.harness import analysis, folder
from nictune.harness.case_studies import replicate, rkvs
from nictune.harness.errors import InputError, exit_on_error
from nictune.harness.files import read_bytes
from nictune.harness.jobs import Job, Journal, Outcome, Task
from nictune.harness.plans import app_plans
from nictune.harness.scratch import scratch_folder
from nictune.harness.sim.cards import load_card
from nictune.harness.sim.run import simulate
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.simulated import simulated_testbed
from nictune.models.planning import wording
from nictune.models.planning.mixes import app_answers

REPEATS = 3
# A run is timed whole, so it must be long beside the time that its last chunks take to drain.
CHAIN_WINDOW_US = 20_000


def outcomes(testbed: Testbed, run: Path, app: str, task: Task) -> list[Outcome]:
    job = Job(name=app, program=app, seed=1, groups=[[task]], min_reps=REPEATS, max_reps=REPEATS)
    with scratch_folder() as name:
        journals = [(job, name / f"{app}.jsonl")]
        simulate(
            testbed, journals, {folder.TUNING: read_bytes(run / folder.TUNING)}, lambda _: None
        )
        return list(Journal.read(name, job).outcomes(job))


def workload(testbed: Testbed, app: str) -> tuple[Task, Callable[[Outcome], float]]:
    """The one that the app's plan describes, and how to read its rate."""
    if app == "rkvs":
        return rkvs.peak_task(testbed, rkvs.MIX), rkvs.total
    return replicate.planned_task(
        testbed, CHAIN_WINDOW_US
    ), lambda outcome: replicate.result_of(outcome).gbps


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        raise InputError("give a card, and the folder of its tune")
    testbed, run = simulated_testbed(load_card(arguments[0])), Path(arguments[1])
    for answer in app_answers(analysis.load_models(run), app_plans()):
        task, rate_of = workload(testbed, answer.function)
        reached = median(map(rate_of, outcomes(testbed, run, answer.function, task)))
        best = answer.best
        print(
            f"{answer.function}, {wording.shares(best)}: predicted {wording.throughput(best)}, "
            f"reached {reached:.3g}, error {100 * ((best.gbps or best.mops) / reached - 1):+.1f} %"
        )


if __name__ == "__main__":
    with exit_on_error():
        main(sys.argv[1:])
