"""The placement of least cost, as a mixed-integer program."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import scipy

from nictune.models.pool.problem import Counts, Demand, Problem

MAX_CHOICES = 20_000  # stages times cards; a larger program takes longer to build than to wait for
GAP = 1e-6
OPTIMAL = 0

Terms = dict[int, float]  # coefficients by variable


@dataclass
class _Program:
    prices: list[float] = field(default_factory=list)
    ceilings: list[float] = field(default_factory=list)
    wholes: list[bool] = field(default_factory=list)
    rows: list[tuple[Terms, float, float]] = field(default_factory=list)

    def variable(self, price: float, ceiling: float = math.inf, is_whole: bool = False) -> int:
        self.prices.append(price)
        self.ceilings.append(ceiling)
        self.wholes.append(is_whole)
        return len(self.prices) - 1

    def require(self, terms: Terms, least: float = -math.inf, most: float = math.inf) -> None:
        self.rows.append((terms, least, most))

    def solve(self, limit_s: float) -> tuple[list[int] | None, bool]:
        cells = [(n, v, c) for n, (terms, _, _) in enumerate(self.rows) for v, c in terms.items()]
        rows, columns, values = zip(*cells, strict=True)
        matrix = scipy.sparse.coo_array(
            (values, (rows, columns)), (len(self.rows), len(self.prices))
        )
        _, least, most = zip(*self.rows, strict=True)
        found = scipy.optimize.milp(
            self.prices,
            integrality=np.array(self.wholes, int),
            bounds=scipy.optimize.Bounds(0.0, np.array(self.ceilings, float)),
            constraints=scipy.optimize.LinearConstraint(matrix, least, most),
            options={"time_limit": limit_s, "mip_rel_gap": GAP},
        )
        wholes = None if found.x is None else [round(value) for value in found.x]
        return wholes, found.status == OPTIMAL


class _Builder:
    def __init__(self, problem: Problem):
        self.problem, self.program, self.used = problem, _Program(), problem.used_before()
        # By card and resource, which is "cores", "link" or an engine.
        self.loads: dict[tuple[int, str], Terms] = defaultdict(dict)
        self.counts = [self.add_demand(demand) for demand in problem.demands]
        self.limit_cards()

    def add_count(self, demand: Demand, stage: int, card: int, before: Terms) -> int:
        """`before` gives the Gbit/s of the stage before, on this card."""
        program, own = self.program, self.problem.cards[card]
        engine, share_gbps = demand.pipeline.stages[stage].engine, demand.share_gbps(stage)
        count = program.variable(0, own.cores if not engine or engine in own.engines else 0, True)
        inflow = program.variable(self.problem.traffic_price)
        program.require({inflow: 1, count: -share_gbps, **before}, least=0)
        self.loads[card, "cores"][count] = 1
        self.loads[card, "link"][inflow] = 1 / demand.pipeline.inflow_gbps(own)
        if engine and engine in own.engines:
            self.loads[card, engine][count] = share_gbps
        if demand.kept and (kept := demand.kept[stage].get(card)):
            program.require({program.variable(self.problem.move_price): 1, count: 1}, least=kept)
        return count

    def add_demand(self, demand: Demand) -> list[list[int]]:
        stages: list[list[int]] = []
        for stage, wanted in enumerate(demand.replicas):
            before = (
                [{count: demand.share_gbps(stage - 1)} for count in stages[-1]] if stage else []
            )
            cards = range(len(self.problem.cards))
            stages.append(
                [self.add_count(demand, stage, n, before[n] if stage else {}) for n in cards]
            )
            self.program.require(dict.fromkeys(stages[-1], 1), wanted, wanted)
        return stages

    def limit_cards(self) -> None:
        cards, program = self.problem.cards, self.program
        is_used = [
            program.variable(0 if use.cores else card.price, 1, True)
            for card, use in zip(cards, self.used, strict=True)
        ]
        for (number, resource), terms in self.loads.items():
            card, use = cards[number], self.used[number]
            left = {"cores": card.cores - use.cores, "link": 1 - use.link}.get(resource)
            if left is None:
                left = card.engines[resource] - use.engines.get(resource, 0)
            if math.isfinite(left):
                program.require({**terms, is_used[number]: -max(left, 0)}, most=0)


def optimal(problem: Problem, limit_s: float) -> tuple[list[Counts] | None, bool]:
    """The best that was found in time, if any, and whether none can be better."""
    choices = len(problem.cards) * sum(len(one.replicas) for one in problem.demands)
    if not limit_s or choices > MAX_CHOICES:
        return None, False
    builder = _Builder(problem)
    values, is_best = builder.program.solve(limit_s)
    if values is None:
        return None, False
    placement = [
        [{card: values[v] for card, v in enumerate(stage) if values[v]} for stage in stages]
        for stages in builder.counts
    ]
    return (placement, is_best) if problem.allows(placement) else (None, False)
