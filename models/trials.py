"""Trials: an app runs with one setting changed at a time, and may revert or refine it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from nictune.models.fit import Models
from nictune.models.lazy import pd
from nictune.models.planning.mixes import plan_proposals
from nictune.models.planning.schema import Plan
from nictune.models.settings import SETTINGS, Choice, Tuning, Value, format_value
from nictune.models.stats import CONFIDENCE, Estimate, gain
from nictune.models.tuner import propose

COLUMNS = ("source", "app", "workload", "setting", "candidate", "rep", "metric", "value")
WORTHWHILE = 1.03
NEIGHBOUR_FACTOR = 4
# For the scheduler. The last is so high that it hardly ever acts, which may suit an app best.
# None is so low that it always acts: that gains `analytics` little more, and slows the other apps.
THRESHOLD_FACTORS = (1 / 4, 4, 1024)


def candidates(name: str, value: Value, refine: bool) -> list[Value]:
    """The proposal first, then what it is tried against."""
    setting = SETTINGS[name]
    found = [value, setting.default]
    if refine and value and setting.kind == "count":
        found += [setting.nearest(value * f) for f in (1 / NEIGHBOUR_FACTOR, NEIGHBOUR_FACTOR)]
    if refine and value and setting.kind == "duration":
        found += [setting.nearest(value * factor) for factor in THRESHOLD_FACTORS]
    # A neighbour that the range has clipped to nearly the same value is not worth its runs.
    near = [v for v in found[2:] if v and value and 0.5 < v / value < 2]
    return [v for v in dict.fromkeys(found) if v not in near or v in found[:2]]


@dataclass(frozen=True)
class Comparison:
    """A candidate's gain over the proposal, in one workload."""

    candidate: str
    workload: str
    gain: Estimate

    def percent(self) -> str:
        return f"{100 * (self.gain.value - 1):.0f} %"


def _compare(rows: pd.DataFrame, proposal: str, confidence: float) -> list[Comparison]:
    found = []
    for (app, workload, metric), group in rows.groupby(
        ["app", "workload", "metric"], observed=True
    ):
        arms = group.pivot_table(index="rep", columns="candidate", values="value", observed=True)
        if proposal not in arms:
            continue
        for candidate in sorted(set(arms.columns) - {proposal}):
            pairs = arms[[candidate, proposal]].dropna()
            if len(pairs) > 1:
                ratio = gain(str(metric), pairs[candidate], pairs[proposal], confidence)
                found.append(Comparison(candidate, f"{app} ({workload})", ratio))
    return found


def _refinement(name: str, comparisons: list[Comparison]) -> Comparison | None:
    """The best candidate that clearly gains somewhere, and seems to lose nowhere."""
    losers = {c.candidate for c in comparisons if c.gain.value < 1 / WORTHWHILE}
    winners = [
        c
        for c in comparisons
        if c.candidate not in losers
        and c.gain.low > 1
        and c.gain.value > WORTHWHILE
        and SETTINGS[name].allows(parse_value(c.candidate))
    ]
    return max(winners, key=lambda c: c.gain.value, default=None)


def parse_value(text: str) -> Value:
    """The inverse of format_value()."""
    if text == "never":
        return None
    return int(float(text)) if float(text) % 1 == 0 else float(text)


def _revise(name: str, choice: Choice, rows: pd.DataFrame, tried: int) -> Choice:
    proposal, default = format_value(choice.value), SETTINGS[name].default
    shared = "shared_cores" in rows and bool((rows["shared_cores"].astype(str) == "1").any())
    update: dict[str, object] = {"shared_cores": choice.shared_cores or shared}

    # Going back is the safe move, so it needs less proof than a new value does.
    for one in _compare(rows, proposal, CONFIDENCE):
        if one.candidate == format_value(default) and one.gain.low > 1:
            reason = (
                f"The model proposed {proposal}, but in trials {one.workload} did "
                f"{one.percent()} better with the default, so it went back."
            )
            update |= {"value": default, "reason": reason, "basis": "reverted"}
            return choice.model_copy(update=update)
    if best := _refinement(name, _compare(rows, proposal, 1 - (1 - CONFIDENCE) / tried)):
        reason = (
            f"In trials {best.workload} did {best.percent()} better with {best.candidate} "
            f"than with the model's {proposal}."
        )
        update |= {"value": parse_value(best.candidate), "reason": reason, "basis": "refined"}
    return choice.model_copy(update=update)


def derive_tuning(
    models: Models, trials: pd.DataFrame | None, plans: Sequence[Plan] = ()
) -> Tuning:
    """The one source of tuning.json. `plans` are those that ship with the apps."""
    settings = propose(models) | dict(plan_proposals(models, plans))
    if trials is not None:
        trials = trials[trials["value"] > 0]
        arms = trials.groupby(["app", "workload", "setting"], observed=True)["candidate"].nunique()
        tried = max(1, int((arms - 1).sum()))
        for name, rows in trials.groupby("setting", observed=True):
            if isinstance(name, str) and name in settings:
                settings[name] = _revise(name, settings[name], rows, tried)
    return Tuning(source=models.source, fingerprint=models.fingerprint, settings=settings)
