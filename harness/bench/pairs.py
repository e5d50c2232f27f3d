"""Two sides, each at its best settings, in interleaved pairs."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from statistics import geometric_mean

from pydantic import BaseModel

from nictune.harness.bench.rig import Rig
from nictune.models.stats import paired_ratio

CONFIDENCE = 0.95
AUDITIONS = 2  # of each setting

# By the words that describe a setting, one run under it.
Side = Mapping[str, Callable[[], float]]
Sides = tuple[Side, Side]  # ours, and the peer's


@dataclass(frozen=True)
class Benchmark:
    name: str
    peer: str
    unit: str
    goal: float
    sides: Callable[[Rig], AbstractContextManager[Sides]]
    pairs: int = 10

    @property
    def sign(self) -> int:
        return -1 if self.unit == "s" else 1


class Result(BaseModel):
    name: str
    peer: str
    ours: float  # geometric means
    theirs: float
    unit: str
    ratio: float  # above 1, we are better
    low: float
    high: float
    goal: float
    pairs: int
    our_setting: str
    their_setting: str
    source: str = "software"


def _mean(values: Iterable[float]) -> float:
    return float(f"{geometric_mean(values):.4g}")


def best_of(side: Side, sign: int) -> str:
    """By runs that count for nothing else, or the choice would flatter its side."""
    if len(side) == 1:
        return next(iter(side))
    rounds = [{words: run() for words, run in side.items()} for _ in range(AUDITIONS)]
    return max(side, key=lambda words: sign * _mean(one[words] for one in rounds))


def compare(benchmark: Benchmark, sides: Sides, is_quick: bool) -> Result:
    chosen = [next(iter(side)) if is_quick else best_of(side, benchmark.sign) for side in sides]
    pairs = 2 if is_quick else benchmark.pairs
    values: tuple[list[float], list[float]] = [], []
    for pair in range(pairs):
        # Each goes first in turn, so that a drift favours neither.
        for side in (pair % 2, 1 - pair % 2):
            values[side].append(sides[side][chosen[side]]())
    better, worse = values[:: benchmark.sign]
    ratio = paired_ratio(better, worse, CONFIDENCE)
    return Result(
        name=benchmark.name,
        peer=benchmark.peer,
        ours=_mean(values[0]),
        theirs=_mean(values[1]),
        unit=benchmark.unit,
        ratio=ratio.value,
        low=ratio.low,
        high=ratio.high,
        goal=benchmark.goal,
        pairs=pairs,
        our_setting=chosen[0],
        their_setting=chosen[1],
    )
