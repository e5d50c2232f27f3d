"""Rates for the alternatives that overdraw no resource: the best, and the greedy ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from nictune.models.stats import Floats

# What a later objective may cost an earlier one. It leaves the solver room for its rounding.
SLACK = 1e-9
NEGLIGIBLE_SHARE = 1e-5


class SolverError(Exception):
    """The numbers were too far apart for it."""


@dataclass(frozen=True)
class Problem:
    """Columns are alternatives. Each must use some resource."""

    amounts: Floats  # by resource
    capacities: Floats  # above zero
    rules: Floats  # on the mix alone: each row times the rates is at most zero

    @property
    def alone_mops(self) -> Floats:
        return np.asarray(1 / (self.amounts / self.capacities[:, None]).max(axis=0))


def _normalized(row: Floats) -> Floats:
    return np.asarray(row / (np.abs(row).max() or 1))


def in_turn(problem: Problem, costs: Sequence[Floats], most_mops: float | None = None) -> Floats:
    """Minimizes each cost among the optima of those before it."""
    # Rates span many orders of magnitude, so each is solved for as a share of its most.
    scale = np.minimum(problem.alone_mops, most_mops or np.inf)
    rows = [*(problem.amounts * scale / problem.capacities[:, None])]
    rows += [scale / most_mops] if most_mops else []
    bounds = [1.0] * len(rows) + [0.0] * len(problem.rules)
    rows += [_normalized(rule * scale) for rule in problem.rules]
    shares: Floats | None = None
    for cost in costs:
        objective = _normalized(cost * scale)
        result = scipy.optimize.linprog(objective, A_ub=np.array(rows), b_ub=bounds, method="highs")
        if result.x is None or result.fun is None:
            break  # Rounding has left no room, and the answer so far stands.
        shares = np.maximum(result.x, 0)
        rows.append(objective)
        bounds.append(result.fun + SLACK * abs(result.fun))
    if shares is None:
        raise SolverError("the solver failed; the plan's numbers may be too far apart")
    return _tidied(problem, shares * scale)


def _tidied(problem: Problem, rates: Floats) -> Floats:
    """Without the crumbs and the slight overdraft that the solver's tolerance leaves."""
    rates = np.where(rates < NEGLIGIBLE_SHARE * rates.sum(), 0, rates)
    return np.asarray(rates / max(1, (problem.amounts @ rates / problem.capacities).max()))


def best(problem: Problem, costs: Sequence[Floats], most_mops: float | None = None) -> Floats:
    """The most throughput, up to `most_mops`, and then the least of each cost."""
    return in_turn(problem, [-np.ones_like(problem.alone_mops), *costs], most_mops)


def greedy(problem: Problem, ranks: Floats, most_mops: float | None = None) -> Floats:
    """From the lowest rank on, each takes all that those before it have left."""
    order = np.lexsort((-problem.alone_mops, ranks))
    return in_turn(problem, list(-np.eye(len(ranks))[order]), most_mops)
