"""A flow under one design: its channels and what crosses them, and how its state is shared."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from nictune.harness.flow import caching, parts
from nictune.harness.flow.design import FIXED, Design, Segment
from nictune.harness.flow.graph import Graph
from nictune.harness.flow.liveness import check_reads, liveness, with_lengths, written_by
from nictune.harness.flow.parts import Device, Edge, Policy, Program, Shape, State, name_of
from nictune.harness.flow.places import FlowError, Place

MAX_CHANNEL_BYTES = 65_000  # a message of 64 KiB
NOT_STEERED = "packets return to the core of from_net that took them in, and are not steered"


class Sharing(StrEnum):
    PRIVATE = "private"
    PARTED = "parted"
    LOCKED = "locked"


@dataclass(frozen=True)
class Route:
    """How a channel's packets find their core."""

    by: str | None
    instances: int
    place: Place


@dataclass(frozen=True)
class Channel:
    number: int
    route: Route
    atoms: tuple[str, ...]  # in the order of the fields, with a length before its bytes


def fixed_bytes(program: Program, atoms: tuple[str, ...]) -> int:
    own = (program.fields.get(atom) for atom in atoms)
    return sum(parts.LEN_BYTES if not f else 0 if f.is_variable else f.size for f in own)


def variable_fields(program: Program, atoms: tuple[str, ...]) -> list[parts.Field]:
    return [f for atom in atoms if (f := program.fields.get(atom)) and f.is_variable]


def most_bytes(program: Program, atoms: tuple[str, ...]) -> int:
    return fixed_bytes(program, atoms) + sum(f.size for f in variable_fields(program, atoms))


def in_order(program: Program, atoms: frozenset[str]) -> tuple[str, ...]:
    return tuple(a for name in program.fields for a in (f"{name}.len", name) if a in atoms)


@dataclass(frozen=True)
class Plan:
    graph: Graph  # with the cache expanded
    design: Design
    segments: tuple[Segment, ...]  # with to_net, and with one for from_app and to_app
    numbers: Mapping[str, int]  # of each node's segment
    channels: Mapping[Edge, Channel]
    sharing: Mapping[str, Sharing]  # of each state that is used

    def segment_of(self, name: str) -> Segment:
        return self.segments[self.numbers[name]]

    @property
    def front(self) -> Segment | None:
        return self.segment_of(parts.FROM_NET) if parts.FROM_NET in self.numbers else None

    @property
    def is_fed(self) -> bool:
        return parts.FROM_APP in self.numbers or parts.TO_APP in self.numbers

    def cores(self, device: Device) -> int:
        return sum(segment.cores for segment in self.segments if segment.device == device)

    def segments_using(self, state: str) -> set[int]:
        return {self.numbers[node.name] for node in self.graph.users_of(state)}

    def is_locking(self, name: str) -> bool:
        states = self.graph.nodes[name].effects.states
        return any(self.sharing[state] == Sharing.LOCKED for state in states)

    def locks(self) -> list[int]:
        """Segments that share any state have one lock, so that no packet ever needs two."""
        locks = list(range(len(self.segments)))
        for state in (name for name, how in self.sharing.items() if how == Sharing.LOCKED):
            joined = {locks[number] for number in self.segments_using(state)}
            locks = [min(joined) if lock in joined else lock for lock in locks]
        return locks

    def may_unlock_after(self, name: str) -> bool:
        """Not before the state's last user, nor while a field may point into it."""
        graph, fields = self.graph, self.graph.program.fields
        users = [n for n in self.segment_of(name).elements if self.is_locking(n)]
        written = (fields[name_of(a)] for n in users for a in graph.nodes[n].effects.assigns)
        later = graph.after(name, lambda edge: edge not in self.channels)
        return not any(f.is_variable or f.has_pointer for f in written) and not later & {*users}


def check_key(program: Program, name: str, place: Place) -> None:
    field = program.fields.get(name)
    if not field:
        raise FlowError(place, f"there is no field {name}")
    if field.shape not in (Shape.BYTES, Shape.INTEGER, Shape.ARRAY) or field.has_pointer:
        raise FlowError(place, f"{name} is no key: that must be Bytes(), an integer or an array")


def _segments(graph: Graph, design: Design, place: Place) -> Iterator[Segment]:
    listed = [name for segment in design.segments for name in segment.elements if name not in FIXED]
    free = {name for name in graph.nodes if name not in FIXED}
    for name in sorted(free.symmetric_difference(listed) - {*parts.MARKERS} | free - {*listed}):
        raise FlowError(place, f"the design and the flow differ in the element {name}")
    if len(set(listed)) < len(listed):
        raise FlowError(place, "the design has an element in two segments")
    for segment in design.segments:
        own = [name for name in segment.elements if name in free]
        if segment.by and parts.FROM_NET in own:
            raise FlowError(segment.place or place, NOT_STEERED)
        own += [parts.TO_NET] * (parts.FROM_NET in own and parts.TO_NET in graph.nodes)
        if own:
            yield segment.model_copy(
                update={"elements": tuple(own), "place": segment.place or place}
            )
    if ends := tuple(name for name in (parts.FROM_APP, parts.TO_APP) if name in graph.nodes):
        yield Segment(device=Device.CPU, elements=ends, place=place)


