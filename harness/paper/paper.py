"""What a paper's module provides."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.experiment import Experiment
from nictune.harness.report.table import Table

# A claim's value at each point that it covers, or for a pair, its two figures. For a claim that
# is a whole table, each figure found over the paper's.
Reading = Callable[[Evidence], Sequence[float]]


@dataclass(frozen=True)
class Panel:
    """Lines over numbers, or bars over names, with each curve's bar beside the last one's."""

    title: str
    x_label: str
    y_label: str
    curves: Mapping[str, Curve]
    # Where a curve's x only orders its points, their places on the x axis.
    places: Mapping[str, Curve] | None = None
    stacked: bool = False  # each curve's bar stands on the last one's instead
    log_y: bool = False


@dataclass(frozen=True)
class Figure:
    number: int  # the paper's
    title: str
    panels: Sequence[Panel]
    note: str = ""
    columns: int = 0  # of panels; 0 chooses
    kind: str = "Figure"  # what the number is of


@dataclass(frozen=True)
class Part:
    """One module's share of a paper. The fields are those of Paper."""

    method: Sequence[str] = ()
    experiments: Sequence[Experiment] = ()
    readings: Mapping[str, Reading] = field(default_factory=dict)
    misses: Mapping[str, str] = field(default_factory=dict)
    figures: Callable[[Evidence], Iterable[Figure]] = lambda _: ()
    tables: Callable[[Evidence], Iterable[Table]] = lambda _: ()
    limits: Mapping[str, str] = field(default_factory=dict)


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
    # By claim, what its value leaves out or rests on, whatever the verdict.
    limits: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, title: str, cards: tuple[str, ...], parts: Sequence[Part]) -> "Paper":
        def figures(evidence: Evidence) -> list[Figure]:
            found = (figure for part in parts for figure in part.figures(evidence))
            return sorted(found, key=lambda figure: figure.number)

        return cls(
            name,
            title,
            cards,
            setup={},
            method=[paragraph for part in parts for paragraph in part.method],
            experiments=[one for part in parts for one in part.experiments],
            readings={claim: one for part in parts for claim, one in part.readings.items()},
            misses={claim: one for part in parts for claim, one in part.misses.items()},
            figures=figures,
            tables=lambda evidence: [table for part in parts for table in part.tables(evidence)],
            limits={claim: one for part in parts for claim, one in part.limits.items()},
        )

    @property
    def runs(self) -> list[tuple[Experiment, str]]:
        return [(one, card) for one in self.experiments for card in one.cards]
