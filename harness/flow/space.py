"""Lists a flow's legal designs, for so many cores on each device."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, product

from nictune.harness.flow import caching, parts
from nictune.harness.flow.design import FIXED, Design, Segment
from nictune.harness.flow.graph import Graph
from nictune.harness.flow.parts import Device, Policy
from nictune.harness.flow.places import FlowError
from nictune.harness.flow.plan import Plan, make_plan

MAX_STAGES = 6

Names = tuple[str, ...]
# The elements beside from_net, and those of a further segment on each device.
Placement = tuple[Names, Mapping[Device, Names]]


@dataclass(frozen=True)
class Room:
    cores: Mapping[Device, int]
    gates: Mapping[Device, int]  # the most cores that clients' packets can be spread over


def stages(user_graph: Graph) -> list[Names]:
    """Elements as far from the end form a stage, and so do all that share state or a cache."""
    graph, heights = caching.expand(user_graph, Policy.OFF), dict[str, int]()
    for name in reversed(list(graph.nodes)):
        heights[name] = 1 + max((heights[edge.target] for edge in graph.out_of[name]), default=0)
    groups = [
        {node.name for node in graph.users_of(state.name)}
        for state in graph.program.states.values()
        if not state.per_core
    ]
    groups += [set.union(*caching.queries(user_graph))] if graph.program.cache else []
    spans = [[heights[name] for name in group] for group in groups if group]
    names = [name for name, node in graph.nodes.items() if node.body]
    levels = sorted({heights[name] for name in names})
    cuts = [level for level in levels[1:] if not any(min(s) < level <= max(s) for s in spans)]
    if len(cuts) >= MAX_STAGES:
        cuts = [cuts[n * len(cuts) // (MAX_STAGES - 1)] for n in range(MAX_STAGES - 1)]
    ranks = {name: sum(heights[name] < cut for cut in cuts) for name in names}
    return [tuple(n for n in names if ranks[n] == rank) for rank in sorted({*ranks.values()})]


def _placements(all_stages: Sequence[Names], devices: Sequence[Device]) -> Iterator[Placement]:
    """Each further segment has a run of stages, or none."""
    runs = [range(0), *(range(*ends) for ends in combinations(range(len(all_stages) + 1), 2))]
    for chosen in product(runs, repeat=len(devices)):
        taken = [number for run in chosen for number in run]
        if len(set(taken)) == len(taken):
            front = (n for i, stage in enumerate(all_stages) if i not in taken for n in stage)
            own = (tuple(name for number in run for name in all_stages[number]) for run in chosen)
            yield (parts.FROM_NET, *front), dict(zip(devices, own, strict=True))


def _further(
    graph: Graph, device: Device, names: Names, most: int, is_alone: bool
) -> list[Segment | None]:
    if not names:
        return [None]
    states = [graph.program.states[s] for n in names for s in graph.nodes[n].effects.states]
    cache = graph.program.cache if parts.GET_START in names else None
    keys = dict.fromkeys([None, *(state.by for state in states), cache and cache.key])
    counts = sorted({1, max(1, most // 4), most if is_alone else max(1, most // 2)})
    return [
        Segment(device=device, elements=names, cores=cores, by=by)
        for cores in counts
        for by in (keys if cores > 1 else [None])
    ]


def _with_cores(
    graph: Graph, front: Device, placement: Placement, policy: Policy, room: Room
) -> Iterator[Design]:
    names, others = placement
    choices = [_further(graph, d, own, room.cores[d], d != front) for d, own in others.items()]
    has_state = any(graph.nodes[name].effects.states or name in parts.MARKERS for name in names)
    for chosen in product(*choices):
        further = [segment for segment in chosen if segment]
        left = max(1, room.cores[front] - sum(one.cores for one in further if one.device == front))
        # One that is left over can serve the channel.
        spared = [max(1, left - 1)] * any(one.device != front for one in further)
        for count in sorted({min(n, room.gates[front]) for n in (left, *spared, *[1] * has_state)}):
            first = Segment(device=front, elements=names, cores=count)
            yield Design(segments=(first, *further), policy=policy)


def _with_caches(placement: Placement) -> Iterator[Placement]:
    names, others = placement
    yield (*names, *parts.MARKERS), others
    yield names, {**others, Device.NIC: (*others[Device.NIC], *parts.MARKERS)}


def _candidates(graph: Graph, room: Room) -> Iterator[Design]:
    all_stages = stages(graph)
    for placement in _placements(all_stages, [Device.CPU]):
        yield from _with_cores(graph, Device.CPU, placement, Policy.OFF, room)
    query = set.union(*caching.queries(graph)) if graph.program.cache else None
    for placement in _placements(all_stages, list(Device)) if room.cores[Device.NIC] else ():
        yield from _with_cores(graph, Device.NIC, placement, Policy.OFF, room)
        for cached in (
            _with_caches(placement) if query and query <= {*placement[1][Device.CPU]} else ()
        ):
            for policy in (Policy.WRITE_THROUGH, Policy.WRITE_BACK):
                yield from _with_cores(graph, Device.NIC, cached, policy, room)


def legal_plans(graph: Graph, room: Room) -> list[Plan]:
    """For a flow that only clients feed. The compiler's own checks say which are legal."""
    plans = []
    for design in _candidates(graph, room):
        with suppress(FlowError):
            plans.append(make_plan(graph, design))
    return plans


def profiling_plans(graph: Graph, has_nic: bool) -> list[Plan]:
    """On each device, all in one segment and all behind a queue. Then one for each legal policy."""
    first, *rest = (name for name in graph.nodes if name not in (*FIXED, *parts.MARKERS))
    plans = [
        make_plan(
            graph, Design(segments=tuple(Segment(device=device, elements=own) for own in cut))
        )
        for device in [Device.CPU, *[Device.NIC] * has_nic]
        for cut in ([(first, *rest)], [(first,), tuple(rest)])
    ]
    one_each = dict.fromkeys(Device, 1)
    cached = legal_plans(graph, Room(one_each, one_each)) if has_nic and graph.program.cache else []
    for policy in (Policy.WRITE_THROUGH, Policy.WRITE_BACK):
        plans += [plan for plan in cached if plan.design.policy == policy][:1]
    return plans
