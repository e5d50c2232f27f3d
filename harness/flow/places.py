"""Where in the user's files a thing was written, so that every error can point there."""

import ast
import inspect
import linecache
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import FrameType

from nictune.harness.errors import InputError

NEEDS_RAW = 'if it has a backslash, its Python string needs an r: r"""..."""'


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        path = Path(self.file)
        short = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return f"{short}:{self.line}"


class FlowError(InputError):
    def __init__(self, place: Place, message: str):
        super().__init__(f"{place}: {message}")
        self.place = place


@dataclass(frozen=True)
class Code:
    """C from a Python string."""

    text: str
    place: Place | None = None  # of its first line; None if it is the compiler's own
    keeps_lines: bool = True  # else the string's lines are not the file's, and all count as one


def _users_frame() -> FrameType:
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    assert frame
    return frame


def caller() -> Place:
    frame = _users_frame()
    return Place(frame.f_code.co_filename, frame.f_lineno)


@lru_cache(maxsize=16)
def _strings_in(source: str) -> list[ast.expr]:
    nodes = ast.walk(ast.parse(source))
    found = [node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr)]
    pieces = {id(v) for node in found if isinstance(node, ast.JoinedStr) for v in node.values}
    return [node for node in found if id(node) not in pieces]


def _could_give(node: ast.expr, text: str) -> bool:
    if isinstance(node, ast.JoinedStr):
        pieces = [str(one.value) for one in node.values if isinstance(one, ast.Constant)]
        return bool(pieces) and all(piece in text for piece in pieces)
    # As dedent() leaves it.
    return isinstance(node, ast.Constant) and str(node.value).split() == text.split()


def code_of_caller(text: str) -> Code:
    """Finds the string in the caller's file: within the call, or else the last before it."""
    frame, call = _users_frame(), caller()
    if not isinstance(text, str):
        raise FlowError(call, f"C code must be a string, not {text!r}")
    if "\0" in text:
        raise FlowError(call, f"this C has a zero byte; {NEEDS_RAW}")
    positions = inspect.getframeinfo(frame, 0).positions
    last_line = (positions and positions.end_lineno) or call.line
    strings = _strings_in("".join(linecache.getlines(call.file)))
    found = [node for node in strings if node.lineno <= last_line and _could_give(node, text)]
    if not found:
        return Code(text, call, keeps_lines=False)
    node = max(found, key=lambda one: (one.lineno >= call.line, one.lineno))
    first = node.lineno + linecache.getline(call.file, node.lineno).endswith(('"\\\n', "'\\\n"))
    return Code(text, Place(call.file, first), text.count("\n") == (node.end_lineno or 0) - first)
