"""Has the C compiler check a flow and size its types, and then reads each body's effects."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from nictune.harness.errors import InputError, NictuneError
from nictune.harness.flow import c_text, parts
from nictune.harness.flow.accesses import refuse_globals
from nictune.harness.flow.effects import effects_of
from nictune.harness.flow.graph import Graph, mismatch
from nictune.harness.flow.parts import Effects, Field, Node, Shape
from nictune.harness.flow.places import FlowError, Place
from nictune.harness.flow.syntax import Source, section_mark
from nictune.harness.paths import ROOT

TIMEOUT_S = 60
ERRORS = ("implicit-function-declaration", "incompatible-pointer-types", "int-conversion")
FLAGS = (
    *("-std=gnu11", "-D_GNU_SOURCE", "-DALLOW_EXPERIMENTAL_API", "-O1", "-S", "-save-temps"),
    *("-ftrack-macro-expansion=0", "-fdiagnostics-plain-output", "-Werror=return-type"),
    *(f"-Werror={name}" for name in ERRORS),
    *(f"-I{ROOT / 'runtime' / folder}" for folder in ("include", ".")),
)
# GCC's classes of types. A bool, char or enum is promoted to an integer first.
SHAPES = {1: Shape.INTEGER, 5: Shape.POINTER}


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


def _test_program(graph: Graph, files: dict[str, str], with_bodies: bool) -> str:
    """The user's files get plain names, which `files` collects, so that no name needs parsing."""
    names: dict[str, str] = {}
    out = c_text.Writer(lambda file: names.setdefault(file, f"user{len(names)}"))
    out.add(section_mark("flow_prelude"))
    c_text.write_prelude(out, graph.program)
    out.add(section_mark("flow_prelude"))
    c_text.write_packet(out, graph.program)
    _write_questions(out, graph)
    for state in graph.program.states.values() if with_bodies else ():
        c_text.write_state(out, state)
    for node in (node for node in graph.nodes.values() if node.body and with_bodies):
        out.add(section_mark(node.name))
        c_text.write_element(out, graph, node, graph.program.states.values())
        out.add(section_mark(node.name))
    if with_bodies:
        c_text.write_load(out, graph.program)
    files |= {name: file for file, name in names.items()}
    return out.text("flow.c")


def _library_flags() -> list[str]:
    """For a prelude that includes DPDK's headers, if this computer has them."""
    command = ["pkg-config", "--cflags", "libdpdk"]
    found = shutil.which(command[0]) and subprocess.run(command, capture_output=True, text=True)
    flags = shlex.split(found.stdout) if found else []
    return [flag for flag in flags if flag.startswith(("-I", "-m"))]


def _first_error(said: str, files: Mapping[str, str], graph: Graph) -> NictuneError:
    pattern = (
        r"^(?:In file included from |\s+from )?(.+?):(\d+)(?::\d+: (?:fatal )?error: (.*)|[:,]$)"
    )
    found = re.findall(pattern, said, re.MULTILINE)
    last = next((n for n, one in enumerate(found) if one[2]), None)
    if last is None:
        return NictuneError(f"the C compiler failed: {said.strip().rpartition(chr(10))[2]}")
    file, line, message = found[last]
    message = re.sub(r" \[-W.*\]$", "", message).replace("struct flow_packet", "pkt")
    if "jansson.h" in message:
        return NictuneError("packages are missing; as root, run: apt-get install libjansson-dev")
    if "missing terminating" in said:
        message += '; if the C has a backslash, its Python string needs an r: r"""..."""'
    if file in files:
        return FlowError(Place(files[file], int(line)), message)
    including = [Place(files[f], int(n)) for f, n, _ in found[:last] if f in files]
    if not including and file == "flow.c":
        return FlowError(graph.program.place, f"{message}; is a brace or a comment left open?")
    return FlowError(
        including[-1] if including else graph.program.place, f"{file}:{line}: {message}"
    )


def _compile(graph: Graph, folder: Path, with_bodies: bool = True) -> tuple[Source, dict[str, int]]:
    if not shutil.which("cc"):
        raise NictuneError("a flow needs a C compiler; as root, run: apt-get install gcc")
    files: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="nictune-") as name:
        text = _test_program(graph, files, with_bodies)
        Path(name, "flow.c").write_bytes(os.fsencode(text))
        command = ["cc", *FLAGS, *_library_flags(), "-iquote", str(folder.absolute()), "flow.c"]
        try:
            done = subprocess.run(
                command,
                cwd=name,
                env=os.environ | {"LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT_S,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"the flow's C did not compile within {TIMEOUT_S} s") from None
        if done.returncode:
            error = _first_error(os.fsdecode(done.stderr), files, graph)
            if with_bodies:  # a mismatch of ports shows in a body too, but less clearly
                _check_ports(graph, _compile(graph, folder, with_bodies=False)[1])
            raise error
        made = {kind: os.fsdecode(Path(name, f"flow.{kind}").read_bytes()) for kind in "is"}
    answers = {name: int(value) for name, value in re.findall(r"#flow (\S+) #?(\d+)", made["s"])}
    return Source(made["i"], files), answers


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


def examine(graph: Graph, folder: Path) -> Graph:
    """The graph with its effects and sizes. `folder` has the headers that the prelude names."""
    source, answers = _compile(graph, folder)
    _check_ports(graph, answers)
    fields = {name: _sized(one, source, answers) for name, one in graph.program.fields.items()}
    program, nodes = replace(graph.program, fields=fields), {}
    refuse_globals(source.section("flow_prelude"))
    for name, node in graph.nodes.items():
        if node.body:
            refuse_globals(function := source.section(name))
            try:
                nodes[name] = replace(node, effects=effects_of(function, node, program))
            except RecursionError:
                raise FlowError(node.place, f"the C of {name} is nested too deeply") from None
        else:
            nodes[name] = replace(node, effects=_own_effects(node, fields))
    return Graph(program, nodes, graph.edges)
