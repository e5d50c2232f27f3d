"""What the commands share: common parameters, and printing."""

import json
from collections.abc import Iterable, Sequence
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


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    for line in lines:
        print("  ".join(c.ljust(width) for c, width in zip(line, widths, strict=True)).rstrip())
