"""Cards, what apps ask of them, and what a placement uses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

SLACK = 1e-6  # for sums of rates, and the solver's tolerance
# One card more outweighs all traffic between cards, and one replica moved outweighs that.
TRAFFIC_WEIGHT = 0.5
MOVE_WEIGHT = 2

Counts = list[dict[int, int]]  # for each stage, its replicas by card


@dataclass(frozen=True)
class Card:
    name: str
    cores: int  # for replicas
    gbps: float  # of its link, in each direction
    engines: Mapping[str, float] = field(default_factory=dict)  # Gbit/s of each
    price: float = 1


@dataclass(frozen=True)
class Stage:
    name: str
    gbps: float  # that one replica carries, on a core of its own
    engine: str | None = None


@dataclass(frozen=True)
class Pipeline:
    name: str
    stages: Sequence[Stage]
    orchestrator_gbps: float = math.inf  # that a card's can take in and send on

    def inflow_gbps(self, card: Card) -> float:
        return min(card.gbps, self.orchestrator_gbps)


@dataclass(frozen=True)
class Demand:
    pipeline: Pipeline
    gbps: float
    replicas: Sequence[int]  # by stage. They share its traffic equally.
    kept: Counts | None = None  # where they are now

    def share_gbps(self, stage: int) -> float:
        return self.gbps / self.replicas[stage]


@dataclass
class Use:
    """Of one card."""

    cores: int = 0
    link: float = 0  # a share of the link, or of the orchestrator where that is slower
    engines: dict[str, float] = field(default_factory=dict)  # Gbit/s


class ShortageError(Exception):
    """Names the resource."""


def inflows_gbps(gbps: float, counts: Counts) -> dict[int, float]:
    """By card. Traffic stays on a card as far as the next stage has room for it there."""
    inflows: dict[int, float] = {}
    before: dict[int, float] = {}
    for by_card in counts:
        replicas = sum(by_card.values())
        here = {card: gbps * count / replicas for card, count in by_card.items()}
        for card, own in here.items():
            inflows[card] = inflows.get(card, 0) + max(0, own - before.get(card, 0))
        before = here
    return inflows


def add_use(
    uses: Sequence[Use], cards: Sequence[Card], pipeline: Pipeline, gbps: float, counts: Counts
) -> None:
    for stage, by_card in zip(pipeline.stages, counts, strict=True):
        for card, count in by_card.items():
            uses[card].cores += count
            if stage.engine:
                own = gbps * count / sum(by_card.values())
                uses[card].engines[stage.engine] = uses[card].engines.get(stage.engine, 0) + own
    for card, inflow in inflows_gbps(gbps, counts).items():
        uses[card].link += inflow / pipeline.inflow_gbps(cards[card])


@dataclass(frozen=True)
class Problem:
    cards: Sequence[Card]
    demands: Sequence[Demand]
    taken: Sequence[Use] = ()  # by card, by other apps

    def used_before(self) -> list[Use]:
        taken = self.taken or [Use()] * len(self.cards)
        return [Use(one.cores, one.link, dict(one.engines)) for one in taken]

    def uses(self, placement: Sequence[Counts]) -> list[Use]:
        uses = self.used_before()
        for demand, counts in zip(self.demands, placement, strict=True):
            add_use(uses, self.cards, demand.pipeline, demand.gbps, counts)
        return uses

    def allows(self, placement: Sequence[Counts]) -> bool:
        """A card that others have overfilled may only be left alone."""
        used = {card for counts in placement for by_card in counts for card in by_card}
        uses = self.uses(placement)
        is_whole = all(
            [sum(by_card.values()) for by_card in counts] == list(demand.replicas)
            for demand, counts in zip(self.demands, placement, strict=True)
        )
        return is_whole and all(fits(self.cards[card], uses[card]) for card in used)

    @property
    def traffic_price(self) -> float:
        """For a Gbit/s that enters a card."""
        most = sum(demand.gbps * len(demand.replicas) for demand in self.demands)
        return TRAFFIC_WEIGHT * min(card.price for card in self.cards) / most

    @property
    def move_price(self) -> float:
        return MOVE_WEIGHT * max(card.price for card in self.cards)

    def traffic_gbps(self, placement: Sequence[Counts]) -> float:
        pairs = zip(self.demands, placement, strict=True)
        return sum(sum(inflows_gbps(one.gbps, counts).values()) for one, counts in pairs)

    def cost(self, placement: Sequence[Counts]) -> float:
        """Of the replicas that leave their cards, the cards in use, and the traffic into them."""
        moved = sum(
            max(0, count - by_card.get(card, 0))
            for demand, counts in zip(self.demands, placement, strict=True)
            for kept, by_card in zip(demand.kept or (), counts, strict=False)
            for card, count in kept.items()
        )
        pairs = zip(self.cards, self.uses(placement), strict=True)
        price = sum(card.price for card, use in pairs if use.cores)
        return self.move_price * moved + price + self.traffic_price * self.traffic_gbps(placement)


def fits(card: Card, use: Use) -> bool:
    return (
        use.cores <= card.cores
        and use.link <= 1 + SLACK
        and all(gbps <= card.engines.get(e, 0) * (1 + SLACK) for e, gbps in use.engines.items())
    )
