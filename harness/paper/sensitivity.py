"""Varies the cards' assumed parameters, to see which verdicts rest on them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from nictune.harness.paper.bench import simulated_bench
from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.judge import judge_paper
from nictune.harness.paper.measure import measure
from nictune.harness.paper.paper import Paper
from nictune.harness.paper.verdicts import Verdict
from nictune.harness.scratch import scratch_folder
from nictune.harness.sim.cards import SimulatedCard, changed

FACTORS = (0.7, 1.3)


class Variant(BaseModel):
    parameter: str
    factor: float
    values: dict[str, float | None]  # by claim
    verdicts: dict[str, Verdict]

    @property
    def label(self) -> str:
        return f"{self.parameter} {'−' if self.factor < 1 else '+'}30 %"


class Variants(BaseModel):
    variants: list[Variant]


def _is_assumed(card: SimulatedCard, name: str) -> bool:
    parameter = card.parameters.get(name)
    if not parameter or parameter.basis != "assumed":
        return False
    return type(parameter.value) in (int, float) and parameter.value != 0


def assumed_parameters(paper: Paper, cards: Mapping[str, SimulatedCard]) -> list[str]:
    """Those that some run can depend on."""
    names = {
        name
        for experiment, card in paper.runs
        for name in cards[card].parameters
        if _is_assumed(cards[card], name) and experiment.uses(name)
    }
    return sorted(names)


def varied(card: SimulatedCard, name: str, factor: float) -> SimulatedCard | None:
    """A count is rounded, and an MTU goes to the next that exists. None: there is none."""
    value = card.parameters[name].value
    for candidate in (value * factor, round(value * factor), value * (2 if factor > 1 else 0.5)):
        with suppress(ValidationError):
            if candidate != value:
                return changed(card, card.name, {name: candidate})
    return None


def _rerun(paper: Paper, base: Evidence, name: str, factor: float, seed: int) -> Evidence | None:
    """A parameter that cards have in common changes in all of them."""
    tried = {n: varied(c, name, factor) for n, c in base.simulated.items() if _is_assumed(c, name)}
    cards = {n: card for n, card in tried.items() if card}
    runs = dict(base.runs)
    for experiment, card in paper.runs:
        if card in cards and experiment.uses(name):
            testbed = simulated_bench(cards[card], experiment)
            with scratch_folder() as scratch:
                run = measure(experiment, card, testbed, scratch, "claims", seed)
            runs[experiment.name, card] = run
    return Evidence(runs.values(), base.card, {**base.simulated, **cards}) if cards else None


def variants(paper: Paper, base: Evidence, name: str, seed: int) -> Iterator[Variant]:
    for factor in FACTORS:
        if evidence := _rerun(paper, base, name, factor, seed):
            judged = judge_paper(paper, evidence)
            yield Variant(
                parameter=name,
                factor=factor,
                values={claim: one.value for claim, one in judged.items()},
                verdicts={claim: one.verdict for claim, one in judged.items()},
            )
