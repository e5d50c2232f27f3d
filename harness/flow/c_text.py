"""The C that does not depend on a design: the packet, and the user's bodies as functions."""

import os
from collections.abc import Callable, Iterable, Iterator

from nictune.harness.flow.graph import Graph
from nictune.harness.flow.parts import Node, Program, State
from nictune.harness.flow.places import Code, Place

ELEMENT, PORT = "flow_element_", "FLOW_PORT_"
DROP = "FLOW_DROP"
END = "FLOW_END"  # of a body that has no single port to go on with
DANGLES = "points into a variable that ends with the body; use `scratch` instead"
STAMP = "flow_stamp"
_BACK = "\0"  # stands for a line that returns to the generated file's own numbers

LOAD_SIGNATURES = {
    "init": "int flow_load_init(struct nt_client *self, struct nt_run *run)",
    "request": "uint32_t flow_load_request(struct nt_client *self, unsigned slot, uint8_t *data)",
    "check": "int flow_load_check(struct nt_client *self, unsigned slot, "
    "const uint8_t *answer, uint32_t len)",
    "prepare": "int flow_load_prepare(struct nt_run *run, unsigned queues)",
}


def c_string(text: str) -> str:
    plain = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in os.fsencode(text)
    )
    return f'"{"".join(plain)}"'


def declaration(kind: str, name: str) -> str:
    if "[" in kind or "(" in kind:
        return f"__typeof__({kind}) {name}"
    return f"{kind}{name}" if kind.endswith("*") else f"{kind} {name}"


class Writer:
    """Collects lines, and marks the user's with the names that `file_name` gives their files."""

    def __init__(self, file_name: Callable[[str], str] = str):
        self.lines: list[str] = []
        self.file_name = file_name

    def add(self, *lines: str) -> None:
        self.lines += lines

    def mark(self, place: Place) -> None:
        self.add(f"#line {place.line} {c_string(self.file_name(place.file))}")

    def add_at(self, place: Place, line: str) -> None:
        self.add_code(Code(line, place))

    def add_code(self, code: Code) -> None:
        continues = False
        for number, line in enumerate(code.text.rstrip().split("\n")):
            if code.place and (number == 0 or not (code.keeps_lines or continues)):
                self.mark(code.place)
            self.add(line)
            continues = line.endswith("\\")
        self.add(*[_BACK] * bool(code.place))

    def text(self, own_name: str) -> str:
        following = [*self.lines[1:], ""]
        kept = [
            line
            for line, after in zip(self.lines, following, strict=True)
            if line != _BACK or not after.startswith("#line")
        ]
        return "".join(
            f"#line {number + 1} {c_string(own_name)}\n" if line == _BACK else f"{line}\n"
            for number, line in enumerate(kept, 1)
        )


def port_constant(node: Node, port: str, prefix: str = "") -> str:
    return f"{prefix.upper()}{PORT}{node.name}__{port}"


def _port_macros(graph: Graph, node: Node, prefix: str) -> Iterator[str]:
    for edge in (edge for edge in graph.out_of[node.name] if edge.port in node.outputs):
        target = graph.nodes[edge.target]
        # The last value may be a compound literal, whose commas would part it.
        names = [f"flow_{name}" for name in target.takes]
        values = [*names[:-1], "..."] if names else []
        given = zip(target.takes, [*names[:-1], "__VA_ARGS__"], strict=False)
        passed = [f"pkt->{target.taken_field(name)} = ({value}); " for name, value in given]
        leave = f"return {port_constant(node, edge.port, prefix)}"
        action = f"do {{ {''.join(passed)}{leave}; }} while (0)" if passed else leave
        yield f"#define {edge.port}({', '.join(values)}) {action}"


def write_element(
    out: Writer, graph: Graph, node: Node, states: Iterable[State], prefix: str = ""
) -> None:
    """A function that returns the port which its body has called."""
    assert node.body
    parameters = ["struct nt_actor *self", "struct flow_packet *pkt"]
    parameters += ["uint8_t *scratch"] * bool(node.scratch_bytes)
    parameters += [declaration(state.type, f"*{state.name}") for state in states]
    parameters += [declaration(kind, name) for name, kind in node.takes.items()]
    ports = [port_constant(node, port, prefix) for port in node.outputs]
    goes_on = len(ports) == 1 and not next(iter(node.outputs.values()))
    out.add(*[f"enum {{ {', '.join(ports)} }};"] * bool(ports))
    out.add(*_port_macros(graph, node, prefix), f"#define drop() return {DROP}")
    head = f"static inline int {prefix}{ELEMENT}{node.name}({', '.join(parameters)})"
    out.add_code(Code(f"{head} {{", node.body.place and node.place))
    out.add_code(node.body)
    end = f"\treturn {ports[0] if goes_on else END if ports else DROP}; }}"
    out.add_code(Code(end, _end_of(node.body)))
    out.add(*(f"#undef {port}" for port in (*node.outputs, "drop")), "")


def _end_of(code: Code) -> Place | None:
    lines = code.text.rstrip().count("\n") * code.keeps_lines
    return code.place and Place(code.place.file, code.place.line + lines)


def _write_function(out: Writer, head: str, body: Code, first: str = "", last: str = "") -> None:
    out.add(f"static {head}", "{", *[f"\t{first}"] * bool(first))
    out.add_code(body)
    out.add_code(Code(f"\t{last} }}" if last else "}", _end_of(body)))
    out.add("")


def write_state(out: Writer, state: State) -> None:
    named = f"{declaration(state.type, f'*{state.name}')} __attribute__((unused)) = flow_state;"
    given = "struct nt_actor *self, struct nt_run *run, void *flow_state"
    if state.init:
        head = f"int flow_init_{state.name}({given}, unsigned part, unsigned parts)"
        _write_function(out, head, state.init, named, "return 0;")
    if state.report:
        head = f"int flow_report_{state.name}({given})"
        _write_function(out, head, state.report, named, "return 0;")


def write_load(out: Writer, program: Program) -> None:
    kind = program.load.state
    if kind and kind.place:
        out.add_at(kind.place, f"enum {{ FLOW_LOAD_BYTES = sizeof({kind.text}) }};")
    named = (
        f"{declaration(kind.text, '*state')} __attribute__((unused)) = self->state;" if kind else ""
    )
    for name, body in program.load.bodies.items():
        _write_function(out, LOAD_SIGNATURES[name], body, named, "return 0;" * (name != "request"))


def write_prelude(out: Writer, program: Program) -> None:
    out.add("#include <nictune/flow_cache.h>", "")
    out.add_code(program.prelude)
    out.add("", f"enum {{ {DROP} = -1, {END} = -2 }};")


def write_packet(out: Writer, program: Program) -> None:
    out.add("", "struct flow_packet {")
    for field in program.fields.values():
        out.add_at(field.place, f"\t{declaration(field.type, field.name)};")
    out.add(*[f"\tuint32_t {STAMP};"] * (bool(program.cache) and STAMP not in program.fields))
    out.add("};", "")
