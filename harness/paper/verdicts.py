"""The rules by which a value meets a claim (docs/paper.md)."""

import math
from typing import Literal

from nictune.harness.paper.claims import Claim

Verdict = Literal["reproduced", "direction", "not-reproduced", "input", "not-run"]

FORMULA_TOLERANCE = 0.01
TOLERANCE = 0.15
EFFECT_FACTOR = 2
TIE = 0.01  # a ratio this close to 1 has no winner


def _is_near(claim: Claim, value: float, tolerance: float) -> bool:
    low, high = (1, 1) if claim.low is None else claim.figures  # a table's value is a ratio
    floor = -math.inf if claim.form == "ceiling" else low * (1 - tolerance)
    return floor <= value <= high * (1 + tolerance)


def _shows_effect(claim: Claim, ratio: float) -> bool:
    """Otherwise a ratio of 1 would pass for the paper's 1.1."""
    low, high = claim.figures
    if low == high == 1 or (claim.form == "ceiling" and ratio <= high):
        return True
    effects = [(one - 1) * f for one in (low, high) for f in (1 / EFFECT_FACTOR, EFFECT_FACTOR)]
    return min(effects) <= ratio - 1 <= max(effects)


def _same_side_wins(claim: Claim, ratio: float) -> bool:
    return abs(ratio - 1) > TIE and (ratio - 1) * (sum(claim.figures) / 2 - 1) > 0


def verdict_for(claim: Claim, value: float) -> Verdict:
    if claim.kind == "input":
        return "input"
    if claim.kind == "formula":
        return "reproduced" if _is_near(claim, value, FORMULA_TOLERANCE) else "not-reproduced"
    is_ratio = claim.unit == "ratio"
    if _is_near(claim, value, TOLERANCE) and (not is_ratio or _shows_effect(claim, value)):
        return "reproduced"
    return "direction" if is_ratio and _same_side_wins(claim, value) else "not-reproduced"


def distance(low: float, high: float, value: float) -> float:
    """From the nearest of the range, as a signed share of it."""
    nearest = min(max(value, low), high)
    return value / nearest - 1 if nearest else value
