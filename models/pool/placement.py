"""The better of the two placements, and how far a target could go."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from nictune.models.pool.heuristic import by_locality
from nictune.models.pool.optimal import optimal
from nictune.models.pool.problem import Counts, Problem, ShortageError

DIGITS = 3  # of the highest target
LEAST_GBPS = 1e-3
SPREADS = (1, 2, 3, 4, 6, 8, 12, 16, 32)  # the least replicas of each stage, as they are tried


@dataclass(frozen=True)
class Placed:
    counts: Sequence[Counts]
    method: Literal["heuristic", "milp", "milp, optimal"]
    heuristic: Sequence[Counts] | None  # None if that found no room


def place(problem: Problem, limit_s: float) -> Placed:
    """Never worse than the heuristic, which alone runs without any time. Raises ShortageError."""
    try:
        quick = by_locality(problem)
    except ShortageError:
        found, is_best = optimal(problem, limit_s)
        if not found:
            raise
        return Placed(found, "milp, optimal" if is_best else "milp", None)
    found, is_best = optimal(problem, limit_s)
    if not found or problem.cost(found) > problem.cost(quick) + 1e-9:
        return Placed(quick, "heuristic", quick)
    return Placed(found, "milp, optimal" if is_best else "milp", quick)


def place_finer(problem: Problem, limit_s: float) -> Placed:
    """For one demand. Where its replicas fit in no gap, more and smaller ones may."""
    (demand,) = problem.demands
    first: ShortageError | None = None
    spreads = (min(spread, len(problem.cards)) for spread in SPREADS)
    for replicas in dict.fromkeys(tuple(max(n, s) for n in demand.replicas) for s in spreads):
        try:
            return place(replace(problem, demands=[replace(demand, replicas=replicas)]), limit_s)
        except ShortageError as error:
            first = first or error
    raise first or ShortageError("cards")


def _rounded_down(gbps: float) -> float:
    unit = 10.0 ** (math.floor(math.log10(gbps)) + 1 - DIGITS)
    return float(f"{math.floor(gbps / unit + 1e-9) * unit:.{DIGITS}g}")


def highest(attempt: Callable[[float], object], too_high: float, lack: str) -> tuple[float, str]:
    """A target at which `attempt` was seen to work, or 0, and what it lacks just above that."""
    low, high = 0.0, too_high
    while (middle := _rounded_down(math.sqrt(low * high) if low else LEAST_GBPS)) > low:
        try:
            attempt(middle)
            low = middle
        except ShortageError as error:
            high, lack = middle, str(error)
            if not low:
                break
    return low, lack
