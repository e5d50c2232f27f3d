"""What one expression does to a field of the packet, and the mistakes that show in a body alone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from tree_sitter import Node as Syntax

from nictune.harness.flow.parts import Field, Shape
from nictune.harness.flow.places import FlowError
from nictune.harness.flow.syntax import Excerpt, declared_name, descendants, text_of

STEERS = {"{", "}", "pkt", "return", "goto", "if", "else", "for", "while", "break", "continue"}


class Use(Enum):
    READ = auto()
    ARGUMENT = auto()  # a read, unless it is an array
    WRITE = auto()
    UPDATE = auto()
    ADDRESS = auto()


@dataclass(frozen=True)
class Access:
    """`pkt->field`, and then members and subscripts."""

    field: Field
    steps: tuple[str, ...]  # a member's name, or "[]"
    indexes: tuple[Syntax, ...]

    def atoms(self) -> frozenset[str]:
        if self.field.is_variable and self.steps:
            return frozenset({self.field.name + ".len" * (self.steps[0] == "len")})
        return self.field.atoms

    def effect(self, use: Use) -> tuple[bool, bool, bool]:
        """Whether it reads the atoms, touches them, and assigns to them."""
        shape, changes = self.field.shape, use in (Use.WRITE, Use.UPDATE)
        if "[]" in self.steps and shape in (Shape.BYTES, Shape.POINTER):
            return True, False, False
        is_part = bool(self.steps) and shape != Shape.BYTES
        decays = (shape == Shape.ARRAY and not self.steps) or (
            is_part and use == Use.ARGUMENT and self.steps[-1] != "[]"
        )
        touches = use == Use.ADDRESS or decays or (is_part and use == Use.WRITE)
        return not touches and use != Use.WRITE, touches, changes


def bare(node: Syntax) -> Syntax:
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node


def part(node: Syntax, name: str) -> Syntax:
    found = node.child_by_field_name(name)
    assert found, (node.type, name)
    return found


def access_in(node: Syntax, fields: Mapping[str, Field]) -> Access | None:
    steps: list[str] = []
    indexes: list[Syntax] = []
    while (node := bare(node)).type in ("field_expression", "subscript_expression"):
        whole = part(node, "argument")
        if node.type == "subscript_expression":
            steps.insert(0, "[]")
            indexes.append(part(node, "index"))
        elif text_of(part(node, "operator")) == ".":
            steps.insert(0, text_of(part(node, "field")))
        else:
            field = fields.get(text_of(part(node, "field")))
            is_ours = field and text_of(bare(whole)) == "pkt"
            return Access(field, tuple(steps), tuple(indexes)) if field and is_ours else None
        node = whole
    return None


def _is_constant(declaration: Syntax, declarator: Syntax) -> bool:
    """The last pointer's qualifier counts, or else the type's."""
    holder = declaration
    for node in descendants(declarator.child_by_field_name("declarator") or declarator):
        holder = node if node.type == "pointer_declarator" else holder
    holder = (
        declarator if holder is declaration and declarator.type == "pointer_declarator" else holder
    )
    return any(c.type == "type_qualifier" and text_of(c) == "const" for c in holder.children)


def _is_function(declarator: Syntax) -> bool:
    while declarator.type == "pointer_declarator":
        declarator = part(declarator, "declarator")
    return declarator.type == "function_declarator"


def _storage(declaration: Syntax) -> set[str]:
    return {text_of(c) for c in declaration.children if c.type == "storage_class_specifier"}


def refuse_globals(excerpt: Excerpt) -> None:
    """All cores of a device would share them without a lock, and in a simulation all devices."""
    for node in descendants(excerpt.root):
        if node.type != "declaration" or node.has_error or "extern" in _storage(node):
            continue
        if node.parent != excerpt.root and "static" not in _storage(node):
            continue
        for declarator in node.children_by_field_name("declarator"):
            if not _is_function(declarator) and not _is_constant(node, declarator):
                name, place = declared_name(declarator), excerpt.place_of(node)
                raise FlowError(place, f"{name} outlasts packets; make it const or a flow.state()")


def refuse_unparsed(excerpt: Excerpt, body: Syntax) -> None:
    """The compiler has accepted it. What the parser skips must be of no concern to the flow."""
    for node in descendants(body):
        words = (text_of(one) for one in descendants(node) if not one.children)
        if (node.is_error and STEERS.intersection(words)) or (
            node.is_missing and node.type in STEERS
        ):
            raise cannot_follow(excerpt, node)


def cannot_follow(excerpt: Excerpt, node: Syntax) -> FlowError:
    return FlowError(
        excerpt.place_of(node), "nictune cannot follow this C; move it to a function in the prelude"
    )


def local_names(excerpt: Excerpt, body: Syntax, hidden: Collection[str]) -> dict[str, bool]:
    """The body's variables on the stack, and whether each is an array."""
    found = {}
    for node in (one for one in descendants(body) if one.type == "declaration"):
        for declarator in node.children_by_field_name("declarator"):
            if (name := declared_name(declarator)) in hidden:
                raise FlowError(excerpt.place_of(node), f"this variable hides the flow's {name}")
            own = declarator.child_by_field_name("value") and part(declarator, "declarator")
            if not _storage(node):
                found[name] = (own or declarator).type == "array_declarator"
    return found


def points_into_stack(value: Syntax, local: Mapping[str, bool], is_address: bool = False) -> bool:
    value = bare(value)
    if value.type == "call_expression" and text_of(part(value, "function")) == "nt_bytes":
        return points_into_stack(part(value, "arguments").named_children[0], local)
    if value.type == "pointer_expression" and text_of(part(value, "operator")) == "&":
        return points_into_stack(part(value, "argument"), local, is_address=True)
    if value.type == "subscript_expression" and is_address:
        return points_into_stack(part(value, "argument"), local)
    if value.type == "field_expression" and text_of(part(value, "operator")) == "." and is_address:
        return points_into_stack(part(value, "argument"), local, is_address)
    if value.type == "cast_expression":
        return points_into_stack(part(value, "value"), local)
    if value.type == "binary_expression":
        return points_into_stack(part(value, "left"), local)
    return text_of(value) in local and (is_address or local[text_of(value)])
