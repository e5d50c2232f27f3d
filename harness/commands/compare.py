"""`nictune compare`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nictune.harness.commands.output import AsJson, print_json, print_table
from nictune.harness.errors import InputError, NictuneError, say

if TYPE_CHECKING:
    from nictune.harness.comparison import Comparison
    from nictune.models.compare import Difference, Gap

MAX_GAPS_NAMED = 5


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
