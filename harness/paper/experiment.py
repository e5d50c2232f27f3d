"""What a paper's experiment runs, and what a run of it leaves."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch

from pydantic import BaseModel

from nictune.harness.jobs import Outcome, Task
from nictune.harness.sim.cards import SimulatedCard
from nictune.harness.testbed import Testbed

X = int | str


@dataclass(frozen=True)
class Point:
    group: str  # as a rule, a figure's panel
    series: str
    x: X
    task: Task
    judged: bool  # a claim reads it. The others only fill in the figures.
    sketches: bool = False  # its figure would be empty without it, so a quick run has it too
    program: str = ""  # in place of its experiment's
    # Each rival is a job of its own, so the nth points of all get the same seed, and the same load.
    rival: str = ""


@dataclass(frozen=True)
class Experiment:
    """Several may share a name, if each has other cards."""

    name: str
    cards: tuple[str, ...]
    program: str
    points: Callable[[Testbed], Iterable[Point]]
    metrics: Callable[[Outcome], Mapping[str, float]]
    # Patterns for the card parameters that its claims' runs never use, which saves varying them.
    unused: tuple[str, ...] = ()
    # What it changes in a simulated card, beyond its paper's set-up.
    setup: Callable[[SimulatedCard], SimulatedCard] | None = None
    servers: int = 1  # that its testbed has, and that a task runs on unless it says otherwise
    files: Callable[[Testbed], Mapping[str, bytes]] = lambda _: {}  # for its tasks, by name
    arrange: Callable[[Testbed], Testbed] = lambda testbed: testbed  # a simulated one's nodes

    def uses(self, parameter: str) -> bool:
        return not any(fnmatch(parameter, pattern) for pattern in self.unused)


class Sample(BaseModel):
    group: str
    series: str
    x: X
    rep: int
    metrics: dict[str, float]
    missing: str | None = None  # why the testbed cannot run it


class Run(BaseModel):
    """One experiment on one of its cards."""

    experiment: str
    card: str
    testbed: str = ""
    source: str = ""
    absent: str | None = None  # why nothing ran
    samples: list[Sample] = []
