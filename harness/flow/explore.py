"""Finds a flow's best design: profiles it, ranks all legal designs, and runs the first few."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from nictune.harness.flow.design import Design
from nictune.harness.flow.parts import Device
from nictune.harness.flow.plan import Plan
from nictune.harness.flow.profile import Profile, Run
from nictune.harness.flow.space import legal_plans, profiling_plans
from nictune.harness.flow.trial import Trials
from nictune.models.flows import Forecast, Paths, first_round, forecast, second_round

RUNS = 24
REPS = 5
TIE = 0.01  # within which the design with fewer of the host's cores wins
FINALISTS = 5  # which are run again, since the best of many single runs was likely lucky


class Candidate(BaseModel):
    design: Design
    description: str
    host_cores: int
    predicted_mops: float
    limit: str
    measured_mops: float | None = None
    audited_mops: float | None = None  # in the runs of all designs

    @property
    def is_host_only(self) -> bool:
        return not self.design.cores(Device.NIC)


class Audit(BaseModel):
    best: Candidate
    regret: float  # the share of the best's rate that the choice falls short by


class ElementTime(BaseModel):
    name: str
    share: float  # of the requests, that pass it
    us: dict[Device, float]


class Exploration(BaseModel):
    source: str
    shared_cores: bool
    elements: list[ElementTime]
    candidates: list[Candidate]  # by their predicted rates
    designs_run: int  # with those that were profiled
    chosen: Candidate
    host_only: Candidate  # the best that was run
    host_alone_is_best: bool
    audit: Audit | None = None

    def conclusions(self) -> Iterator[str]:
        chosen, alone = self.chosen, self.host_only
        if self.host_alone_is_best:
            yield f"The host alone is best: {chosen.description}"
        else:
            gain = (chosen.measured_mops or 0) / (alone.measured_mops or 1)
            yield f"The best is {chosen.description}"
            yield (
                f"It gives {gain:.2f}× the rate of the host alone, "
                f"on {chosen.host_cores} of the host's cores instead of {alone.host_cores}."
            )
        if self.audit:
            yield (
                f"In runs of all designs it is {self.audit.regret:.1%} short of the best, "
                f"which is {self.audit.best.description}"
            )
        if self.shared_cores:
            yield "Pollers shared CPUs, which the predictions know nothing of."


@dataclass(frozen=True)
class Ranked:
    plan: Plan
    forecast: Forecast
    candidate: Candidate


def _element_times(profile: Profile) -> list[ElementTime]:
    run = profile.on[Device.CPU]
    return [
        ElementTime(
            name=name,
            share=run.visits(name),
            us={d: own.each_us(name) for d, own in profile.on.items()},
        )
        for name, node in run.plan.graph.nodes.items()
        if node.body
    ]


def _rank(trials: Trials, paths: Paths, profile: Profile) -> list[Ranked]:
    ranked = []
    for plan in legal_plans(trials.compiled.graph, trials.room):
        task = trials.task(plan)
        expected = forecast(paths, profile.demand(plan, task))
        candidate = Candidate(
            design=plan.design,
            description=plan.design.describe(),
            host_cores=task["host_threads"] * bool(plan.cores(Device.CPU)),
            predicted_mops=expected.mops,
            limit=expected.limit,
        )
        ranked.append(Ranked(plan, expected, candidate))
    return sorted(ranked, key=lambda one: (-one.candidate.predicted_mops, one.candidate.host_cores))


def _choose(run: Sequence[Candidate]) -> Candidate:
    best_mops = max(one.measured_mops or 0 for one in run)
    tied = [one for one in run if (one.measured_mops or 0) >= (1 - TIE) * best_mops]
    return min(tied, key=lambda one: (one.host_cores, -(one.measured_mops or 0)))


def _rates(
    trials: Trials, ranked: Sequence[Ranked], numbers: Sequence[int], reps: int, seed: int
) -> dict[int, float]:
    title = f"Running {len(numbers)} of {len(ranked)} designs{' again' * (reps > 1)}"
    plans = [ranked[number].plan for number in numbers]
    return dict(zip(numbers, trials.rates(plans, reps, seed, title) if plans else [], strict=True))


def _finalists(rates: Mapping[int, float], seeded: Collection[int]) -> list[int]:
    """The fastest, and the fastest of `seeded`."""
    order = sorted(rates, key=lambda number: -rates[number])
    return sorted({*order[:FINALISTS], next(number for number in order if number in seeded)})


def _audit(trials: Trials, ranked: Sequence[Ranked], chosen: Candidate, seed: int) -> Audit:
    rates = _rates(trials, ranked, range(len(ranked)), 1, seed)
    own = [number for number, one in enumerate(ranked) if one.candidate is chosen]
    again = _rates(trials, ranked, _finalists(rates, own), 2 * REPS, seed + 1)
    for number, mops in (rates | again).items():
        ranked[number].candidate.audited_mops = mops
    best = ranked[max(again, key=lambda number: again[number])].candidate
    return Audit(best=best, regret=1 - (chosen.audited_mops or 0) / (best.audited_mops or 1))


def _search(trials: Trials, ranked: Sequence[Ranked], runs: int, seed: int) -> list[Candidate]:
    """Runs that many designs, in two rounds, and returns the finalists."""
    forecasts = [one.forecast for one in ranked]
    alone = [number for number, one in enumerate(ranked) if one.candidate.is_host_only]
    offloaded = [number for number in range(len(ranked)) if number not in alone]
    first = first_round(forecasts, alone[:1] + offloaded[:1], runs // 2)
    rates = _rates(trials, ranked, first, 1, seed)
    rates |= _rates(trials, ranked, second_round(forecasts, rates, runs - len(first)), 1, seed + 1)
    again = _rates(trials, ranked, _finalists(rates, alone), REPS, seed + 2)
    for number, mops in (rates | again).items():
        ranked[number].candidate.measured_mops = mops
    return [ranked[number].candidate for number in again]


def explore(trials: Trials, paths: Paths, runs: int | None, audits: bool, seed: int) -> Exploration:
    """Unless `runs` is given, a quarter of the designs is run at most, where there are enough."""
    profiled = profiling_plans(trials.compiled.graph, bool(trials.cores[Device.NIC]))
    metrics = trials.profile(profiled, 6 * seed)
    profile = Profile.of([Run(*pair) for pair in zip(profiled, metrics, strict=True)], paths)
    ranked = _rank(trials, paths, profile)
    runs = runs or min(RUNS, len(ranked) // 4 - len(profiled))
    finalists = _search(trials, ranked, runs, 6 * seed + 1)
    chosen, run = _choose(finalists), [one for one in ranked if one.candidate.measured_mops]
    return Exploration(
        source=trials.testbed.source,
        shared_cores=any(trials.task(one.plan)["shared_cores"] for one in run),
        audit=_audit(trials, ranked, chosen, 6 * seed + 4) if audits else None,
        elements=_element_times(profile),
        candidates=[one.candidate for one in ranked],
        designs_run=len(profiled) + len(run),
        chosen=chosen,
        host_only=_choose([one for one in finalists if one.is_host_only]),
        host_alone_is_best=chosen.is_host_only,
    )
