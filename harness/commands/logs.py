"""Commands for measurements made elsewhere: import, compare and pcie."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nictune.harness import folder
from nictune.harness.commands.output import AsJson, print_json, print_table
from nictune.harness.errors import InputError, NictuneError, printable, say

if TYPE_CHECKING:
    from nictune.harness.comparison import Comparison
    from nictune.models.compare import Difference, Gap

OPS = ("read", "write", "send", "atomic", "dma_read", "dma_write", "echo")
MAX_GAPS_NAMED = 5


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


def _print_differences(title: str, found: list["Difference"], against: str) -> None:
    from nictune.harness.report import words
    from nictune.models.table import describe

    def row(one: "Difference") -> tuple[str, ...]:
        return (
            one.run,
            f"{one.op} on {one.path}",
            words.metric(one.metric) + " latency" * one.metric.endswith("_us"),
            words.sizes(one.from_bytes, one.to_bytes),
            *(words.quantity(value, one.metric) for value in (one.baseline, one.value)),
            f"{one.verdict}, {one.ratio:.2f}x ({one.low:.2f} to {one.high:.2f})",
            describe(one.conditions),
        )

    print(f"\n{title}:" if found else f"\n{title}: none")
    if found:
        header = ("run", "what", "metric", "sizes", against, "this run", "verdict", "conditions")
        print_table(header, map(row, found))


def print_comparison(result: "Comparison") -> None:
    from nictune.harness.report import words
    from nictune.models.findings import family_key

    cells: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for run in result.runs:
        for finding in run.findings:
            _, path, op, *kinds = family_key(finding)
            # A label only names its run, unless the run has several.
            alone = len({f.conditions.get("label") for f in run.findings}) == 1
            kinds = [kind for kind in kinds if not (alone and kind.startswith("label "))]
            what = words.join(f"{op} on {path}", *kinds)
            cells[what, words.FINDINGS[finding.name]][run.name] = words.finding(finding)
    header = ("what", "finding", *(f"{run.name} ({run.source})" for run in result.runs))
    print_table(
        header, ((*k, *(own.get(r.name, "-") for r in result.runs)) for k, own in cells.items())
    )
    _print_differences(
        f"Significant differences from {result.runs[0].name}", result.differences, "baseline"
    )
    if len(result.runs) > 2:
        _print_differences("Outliers", result.outliers, "median")


def _stretch(one: "Difference | Gap") -> str:
    from nictune.harness.report import words

    return f"{one.op} on {one.path}, {one.metric}, {words.sizes(one.from_bytes, one.to_bytes)}"


def compare(
    runs: Annotated[list[Path], Argument(metavar="DIR DIR...", help="The first is the baseline.")],
    fail_if_slower: Annotated[
        float | None,
        Option(
            metavar="PERCENT",
            min=0,
            max=1000,
            help="Exit with 1 if a run is clearly this much slower.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show runs side by side, and flag the differences that noise does not explain."""
    from nictune.harness.comparison import compare_runs

    result = compare_runs(runs, fail_if_slower)
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        print_comparison(result)
    for run in result.runs:
        for gap in run.lacks[:MAX_GAPS_NAMED]:
            say(f"{run.name} lacks {_stretch(gap)}")
        if len(run.lacks) > MAX_GAPS_NAMED:
            say(f"{run.name} lacks {len(run.lacks) - MAX_GAPS_NAMED} more")
        if run.without_noise:
            say(f"{run.name}: {run.without_noise} curves are too short to show small changes")
    if result.too_slow:
        worst = min(result.too_slow, key=lambda one: one.ratio)
        raise NictuneError(
            f"{worst.run} is more than {fail_if_slower:g} % slower: {_stretch(worst)}"
        )
    if fail_if_slower is not None and (short := [run.name for run in result.runs if run.lacks]):
        raise InputError(f"{short[0]} cannot pass without all that the baseline measured")


def pcie(
    gen: Annotated[int, Option(help="The link's generation, 1 to 5.")],
    lanes: Annotated[int, Option(help="Its width.")],
    size: Annotated[list[int], Option(min=1, max=2**40, help="In bytes. May be repeated.")],
    mps: Annotated[int, Option(help="MaxPayload, in bytes.")] = 256,
    mrrs: Annotated[int, Option(help="MaxReadReq, in bytes.")] = 512,
    soc_mps: Annotated[
        int | None,
        Option(min=1, help="An off-path card's MaxPayload to its soc: adds packet counts."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Work out what a PCIe link can carry. This is a formula, not a measurement."""
    from nictune.models import pcie as model
    from nictune.models.table import PATHS

    try:
        link = model.Link(gen, lanes, mps, mrrs)
    except ValueError as error:
        raise InputError(str(error)) from None
    rows = [
        {"size": one, "packet_gbps": round(link.packet_gbps, 2)}
        | {"write_gbps": round(float(link.write_gbps(one)), 2)}
        | {"read_gbps": round(float(link.read_gbps(one)), 2)}
        | {f"packets_{p}": model.path_packets(p, one, mps, soc_mps) for p in PATHS[:3] if soc_mps}
        for one in size
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(list(rows[0]), ([str(cell) for cell in row.values()] for row in rows))
