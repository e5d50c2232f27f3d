"""A flow's nodes and edges, and the checks of its wiring."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from nictune.harness.flow import parts
from nictune.harness.flow.language import Channel, Element, Flow, Port, Queue
from nictune.harness.flow.parts import Edge, Field, Node, Program
from nictune.harness.flow.places import FlowError, Place

MAX_EDGES = 240  # below MAX_CHANNELS, with those that a cache adds


@dataclass(frozen=True)
class Graph:
    program: Program
    nodes: Mapping[str, Node]  # each before those that it leads to
    edges: tuple[Edge, ...]

    @classmethod
    def of(cls, program: Program, nodes: Mapping[str, Node], edges: Iterable[Edge]) -> "Graph":
        edges = tuple(edges)
        sorter = TopologicalSorter[str](dict.fromkeys(nodes, ()))
        for edge in edges:
            sorter.add(edge.target, edge.source)
        try:
            order = list(sorter.static_order())
        except CycleError as error:
            cycle = error.args[1]
            closing = [edge for edge in edges if {edge.source, edge.target} <= set(cycle)]
            place = max((edge.place for edge in closing), key=lambda one: one.line)
            raise FlowError(place, f"a flow has no loops: {' >> '.join(cycle)}") from None
        ordered = sorted(edges, key=lambda edge: order.index(edge.source))
        return cls(program, {name: nodes[name] for name in order}, tuple(ordered))

    @cached_property
    def out_of(self) -> Mapping[str, list[Edge]]:
        return {name: [edge for edge in self.edges if edge.source == name] for name in self.nodes}

    @cached_property
    def into(self) -> Mapping[str, list[Edge]]:
        return {name: [edge for edge in self.edges if edge.target == name] for name in self.nodes}

    def after(self, name: str, follows: Callable[[Edge], bool] = lambda _: True) -> set[str]:
        found: set[str] = set()
        for edge in self.edges:
            if (edge.source == name or edge.source in found) and follows(edge):
                found.add(edge.target)
        return found

    def between(self, first: str, last: str) -> set[str]:
        return {name for name in self.after(first) if last in self.after(name)}

    def users_of(self, state: str) -> list[Node]:
        return [node for node in self.nodes.values() if state in node.effects.states]


def _target_of(flow: Flow, port: Port) -> tuple[Element, Place]:
    assert port.link
    target, place = port.link
    if isinstance(target, Channel):
        if not target.target:
            raise FlowError(place, f"channel {target.number} of this queue leads nowhere")
        target = target.target[0]
    if target._flow is not flow:
        raise FlowError(place, f"{target._node.name} is an element of another flow")
    return target, place


def _linked_ports(flow: Flow) -> Iterator[tuple[str, str, Port]]:
    for name, element in flow.record.elements.items():
        yield from ((name, own, port) for own, port in element._ports.items() if port.link)


def queues_of(flow: Flow) -> dict[str, Queue]:
    """By the port that leads into each."""
    links = ((port.name, port.link[0]) for _, _, port in _linked_ports(flow) if port.link)
    return {name: target.queue for name, target in links if isinstance(target, Channel)}


def _check_channels(flow: Flow) -> None:
    fed = {id(port.link[0]) for _, _, port in _linked_ports(flow) if port.link}
    for queue in queues_of(flow).values():
        for channel in queue.channels:
            if id(channel) not in fed:
                place = channel.target[1] if channel.target else queue.place
                raise FlowError(place, f"nothing leads into channel {channel.number} of this queue")


def _check_node(graph: Graph, node: Node) -> None:
    edges = graph.into[node.name] + graph.out_of[node.name]
    place = node.place if node.body or not edges else edges[0].place
    for port in node.outputs.keys() - {edge.port for edge in graph.out_of[node.name]}:
        raise FlowError(place, f"the port {node.name}.{port} is not connected")
    if (node.name in parts.SOURCES) == bool(graph.into[node.name]):
        wrong = "is a source, so nothing can lead to it" if graph.into[node.name] else ""
        raise FlowError(
            edges[0].place if wrong else place, f"{node.name} {wrong or 'has no input'}"
        )
    for edge in graph.into[node.name]:
        given = graph.nodes[edge.source].outputs[edge.port]
        if len(given) != len(node.takes):
            raise mismatch(graph, edge)


def mismatch(graph: Graph, edge: Edge) -> FlowError:
    given, taken = graph.nodes[edge.source].outputs[edge.port], graph.nodes[edge.target].takes
    return FlowError(
        edge.place,
        f"{edge.name} gives ({', '.join(given)}), "
        f"but {edge.target} takes ({', '.join(taken.values())})",
    )


def _program_of(flow: Flow, nodes: Iterable[Node]) -> Program:
    record = flow.record
    values = {
        node.taken_field(name): Field(node.taken_field(name), kind, node.place)
        for node in nodes
        for name, kind in node.takes.items()
    }
    return Program(
        record.place,
        record.prelude,
        record.fields | values,
        dict(record.states),
        record.cache,
        record.load,
        record.udp_port,
        record.task,
    )


def wire(flow: Flow) -> Graph:
    """An element with no connection at all is left out, so that files can share elements."""
    record, edges = flow.record, []
    for name, own, port in _linked_ports(flow):
        target, place = _target_of(flow, port)
        edges.append(Edge(name, own, target._node.name, place, (port.name,)))
    if not edges or len(edges) > MAX_EDGES:
        raise FlowError(record.place, f"a flow needs from 1 to {MAX_EDGES} connections, with >>")
    used = {name for edge in edges for name in (edge.source, edge.target)}
    used |= {*parts.MARKERS} if record.cache else set()
    nodes = {name: one._node for name, one in record.elements.items() if name in used}
    for edge in edges:
        if not nodes[edge.target].body and edge.target in parts.SINKS:
            nodes[edge.target] = replace(nodes[edge.target], place=edge.place)
    graph = Graph.of(_program_of(flow, nodes.values()), nodes, edges)
    _check_channels(flow)
    for node in graph.nodes.values():
        _check_node(graph, node)
    if parts.TO_NET in nodes and parts.FROM_NET not in nodes:
        raise FlowError(nodes[parts.TO_NET].place, "to_net answers a client, so it needs from_net")
    return graph
