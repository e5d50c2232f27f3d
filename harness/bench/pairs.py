"""Two sides, each at its best settings, in interleaved pairs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from statistics import geometric_mean

from pydantic import BaseModel

from nictune.harness.bench.rig import Rig
from nictune.models.stats import paired_ratio

CONFIDENCE = 0.95
PAIRS, LEAST_PAIRS = 16, 2
AUDITIONS = 2  # of each setting

# By the words that describe a setting, one run under it.
Side = Mapping[str, Callable[[], float]]
Sides = tuple[Side, Side]  # ours, and the peer's


@dataclass(frozen=True)
class Series:
    """One side's value in each pair."""

    setting: str
    values: list[float]


Measure = Callable[[Rig], tuple[Series, Series]]  # ours, and the peer's


@dataclass(frozen=True)
class Benchmark:
    name: str
    peer: str
    unit: str  # of a rate, or `s`
    goal: float
    measure: Measure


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


def _best_of(side: Side) -> str:
    """By runs that count for nothing else, or the choice would flatter its side."""
    rounds = [{words: run() for words, run in side.items()} for _ in range(AUDITIONS)]
    return max(side, key=lambda words: max(one[words] for one in rounds))


def interleaved(sides_on: Callable[[Rig], Sides], pairs: int = PAIRS) -> Measure:
    def measure(rig: Rig) -> tuple[Series, Series]:
        sides = sides_on(rig)
        ours, theirs = (
            Series(next(iter(side)) if rig.is_quick or len(side) == 1 else _best_of(side), [])
            for side in sides
        )
        for pair in range(LEAST_PAIRS if rig.is_quick else pairs):
            # Each goes first in turn, so that a drift favours neither.
            for side, series in list(zip(sides, (ours, theirs), strict=True))[:: (-1) ** pair]:
                series.values.append(side[series.setting]())
        return ours, theirs

    return measure


def compare(benchmark: Benchmark, ours: Series, theirs: Series) -> Result:
    more, less = (theirs, ours) if benchmark.unit == "s" else (ours, theirs)
    ratio = paired_ratio(more.values, less.values, CONFIDENCE)
    return Result(
        name=benchmark.name,
        peer=benchmark.peer,
        ours=_mean(ours.values),
        theirs=_mean(theirs.values),
        unit=benchmark.unit,
        ratio=ratio.value,
        low=ratio.low,
        high=ratio.high,
        goal=benchmark.goal,
        pairs=len(ours.values),
        our_setting=ours.setting,
        their_setting=theirs.setting,
    )
