"""Which of a packet's fields are live on each edge, and which have been written by then."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from nictune.harness.flow import parts
from nictune.harness.flow.graph import Graph
from nictune.harness.flow.parts import Edge, Program, name_of
from nictune.harness.flow.places import FlowError, Place

Atoms = frozenset[str]
# What an edge itself reads, to steer a packet, and where the user has asked for that.
Steering = Mapping[Edge, Mapping[str, Place]]


def with_lengths(program: Program, atoms: Collection[str]) -> Atoms:
    """Bytes are of no use without their length."""
    return frozenset(atoms) | program.atoms_of(atom for atom in atoms if atom in program.fields)


@dataclass(frozen=True)
class Liveness:
    at: Mapping[str, Atoms]  # as a packet comes to that node
    on: Mapping[Edge, Atoms]  # as it leaves by that edge


def liveness(
    graph: Graph,
    steering: Steering | None = None,
    within: Collection[str] | None = None,
    with_touches: bool = True,
) -> Liveness:
    """An atom is live if some way from there uses it before writing it. Only `within` counts."""
    at: dict[str, Atoms] = {}
    on: dict[Edge, Atoms] = {}
    for name, node in reversed(list(graph.nodes.items())):
        live = {*node.effects.reads, *(node.effects.touches if with_touches else ())}
        for edge in graph.out_of[name]:
            on[edge] = at[edge.target].union((steering or {}).get(edge, ()))
            live |= on[edge] - node.effects.writes[edge.port]
        counts = within is None or name in within
        at[name] = with_lengths(graph.program, live) if counts else frozenset()
    return Liveness(at, on)


def written_by(graph: Graph) -> dict[str, Atoms]:
    """What may have been written when a packet leaves each node. All else is still zero."""
    found: dict[str, Atoms] = {}
    for name, node in graph.nodes.items():
        found[name] = frozenset(node.effects.assigns).union(
            *(found[e.source] for e in graph.into[name])
        )
    return found


def first_use(
    graph: Graph, live: Liveness, edge: Edge, atom: str, steering: Steering | None = None
) -> tuple[Place, str, list[str]]:
    """Of an atom that is live on the edge: where it is used, by whom, and the way there."""
    way = []
    while True:
        way.append(edge.name.removesuffix(f".{parts.OUT}"))
        if place := (steering or {}).get(edge, {}).get(atom):
            return place, "the steering", way
        effects, whole = graph.nodes[edge.target].effects, (atom, name_of(atom))
        uses = {**effects.touches, **effects.reads}
        if place := next((uses[one] for one in whole if one in uses), None):
            return place, edge.target, [*way, edge.target]
        edge, atom = next(
            (own, one)
            for one in whole
            for own in graph.out_of[edge.target]
            if one in live.on[own] - effects.writes[own.port]
        )


def check_reads(graph: Graph, steering: Steering | None = None) -> None:
    live = liveness(graph, steering, with_touches=False)
    for edge in (edge for edge in graph.edges if edge.source in parts.SOURCES):
        for atom in sorted(live.on[edge] - graph.nodes[edge.source].effects.writes[edge.port]):
            place, user, way = first_use(graph, live, edge, atom, steering)
            raise FlowError(
                place, f"{user} reads pkt->{atom} before it is written, on {' >> '.join(way)}"
            )


def check_loans(graph: Graph) -> None:
    """Across a queue the borrower would keep the old bytes, and within a segment see the new."""
    for lender in graph.nodes.values():
        for name in (name for name in graph.nodes if name in graph.after(lender.name)):
            for field in lender.effects.lends.keys() & graph.nodes[name].effects.assigns.keys():
                raise FlowError(
                    lender.effects.lends[field],
                    f"this points into pkt->{field}, which {name} changes; use `scratch` instead",
                )
