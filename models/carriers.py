"""The DMA engine against RDMA, for the soc's transfers to and from host memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nictune.models.findings import Finding
from nictune.models.rates import (
    SIGMAS_AMONG_SIZES,
    Rate,
    any_covers,
    envelope,
    rated_sizes,
    with_octaves,
)
from nictune.models.series import INTERVAL, Series
from nictune.models.settings import DMA_OPS
from nictune.models.stats import Estimate


def dma_series(series: list[Series], op: str) -> list[Series]:
    """As the runtime uses the engine, or the core in its place."""
    own = [one for one in series if one.matches(op=op, path="soc-host") and INTERVAL in one.curves]
    return [one for one in own if one.conditions.get("mode") in ("nonblocking", None)]


def rdma_series(series: list[Series], op: str) -> list[Series]:
    """As the runtime uses RDMA in place of that DMA operation: from one core, on one connection."""
    verb = op.removeprefix("dma_")
    own = [
        one
        for one in series
        if one.matches(probe="rdma", op=verb, path="soc-host")
        and INTERVAL in one.curves
        and one.count("depth") > 1
    ]
    fewest = min(((one.count("threads"), one.count("qps")) for one in own), default=None)
    return [one for one in own if (one.count("threads"), one.count("qps")) == fewest]


@dataclass(frozen=True)
class Race:
    """The two at the sizes that both were measured over."""

    engine: list[Series]
    rdma: list[Series]
    sizes: list[float]
    by_engine: list[Rate]
    by_rdma: list[Rate]

    @classmethod
    def of(cls, series: list[Series], op: str) -> "Race | None":
        engine = [one for one in dma_series(series, op) if one.matches(engine="device")]
        rdma = rdma_series(series, op)
        if not (engine and rdma):
            return None
        sizes = with_octaves(rated_sizes(engine + rdma))
        sizes = [size for size in sizes if any_covers(engine, size) and any_covers(rdma, size)]
        if not sizes:
            return None
        return cls(engine, rdma, sizes, envelope(engine, sizes), envelope(rdma, sizes))

    def leads(self) -> list[float]:
        return [
            own.log - other.log for own, other in zip(self.by_engine, self.by_rdma, strict=True)
        ]

    def engine_wins(self) -> list[int]:
        return _wins(self.by_engine, self.by_rdma)

    def rdma_wins(self) -> list[int]:
        return _wins(self.by_rdma, self.by_engine)

    def band(self) -> range:
        """The sizes in a row, by index, that gain the most on the engine. May be empty."""
        wins = self.engine_wins()
        if not wins:
            return range(0)
        # Refined sizes crowd together, so each counts for the stretch that it stands for.
        widths = np.gradient(np.log(self.sizes)) if len(self.sizes) > 1 else 1
        gained = np.cumsum([0, *(np.array(self.leads()) * widths)])
        around = (
            range(int(gained[: at + 1].argmin()), at + 1 + int(gained[at + 1 :].argmax()))
            for at in wins
        )
        return max(around, key=lambda band: gained[band.stop] - gained[band.start])


def _wins(ours: list[Rate], theirs: list[Rate]) -> list[int]:
    return [at for at, own in enumerate(ours) if own.beats(theirs[at], SIGMAS_AMONG_SIZES)]


def _edges(race: Race, band: range) -> tuple[Estimate, Estimate]:
    """Each lies between the nearest sizes at which one and the other clearly wins."""
    sizes, lost = race.sizes, race.rdma_wins()
    won = [sizes[at] for at in race.engine_wins() if at in band]
    before = max((sizes[at] for at in lost if at < band.start), default=sizes[0])
    after = min((sizes[at] for at in lost if at >= band.stop), default=sizes[-1])
    end = sizes[min(band.stop, len(sizes) - 1)]
    return Estimate.of(sizes[band.start], before, won[0]), Estimate.of(end, won[-1], after)


def carrier_findings(series: list[Series]) -> Iterator[Finding]:
    for op in DMA_OPS:
        if race := Race.of(series, op):
            band, at = race.band(), int(np.argmax(race.leads()))
            start, end = _edges(race, band) if band else (None, None)
            gain = race.by_engine[at].over(race.by_rdma[at])
            found = [
                Finding.about(race.engine[0], "dma_from_bytes", start),
                Finding.about(race.engine[0], "dma_until_bytes", end),
                Finding.about(race.engine[0], "dma_gain", gain, size=int(race.sizes[at])),
            ]
            found[1].lower_bound = band.stop == len(race.sizes)
            rose = sorted({counter for one in race.engine + race.rdma for counter in one.disturbed})
            yield from (one.model_copy(update={"disturbed": rose}) for one in found)