def _routes(plan: Plan, place: Place) -> Iterator[tuple[Edge, Route]]:
    queues = {queue.port: queue for queue in plan.design.queues}
    for port in queues.keys() - {link for edge in plan.graph.edges for link in edge.links}:
        raise FlowError(place, f"the design has a queue at {port}, and the flow no such port")
    for edge in plan.graph.edges:
        segment = plan.segment_of(edge.target)
        queue = next((queues[link] for link in reversed(edge.links) if link in queues), None)
        if not queue and segment is plan.segment_of(edge.source):
            continue
        by, instances = (queue and queue.by) or segment.by, queue and queue.instances
        asked = (queue.place if queue and (queue.by or instances) else segment.place) or place
        if by:
            check_key(plan.graph.program, by, asked)
        if segment is plan.front and (by or instances):
            raise FlowError(asked, NOT_STEERED)
        if (instances or 0) > segment.cores:
            raise FlowError(
                asked,
                f"{instances} instances need as many cores, and {edge.target} has {segment.cores}",
            )
        instances = instances or segment.cores
        yield edge, Route(by if instances > 1 else None, instances, asked)


def _channels(graph: Graph, routes: Mapping[Edge, Route]) -> Iterator[tuple[Edge, Channel]]:
    program = graph.program
    steering = {
        edge: dict.fromkeys(program.atoms_of([route.by]), route.place)
        for edge, route in routes.items()
        if route.by
    }
    check_reads(graph, steering)
    live, written = liveness(graph, steering), written_by(graph)
    for number, (edge, route) in enumerate(routes.items()):
        atoms = in_order(
            program, with_lengths(program, live.at[edge.target] & written[edge.source])
        )
        for name in (atom for atom in atoms if program.fields[name_of(atom)].has_pointer):
            what = name.rpartition("__")[2]
            raise FlowError(
                edge.place,
                f"{what} holds a pointer, so it cannot be queued for {edge.target}; use Bytes()",
            )
        if most_bytes(program, atoms) > MAX_CHANNEL_BYTES:
            raise FlowError(
                edge.place, f"over {MAX_CHANNEL_BYTES} bytes could cross the queue to {edge.target}"
            )
        yield edge, Channel(number, route, atoms)


def _steered_by(plan: Plan) -> dict[str, str | None]:
    """For each node, the field that chose the core for all its packets, and is unchanged."""
    found: dict[str, str | None] = {}

    def along(edge: Edge) -> str | None:
        if channel := plan.channels.get(edge):
            uses_all = channel.route.instances == plan.segment_of(edge.target).cores
            return channel.route.by if uses_all else None
        return found[edge.source]

    for name, node in plan.graph.nodes.items():
        keys = {along(edge) for edge in plan.graph.into[name]}
        changed = {name_of(atom) for atom in node.effects.assigns}
        found[name] = keys.pop() if len(keys) == 1 and not keys & changed else None
    return found


def _sharing(plan: Plan, state: State, steered: Mapping[str, str | None]) -> Sharing:
    first, *others = users = plan.graph.users_of(state.name)
    home = plan.segment_of(first.name)
    if state.per_core:
        return Sharing.PRIVATE
    for node in (node for node in others if plan.segment_of(node.name).device != home.device):
        raise FlowError(
            node.effects.states[state.name],
            f"{node.name} uses {state.name} on the {plan.segment_of(node.name).device}, and "
            f"{first.name} on the {home.device}, but devices share no state",
        )
    if len(plan.segments_using(state.name)) == 1:
        if home.cores == 1:
            return Sharing.PRIVATE
        if state.by and all(steered[node.name] == state.by for node in users):
            return Sharing.PARTED
    if state.object_bytes or state.name == caching.STATE:
        what = "the cache" if state.name == caching.STATE else f"{state.name}, with its objects,"
        steer = f", or cores that are steered by {state.by}" if state.by else ""
        raise FlowError(home.place or state.place, f"{what} needs one segment with one core{steer}")
    return Sharing.LOCKED


def _check_cache(plan: Plan, user_graph: Graph, steered: Mapping[str, str | None]) -> None:
    """A key's gets and sets must reach the store in the order in which they passed the cache."""
    cache, query = plan.graph.program.cache, set.union(*caching.queries(user_graph))
    assert cache
    homes = {plan.numbers[name] for name in query}
    own = {plan.numbers[name] for name in parts.MARKERS}
    inner = [edge for edge in plan.channels if {edge.source, edge.target} <= query]
    if len(homes) > 1 or len(own) > 1 or homes == own or inner:
        raise FlowError(
            cache.place,
            "the cache needs one segment, and its get and set one other, with no queue inside them",
        )
    store = plan.segments[homes.pop()]
    if store.cores > 1 and any(steered[name] != cache.key for name in query):
        raise FlowError(
            store.place or cache.place,
            f"behind a cache, several cores must be steered by {cache.key}",
        )


def make_plan(user_graph: Graph, design: Design, place: Place | None = None) -> Plan:
    """`place` stands for any that the design lacks. Raises FlowError if it is not legal."""
    place = place or user_graph.program.place
    if design.policy != Policy.OFF and not user_graph.program.cache:
        raise FlowError(place, "the design has a policy, and the flow no cache")
    graph = caching.expand(user_graph, design.policy)
    segments = tuple(_segments(graph, design, place))
    numbers = {name: n for n, segment in enumerate(segments) for name in segment.elements}
    channels: dict[Edge, Channel] = {}
    sharing: dict[str, Sharing] = {}
    plan = Plan(graph, design, segments, numbers, channels, sharing)
    for segment in segments if plan.front and plan.front.device == Device.CPU else ():
        if segment.device == Device.NIC:
            raise FlowError(
                segment.place or place,
                "from_net is on the CPU, so its packets never pass the NIC's cores",
            )
    channels |= _channels(graph, dict(_routes(plan, place)))
    steered = _steered_by(plan)
    if design.policy != Policy.OFF:
        _check_cache(plan, user_graph, steered)
    used = (state for state in graph.program.states.values() if graph.users_of(state.name))
    sharing |= {state.name: _sharing(plan, state, steered) for state in used}
    return plan
