"""The cache construct: what it asks of a flow, and the nodes that its markers become."""

from collections.abc import Iterator
from dataclasses import replace

from nictune.harness.flow import parts
from nictune.harness.flow.c_text import STAMP
from nictune.harness.flow.graph import Graph
from nictune.harness.flow.liveness import Atoms, first_use, liveness, written_by
from nictune.harness.flow.parts import (
    GET_END,
    GET_START,
    OUT,
    SET_END,
    SET_START,
    CacheSpec,
    Edge,
    Effects,
    Field,
    Node,
    Policy,
    Shape,
    State,
)
from nictune.harness.flow.places import Code, FlowError, Place

STATE = "flow_cache"
HIT, KEPT, EVICTED = "hit", "kept", "evicted"

GET_START_BODY = f"""\
	struct nt_flow_reader value;

	if (!nt_cache_get({STATE}, flow_key(pkt), &value, &pkt->{STAMP}))
		out();
	flow_get_value(&value, pkt);
	hit();"""
GET_END_BODY = f"""\
	flow_put_value(nt_cache_fill({STATE}, flow_key(pkt), flow_value_len(pkt), pkt->{STAMP}), pkt);
	out();"""
SET_THROUGH_BODY = (
    f"\tflow_put_value(nt_cache_put({STATE}, flow_key(pkt), flow_value_len(pkt), false), pkt);"
)
SET_BACK_BODY = f"""\
	if (flow_put_value(nt_cache_put({STATE}, flow_key(pkt), flow_value_len(pkt), true), pkt))
		kept();
	out();"""


def queries(graph: Graph) -> tuple[set[str], set[str]]:
    """The elements of the get, and those of the set, in the user's graph."""
    return graph.between(GET_START, GET_END), graph.between(SET_START, SET_END)


def _check_shape(graph: Graph, start: str, end: str, query: set[str]) -> None:
    if not query:
        raise FlowError(
            graph.out_of[start][0].place, f"{start} must lead through elements to {end}"
        )
    for marker in graph.after(start) & {*parts.MARKERS} - {end}:
        raise FlowError(
            graph.into[marker][0].place, f"a packet can pass {start} or {marker}, not both"
        )
    for edge in graph.edges:
        if edge.target in {*query, end} and edge.source not in {*query, start}:
            raise FlowError(edge.place, f"a packet must pass {start} before {edge.target}")
        if end == SET_END and edge.source in query and edge.target not in {*query, end}:
            raise FlowError(edge.place, f"the cache has taken this set, so it must reach {end}")
    for name in query if end == SET_END else ():
        if place := graph.nodes[name].effects.drop:
            raise FlowError(place, f"the cache has taken this set, so it must reach {end}")


def _check_inputs(graph: Graph, start: str, query: set[str], allowed: Atoms) -> None:
    """The cache stands in for the query, so that may depend only on what the cache knows."""
    (edge,) = graph.out_of[start]
    read = liveness(graph, within=query, with_touches=False).on[edge]
    live = liveness(graph, within=query)
    for atom in sorted((read | (live.on[edge] & written_by(graph)[start])) - allowed):
        place, user, _ = first_use(graph, live, edge, atom)
        known = "the key" if start == GET_START else "the key and the value"
        raise FlowError(
            place, f"{user} reads pkt->{atom}, but of this query the cache knows only {known}"
        )


def _refuse_assignments(graph: Graph, query: set[str], atoms: Atoms, why: str) -> None:
    for name in sorted(query):
        for atom in sorted(atoms & graph.nodes[name].effects.assigns.keys()):
            raise FlowError(
                graph.nodes[name].effects.assigns[atom], f"{name} may write pkt->{atom}, {why}"
            )


def _check_value_is_fetched(graph: Graph, cache: CacheSpec, gets: set[str]) -> None:
    value = dict.fromkeys(graph.program.atoms_of(cache.value), cache.place)
    asking = replace(graph.nodes[GET_END], effects=Effects(value, writes={OUT: frozenset()}))
    asked = replace(graph, nodes={**graph.nodes, GET_END: asking})
    live = liveness(asked, within={*gets, GET_END}, with_touches=False).on[
        graph.out_of[GET_START][0]
    ]
    for atom in sorted(live & value.keys()):
        raise FlowError(
            cache.place, f"the get can reach get_end without having written pkt->{atom}"
        )


