"""What one expression does to a field of the packet, and the mistakes that show in a body alone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from tree_sitter import Node as Syntax

from nictune.harness.flow.parts import Field, Shape
from nictune.harness.flow.places import FlowError
from nictune.harness.flow.syntax import Excerpt, declarators_in, declared_name, descendants, text_of

STEERS = {"{", "}", "pkt", "return", "goto", "if", "else", "for", "while", "break", "continue"}


class Use(Enum):
    READ = auto()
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

    def may_escape(self, use: Use) -> bool:
        """Whether it could give an address. Only the types tell if that is written through."""
        if "[]" in self.steps and self.field.shape in (Shape.BYTES, Shape.POINTER):
            return False
        has_parts = self.field.shape == Shape.ARRAY or (
            self.field.shape == Shape.OTHER and self.steps
        )
        return use == Use.ADDRESS or (use == Use.READ and bool(has_parts))

    def effect(self, use: Use, escapes: bool) -> tuple[bool, bool, bool]:
        """Whether it reads the atoms, touches them, and may write them."""
        shape = self.field.shape
        if "[]" in self.steps and shape in (Shape.BYTES, Shape.POINTER):
            return True, False, False
        is_part = bool(self.steps) and shape != Shape.BYTES
        touches = (escapes and self.may_escape(use)) or (is_part and use == Use.WRITE)
        return not touches and use != Use.WRITE, touches, touches or use in (Use.WRITE, Use.UPDATE)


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


def _derivations(declarator: Syntax) -> list[Syntax]:
    """Its pointers, arrays and functions, from the name outwards."""
    kinds = ("pointer_declarator", "array_declarator", "function_declarator")
    return [node for node in reversed(declarators_in(declarator)) if node.type in kinds]


def _is_mutable(declaration: Syntax, declarator: Syntax) -> bool:
    own = (node for node in _derivations(declarator) if node.type != "array_declarator")
    holder = next(own, declaration)
    is_const = any(c.type == "type_qualifier" and text_of(c) == "const" for c in holder.children)
    return holder.type != "function_declarator" and not is_const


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
            if _is_mutable(node, declarator):
                const = "*const" if "*" in text_of(declarator).partition("=")[0] else "const"
                raise FlowError(
                    excerpt.place_of(node),
                    f"{declared_name(declarator)} outlasts packets; "
                    f"make it {const} or a flow.state()",
                )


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
            if not _storage(node):
                found[name] = [one.type for one in _derivations(declarator)][:1] == [
                    "array_declarator"
                ]
    return found


def pointed_into(value: Syntax, is_address: bool = False) -> tuple[Syntax, bool]:
    """What a pointer or nt_bytes() is made from, and whether by taking its address."""
    value = bare(value)
    operator = text_of(value.child_by_field_name("operator"))
    if value.type == "call_expression" and text_of(part(value, "function")) == "nt_bytes":
        return pointed_into(part(value, "arguments").named_children[0])
    if value.type == "pointer_expression" and operator == "&":
        return pointed_into(part(value, "argument"), is_address=True)
    if value.type == "subscript_expression" and is_address:
        return pointed_into(part(value, "argument"))
    if value.type == "field_expression" and operator == "." and is_address:
        return pointed_into(part(value, "argument"), is_address)
    if value.type in ("cast_expression", "binary_expression"):
        return pointed_into(value.child_by_field_name("value") or part(value, "left"))
    return value, is_address
