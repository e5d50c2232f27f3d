"""The C that a design adds: calls from element to element, and what crosses each channel."""

from collections.abc import Iterator

from nictune.harness.flow import caching, parts
from nictune.harness.flow.c_text import (
    DANGLES,
    DROP,
    ELEMENT,
    Writer,
    c_string,
    port_constant,
    write_element,
)
from nictune.harness.flow.graph import Graph
from nictune.harness.flow.parts import Edge, Field, Node, Policy, Program, Shape, name_of
from nictune.harness.flow.plan import Channel, Plan, fixed_bytes, in_order, variable_fields

CORE_AND_PACKET = "struct nt_flow_core *core, struct flow_packet *pkt"
CACHE = f"core->states[FLOW_STATE_{caching.STATE}]"


def _bytes_of(field: Field) -> str:
    own = f"pkt->{field.name}"
    return own if field.is_variable else f"nt_bytes(&{own}, sizeof({own}))"


def _steering_value(field: Field) -> str:
    if field.shape == Shape.INTEGER:
        return f"(uint64_t)pkt->{field.name}"
    return f"nt_flow_hash({_bytes_of(field)})"


def _length(program: Program, atoms: tuple[str, ...]) -> str:
    """With `sizeof`, since the nodes' compilers have the last word."""
    fields = [program.fields[atom] for atom in atoms if atom in program.fields]
    lengths = fixed_bytes(program, tuple(atom for atom in atoms if atom not in program.fields))
    terms = [f"pkt->{f.name}.len" if f.is_variable else f"sizeof(pkt->{f.name})" for f in fields]
    return " + ".join([str(lengths)] * bool(lengths) + terms) or "0"


def _packing(program: Program, atoms: tuple[str, ...]) -> Iterator[str]:
    for atom in atoms:
        field, own = program.fields[name_of(atom)], f"pkt->{name_of(atom)}"
        if atom != field.name:
            yield f"\tat = nt_flow_put_len(at, {own});"
        elif field.is_variable:
            yield f"\tat = nt_flow_put(at, {own}.data, {own}.len);"
        else:
            yield f"\tat = nt_flow_put(at, &{own}, sizeof({own}));"


def _unpacking(program: Program, atoms: tuple[str, ...]) -> Iterator[str]:
    for atom in atoms:
        field, own = program.fields[name_of(atom)], f"pkt->{name_of(atom)}"
        if atom != field.name:
            yield f"\t{own}.len = nt_flow_get_len(fields, {field.size});"
        elif field.is_variable:
            yield f"\t{own}.data = nt_flow_skip(fields, {own}.len);"
        else:
            yield f"\tnt_flow_get(fields, &{own}, sizeof({own}));"


def _function(head: str, *body: str) -> list[str]:
    return [f"static inline {head}", "{", *body, "}", ""]


def write_cache_fields(out: Writer, program: Program) -> None:
    assert program.cache
    key, atoms = program.fields[program.cache.key], program.atoms_of(program.cache.value)
    value, packet = in_order(program, atoms), "struct flow_packet *pkt"
    take_key = (
        f"\tpkt->{key.name} = key;"
        if key.is_variable
        else f"\tmemcpy(&pkt->{key.name}, key.data, key.len);"
    )
    out.add(
        *_function(f"struct nt_bytes flow_key(const {packet})", f"\treturn {_bytes_of(key)};"),
        *_function(f"void flow_set_key({packet}, struct nt_bytes key)", take_key),
        *_function(
            f"uint32_t flow_value_len(const {packet})", f"\treturn {_length(program, value)};"
        ),
        *_function(
            f"bool flow_put_value(uint8_t *at, const {packet})",
            *("\tif (!at)", "\t\treturn false;", *_packing(program, value), "\treturn true;"),
        ),
        *_function(
            f"void flow_get_value(struct nt_flow_reader *fields, {packet})",
            *_unpacking(program, value),
        ),
    )