def check_cache(graph: Graph, cache: CacheSpec) -> None:
    """That every policy but write-back gives the answers which the store alone would."""
    program, (gets, sets) = graph.program, queries(graph)
    _check_shape(graph, GET_START, GET_END, gets)
    _check_shape(graph, SET_START, SET_END, sets)
    for name in (name for name in cache.value if program.fields[name].has_pointer):
        raise FlowError(cache.place, f"a cache cannot keep {name}, which holds a pointer")
    key, value = program.atoms_of([cache.key]), program.atoms_of(cache.value)
    _check_value_is_fetched(graph, cache, gets)
    _refuse_assignments(graph, gets, key, "which is the cache's key")
    later = liveness(graph).on[graph.out_of[GET_END][0]]
    _refuse_assignments(
        graph, gets, later - value, "which is used later but is not in the cache's value"
    )
    _check_inputs(graph, GET_START, gets, key)
    _check_inputs(graph, SET_START, sets, key | value)
    _refuse_assignments(graph, sets, key | value, "which the cache has taken already")
    for state in (one for one in program.states.values() if not one.per_core):
        users = {node.name: node.effects.states[state.name] for node in graph.users_of(state.name)}
        for name in sorted(users.keys() - gets - sets) if users.keys() & (gets | sets) else ():
            raise FlowError(users[name], f"{name} uses {state.name} behind the cache's back")


def _check_write_back(graph: Graph, sets: set[str]) -> None:
    later = liveness(graph).on[graph.out_of[SET_END][0]]
    _refuse_assignments(
        graph, sets, later, "which is used later, but write-back answers before that"
    )


def _without_markers(graph: Graph) -> Graph:
    def onward(edge: Edge) -> Edge:
        while edge.target in parts.MARKERS:
            (then,) = graph.out_of[edge.target]
            edge = replace(edge, target=then.target, links=edge.links + then.links)
        return edge

    nodes = {name: node for name, node in graph.nodes.items() if name not in parts.MARKERS}
    return Graph.of(graph.program, nodes, (onward(e) for e in graph.edges if e.source in nodes))


def _nodes(graph: Graph, cache: CacheSpec, writes_back: bool) -> Iterator[Node]:
    def at(atoms: Atoms) -> dict[str, Place]:
        return dict.fromkeys(atoms, cache.place)

    def node(name: str, body: str, reads: Atoms, uses: bool = True, **writes: Atoms) -> Node:
        # An eviction is a new packet, and needs nothing of the one that causes it.
        evicts = {EVICTED: every} if writes_back and name in (GET_END, SET_START) else {}
        given = at(frozenset().union(*writes.values()))
        effects = Effects(at(reads), {}, writes | evicts, given, at(frozenset([STATE] * uses)))
        return Node(name, cache.place, dict.fromkeys(writes, ()), body=Code(body), effects=effects)

    key, value = graph.program.atoms_of([cache.key]), graph.program.atoms_of(cache.value)
    every, stamp, none = graph.program.atoms_of(graph.program.fields), frozenset([STAMP]), Atoms()
    yield node(GET_START, GET_START_BODY, key, out=stamp, hit=value)
    yield node(GET_END, GET_END_BODY, key | value | stamp, out=none)
    if writes_back:
        yield node(SET_START, SET_BACK_BODY, key | value, out=none, kept=none)
    else:
        yield node(SET_START, SET_THROUGH_BODY, key | value, out=none)
    yield node(SET_END, "", none, uses=writes_back, out=none)


def _shortcuts(graph: Graph, writes_back: bool) -> Iterator[Edge]:
    def like(marker: str, source: str, port: str) -> Edge:
        return replace(graph.out_of[marker][0], source=source, port=port)

    yield like(GET_END, GET_START, HIT)
    if writes_back:
        yield like(SET_END, SET_START, KEPT)
        yield from (like(SET_START, source, EVICTED) for source in (GET_END, SET_START))


def expand(graph: Graph, policy: Policy) -> Graph:
    program, cache, writes_back = graph.program, graph.program.cache, policy == Policy.WRITE_BACK
    if not cache or policy == Policy.OFF:
        return _without_markers(graph)
    if writes_back:
        _check_write_back(graph, queries(graph)[1])
    entries = f"{cache.entries} / parts, {cache.entry_bytes}, nt_flow_max_evicting(self, parts)"
    state = State(
        STATE,
        "struct nt_cache",
        cache.place,
        by=cache.key,
        init=Code(f"\treturn nt_cache_open({STATE}, run, {entries});"),
        report=Code(f"\tnt_cache_report({STATE}, run);"),
    )
    program = replace(
        program,
        fields={**program.fields, STAMP: Field(STAMP, "uint32_t", cache.place, Shape.INTEGER, 4)},
        states={**program.states, STATE: state},
    )
    nodes = {one.name: one for one in _nodes(replace(graph, program=program), cache, writes_back)}
    return Graph.of(
        program, {**graph.nodes, **nodes}, [*graph.edges, *_shortcuts(graph, writes_back)]
    )
