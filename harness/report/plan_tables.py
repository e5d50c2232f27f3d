"""The apps' plans, as tables."""

from collections.abc import Iterator

from nictune.harness.plans import app_plans
from nictune.harness.report.table import Table
from nictune.models.fit import Models
from nictune.models.planning import wording
from nictune.models.planning.mixes import app_answers

SHOWN_RESOURCES = 6


def plan_tables(models: Models) -> Iterator[Table]:
    for answer in app_answers(models, app_plans()):
        app = answer.function
        intro = (
            f"Predicted from {answer.source} measurements, for {wording.aim(answer)}. The best mix "
            "solves a linear program. The greedy one takes the alternatives in turn."
        )
        intro = " ".join([intro, *answer.notes])
        yield Table(f"The plan for {app}", intro, wording.MIX_HEADER, wording.mix_rows(answer))
        options = wording.option_rows(answer)
        yield Table(f"The alternatives of {app}", "", wording.OPTION_HEADER, options)
        fullest = wording.resource_rows(answer)[:SHOWN_RESOURCES]
        yield Table(f"What the best mix of {app} loads most", "", wording.RESOURCE_HEADER, fullest)