def scratch_offsets(graph: Graph) -> tuple[dict[str, int], int]:
    """Each element has its own, since a field may point there for the rest of the segment."""
    offsets, total = {}, 0
    for name, node in graph.nodes.items():
        offsets[name] = total
        total += -(-node.scratch_bytes // 64) * 64
    return offsets, total


def profiled_edges(graph: Graph) -> list[tuple[str, str]]:
    """As a node and its port, in the order of their numbers. The port of a drop is empty."""
    return [(name, port) for name, node in graph.nodes.items() for port in ("", *node.outputs)]


class Glue:
    """Each name that it defines starts with `prefix`."""

    def __init__(self, plan: Plan, prefix: str, profiles: bool):
        self.plan, self.prefix, self.profiles = plan, prefix, profiles
        self.graph, self.program = plan.graph, plan.graph.program

    def _follow(self, edge: Edge) -> str:
        channel = self.plan.channels.get(edge)
        name = f"send_{channel.number}" if channel else f"run_{edge.target}"
        return f"{self.prefix}flow_{name}(core, pkt);"

    def _sender(self, edge: Edge, channel: Channel) -> list[str]:
        by = channel.route.by
        key = _steering_value(self.program.fields[by]) if by else "0"
        length = _length(self.program, channel.atoms)
        return [
            f"/* {edge.name} >> {edge.target} */",
            *_function(
                f"void {self.prefix}flow_send_{channel.number}({CORE_AND_PACKET})",
                f"\tuint8_t *at = nt_flow_begin_send(core, {channel.number}, {key}, {length});",
                *("", "\tif (!at)", "\t\treturn;", *_packing(self.program, channel.atoms)),
                "\tnt_flow_send(core);",
            ),
        ]

    def _receiver(self, edge: Edge, channel: Channel) -> list[str]:
        name = f"{self.prefix}flow_receive_{channel.number}"
        return _function(
            f"void {name}(struct nt_flow_core *core, struct nt_flow_reader *fields)",
            *("\tstruct flow_packet packet = {0}, *pkt = &packet;", ""),
            *_unpacking(self.program, channel.atoms),
            "\tif (!fields->is_short)",
            f"\t\t{self.prefix}flow_run_{edge.target}(core, pkt);",
        )

    def _evictor(self, edge: Edge) -> list[str]:
        return _function(
            f"void {self.prefix}flow_evict_{edge.source}(struct nt_flow_core *core)",
            "\tstruct flow_packet packet = {0}, *pkt = &packet;",
            *("\tstruct nt_flow_reader value;", "\tstruct nt_bytes key;", ""),
            *(f"\tif (!nt_cache_take_evicted({CACHE}, &key, &value))", "\t\treturn;"),
            *("\tflow_set_key(pkt, key);", "\tflow_get_value(&value, pkt);"),
            "\tcore->route.is_eviction = true;",
            f"\t{self._follow(edge)}",
            "\tcore->route.is_eviction = false;",
        )

    def _call(self, node: Node) -> str:
        arguments = ["core->self", "pkt"]
        if node.scratch_bytes:
            arguments.append(f"core->scratch + {scratch_offsets(self.graph)[0][node.name]}")
        arguments += [f"core->states[FLOW_STATE_{name}]" for name in node.effects.states]
        arguments += [f"pkt->{node.taken_field(name)}" for name in node.takes]
        return f"{self._prefix_of(node)}{ELEMENT}{node.name}({', '.join(arguments)})"

    def _prefix_of(self, node: Node) -> str:
        """The user's elements serve all designs."""
        return self.prefix if node.name in parts.MARKERS else ""

    def _profile(self, node: Node) -> Iterator[str]:
        edge = f"{profiled_edges(self.graph).index((node.name, '')) + 1} + port"
        keys = {self.program.states[name].by for name in node.effects.states}
        yield f"\tnt_flow_profile_stop(core, {edge});"
        for number, field in enumerate(self.program.fields.values()):
            if field.is_variable:
                yield f"\tnt_flow_profile_len(core, {edge}, {number}, pkt->{field.name}.len);"
            if field.name in keys:
                yield f"\tnt_flow_profile_key(core, {number}, {_steering_value(field)});"

    def _choices(self, node: Node) -> Iterator[tuple[str, str]]:
        written = in_order(self.program, self.program.atoms_of(map(name_of, node.effects.assigns)))
        for field in (
            variable_fields(self.program, written) if node.body and node.body.place else ()
        ):
            why = f"{node.name} has made {field.name} longer than its {field.size} bytes"
            too_long = f"port != {DROP} && pkt->{field.name}.len > {field.size}"
            dangles = c_string(f"{node.place}: {field.name}, from {node.name}, {DANGLES}")
            on_stack = f"nt_flow_dangles(core, pkt->{field.name}, nt_bytes(pkt, sizeof(*pkt)))"
            yield on_stack, f"nt_flow_fail(core, {dangles});"
            yield too_long, f"nt_flow_refuse(core, {c_string(why)});"
        for edge in self.graph.out_of[node.name]:
            if edge.port in node.outputs:
                constant = port_constant(node, edge.port, self._prefix_of(node))
                yield f"port == {constant}", self._follow(edge)

    def _steps(self, node: Node) -> Iterator[str]:
        if node.name == parts.SET_END and self.plan.design.policy == Policy.WRITE_BACK:
            yield from ("\tif (core->route.is_eviction) {", f"\t\tnt_cache_end_eviction({CACHE});")
            yield from ("\t\treturn;", "\t}")
        locks = self.plan.is_locking(node.name)
        yield from ["\tnt_flow_lock(core);"] * locks
        yield from ["\tnt_flow_profile_start(core);"] * self.profiles
        yield from (f"\tint port = {self._call(node)};", "")
        yield from self._profile(node) if self.profiles else ()
        yield from ["\tnt_flow_unlock(core);"] * (locks and self.plan.may_unlock_after(node.name))
        if caching.EVICTED in node.effects.writes and node.name in parts.MARKERS:
            yield f"\t{self.prefix}flow_evict_{node.name}(core);"
        choices = list(self._choices(node))
        for number, (condition, action) in enumerate(choices):
            yield from (f"\t{'else ' * bool(number)}if ({condition})", f"\t\t{action}")
        yield from (
            ("\telse", "\t\tnt_flow_drop(core);")
            if choices
            else ("\t(void)port;", "\tnt_flow_drop(core);")
        )

    def _runner(self, node: Node) -> list[str]:
        name = f"void {self.prefix}flow_run_{node.name}"
        if node.name in parts.SOURCES:
            return _function(
                f"{name}(struct nt_flow_core *core, struct nt_bytes request)",
                *("\tstruct flow_packet packet = {.request = request}, *pkt = &packet;", ""),
                *(
                    [
                        "\tconst int port = 0;",
                        "\tnt_flow_profile_start(core);",
                        *self._profile(node),
                    ]
                    * self.profiles
                ),
                f"\t{self._follow(self.graph.out_of[node.name][0])}",
            )
        if node.name in parts.SINKS:
            return _function(
                f"{name}({CORE_AND_PACKET})", f"\tnt_flow_{node.name}(core, pkt->answer);"
            )
        return _function(f"{name}({CORE_AND_PACKET})", *self._steps(node))

    def write(self, out: Writer) -> None:
        for edge, channel in self.plan.channels.items():
            out.add(*self._sender(edge, channel))
        for node in reversed(list(self.graph.nodes.values())):
            if node.name in parts.MARKERS:
                states = [self.program.states[name] for name in node.effects.states]
                write_element(out, self.graph, node, states, self.prefix)
            for edge in self.graph.out_of[node.name]:
                out.add(*self._evictor(edge) if edge.port not in node.outputs else ())
            out.add(*self._runner(node))
        for edge, channel in self.plan.channels.items():
            out.add(*self._receiver(edge, channel))
