"""Verification: default and final settings, compared on fresh runs."""

from dataclasses import dataclass

from pydantic import BaseModel

from nictune.models.isolation import Interference
from nictune.models.settings import Value
from nictune.models.stats import Verdict, gain, geometric_mean, verdict

FAMILY_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Pairs:
    app: str
    workload: str
    metric: str
    default: list[float]
    tuned: list[float]
    shared_cores: bool


class Check(BaseModel):
    app: str
    workload: str
    metric: str
    default: float  # geometric means
    tuned: float
    ratio: float  # above 1, the tuned settings are better
    low: float
    high: float
    verdict: Verdict
    pairs: int
    shared_cores: bool

    def describe(self) -> str:
        words = "no clear difference" if self.verdict == "same" else self.verdict
        return (
            f"{self.app} ({self.workload}), {self.metric}: {self.default:.3g} by default, "
            f"{self.tuned:.3g} tuned; {words}, "
            f"{self.ratio:.2f}x ({self.low:.2f} to {self.high:.2f})"
        )


class Verification(BaseModel):
    source: str
    confidence: float  # that all the intervals hold at once
    checks: list[Check]
    settings: dict[str, Value]  # the tuned values that ran
    interference: list[Interference] = []


def verify(source: str, settings: dict[str, Value], comparisons: list[Pairs]) -> Verification:
    """Each interval is widened for the number of comparisons, by Bonferroni's rule."""
    checks = []
    for pairs in comparisons:
        confidence = 1 - (1 - FAMILY_CONFIDENCE) / len(comparisons)
        ratio = gain(pairs.metric, pairs.tuned, pairs.default, confidence)
        checks.append(
            Check(
                app=pairs.app,
                workload=pairs.workload,
                metric=pairs.metric,
                default=geometric_mean(pairs.default),
                tuned=geometric_mean(pairs.tuned),
                ratio=ratio.value,
                low=ratio.low,
                high=ratio.high,
                verdict=verdict(ratio),
                pairs=len(pairs.tuned),
                shared_cores=pairs.shared_cores,
            )
        )
    return Verification(
        source=source, confidence=FAMILY_CONFIDENCE, checks=checks, settings=settings
    )
