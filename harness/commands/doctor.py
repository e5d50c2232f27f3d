"""`nictune doctor`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from nictune.harness.commands.output import AsJson, CardName, print_json, print_table
from nictune.harness.errors import NictuneError, printable

if TYPE_CHECKING:
    from nictune.harness.doctor.visit import Visit


def _print(name: str, source: str, visit: "Visit") -> None:
    from nictune.harness.doctor.checkup import lines_of

    for problem in visit.problems:
        for line in lines_of(problem):
            print(printable(line))
    if not visit.problems:
        print(f"{name}: no problem found")
    if visit.pings:
        rows = (
            (one.path, one.what, f"{one.latency_us:.3g}" if one.latency_us else "failed")
            for one in visit.pings
        )
        print_table((f"path of {name}", "ping", f"median µs ({source})"), rows)


def doctor(
    testbed: Annotated[
        str, Argument(help="local, softroce, sim:CARD or an inventory's file.")
    ] = "local",
    card: CardName = None,
    as_json: AsJson = False,
) -> None:
    """Say what is wrong with each node and what fixes it, and ping each path. Changes nothing."""
    from nictune.harness.doctor.checkup import check_up
    from nictune.harness.testbeds.choice import choose_all

    results, broken = [], set()
    for choice in choose_all(testbed, card):
        with choice.running():
            visit = check_up(choice, keeps_build=not choice.is_inventory)
            source = choice.ready(visit).source if visit.pings else None
        broken |= {problem.node for problem in visit.problems if problem.severity == "error"}
        results.append(
            {"card": choice.name, "source": source}
            | visit.model_dump(mode="json", include={"problems", "pings"})
        )
        if not as_json:
            _print(choice.name, source or "", visit)
    if as_json:
        print_json(results)
    if broken:
        raise NictuneError(f"there are errors on {', '.join(sorted(broken))}")
