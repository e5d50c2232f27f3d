"""What the tuner's rules share: choosing among rates, and saying why."""

from collections.abc import Sequence
from typing import TypeVar

from nictune.models.rates import WORTHWHILE, Rate
from nictune.models.series import Subject
from nictune.models.settings import SETTINGS, Choice, Value
from nictune.models.stats import Z90

Key = TypeVar("Key", int, float)
Proposal = tuple[str, Choice]


def proposal(name: str, value: float | None, reason: str, evidence: Sequence[Subject]) -> Proposal:
    setting = SETTINGS[name]
    chosen: Value = None if value is None else setting.nearest(value)
    return name, Choice(
        value=chosen,
        default=setting.default,
        reason=reason,
        basis="model",
        shared_cores=any(subject.shared_cores for subject in evidence),
        disturbed=sorted({counter for subject in evidence for counter in subject.disturbed}),
    )


def choose(
    rates: dict[Key, Rate], default: Key, labels: dict[Key, str], what: str, sigmas: float = Z90
) -> tuple[Key, str]:
    """The default unless the best beats it, else the smallest that is about as good as the best."""
    best = max(rates.values(), key=lambda rate: rate.log)
    if default in rates and not best.beats(rates[default], sigmas):
        return default, (
            f"No other choice is clearly faster for {what}: "
            f"{labels[default]} reaches {rates[default].share_of(best)} of the best rate."
        )
    chosen = min(key for key in rates if rates[key].log >= best.log - WORTHWHILE)
    share = rates[chosen].share_of(best)
    instead = f", and the default {rates[default].share_of(best)}" if default in rates else ""
    return chosen, f"For {what}, {labels[chosen]} reaches {share} of the best rate{instead}."
