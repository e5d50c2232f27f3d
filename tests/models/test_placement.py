"""Sizing pipelines and placing them."""

import itertools
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from nictune.models.pool.heuristic import by_locality
from nictune.models.pool.optimal import optimal
from nictune.models.pool.placement import highest, place, place_finer
from nictune.models.pool.problem import Card, Demand, Pipeline, Problem, ShortageError, Stage, Use
from nictune.models.pool.sizing import demand_for, replication

ENGINES = ("regex", "aes_gcm")
CARD = Card("plain", 7, 100)


@pytest.mark.parametrize(
    ("times", "copies"),
    [
        ([2, 1, 3, 1], [2, 1, 3, 1]),
        ([1, 5], [1, 1]),
        ([5, 1], [5, 1]),
        ([0.3, 0.1, 7, 2], [3, 1, 4, 1]),
    ],
)
def test_stages_keep_up_with_a_later_faster_one(times, copies):
    assert replication(times) == copies


@pytest.mark.parametrize(
    ("gbps", "least", "paper"), [(4, [1, 1], [1, 1]), (5, [2, 1], [3, 1]), (13, [4, 2], [6, 2])]
)
def test_sizing(gbps, least, paper):
    pipeline = Pipeline("app", [Stage("slow", 4), Stage("fast", 12)])
    assert demand_for(pipeline, gbps, [CARD]).replicas == least
    assert demand_for(pipeline, gbps, [CARD], "paper").replicas == paper


def random_problem(seed, cards, apps, stages=3, gbps=30):
    rng = random.Random(seed)
    own = [
        Card(
            str(number),
            rng.choice((3, 7, 15)),
            rng.choice((25, 100)),
            {name: rng.choice((20, 50)) for name in ENGINES if number < 2 or rng.random() < 0.4},
            rng.choice((1, 2)),
        )
        for number in range(cards)
    ]

    def stage():
        return Stage("stage", rng.uniform(4, 20), rng.choice((None, None, *ENGINES)))

    pipelines = (
        Pipeline("app", [stage() for _ in range(rng.randint(1, stages))]) for _ in range(apps)
    )
    return Problem(own, [demand_for(one, rng.uniform(1, gbps), own) for one in pipelines])


def test_the_milp_is_never_worse_than_the_heuristic_and_often_better():
    gains = []
    for problem in (random_problem(seed, 5, 2) for seed in range(25)):
        with suppress(ShortageError):
            quick, (best, is_proved) = by_locality(problem), optimal(problem, 60)
            assert problem.allows(quick)
            assert is_proved
            gains.append(problem.cost(quick) - problem.cost(best))
    assert len(gains) > 15
    assert min(gains) > -1e-5
    assert max(gains) >= 1


def test_the_milp_finds_what_trying_everything_does():
    for problem in (random_problem(seed, 3, 1, gbps=25) for seed in range(20)):
        (demand,) = problem.demands
        ways = [
            [
                {n: c.count(n) for n in c}
                for c in itertools.combinations_with_replacement(range(3), count)
            ]
            for count in demand.replicas
        ]
        placements = ([list(counts)] for counts in itertools.product(*ways))
        least = min((problem.cost(p) for p in placements if problem.allows(p)), default=None)
        best, _ = optimal(problem, 60)
        assert (best and problem.cost(best)) == (least and pytest.approx(least, abs=1e-5))


def test_a_large_problem_is_left_to_the_heuristic():
    problem = random_problem(1, 1000, 200)
    placed = place(problem, 60)
    assert placed.method == "heuristic"
    assert problem.allows(placed.counts)


@pytest.mark.parametrize("limit_s", [0, 60])
def test_replicas_stay_where_they_are(limit_s):
    pipeline = Pipeline("app", [Stage("a", 10), Stage("b", 10)])
    kept = [{2: 1, 3: 1}, {3: 2}]
    for count in (1, 2, 5):
        demand = Demand(pipeline, 10 * count, [count, count], kept)
        (counts,) = place(Problem([CARD] * 4, [demand]), limit_s).counts
        for before, after in zip(kept, counts, strict=True):
            assert sum(min(n, after.get(card, 0)) for card, n in before.items()) == min(count, 2)


@pytest.mark.parametrize(
    ("card", "lack", "most"),
    [
        (Card("card", 3, 100, {"regex": 90}), "cores", 10),
        (Card("card", 30, 100, {"regex": 25}), "regex engines", 25),
        (Card("card", 30, 40, {"regex": 90}), "links", 40),
        (Card("card", 30, 100, {"regex": 90}), "orchestrators", 70),
        (Card("card", 30, 100), "a card with the engine regex", 0),
    ],
)
def test_a_shortage_has_its_name_and_the_highest_target(card, lack, most):
    pipeline = Pipeline("app", [Stage("a", 10), Stage("b", 10, "regex")], 70)

    def attempt(gbps):
        return place_finer(Problem([card], [demand_for(pipeline, gbps, [card])]), 0)

    gbps, found = highest(attempt, 500, "")
    assert (gbps, found) == (pytest.approx(most, rel=0.015), lack)
    assert gbps <= most


def test_smaller_replicas_fill_the_gaps_that_others_leave():
    demand = demand_for(Pipeline("app", [Stage("a", 100)]), 60, [CARD])
    problem = Problem([CARD] * 2, [demand], [Use(1, 0.6)] * 2)
    with pytest.raises(ShortageError, match="links"):
        place(problem, 60)
    assert place_finer(problem, 0).counts == [[{0: 1, 1: 1}]]
    assert not replace(problem, demands=[replace(demand, replicas=[2])]).allows([[{0: 2}]])
