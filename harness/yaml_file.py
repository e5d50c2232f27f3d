"""A user's small YAML file."""

import re
from pathlib import Path
from typing import Any

import yaml

from nictune.harness.errors import InputError
from nictune.harness.files import read_text

MAX_CHARACTERS = 2**18
MAX_VALUES = 10_000
MAX_NESTING = 20


def _refusal(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(None, None, problem, mark)


def _check_entries(mapping: yaml.MappingNode) -> None:
    """PyYAML would keep the last of a repeated key, and read a forgotten value as null."""
    seen = set()
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _refusal("a key must be a plain name", key.start_mark)
        if key.value in seen:
            raise _refusal(f"{key.value} is given twice", key.start_mark)
        if value.tag.endswith(":null") and not value.value:
            fix = "write numbers without commas" if key.value.isdigit() else "give one, or null"
            raise _refusal(f"{key.value} has no value; {fix}", key.start_mark)
        seen.add(key.value)


class _Loader(yaml.SafeLoader):
    """Counts an alias as all that it stands for, since a few can stand for billions of values."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.nesting = self.values = 0
        self.values_in: dict[str, int] = {}  # by anchor, once its value is complete

    def _count(self, event: Any) -> None:
        if not isinstance(event, yaml.AliasEvent):
            self.values += 1
        elif event.anchor in self.values_in:
            self.values += self.values_in[event.anchor]
        else:
            raise _refusal(f"*{event.anchor} names no earlier, complete value", event.start_mark)
        if self.values > MAX_VALUES:
            raise _refusal(f"there are more than {MAX_VALUES} values", event.start_mark)
        if self.nesting > MAX_NESTING:
            raise _refusal(f"it is nested more than {MAX_NESTING} deep", event.start_mark)

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event, before = self.peek_event(), self.values  # type: ignore[no-untyped-call]
        # PyYAML fails in many ways on a value that does not suit its tag.
        if getattr(event, "tag", None):
            raise _refusal("write the value without a tag", event.start_mark)
        self._count(event)
        self.nesting += 1
        node = super().compose_node(parent, index)
        self.nesting -= 1
        if isinstance(event, yaml.MappingStartEvent) and isinstance(node, yaml.MappingNode):
            _check_entries(node)
        if event.anchor:
            self.values_in[event.anchor] = self.values - before
        return node

    def whole_number(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 would read 0100 as 64, and 1:30 as 90."""
        if re.fullmatch(r"[-+]?[0-9_]+", node.value):
            return int(node.value.replace("_", ""))
        return str(node.value) if ":" in node.value else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.whole_number)


def _explain(problem: str, text: str) -> str:
    """Names what an editor does not show."""
    if "character '\\t'" in problem:
        return "YAML takes no tab here; use spaces"
    if "\xa0" in text:
        line = text.count("\n", 0, text.index("\xa0")) + 1
        return f"{problem}; line {line} has a no-break space, which YAML takes for a letter"
    return problem


def read_yaml(path: Path) -> Any:
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is over the limit of {MAX_CHARACTERS >> 10} KiB")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {_explain(str(error.problem), text)}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(
            f"{path} is not valid YAML: {' '.join(str(error).split())[:200]}"
        ) from None
