"""`nictune bench`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nictune.harness.commands.output import AsJson, print_json, print_table
from nictune.harness.errors import NictuneError, say

if TYPE_CHECKING:
    from nictune.harness.bench.pairs import Result


def _row(one: "Result") -> tuple[str, ...]:
    verdict = "met" if one.low >= one.goal else "missed" if one.high < one.goal else "unclear"
    figures = (f"{one.ours:.3g}", f"{one.theirs:.3g}", one.unit)
    ratio = f"{one.ratio:.2f} ({one.low:.2f} to {one.high:.2f})"
    return one.name, one.peer, *figures, ratio, f"{one.goal:g}, {verdict}"


def bench(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[NAME]...", help="Of docs/performance.md. [default: all]"),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Only show that they run: the figures mean little.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run ours and a peer in interleaved pairs on this computer, and print their ratio."""
    from nictune.harness.bench.catalog import named, open_rig
    from nictune.harness.bench.pairs import compare
    from nictune.harness.stopping import stop_signals_interrupt

    chosen, results, failed = named(names or []), [], []
    with stop_signals_interrupt(), open_rig(quick) as rig:
        for one in chosen:
            say(f"Running {one.name} against {one.peer}")
            try:
                results.append(compare(one, *one.measure(rig)))
            except NictuneError as error:
                say(f"nictune: {one.name}: {error}")
                failed.append(one.name)
    if as_json:
        print_json([one.model_dump() for one in results])
    elif results:
        header = ("name (software)", "peer", "ours", "theirs", "unit", "ratio (95 %)", "goal")
        print_table(header, map(_row, results))
    if failed:
        raise NictuneError(f"no result for {', '.join(failed)}")
