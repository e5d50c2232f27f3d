"""What `nictune pool status` shows."""

from collections import Counter
from collections.abc import Mapping, Sequence

from nictune.harness.pool.agents import Agent
from nictune.harness.pool.decisions import entry_use, uses_of
from nictune.harness.pool.link import Message
from nictune.harness.pool.service import Service
from nictune.harness.pool.state import PoolState

_ROOM = "submit it with more --memory-mib"
TROUBLES = {
    "no_room": f"packets passed without a state for their flow; {_ROOM}",
    "stays": f"moves found no room, so their lanes stay on cores that the plan has freed; {_ROOM}",
    "short_copies": f"backups or recoveries found no room for all states; {_ROOM}",
    "fresh_starts": "times a lane has lost all states of a stage",
    "malformed": "frames had malformed headers",
    "cut_short": "frames were cut short, or too long to inspect",
}


def _problems(service: Service) -> list[str]:
    app, pool = service.app, service.pool
    found = [f"it failed {one.failure}" for one in service.processes if one.failure]
    found += [f"it is kept off {pool.cards[card].name}" for card in app.down]
    found += [f"the pool lacks {app.shortage} for its target"] * bool(app.shortage)
    found += ["its entry does not answer"] * (not service.entry.status)
    if flaw := service.entry.status.get("entry", {}).get("flaw"):
        found.append(f"its capture cannot be read: {flaw}")
    found += [f"its entry has started {app.term} times, without its states"] * (app.term > 1)
    for card, process in zip(pool.cards, service.processes, strict=False):
        found += [
            f"{card.name} cannot read {other.name} one-sided: {why}"
            for other, why in zip(pool.cards, process.status.get("ties", ()), strict=False)
            if why
        ]
    counts = service.entry.status.get("entry", {}).get("counts", {})
    return found + [f"{counts[name]} {what}" for name, what in TROUBLES.items() if counts.get(name)]


def _fetches(service: Service) -> Counter[str]:
    return sum((Counter(one.status.get("fetches", {})) for one in service.processes), Counter())


def describe_app(service: Service) -> Message:
    app, cards, entry = service.app, service.pool.cards, service.entry.status.get("entry", {})
    costs = app.profile.stages if app.profile else []
    stages = [
        cost.model_dump()
        | {"replicas": [{"card": cards[n].name, "core": core} for n, core in places]}
        for cost, places in zip(costs, app.places, strict=True)
    ]
    return {
        "name": app.name,
        "target_gbps": app.target_gbps,
        "placed_gbps": app.placed_gbps,
        "achieved_gbps": service.achieved_gbps,
        "placement": app.method,
        "stages": stages,
        "listening": service.entry.hello.get("listening"),
        "is_over": app.is_over,
        "time_ns": entry.get("time_ns"),
        "counts": entry.get("counts", {}),
        "fetches": _fetches(service),
        "problems": _problems(service),
    }


def _describe_node(agent: Agent, pool: PoolState) -> Message:
    running = agent.said.get("apps", {})
    pids = {name: running.get(app.label, {}).get("pid") for name, app in pool.apps.items()}
    return {
        "name": agent.node.name,
        "is_up": bool(agent.said),
        "pid": agent.said.get("pid"),
        "pids": pids,
    }


def describe_pool(
    pool: PoolState, agents: Sequence[Agent], services: Mapping[str, Service]
) -> Message:
    uses = uses_of(pool, pool.apps.values())
    cards = [
        _describe_node(agent, pool)
        | {
            "cores": {"used": use.cores, "of": card.cores - 1},
            "link": use.link,
            "engines": {
                n: {"used": use.engines.get(n, 0), "of": of} for n, of in card.engines.items()
            },
        }
        for card, use, agent in zip(pool.cards, uses, agents, strict=False)
    ]
    return {
        "source": pool.source,
        "shared_cores": pool.core_share < 1,
        "cards": cards,
        "entry": _describe_node(agents[-1], pool) | {"use": entry_use(pool, pool.apps.values())},
        "apps": [describe_app(service) for service in services.values()],
    }
