"""The rate at one size over one knob: the doorbell's batch, the depth, or the address range."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy

from nictune.models.curve import MIN_SPREAD, UNKNOWN_SPREAD, median_errors, medians_of
from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.rates import WORTHWHILE, Rate
from nictune.models.series import Subject
from nictune.models.stats import Estimate, Floats
from nictune.models.table import KNOBS, partition, repeats_by

FALSE_LEAD = 0.005  # the chance that noise alone puts any place of a sweep clearly ahead


class Sweep(Subject):
    places: list[float]  # the knob's rising values
    logs: list[float]  # of the median Mop/s at each
    spreads: list[float]
    freedom: float | None  # of those spreads; None where they are only assumed

    def sigmas(self, sweeps: int = 1) -> float:
        """So many make a lead clear that was looked for at every place of so many sweeps."""
        return float(
            scipy.special.stdtrit(
                self.freedom or np.inf, 1 - FALSE_LEAD / len(self.places) / sweeps
            )
        )

    def rates(self) -> list[Rate]:
        return [Rate(*pair) for pair in zip(self.logs, self.spreads, strict=True)]

    def covers(self, place: float) -> bool:
        return self.places[0] <= place <= self.places[-1]

    def at(self, place: float) -> Rate:
        where = np.log(place), np.log(self.places)
        return Rate(float(np.interp(*where, self.logs)), float(np.interp(*where, self.spreads)))

    def plateau(self) -> Rate:
        """The best of many noisy rates is too high, so those that it does not beat are averaged."""
        best = max(self.rates(), key=lambda rate: rate.log)
        near = [rate for rate in self.rates() if not best.beats(rate)]
        spread = np.linalg.norm([rate.spread for rate in near]) / len(near)
        return Rate(float(np.mean([rate.log for rate in near])), float(spread))

    def least(self) -> Estimate:
        """The first place on the plateau. It may be any after the last that clearly falls short."""
        plateau, rates = self.plateau(), self.rates()
        rising = range(int(np.argmax(self.logs)) + 1)
        short = [at for at in rising if plateau.beats(rates[at], self.sigmas())]
        after = rising[short[-1] + 1 :] if short else rising
        first = next(at for at in after if not plateau.beats(rates[at]))
        sure = next(at for at in after if rates[at].log >= plateau.log - WORTHWHILE)
        low = self.places[short[-1] if short else 0]
        return Estimate.of(self.places[first], low, self.places[sure])


def knob_repeats(rows: pd.DataFrame, column: str) -> tuple[Floats, list[Floats]]:
    """One size's Mop/s at each positive value of the column."""
    places, repeats = repeats_by(rows, column, "mops")
    if not len(places):
        places, repeats = repeats_by(rows, column, "gbps")
        repeats = [gbps / (8e-3 * rows["size"].iloc[0]) for gbps in repeats]
    return places[places > 0], [
        own for place, own in zip(places, repeats, strict=True) if place > 0
    ]


def sweep_rows(rows: pd.DataFrame) -> Iterator[tuple[Subject, pd.DataFrame]]:
    for probe, column in KNOBS.items():
        if column in rows:
            # A queue pair may be allowed no more reads than its depth.
            for conditions, group in partition(
                rows[rows["probe"] == probe], [column, "outstanding"]
            ):
                yield Subject.of(conditions), group


def fit_sweeps(rows: pd.DataFrame) -> Iterator[Sweep]:
    for subject, group in sweep_rows(rows):
        places, repeats = knob_repeats(group, KNOBS[subject.probe])
        if len(places) < 2:
            continue
        logs = [np.log(own) for own in repeats]
        spare = sum(len(own) - 1 for own in logs)
        errors = median_errors(logs) if spare else np.full(len(places), UNKNOWN_SPREAD)
        yield Sweep(
            **subject.subject(),
            places=places.tolist(),
            logs=medians_of(logs).round(5).tolist(),
            spreads=np.maximum(errors, MIN_SPREAD).round(5).tolist(),
            # The errors come from a quantile, which is worth about half as many repeats.
            freedom=max(spare / 2, 1) if spare else None,
        )


def _least(sweep: Sweep, name: str) -> Finding:
    finding = Finding.about(sweep, name, sweep.least())
    finding.lower_bound = finding.value == sweep.places[-1]
    return finding


def _doorbell_findings(sweep: Sweep) -> Iterator[Finding]:
    """Where batches do not help, the gain is that of the best of them, and may be a loss."""
    least = _least(sweep, "doorbell_batch")
    yield least
    if sweep.places[0] == 1:
        best = sweep.places[1 + int(np.argmax(sweep.logs[1:]))]
        batch = least.value if least.value and least.value > 1 else best
        gain = sweep.at(batch).over(sweep.at(1))
        yield Finding.about(sweep, "doorbell_gain", gain, doorbell=int(batch))


def _skew_findings(sweep: Sweep) -> Iterator[Finding]:
    yield _least(sweep, "min_range_bytes")
    kept = sweep.rates()[0].over(sweep.plateau())
    loss = Estimate.of(*(max(1 - share, 0) for share in (kept.value, kept.high, kept.low)))
    yield Finding.about(sweep, "skew_loss", loss, range=int(sweep.places[0]))


def sweep_findings(sweeps: list[Sweep]) -> Iterator[Finding]:
    for sweep in sweeps:
        if sweep.probe == "doorbell":
            yield from _doorbell_findings(sweep)
        elif sweep.probe == "skew":
            yield from _skew_findings(sweep)
        else:
            yield _least(sweep, "min_depth")
