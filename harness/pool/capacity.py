"""Which cards a set of apps needs. Nothing runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from nictune.harness.errors import InputError
from nictune.harness.files import read_document
from nictune.harness.pool.decisions import card_of, pipeline_of
from nictune.harness.pool.file import CardEntry, Engine, Gbps, Name, beside, read_file
from nictune.harness.pool.state import Profile, Sizes
from nictune.harness.tenants.values import Entry
from nictune.models.pool.placement import highest, place
from nictune.models.pool.problem import Card, Counts, Pipeline, Problem, ShortageError, Stage
from nictune.models.pool.sizing import demand_for
from nictune.models.values import Number

MAX_CARDS = 10_000
MAX_APPS = 1000
UNLIMITED_GBPS = 1e9


class _Kind(CardEntry):
    count: Annotated[int, Number, Field(ge=1, le=MAX_CARDS)] = 16  # at most
    price: Annotated[float, Number, Field(ge=1e-3, le=1e9)] = 1


class _Stage(Entry):
    rate: Gbps
    engine: Engine | None = None


class _App(Entry):
    target: Gbps
    profile: Path | None = None
    stages: dict[Name, _Stage] | None = Field(None, min_length=1, max_length=8)

    @model_validator(mode="after")
    def _has_costs(self) -> Self:
        if (self.profile is None) == (self.stages is None):
            raise ValueError("it needs either `profile` or `stages`")
        return self


class _File(Sizes):
    cards: dict[Name, _Kind] = Field(min_length=1)
    apps: dict[Name, _App] = Field(min_length=1, max_length=MAX_APPS)


def _pipeline(name: str, app: _App, load: float, file: Path, sources: set[str]) -> Pipeline:
    if not app.profile:
        stages = [
            Stage(own, load * one.rate, one.engine) for own, one in (app.stages or {}).items()
        ]
        return Pipeline(name, stages, UNLIMITED_GBPS)
    profile = read_document(beside(app.profile, file), Profile)
    sources.add(profile.source)
    return pipeline_of(name, profile, load)


def _cards(given: _File, file: Path, sources: set[str]) -> list[Card]:
    if sum(kind.count for kind in given.cards.values()) > MAX_CARDS:
        raise InputError(f"{file} has more than {MAX_CARDS} cards")
    cards = []
    for name, kind in given.cards.items():
        found = kind.capacities(name, file)
        sources.update(filter(None, [found.tuned_source]))
        cards += [replace(card_of(found, given.load), price=kind.price)] * kind.count
    return cards


def _describe(problem: Problem, placement: Sequence[Counts]) -> dict[str, Any]:
    used = [c for c, use in zip(problem.cards, problem.uses(placement), strict=True) if use.cores]
    return {
        "cards": dict(Counter(card.name for card in used)),
        "price": sum(card.price for card in used),
        "inflow_gbps": problem.traffic_gbps(placement),
    }


def _describe_apps(problem: Problem, placement: Sequence[Counts]) -> list[dict[str, Any]]:
    used = sorted({card for counts in placement for by_card in counts for card in by_card})
    numbers: Counter[str] = Counter()
    names = {}
    for card, kind in ((card, problem.cards[card].name) for card in used):
        numbers[kind] += 1
        names[card] = f"{kind} #{numbers[kind]}"
    return [
        {
            "name": demand.pipeline.name,
            "target_gbps": demand.gbps,
            "stages": {
                stage.name: {names[card]: count for card, count in by_card.items()}
                for stage, by_card in zip(demand.pipeline.stages, counts, strict=True)
            },
        }
        for demand, counts in zip(problem.demands, placement, strict=True)
    ]


def plan_capacity(file: Path, limit_s: float) -> dict[str, Any]:
    given, sources = read_file(file, _File), set[str]()
    cards = _cards(given, file, sources)
    apps = [
        (_pipeline(name, app, given.load, file, sources), app.target)
        for name, app in given.apps.items()
    ]

    def problem_at(share: float) -> Problem:
        return Problem(
            cards, [demand_for(one, share * gbps, cards, given.sizing) for one, gbps in apps]
        )

    try:
        placed = place(problem := problem_at(1), limit_s)
    except ShortageError as error:
        share, lack = highest(lambda tried: place(problem_at(tried), limit_s / 20), 1, str(error))
        most = f"; they carry {share:.1%} of every target" * bool(share)
        raise InputError(f"{file}: the cards lack {lack} for these apps{most}") from None
    return {
        "sources": sorted(sources),
        "method": placed.method,
        **_describe(problem, placed.counts),
        "heuristic": _describe(problem, placed.heuristic) if placed.heuristic else None,
        "apps": _describe_apps(problem, placed.counts),
    }
