"""The command that plans a function's paths."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nictune.harness.commands.output import AsJson, print_json, print_table
from nictune.harness.errors import InputError, NictuneError, printable

if TYPE_CHECKING:
    from nictune.models.planning.answer import Answer


def _print_answer(answer: "Answer") -> None:
    from nictune.models.planning import wording

    title = f"For {answer.function}, {wording.aim(answer)}, from {answer.source} measurements:"
    print(printable(title))
    for header, rows in (
        (wording.MIX_HEADER, wording.mix_rows(answer)),
        (wording.OPTION_HEADER, wording.option_rows(answer)),
        (wording.RESOURCE_HEADER, wording.resource_rows(answer)),
    ):
        if rows:
            print()
            print_table([name.lower() for name in header], rows)
    notes = list(answer.notes)
    if (budget_gbps := answer.host_soc_budget_gbps) is not None:
        notes.append(f"Beside a full wire, {budget_gbps:.3g} Gbit/s fit between host and soc.")
    if notes:
        print("", *map(printable, notes), sep="\n")


def plan(
    file: Annotated[str, Argument(metavar="FILE", help="A plan file, or replicate or rkvs.")],
    models: Annotated[Path, Option(metavar="DIR", help="A run's folder.")],
    as_json: AsJson = False,
) -> None:
    """Find the best mix of a function's alternatives, its throughput, and what binds it."""
    from nictune.harness.analysis import load_models
    from nictune.harness.plans import plan_path, read_plan
    from nictune.models.planning import planner
    from nictune.models.planning.costs import Prices
    from nictune.models.planning.measured import Measured

    wanted = read_plan(plan_path(file))
    try:
        answer = planner.answer(wanted, Prices(Measured(load_models(models))))
    except planner.PlanError as error:
        raise InputError(f"{file}, on {models}: {error}") from None
    if as_json:
        print_json(answer.model_dump(mode="json"))
    else:
        _print_answer(answer)
    if answer.unmet:
        raise NictuneError(f"the goal cannot be met: {answer.unmet}")
