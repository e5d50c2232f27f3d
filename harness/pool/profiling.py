"""Measures what a packet costs each stage, on the pool's own cards (Meili, section 6)."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from nictune.harness.errors import InputError
from nictune.harness.pool.agents import Agent
from nictune.harness.pool.decisions import Decision, cards_of, uses_of, with_cores
from nictune.harness.pool.link import Message
from nictune.harness.pool.service import Service
from nictune.harness.pool.state import AppState, PoolState, Profile, StageCost
from nictune.models.pool.placement import LEAST_GBPS, place
from nictune.models.pool.problem import Pipeline, Problem, ShortageError, Stage
from nictune.models.pool.sizing import demand_for

FRAME_BYTES = 1500  # POOL_LOAD_BYTES
TRAFFIC = ("pcap_in", "pcap_out", "listen")
PACKETS = 20_000
LEAST_S, MOST_S = 0.3, 3


def _minimal(service: Service, stages: Sequence[Message], first: str | None) -> Decision:
    """One replica of each, on cards that were tuned on `first` as far as those can run them."""
    pool = service.pool
    pairs = zip(cards_of(pool, service.up), pool.cards, strict=True)
    cards = [replace(card, price=1 if own.tuned_on == first else 10) for card, own in pairs]
    pipeline = Pipeline(
        service.app.name, [Stage(one["name"], 1, one["engine"]) for one in stages], 1e6
    )
    try:
        demand = demand_for(pipeline, LEAST_GBPS, cards)
        placed = place(Problem(cards, [demand], uses_of(pool, pool.apps.values())), LEAST_S)
    except ShortageError as error:
        raise InputError(
            f"the pool lacks {error} for {pipeline.name}; it can meet no target"
        ) from None
    return Decision(0, with_cores(pool, service.app, placed.counts[0]), placed.method)


async def _load(service: Service) -> None:
    """At full speed, until the meters have settled."""

    def frames() -> int:
        return int(service.entry.status.get("entry", {}).get("counts", {}).get("frames", 0))

    clock: Callable[[], float] = asyncio.get_running_loop().time
    before, began_s = frames(), clock()
    await service.until(
        lambda: clock() - began_s > (LEAST_S if frames() - before > PACKETS else MOST_S)
    )


def _read_meters(service: Service, stages: Sequence[Message], size: int) -> Profile:
    """The slowest card counts. A stage that the load never reached is taken as the slowest."""
    # One that only keeps backups has too few parcels to tell what each costs it.
    cards = [one.status for one in service.processes[:-1] if one.status.get("replicas")]
    replicas = [one for card in cards for one in card["replicas"]]
    costs_ns = [
        max((one["meter"]["typical_ns"] for one in replicas if one["stage"] == number), default=0)
        for number in range(len(stages))
    ]
    orchestrator_ns = max((card["meter"]["typical_ns"] for card in cards), default=0)
    entry_ns = service.entry.status.get("meter", {}).get("typical_ns")
    if not (max(costs_ns) and orchestrator_ns and entry_ns):
        raise InputError(f"{service.app.name} passed too few packets in {MOST_S} s to be profiled")
    return Profile(
        source=service.pool.source,
        size=size,
        stages=[
            StageCost(**s, ns=ns or max(costs_ns)) for s, ns in zip(stages, costs_ns, strict=True)
        ],
        orchestrator_ns=orchestrator_ns,
        entry_ns=entry_ns,
    )


async def take_profile(
    pool: PoolState, app: AppState, agents: Sequence[Agent]
) -> tuple[Profile, set[int]]:
    """Under the built-in load, in processes of its own. Also gives the cards that took part."""
    task = {name: value for name, value in app.task.items() if name not in TRAFFIC}
    service = Service(pool, app.model_copy(update={"task": task}, deep=True), agents, lambda: None)
    try:
        await service.until(lambda: service.has_met and service.entry.hello)
        stages = service.entry.hello["stages"]
        for kind in dict.fromkeys(pool.cards[card].tuned_on for card in sorted(service.up)):
            service.app.places = []
            await service.follow(_minimal(service, stages, kind))
            await _load(service)
        return _read_meters(service, stages, task.get("size", FRAME_BYTES)), service.up
    finally:
        await service.stop()
