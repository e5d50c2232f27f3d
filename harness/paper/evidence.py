"""A paper's runs, as its claims and figures read them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import median

from nictune.harness.paper.experiment import Run, X
from nictune.harness.sim.cards import SimulatedCard

Curve = dict[X, float]


class NotRunError(Exception):
    """Says why the testbed gave no such number."""


class Evidence:
    """Each number is the median of its repeats, on the paper's first card unless one is named."""

    def __init__(self, runs: Iterable[Run], card: str, simulated: Mapping[str, SimulatedCard]):
        self.runs = {(run.experiment, run.card): run for run in runs}
        self.card = card
        self.simulated = simulated  # empty on a real testbed

    @property
    def source(self) -> str:
        return next((run.source for run in self.runs.values() if run.source), "")

    def curves(self, experiment: str, group: str, metric: str, card: str = "") -> dict[str, Curve]:
        """By series, with whatever was measured."""
        found: dict[str, dict[X, list[float]]] = defaultdict(lambda: defaultdict(list))
        for sample in self.runs[experiment, card or self.card].samples:
            if sample.group == group and metric in sample.metrics:
                found[sample.series][sample.x].append(sample.metrics[metric])
        return {name: {x: median(own) for x, own in xs.items()} for name, xs in found.items()}

    def at(
        self, experiment: str, group: str, series: str, x: X, metric: str, card: str = ""
    ) -> float:
        run = self.runs[experiment, card or self.card]
        if value := self.curves(experiment, group, metric, card).get(series, {}).get(x):
            return value
        own = (s for s in run.samples if (s.group, s.series, s.x) == (group, series, x))
        lack = f"the testbed gave no {metric} for {group} on {series}"
        raise NotRunError(run.absent or next((s.missing for s in own if s.missing), lack))

    def parameter(self, name: str, card: str = "") -> float:
        if not self.simulated:
            raise NotRunError("it is a rating, which no probe measures")
        return float(self.simulated[card or self.card].parameters[name].value)
