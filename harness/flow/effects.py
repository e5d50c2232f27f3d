"""Follows every way through an element's body, for what it reads and writes before each port."""

from collections.abc import Callable, Collection, Iterable

from tree_sitter import Node as Syntax

from nictune.harness.flow import accesses
from nictune.harness.flow.accesses import Use, access_in, bare, part
from nictune.harness.flow.c_text import DANGLES, DROP, END, port_constant
from nictune.harness.flow.parts import Effects, Node, Program, Shape
from nictune.harness.flow.places import FlowError, Place
from nictune.harness.flow.syntax import Excerpt, descendants, text_of

Written = frozenset[str] | None  # on every way to here; None if there is no way
# Without the typedefs, the parser takes the n of `(n) * (m)` for a type.
NAMES = ("identifier", "type_identifier")
NEVER_RETURN = ("abort", "exit", "__assert_fail", "__builtin_trap", "__builtin_unreachable")
NOT_EVALUATED = ("sizeof_expression", "alignof_expression", "offsetof_expression")


def _meet(*ways: Written) -> Written:
    open_ways = [way for way in ways if way is not None]
    return frozenset.intersection(*open_ways) if open_ways else None


class _Walk:
    """Jumps meet at `joins`, which only shrink. So the walk is repeated until they stay."""

    def __init__(
        self,
        excerpt: Excerpt,
        body: Syntax,
        node: Node,
        program: Program,
        escaping: Collection[str],
    ):
        self.excerpt, self.node, self.program, self.escaping = excerpt, node, program, escaping
        self.local = accesses.local_names(excerpt, body, {"pkt", *program.states, *node.takes})
        self.local |= dict.fromkeys(node.takes, False)
        self.ports = {port_constant(node, port): port for port in node.outputs}
        self.joins: dict[object, Written] = {}
        self.breaks: list[object] = []
        self.continues: list[object] = []
        self.switches: list[Written] = []
        self.reads: dict[str, Place] = {}
        self.touches: dict[str, Place] = {}
        self.assigns: dict[str, Place] = {}
        self.states: dict[str, Place] = {}
        self.lends: dict[str, Place] = {}
        self.suspects: set[str] = set()
        self.drop: Place | None = None

    def join(self, point: object, written: Written) -> Written:
        self.joins[point] = _meet(self.joins.get(point), written)
        return self.joins[point]

    def visit(self, syntax: Syntax | None, written: Written) -> Written:
        if not syntax:
            return written
        if syntax.type in NOT_EVALUATED:
            names = (one for one in descendants(syntax) if one.type in NAMES)
            self.in_order((one for one in names if text_of(one) in self.program.states), None)
            return written
        handler: Callable[[Syntax, Written], Written] | None = getattr(self, syntax.type, None)
        return (
            handler(syntax, written) if handler else self.in_order(syntax.named_children, written)
        )

    def in_order(self, all_of: Iterable[Syntax], written: Written) -> Written:
        for syntax in all_of:
            written = self.visit(syntax, written)
        return written

    def use(self, syntax: Syntax, use: Use, written: Written) -> Written:
        if not (access := access_in(syntax, self.program.fields)):
            syntax = bare(syntax)
            is_chain = syntax.type in ("field_expression", "subscript_expression")
            return self.in_order(syntax.named_children if is_chain else [syntax], written)
        if (written := self.in_order(access.indexes, written)) is None:
            return None
        reads, touches, assigns = access.effect(use, access.field.name in self.escaping)
        self.suspects |= {access.field.name} if access.may_escape(use) else set()
        atoms, place = access.atoms(), self.excerpt.place_of(syntax)
        for found, own in ((self.reads, reads), (self.touches, touches)):
            for atom in atoms - written if own else ():
                found.setdefault(atom, place)
        for atom in atoms if assigns else ():
            self.assigns.setdefault(atom, place)
        return written | atoms if touches or assigns else written

    def branch(self, condition: Syntax | None, written: Written) -> tuple[Written, Written]:
        """What is written if it holds, and if not."""
        if not condition:
            return written, None
        condition = bare(condition)
        operator = text_of(condition.child_by_field_name("operator"))
        if condition.type == "number_literal" and text_of(condition) in ("0", "1"):
            return (written, None) if text_of(condition) == "1" else (None, written)
        if condition.type == "unary_expression" and operator == "!":
            return self.branch(part(condition, "argument"), written)[::-1]
        if operator not in ("&&", "||"):
            written = self.visit(condition, written)
            return written, written
        yes, no = self.branch(part(condition, "left"), written)
        then_yes, then_no = self.branch(part(condition, "right"), yes if operator == "&&" else no)
        return (
            (then_yes, _meet(no, then_no)) if operator == "&&" else (_meet(yes, then_yes), then_no)
        )

    # The rest are named as tree-sitter's nodes are.

    def identifier(self, syntax: Syntax, written: Written) -> Written:
        name, place = text_of(syntax), self.excerpt.place_of(syntax)
        if name == "pkt":
            raise FlowError(
                place, "use pkt only as pkt->FIELD, so that nictune sees which are needed"
            )
        if name in self.program.states:
            self.states.setdefault(name, place)
        if name in self.node.takes and written is not None:
            self.reads |= dict.fromkeys(self.program.atoms_of([self.node.taken_field(name)]), place)
        return written

    type_identifier = identifier

    def field_expression(self, syntax: Syntax, written: Written) -> Written:
        return self.use(syntax, Use.READ, written)

    subscript_expression = field_expression

    def call_expression(self, syntax: Syntax, written: Written) -> Written:
        written = self.in_order(syntax.named_children, written)
        return None if text_of(part(syntax, "function")) in NEVER_RETURN else written

    def note_pointer(self, value: Syntax) -> None:
        source, is_address = accesses.pointed_into(value)
        place, access = self.excerpt.place_of(value), access_in(source, self.program.fields)
        if text_of(source) in self.local and (is_address or self.local[text_of(source)]):
            raise FlowError(place, f"this {DANGLES}")
        if access and (
            is_address or (access.may_escape(Use.READ) and not access.field.has_pointer)
        ):
            self.lends.setdefault(access.field.name, place)

    def assignment_expression(self, syntax: Syntax, written: Written) -> Written:
        left, right = part(syntax, "left"), part(syntax, "right")
        access = access_in(left, self.program.fields)
        if (
            access
            and access.field.shape in (Shape.BYTES, Shape.POINTER)
            and access.steps in ((), ("data",))
        ):
            self.note_pointer(right)
        use = Use.WRITE if text_of(part(syntax, "operator")) == "=" else Use.UPDATE
        return self.use(left, use, self.visit(right, written))

    def update_expression(self, syntax: Syntax, written: Written) -> Written:
        return self.use(part(syntax, "argument"), Use.UPDATE, written)

    def pointer_expression(self, syntax: Syntax, written: Written) -> Written:
        use = Use.ADDRESS if text_of(part(syntax, "operator")) == "&" else Use.READ
        return self.use(part(syntax, "argument"), use, written)

    def binary_expression(self, syntax: Syntax, written: Written) -> Written:
        if text_of(part(syntax, "operator")) in ("&&", "||"):
            return _meet(*self.branch(syntax, written))
        return self.in_order(syntax.named_children, written)

    def if_statement(self, syntax: Syntax, written: Written) -> Written:
        yes, no = self.branch(part(syntax, "condition"), written)
        then, otherwise = map(syntax.child_by_field_name, ("consequence", "alternative"))
        return _meet(self.visit(then, yes), self.visit(otherwise, no))

    conditional_expression = if_statement

    def generic_expression(self, syntax: Syntax, written: Written) -> Written:
        return _meet(*(self.visit(choice, written) for choice in syntax.named_children[1:]))

    def loop_body(self, loop: Syntax, written: Written) -> Written:
        self.breaks.append(("after", loop.id))
        self.continues.append(("next", loop.id))
        written = self.visit(part(loop, "body"), written)
        self.breaks.pop()
        return self.join(self.continues.pop(), written)

    def for_statement(self, syntax: Syntax, written: Written) -> Written:
        written = self.visit(syntax.child_by_field_name("initializer"), written)
        condition = syntax.child_by_field_name("condition")
        yes, no = self.branch(condition, self.join(syntax.id, written))
        update = syntax.child_by_field_name("update")
        self.join(syntax.id, self.visit(update, self.loop_body(syntax, yes)))
        return self.join(("after", syntax.id), no)

    while_statement = for_statement

    def do_statement(self, syntax: Syntax, written: Written) -> Written:
        written = self.loop_body(syntax, self.join(syntax.id, written))
        yes, no = self.branch(part(syntax, "condition"), written)
        self.join(syntax.id, yes)
        return self.join(("after", syntax.id), no)

    def switch_statement(self, syntax: Syntax, written: Written) -> Written:
        self.switches.append(self.visit(part(syntax, "condition"), written))
        self.breaks.append(("after", syntax.id))
        body = part(syntax, "body")
        cases = (one for one in body.named_children if one.type == "case_statement")
        has_default = any(not case.child_by_field_name("value") for case in cases)
        at_end, unmatched = self.visit(body, None), self.switches.pop()
        return self.join(self.breaks.pop(), _meet(at_end, None if has_default else unmatched))

    def case_statement(self, syntax: Syntax, written: Written) -> Written:
        return self.in_order(syntax.named_children, _meet(written, self.switches[-1]))

    def break_statement(self, syntax: Syntax, written: Written) -> None:
        self.join(self.breaks[-1], written)

    def continue_statement(self, syntax: Syntax, written: Written) -> None:
        self.join(self.continues[-1], written)

    def goto_statement(self, syntax: Syntax, written: Written) -> None:
        self.join(("label", text_of(part(syntax, "label"))), written)

    def labeled_statement(self, syntax: Syntax, written: Written) -> Written:
        written = self.join(("label", text_of(part(syntax, "label"))), written)
        return self.in_order(syntax.named_children, written)

    def return_statement(self, syntax: Syntax, written: Written) -> None:
        value, place = "".join(map(text_of, syntax.named_children)), self.excerpt.place_of(syntax)
        if value in self.ports:
            self.join(("port", self.ports[value]), written)
        elif value == DROP:
            self.drop = self.drop or (None if written is None else place)
        elif value != END or written is not None:
            ports = "".join(f"{port}(), " for port in self.node.outputs)
            how = "can reach its end" if value == END else "returns"
            raise FlowError(place, f"{self.node.name} {how}, but must call one of {ports}drop()")


def effects_of(
    excerpt: Excerpt, node: Node, program: Program, escaping: Collection[str] = ()
) -> tuple[Effects, set[str]]:
    """`excerpt` is the element's function, and `escaping` are fields that it writes by address.

    Also gives the fields of which it may take the address.
    """
    functions = [one for one in excerpt.root.children if one.type == "function_definition"]
    if len(functions) != 1 or excerpt.root.child_count != 1:
        raise accesses.cannot_follow(
            excerpt,
            next(
                (one for one in descendants(excerpt.root) if one.is_error or one.is_missing),
                excerpt.root,
            ),
        )
    body = part(functions[0], "body")
    accesses.refuse_unparsed(excerpt, body)
    walk, before = _Walk(excerpt, body, node, program, escaping), None
    while before != walk.joins:
        before = dict(walk.joins)
        walk.visit(body, frozenset())
    writes = {}
    for port in node.outputs:
        if (written := walk.joins.get(("port", port))) is None:
            raise FlowError(node.place, f"{node.name} never calls its port {port}()")
        writes[port] = written
    found = Effects(
        walk.reads, walk.touches, writes, walk.assigns, walk.states, walk.drop, walk.lends
    )
    return found, walk.suspects
