"""`nictune import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nictune.harness import folder
from nictune.harness.commands.output import AsJson, print_json
from nictune.harness.errors import InputError, printable, say

OPS = ("read", "write", "send", "atomic", "dma_read", "dma_write", "echo")


def _one_of(option: str, value: str, allowed: tuple[str, ...]) -> str:
    if value.lower() not in allowed:
        raise InputError(f"{option} is one of {', '.join(allowed)}, not {value!r}")
    return value.lower()


def import_files(
    files: Annotated[list[Path], Argument(help="perftest logs, lspci -vvv output, CSV files.")],
    out: Annotated[Path, Option(metavar="DIR", help="The run to make or add to.")],
    path: Annotated[str, Option(help="The path that was measured.")] = "client-host",
    op: Annotated[str | None, Option(help="The verb of results without a banner.")] = None,
    label: Annotated[str | None, Option(help="Keeps these apart from like runs.")] = None,
    link_gbps: Annotated[
        float | None, Option(min=0.001, max=1e5, help="The port's line rate.")
    ] = None,
    device: Annotated[str | None, Option(help="The PCI address to take from lspci.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add other tools' results to a run's measurements. The same results twice add nothing."""
    from nictune.harness.importers import merge
    from nictune.harness.importers.result import Defaults
    from nictune.models.table import PATHS

    verb = op and _one_of("--op", op, OPS)
    defaults = Defaults(
        _one_of("--path", path, PATHS), verb, label and printable(label).strip(), device
    )
    summaries = merge.import_files(files, out, defaults, link_gbps)
    for one in summaries:
        for note in one.notes:
            say(f"{one.file}: {note}")
    if any(one.failed for one in summaries) and not any(
        s.added or s.already_there for s in summaries
    ):
        raise InputError("there was nothing to import")
    if as_json:
        print_json([asdict(one) for one in summaries])
        return
    added, known = (
        sum(getattr(one, name) for one in summaries) for name in ("added", "already_there")
    )
    again = f"; it already had {known}" if known else ""
    print(f"Added {added} values to {out / folder.MEASUREMENTS}{again}")
