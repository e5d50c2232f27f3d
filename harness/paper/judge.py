"""Gives each claim its value, its verdict and the reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from nictune.harness.paper.claims import Claim, load_claims
from nictune.harness.paper.evidence import Evidence, NotRunError
from nictune.harness.paper.paper import Paper
from nictune.harness.paper.verdicts import Verdict, distance, verdict_for
from nictune.models.table import short

MISSES = ("direction", "not-reproduced")


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    verdict: Verdict
    reason: str
    values: Sequence[float] = ()
    source: str = ""

    @property
    def value(self) -> float | None:
        return _value(self.claim, self.values) if self.values else None

    @property
    def found(self) -> str:
        shown = self.values if self.claim.form == "pair" else [self.value or 0]
        return self.claim.with_unit(" and ".join(short(v) for v in shown)) if self.values else ""


def _value(claim: Claim, values: Sequence[float]) -> float:
    return values[0] if claim.form == "pair" else median(values)


def _offset(low: float, high: float, value: float) -> str:
    share = distance(low, high, value)
    if abs(share) < 0.005:
        return f"{short(value)} meets"
    return f"{short(value)} is {abs(share) * 100:.0f} % {'above' if share > 0 else 'below'}"


def _comparison(claim: Claim, values: Sequence[float]) -> str:
    least, most = short(min(values)), short(max(values))
    if claim.low is None:
        times = " to ".join(dict.fromkeys((least, most)))
        return f"{len(values)} of its figures come back, at {times} times the paper's."
    if claim.form == "pair":
        pairs = zip(claim.figures, values, strict=True)
        return ", and ".join(f"{_offset(f, f, v)} the paper's {f:g}" for f, v in pairs) + "."
    text = f"{_offset(*claim.figures, median(values))} the paper's {claim.stated}"
    span = f" (the median of {len(values)} points, from {least} to {most})"
    return f"{text}{span * (len(values) > 1)}."


def _why_missed(paper: Paper, claim: Claim, evidence: Evidence) -> str:
    if evidence.source == "software":
        return "A software device is no card."
    if not evidence.simulated:
        return "Likely, this testbed's cards, hosts or clients differ from the paper's."
    known = paper.misses.get(claim.id)
    own = [card.name for name, card in evidence.simulated.items() if card.name != name]
    if own:
        differs = f"Likely, {own[0]} differs from the paper's card in what this depends on."
        return differs + " The shipped card misses it too." * bool(known)
    return known or "No cause is known."


def _calibrated(claim: Claim, evidence: Evidence) -> list[str]:
    """The parameters that were set from its figure."""
    cited = (
        name
        for card in evidence.simulated.values()
        for name, parameter in card.parameters.items()
        if (parameter.basis, parameter.note) == ("input", claim.id)
    )
    return sorted(set(cited))


def _source(claim: Claim, evidence: Evidence) -> str:
    if claim.unit == "lines":
        return "software"  # they are counted in our own files, whatever the testbed
    return "imported" if claim.kind == "formula" and not evidence.simulated else evidence.source


def _judge(paper: Paper, claim: Claim, evidence: Evidence) -> Judgement:
    if claim.id not in paper.readings:
        return Judgement(claim, "not-run", "Not run: nictune has no experiment for it.")
    try:
        values = paper.readings[claim.id](evidence)
    except NotRunError as error:
        return Judgement(claim, "not-run", f"Not run: {error}.")
    reason = _comparison(claim, values)
    if claim.kind != "input" and (names := _calibrated(claim, evidence)):
        reason += f" It is no {claim.kind} here, since it sets the card's {', '.join(names)}."
        claim = claim.model_copy(update={"kind": "input"})
    verdict = verdict_for(claim, _value(claim, values))
    if verdict in MISSES:
        reason += f" {_why_missed(paper, claim, evidence)}"
    if claim.id in paper.limits:
        reason += f" {paper.limits[claim.id]}"
    return Judgement(claim, verdict, reason, values, _source(claim, evidence))


def judge_paper(paper: Paper, evidence: Evidence) -> dict[str, Judgement]:
    claims = (claim for claim in load_claims().values() if claim.paper == paper.name)
    return {claim.id: _judge(paper, claim, evidence) for claim in claims}
