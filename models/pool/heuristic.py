"""Algorithm 2: each stage goes near the one before it, and else where most is free."""

import numpy as np

from nictune.models.pool.problem import SLACK, Counts, Demand, Problem, ShortageError
from nictune.models.stats import Floats


class _Free:
    """What is left of each card."""

    def __init__(self, problem: Problem):
        pairs = list(zip(problem.cards, problem.used_before(), strict=True))
        self.link_gbps = np.array([card.gbps for card in problem.cards], float)
        self.cores = np.array([max(0, card.cores - use.cores) for card, use in pairs], float)
        self.link = np.array([1 - use.link for _, use in pairs], float)
        self.engines = {
            name: np.array(
                [c.engines.get(name, 0) - u.engines.get(name, 0) for c, u in pairs], float
            )
            for name in {stage.engine for one in problem.demands for stage in one.pipeline.stages}
            if name
        }

    def on_engines(self, demand: Demand, stage: int) -> Floats:
        """How many replicas each card's engine could feed."""
        engine = demand.pipeline.stages[stage].engine
        if not engine:
            return np.full(len(self.cores), np.inf)
        return _whole(self.engines[engine] / demand.share_gbps(stage))


def _whole(amounts: Floats) -> Floats:
    return np.maximum(np.floor(amounts + SLACK / 10), 0)


def _dense(by_card: dict[int, int], cards: int) -> Floats:
    counts = np.zeros(cards)
    counts[list(by_card)] = list(by_card.values())
    return counts


def _deal(wanted: float, room: Floats, rank: Floats) -> Floats:
    """Fills the cards in the order of falling rank."""
    order = np.argsort(-rank, kind="stable")
    dealt = np.zeros(len(room))
    dealt[order] = np.diff(np.minimum(np.cumsum(room[order]), wanted), prepend=0)
    return dealt


def _reserve(free: _Free, demand: Demand) -> list[Floats]:
    """Cores that earlier stages must leave: to replicas that stay, and to those that need engines.

    The paper's engines need no core.
    """
    left, reserved = free.cores.copy(), []
    for stage, wanted in enumerate(demand.replicas):
        kept = _dense(demand.kept[stage] if demand.kept else {}, len(left))
        reserved.append(_deal(wanted, np.minimum(kept, left), kept))
        left -= reserved[-1]
    for stage, wanted in enumerate(demand.replicas):
        if demand.pipeline.stages[stage].engine:
            room = np.minimum(left, np.maximum(free.on_engines(demand, stage) - reserved[stage], 0))
            more = _deal(wanted - reserved[stage].sum(), room, room)
            reserved[stage] += more
            left -= more
    return reserved


def _shortage(free: _Free, demand: Demand, stage: int, cores: Floats) -> str:
    wanted, engine = demand.replicas[stage], demand.pipeline.stages[stage].engine
    engines = free.on_engines(demand, stage)
    if engines.sum() < wanted:
        return f"{engine} engines"
    if cores.sum() < wanted:
        return "cores"
    if np.minimum(cores, engines).sum() < wanted:
        return f"cores on the cards with {engine} engines"
    is_slower = demand.pipeline.orchestrator_gbps < free.link_gbps.max()
    return "orchestrators" if is_slower else "links"


def _place_one(free: _Free, demand: Demand) -> Counts:
    cards, counts = len(free.cores), []
    inflow_gbps = np.minimum(free.link_gbps, demand.pipeline.orchestrator_gbps)
    reserved, before_gbps = _reserve(free, demand), np.zeros(cards)
    for stage, wanted in enumerate(demand.replicas):
        share_gbps = demand.share_gbps(stage)
        cores = np.maximum(free.cores - sum(reserved[stage + 1 :], np.zeros(cards)), 0)
        on_link = _whole((free.link * inflow_gbps + before_gbps) / share_gbps) * (
            free.link > -SLACK
        )
        room = np.minimum(np.minimum(cores, on_link), free.on_engines(demand, stage))
        if room.sum() < wanted:
            raise ShortageError(_shortage(free, demand, stage, cores))
        kept = _dense(demand.kept[stage] if demand.kept else {}, cards)
        rank = (before_gbps > 0) * (room.max() + 1) + room
        here = _deal(wanted, np.minimum(kept, room), rank)
        here += _deal(wanted - here.sum(), room - here, rank)
        free.cores -= here
        free.link -= np.maximum(here * share_gbps - before_gbps, 0) / inflow_gbps
        if engine := demand.pipeline.stages[stage].engine:
            free.engines[engine] -= here * share_gbps
        before_gbps = here * share_gbps
        counts.append({int(card): int(here[card]) for card in np.flatnonzero(here)})
    return counts


def by_locality(problem: Problem) -> list[Counts]:
    """Raises ShortageError. Apps that need engines go first, since the others can go anywhere."""
    free, demands = _Free(problem), problem.demands
    order = sorted(
        range(len(demands)), key=lambda n: not any(s.engine for s in demands[n].pipeline.stages)
    )
    placed = {number: _place_one(free, demands[number]) for number in order}
    return [placed[number] for number in range(len(demands))]
