"""The tuner's regret: how much of a setting's best rate its choice gives up."""

from collections.abc import Mapping, Sequence
from typing import Final, Literal

import numpy as np
from pydantic import BaseModel

from nictune.models.settings import SETTINGS, Value

STEPS_PER_OCTAVE = 8
MAX_EVERY_VALUE = 256
SHARE_STEPS = 25
DURATIONS_US = [2**octave for octave in range(13)]
MAX_THRESHOLD_BYTES = 2**22  # no transfer or block is larger, so all above it are "never"

DEFAULT: Final = "default"
Candidate = Value | Literal["default"]
# For one value of a setting: the repeats of each task that judges it.
Rates = Sequence[Sequence[float]]


class Regret(BaseModel):
    chosen: Value
    best: Value
    regret: float
    default_regret: float
    judged_by: str
    candidates: int


class Audit(BaseModel):
    source: str
    settings: dict[str, Regret]
    skipped: dict[str, str]  # why, by setting
    runs: dict[str, int]  # of the `tuner`, with its whole characterization, and of the `audit`

    @property
    def mean_regret(self) -> float:
        return float(np.mean([one.regret for one in self.settings.values()] or [0]))


def every_value(name: str, chosen: Value) -> list[Value]:
    """All that the setting allows, or a size in every 9 %, a share in every 4 %, or a time in
    every octave.
    """
    setting = SETTINGS[name]
    is_threshold = setting.kind == "threshold"
    found: list[Value] = [chosen, setting.default, *[None, 0] * is_threshold]
    if setting.kind == "share":
        found += [step / SHARE_STEPS for step in range(SHARE_STEPS + 1)]
    elif setting.kind == "duration":
        found += DURATIONS_US
    elif setting.max <= MAX_EVERY_VALUE:
        found += range(int(setting.min), int(setting.max) + 1)
    else:
        low, high = (16, MAX_THRESHOLD_BYTES) if is_threshold else (setting.min, setting.max)
        steps = 1 + round(STEPS_PER_OCTAVE * np.log2(high / low))
        found += [setting.nearest(size) for size in np.geomspace(low, high, steps)]
    return list(dict.fromkeys(found))


def with_share(settings: Mapping[str, Value], name: str, share: float) -> dict[str, Value]:
    """The mix's other shares keep their proportions. If all are 0, they split the rest evenly."""
    prefix = name.rpartition(".")[0] + "."
    others = {n: v or 0 for n, v in settings.items() if n.startswith(prefix) and n != name}
    weights = others if any(others.values()) else dict.fromkeys(others, 1)
    rest = {n: round((1 - share) * w / sum(weights.values()), 6) for n, w in weights.items()}
    return {**settings, **rest, name: share}


def score(rates: Rates) -> float:
    """Every task counts alike, whatever its unit."""
    return float(np.exp(np.mean([np.log(np.maximum(own, 1e-12)).mean() for own in rates])))


def best_of(swept: Mapping[Candidate, Rates]) -> Candidate:
    return max(swept, key=lambda value: score(swept[value]))


def regret(fresh: Mapping[Candidate, Rates], value: Candidate) -> float:
    """On fresh runs of the finalists, since the best of many noisy runs only seems that good."""
    return round(1 - score(fresh[value]) / score(fresh[best_of(fresh)]), 4)
