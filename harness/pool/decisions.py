"""Where an app's replicas go. These only read the pool's state."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from nictune.harness.pool.rates import format_gbps
from nictune.harness.pool.state import AppState, CardState, Place, PoolState, Profile
from nictune.models.pool.placement import highest, place_finer
from nictune.models.pool.problem import (
    Card,
    Counts,
    Pipeline,
    Problem,
    ShortageError,
    Stage,
    Use,
    add_use,
)
from nictune.models.pool.sizing import demand_for

MILP_LIMIT_S = 0.05  # a new target is to be met in 400 ms


@dataclass(frozen=True)
class Decision:
    gbps: float
    places: list[list[Place]]
    method: str
    shortage: str | None = None


def card_of(state: CardState, load: float) -> Card:
    engines = {name: load * (gbps or math.inf) for name, gbps in state.engines.items()}
    return Card(state.name, state.cores - 1, load * (state.gbps or math.inf), engines)


def cards_of(pool: PoolState, up: Collection[int] | None = None) -> list[Card]:
    """Those that are not up have no cores."""
    cards = (card_of(card, pool.settings.load) for card in pool.cards)
    return [
        card if up is None or n in up else replace(card, cores=0) for n, card in enumerate(cards)
    ]


def core_gbps(profile: Profile, ns: float, share: float) -> float:
    return share * 8 * profile.size / ns


def pipeline_of(name: str, profile: Profile, share: float) -> Pipeline:
    stages = [Stage(s.name, core_gbps(profile, s.ns, share), s.engine) for s in profile.stages]
    return Pipeline(name, stages, core_gbps(profile, profile.orchestrator_ns, share))


def counts_of(places: Sequence[Sequence[Place]]) -> Counts:
    return [dict(Counter(card for card, _ in stage)) for stage in places]


def uses_of(pool: PoolState, apps: Collection[AppState]) -> list[Use]:
    cards, uses = cards_of(pool), [Use() for _ in pool.cards]
    for app in apps:
        if app.profile and app.places:
            pipeline = pipeline_of(app.name, app.profile, pool.settings.load * pool.core_share)
            add_use(uses, cards, pipeline, app.placed_gbps, counts_of(app.places))
    return uses


def entry_use(pool: PoolState, apps: Collection[AppState]) -> float:
    """The apps' entries share one core."""
    share = pool.settings.load * pool.entry_share
    return sum(
        app.placed_gbps / core_gbps(app.profile, app.profile.entry_ns, share)
        for app in apps
        if app.profile
    )


def _others(pool: PoolState, app: AppState) -> list[AppState]:
    return [other for other in pool.apps.values() if other.name != app.name]


def with_cores(pool: PoolState, app: AppState, counts: Counts) -> list[list[Place]]:
    """Replicas that stay on their cards keep their cores."""
    before = app.places or [[] for _ in counts]
    places = [
        [one for card, count in by_card.items() for one in [p for p in old if p[0] == card][:count]]
        for by_card, old in zip(counts, before, strict=True)
    ]
    stages = (*places, *(stage for other in _others(pool, app) for stage in other.places))
    taken = {place for stage in stages for place in stage}
    for by_card, own in zip(counts, places, strict=True):
        for card, count in by_card.items():
            free = [(card, n) for n in range(1, pool.cards[card].cores) if (card, n) not in taken]
            own += free[: count - sum(one == card for one, _ in own)]
            taken.update(own)
    return [sorted(stage) for stage in places]


def decide(
    pool: PoolState, app: AppState, gbps: float, up: Collection[int], limit_s: float = MILP_LIMIT_S
) -> Decision:
    """Raises ShortageError. The app must have its profile."""
    if not app.profile:
        raise ShortageError("a profile")
    others = _others(pool, app)
    cards = cards_of(pool, up)
    pipeline = pipeline_of(app.name, app.profile, pool.settings.load * pool.core_share)
    demand = demand_for(pipeline, gbps, cards, pool.settings.sizing)
    if entry_use(pool, [*others, app.model_copy(update={"placed_gbps": gbps})]) > 1:
        raise ShortageError("time on the entry's core")
    kept = counts_of([[one for one in stage if one[0] in up] for stage in app.places]) or None
    placed = place_finer(
        Problem(cards, [replace(demand, kept=kept)], uses_of(pool, others)), limit_s
    )
    return Decision(gbps, with_cores(pool, app, placed.counts[0]), placed.method)


def make_do(pool: PoolState, app: AppState, up: Collection[int]) -> Decision:
    """After a failure: at once, and as near the target as the cards allow."""
    shortage = ""
    for limit_s in (0, MILP_LIMIT_S):
        try:
            return decide(pool, app, app.target_gbps, up, limit_s)
        except ShortageError as error:
            shortage = str(error)
    gbps, shortage = highest(
        lambda tried: decide(pool, app, tried, up, 0), app.target_gbps, shortage
    )
    if gbps:
        return replace(decide(pool, app, gbps, up, 0), shortage=shortage)
    # Those that are left keep their states for when the rest is back.
    places = [[one for one in stage if one[0] in up] for stage in app.places]
    return Decision(0, places, "heuristic", shortage)


def refusal(pool: PoolState, app: AppState, gbps: float, up: Collection[int], why: str) -> str:
    most, why = highest(lambda tried: decide(pool, app, tried, up), gbps, why)
    instead = (
        f"the highest target that it can meet is {format_gbps(most)}"
        if most
        else "it can meet no target"
    )
    return f"the pool lacks {why} for {app.name} at {format_gbps(gbps)}; {instead}"
