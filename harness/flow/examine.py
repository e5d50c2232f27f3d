"""Has the C compiler check a flow and size its types, and then reads each body's effects."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nictune.harness.flow import c_text, parts
from nictune.harness.flow.accesses import refuse_globals
from nictune.harness.flow.effects import effects_of
from nictune.harness.flow.gcc import Unit
from nictune.harness.flow.graph import Graph, mismatch
from nictune.harness.flow.parts import Effects, Field, Node, Program, Shape
from nictune.harness.flow.places import FlowError, Place
from nictune.harness.flow.syntax import Source, section_mark

# GCC's classes of types. A bool, char or enum is promoted to an integer first.
SHAPES = {1: Shape.INTEGER, 5: Shape.POINTER}
LOSES_CONST = ("-Wdiscarded-qualifiers", "-Wdiscarded-array-qualifiers", "-Wcast-qual", "-Wformat=")
PRELUDE = "flow_prelude"
NO_CODE = re.compile(r"/\*.*?\*/|//[^\n]*|\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])*'", re.DOTALL)


def _questions(graph: Graph) -> Iterator[tuple[str, str, Place]]:
    """Constants for the compiler to work out, by name."""
    for name, field in graph.program.fields.items():
        value = f"(*(flow_type_{name} *)1)"
        decayed = f"__typeof__((0, {value}))"
        yield f"size.{name}", f"sizeof({value})", field.place
        yield f"class.{name}", f"__builtin_classify_type({value})", field.place
        same = f"__builtin_types_compatible_p(flow_type_{name}, {decayed})"
        yield f"array.{name}", f"!{same}", field.place
    for edge in graph.edges:
        given, taken = graph.nodes[edge.source].outputs[edge.port], graph.nodes[edge.target].takes
        pairs = zip(given, taken.values(), strict=True)
        same = " && ".join(f"__builtin_types_compatible_p({a}, {b})" for a, b in pairs)
        yield f"fits.{edge.name}", same or "1", graph.nodes[edge.source].place


def _write_questions(out: c_text.Writer, graph: Graph) -> None:
    for name, field in graph.program.fields.items():
        out.add_at(field.place, f"typedef {c_text.declaration(field.type, f'flow_type_{name}')};")
    for state in graph.program.states.values():
        out.add_at(state.place, f"enum {{ FLOW_BYTES_{state.name} = sizeof({state.type}) }};")
    out.add("void flow_answers(void)", "{")
    for name, question, place in _questions(graph):
        out.add_at(place, f'__asm__("#flow {name} %c0" : : "i"({question}));')
    out.add("}")


def _compiled(graph: Graph, path: Path, with_bodies: bool) -> Unit:
    unit, program = Unit(path), graph.program
    unit.out.add(section_mark(PRELUDE))
    c_text.write_prelude(unit.out, program)
    unit.out.add(section_mark(PRELUDE))
    c_text.write_packet(unit.out, program)
    _write_questions(unit.out, graph)
    for node in (node for node in graph.nodes.values() if node.body and with_bodies):
        unit.out.add(section_mark(node.name))
        c_text.write_element(unit.out, graph, node, program.states.values())
        unit.out.add(section_mark(node.name))
    for state in program.states.values() if with_bodies else ():
        c_text.write_state(unit.out, state)
    if with_bodies:
        c_text.write_load(unit.out, program)
    unit.compile(["-S", "-save-temps"])
    return unit


def _answers(unit: Unit) -> dict[str, int]:
    return {name: int(n) for name, n in re.findall(r"#flow (\S+) #?(\d+)", unit.made[".s"])}


def _check_braces(graph: Graph) -> None:
    """The compiler would blame whatever follows."""
    for code in (graph.program.prelude, *(node.body for node in graph.nodes.values())):
        text = NO_CODE.sub("", code.text) if code else ""
        if code and code.place and text.count("{") != text.count("}") and '"' not in text:
            raise FlowError(code.place, "the braces of the C that starts here do not pair up")


def _checked(graph: Graph, path: Path) -> Unit:
    unit = _compiled(graph, path, with_bodies=True)
    if unit.has_failed:
        _check_braces(graph)
        # A mismatch of ports shows in a body too, but less clearly.
        if not (head := _compiled(graph, path, with_bodies=False)).has_failed:
            _check_ports(graph, _answers(head))
        raise unit.first_error(graph.program.place)
    _check_ports(graph, _answers(unit))
    return unit


def _escapes(graph: Graph, path: Path, suspects: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
    """Of these elements and fields, those where the body cannot do with a field that is const."""
    unit, program = Unit(path), graph.program
    c_text.write_prelude(unit.out, program)
    for number, (element, name) in enumerate(suspects):
        field = program.fields[name]
        fixed = {**program.fields, name: replace(field, type=f"const __typeof__({field.type})")}
        unit.out.file_name = f"suspect{number}".format
        unit.out.add(f"#define flow_packet flow_packet_{number}")
        c_text.write_packet(unit.out, replace(program, fields=fixed))
        c_text.write_element(
            unit.out, graph, graph.nodes[element], program.states.values(), f"s{number}_"
        )
        unit.out.add("#undef flow_packet")
    unit.compile(["-fsyntax-only", "-Wcast-qual"])
    files = {one.file for one in unit.diagnostics() if one.option in LOSES_CONST}
    return {pair for number, pair in enumerate(suspects) if f"suspect{number}" in files}


def _check_ports(graph: Graph, answers: Mapping[str, int]) -> None:
    for edge in graph.edges:
        if not answers[f"fits.{edge.name}"]:
            raise mismatch(graph, edge)


def _sized(field: Field, source: Source, answers: Mapping[str, int]) -> Field:
    if field.is_variable:
        return field
    size, kind, is_array = (answers[f"{what}.{field.name}"] for what in ("size", "class", "array"))
    shape = Shape.ARRAY if is_array else SHAPES.get(kind, Shape.OTHER)
    has_pointer = shape == Shape.POINTER or (
        shape != Shape.INTEGER and source.has_pointer(f"flow_type_{field.name}")
    )
    return replace(field, shape=shape, size=size, has_pointer=has_pointer)


def _own_effects(node: Node, fields: Mapping[str, Field]) -> Effects:
    """Of a source, a sink or a marker."""
    if node.name in parts.SINKS:
        return Effects(reads=dict.fromkeys(fields["answer"].atoms, node.place))
    given = fields["request"].atoms if node.name in parts.SOURCES else frozenset()
    return Effects(writes={parts.OUT: given}, assigns=dict.fromkeys(given, node.place))


def _walk(
    source: Source, node: Node, program: Program, escaping: Collection[str] = ()
) -> tuple[Effects, set[str]]:
    if not node.body:
        return _own_effects(node, program.fields), set()
    refuse_globals(function := source.section(node.name))
    try:
        return effects_of(function, node, program, escaping)
    except RecursionError:
        raise FlowError(node.place, f"the C of {node.name} is nested too deeply") from None


def examine(graph: Graph, path: Path) -> Graph:
    """The graph with its effects and sizes. The prelude may name the headers beside `path`."""
    unit = _checked(graph, path)
    source, answers = Source(unit.made[".i"], unit.files), _answers(unit)
    fields = {name: _sized(one, source, answers) for name, one in graph.program.fields.items()}
    program, nodes = replace(graph.program, fields=fields), {}
    refuse_globals(source.section(PRELUDE))
    walks = {name: _walk(source, node, program) for name, node in graph.nodes.items()}
    suspects = [(name, field) for name, (_, own) in walks.items() for field in sorted(own)]
    escapes = _escapes(graph, path, suspects) if suspects else set()
    for name, node in graph.nodes.items():
        escaping = {field for element, field in escapes if element == name}
        effects, _ = _walk(source, node, program, escaping) if escaping else walks[name]
        nodes[name] = replace(node, effects=effects)
    return Graph(program, nodes, graph.edges)
