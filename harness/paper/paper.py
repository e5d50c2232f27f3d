"""What a paper's module provides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.experiment import Experiment
from nictune.harness.report.table import Table

# A claim's value at each point that it covers, or for a pair, its two figures.
Reading = Callable[[Evidence], Sequence[float]]


@dataclass(frozen=True)
class Panel:
    """Lines over numbers, or bars over names."""

    title: str
    x_label: str
    y_label: str
    curves: Mapping[str, Curve]
    # Where a curve's x only orders its points, their places on the x axis.
    places: Mapping[str, Curve] | None = None


@dataclass(frozen=True)
class Figure:
    number: int  # the paper's
    title: str
    panels: Sequence[Panel]
    note: str = ""


@dataclass(frozen=True)
class Paper:
    name: str
    title: str
    cards: tuple[str, ...]  # shipped ones, the paper's subject first
    setup: Mapping[str, Any]  # the parameters in which its testbed differs from those cards'
    method: Sequence[str]  # what a reader must know of the set-up and the model
    experiments: Sequence[Experiment]
    readings: Mapping[str, Reading]  # by claim
    misses: Mapping[str, str]  # by claim, the likely reason that the shipped cards miss it
    figures: Callable[[Evidence], Sequence[Figure]]
    tables: Callable[[Evidence], Sequence[Table]]

    @property
    def runs(self) -> list[tuple[Experiment, str]]:
        return [(one, card) for one in self.experiments for card in one.cards]
