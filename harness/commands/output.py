"""What the commands share: common parameters, and printing."""

import inspect
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nictune.harness.errors import printable

Folder = Annotated[Path, Argument(metavar="DIR", help="A run's folder.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
CardName = Annotated[
    str | None, Option(metavar="HOST", help="Of an inventory's cards, only that of this host.")
]
Install = Annotated[
    bool, Option("--install", help="Install the packages that an inventory's nodes lack.")
]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def print_records(records: Sequence[Any]) -> None:
    """As a table, with a column for each key."""
    rows = [one if isinstance(one, dict) else {"value": one} for one in records]
    names = list(dict.fromkeys(name for row in rows for name in row))
    print_table(names or ["none"], ([str(row.get(name, "")) for name in names] for row in rows))


def with_options(command: Callable[..., None], options: type, names: Iterable[str] = ()) -> None:
    """Puts the fields of `options`, or those named, in the place of the command's ** parameter."""
    signature, fields = inspect.signature(command), inspect.signature(options).parameters
    own = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
    whole = signature.replace(parameters=[*own, *(fields[name] for name in names or fields)])
    command.__signature__ = whole  # type: ignore[attr-defined]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    for line in lines:
        print("  ".join(c.ljust(width) for c, width in zip(line, widths, strict=True)).rstrip())
