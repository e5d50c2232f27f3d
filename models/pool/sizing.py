"""How many replicas each stage gets."""

import math
from collections.abc import Sequence
from typing import Literal

from nictune.models.pool.problem import SLACK, Card, Demand, Pipeline, ShortageError

Sizing = Literal["least", "paper"]


def _times(total: float, each: float) -> int:
    return max(1, math.ceil(total / each - SLACK))


def replication(times: Sequence[float]) -> list[int]:
    """Algorithm 1: the stages before the fastest keep up with it, and so on for those after."""
    copies: list[int] = []
    while rest := list(times[len(copies) :]):
        copies += [_times(time, min(rest)) for time in rest[: rest.index(min(rest)) + 1]]
    return copies


def _in_whole_pipelines(rates: Sequence[float], gbps: float) -> list[int]:
    """Section 6: one replica of each, or else enough of Algorithm 1's pipelines."""
    if gbps <= min(rates):
        return [1] * len(rates)
    copies = replication([1 / rate for rate in rates])
    pipelines = _times(gbps, min(n * rate for n, rate in zip(copies, rates, strict=True)))
    return [pipelines * n for n in copies]


def demand_for(
    pipeline: Pipeline, gbps: float, cards: Sequence[Card], sizing: Sizing = "least"
) -> Demand:
    """No replica carries more than the link or the engine of the best card for it."""
    rates = []
    for stage in pipeline.stages:
        limits = [
            min(
                pipeline.inflow_gbps(card), card.engines[stage.engine] if stage.engine else math.inf
            )
            for card in cards
            if card.cores and (not stage.engine or stage.engine in card.engines)
        ]
        if not limits:
            raise ShortageError(
                f"a card with the engine {stage.engine}" if stage.engine else "cores"
            )
        rates.append(min(stage.gbps, max(limits)))
    if sizing == "paper":
        return Demand(pipeline, gbps, _in_whole_pipelines(rates, gbps))
    return Demand(pipeline, gbps, [_times(gbps, rate) for rate in rates])
