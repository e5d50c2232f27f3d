"""What a reader found in one file."""

from __future__ import annotations

from dataclasses import dataclass, field

from nictune.models.lazy import pd


@dataclass(frozen=True)
class Defaults:
    """What the command line says about all the files."""

    path: str = "client-host"
    op: str | None = None  # for results that do not name their own
    label: str | None = None
    device: str | None = None  # the PCI address to take from lspci


@dataclass
class Found:
    # A tool's block is imported whole or, if the run already has it, not at all.
    blocks: list[pd.DataFrame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failed: bool = False  # it holds a failed run, or is no known kind of file
    is_table: bool = False


def link_rows(path: str, op: str, values: dict[str, float]) -> pd.DataFrame:
    """Facts about a link, kept among the measurements so that the models still read one file."""
    block = pd.DataFrame({"metric": list(values), "value": list(values.values())})
    return block.assign(source="imported", probe="link", path=path, op=op, size=1)
