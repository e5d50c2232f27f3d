"""Preprocessed C as tree-sitter's syntax trees, whose lines lead back to the user's files."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import tree_sitter_c
from tree_sitter import Language, Parser
from tree_sitter import Node as Syntax

from nictune.harness.flow.places import Place

POINTERS = ("pointer_declarator", "abstract_pointer_declarator")
# The parser knows them in only some of their places.
ATTRIBUTE = re.compile(r"__attribute__ ?\(\((?:[^()\n]|\((?:[^()\n]|\([^()\n]*\))*\))*\)\)")
RECORDS = ("struct_specifier", "union_specifier")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_c.language()))


def text_of(node: Syntax | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def descendants(node: Syntax) -> Iterator[Syntax]:
    """Itself too, and in the order of the text."""
    left = [node]
    while left:
        yield (one := left.pop())
        left += reversed(one.children)


def declarators_in(declarator: Syntax) -> list[Syntax]:
    """Itself, and each within the last, down to the name."""
    inner = declarator.child_by_field_name("declarator")
    if declarator.type == "parenthesized_declarator":
        inner = declarator.named_children[-1]
    return [declarator, *(declarators_in(inner) if inner else [])]


def declared_name(declarator: Syntax) -> str:
    return text_of(declarators_in(declarator)[-1])


@dataclass(frozen=True)
class Excerpt:
    root: Syntax
    places: list[Place | None]  # of its lines; None for those that are no user's

    def place_of(self, node: Syntax) -> Place:
        row = node.start_point[0]
        return next(one for one in (*self.places[row::-1], *self.places[row:]) if one)


class Source:
    """The compiler's preprocessed output. `files` are the user's, by their names in it."""

    def __init__(self, text: str, files: Mapping[str, str]):
        self.lines: list[str] = []
        self.places: list[Place | None] = []
        file, number = None, 0
        for line in ATTRIBUTE.sub("", text).replace("__builtin_offsetof", "offsetof").split("\n"):
            if marker := re.match(r'# (\d+) "(.*)"', line):
                file, number = files.get(marker[2]), int(marker[1])
                continue
            self.lines.append("" if line.startswith("#") else line)
            self.places.append(Place(file, number) if file else None)
            number += 1

    def _parse(self, rows: list[int]) -> Excerpt:
        text = "\n".join(self.lines[row] for row in rows).encode(errors="replace")
        return Excerpt(_parser().parse(text).root_node, [self.places[row] for row in rows])

    def section(self, name: str) -> Excerpt:
        """The user's lines between two of section_mark(). Alone, no header can upset the parser."""
        first, last = (n for n, line in enumerate(self.lines) if line == section_mark(name))
        return self._parse([row for row in range(first, last) if self.places[row]])

    @cached_property
    def _definitions(self) -> dict[str, Syntax]:
        found: dict[str, Syntax] = {}
        for node in descendants(self._parse(list(range(len(self.lines)))).root):
            if node.type == "type_definition":
                names = map(declared_name, node.children_by_field_name("declarator"))
                found |= dict.fromkeys(names, node)
            elif node.type in RECORDS and (body := node.child_by_field_name("body")):
                found[f"struct {text_of(node.child_by_field_name('name'))}"] = body
        return found

    def has_pointer(self, typedef: str) -> bool:
        """Whether that type holds one, at any depth."""
        left, seen = [typedef], set()
        while left:
            seen.add(name := left.pop())
            for node in descendants(self._definitions[name]) if name in self._definitions else ():
                if node.type in POINTERS:
                    return True
                is_tag = bool(node.parent and node.parent.type in RECORDS)
                used = (
                    f"{'struct ' * is_tag}{text_of(node)}" if node.type == "type_identifier" else ""
                )
                left += [used] if used and used not in seen else []
        return False


def section_mark(name: str) -> str:
    return f"extern int flow_section_{name};"
