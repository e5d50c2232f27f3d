"""From a plan file and fitted models to an answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nictune.models.planning import solve
from nictune.models.planning.answer import Answer, Mix, Option, Resource
from nictune.models.planning.costs import Cost, Prices, UnmeasuredStepError
from nictune.models.planning.measured import USUAL_PCIE_MTU_BYTES
from nictune.models.planning.resources import TALLIES, UNITS, as_stated, from_stated, total
from nictune.models.planning.schema import WITHIN_BUDGET, Alternative, Plan
from nictune.models.stats import Floats

FULL = 0.999


class PlanError(Exception):
    """These measurements cannot answer this plan."""


def _cost(prices: Prices, alternative: Alternative) -> Cost:
    steps = [(step.count, prices.cost(step)) for step in alternative.steps if step.count]
    stated = {name: from_stated(name, amount) for name, amount in alternative.uses.items()}
    amounts = total([(1, stated), *((count, cost.amounts) for count, cost in steps)])
    latency_us = alternative.latency_us
    if steps:
        is_known = all(cost.latency_us is not None for _, cost in steps)
        waited_us = sum(count * (cost.latency_us or 0) for count, cost in steps)
        latency_us = waited_us + (latency_us or 0) if is_known else None
    return Cost(amounts, latency_us, [note for _, cost in steps for note in cost.notes])


def _resource(plan: Plan, prices: Prices, name: str) -> Resource:
    unit = UNITS.get(name, "M/s" if name in plan.capacities else "paths")
    found = Resource(unit=unit, capacity=None, evidence="" if name in TALLIES else "not measured")
    if name in plan.capacities:
        found = Resource(unit=unit, capacity=plan.capacities[name], evidence="stated in the plan")
    elif own := prices.capacity(name, plan.clients):
        found = Resource(
            unit=unit, capacity=own.value, lower_bound=own.lower_bound, evidence=own.evidence
        )
    limit, evidence = plan.limits.get(name), "the plan's limit"
    if limit == WITHIN_BUDGET:
        limit, evidence = prices.budget.spare_gbps if prices.budget else None, "the budget, P − N"
    if limit is not None and (found.capacity is None or limit <= found.capacity):
        return Resource(unit=unit, capacity=limit, evidence=evidence)
    return found


def _why_not(plan: Plan, name: str, cost: Cost, resources: dict[str, Resource]) -> str:
    if not plan.alternatives[name].max_share:
        return "its max_share is 0"
    for used in cost.amounts:
        if resources[used].capacity == 0:
            return f"it uses {used}, and {resources[used].evidence} is 0"
    if not any(resources[used].capacity for used in cost.amounts):
        return "nothing that it uses has a known capacity"
    needs_latency = plan.max_latency_us or "latency" in (plan.goal, plan.criterion)
    return "its latency was not measured" if needs_latency and cost.latency_us is None else ""


@dataclass(frozen=True)
class _Field:
    """The alternatives that can take requests, and what they compete for."""

    plan: Plan
    costs: dict[str, Cost]
    resources: dict[str, Resource]

    def amounts(self, resource: str) -> Floats:
        return np.array([cost.amounts.get(resource, 0.0) for cost in self.costs.values()])

    def latencies_us(self) -> Floats:
        return np.array([cost.latency_us or 0.0 for cost in self.costs.values()])

    def _rules(self) -> Iterator[Floats]:
        for own, name in zip(np.eye(len(self.costs)), self.costs, strict=True):
            yield own - self.plan.alternatives[name].max_share
        if self.plan.max_latency_us:
            yield self.latencies_us() - self.plan.max_latency_us

    def problem(self) -> solve.Problem:
        limited = {name: one.capacity for name, one in self.resources.items() if one.capacity}
        amounts = np.array([self.amounts(name) for name in limited])
        return solve.Problem(amounts, np.array([*limited.values()]), np.array([*self._rules()]))

    def ranks(self, criterion: str) -> Floats:
        """Lower is better."""
        if criterion == "throughput":
            return 1 / self.problem().alone_mops
        return self.latencies_us() if criterion == "latency" else self.amounts(criterion)

    def mix(self, rates: Floats) -> Mix:
        mops = float(rates.sum())
        shares = rates / (mops or 1)
        loads = {name: float(self.amounts(name) @ rates) for name in self.resources}
        full = [
            n for n, r in self.resources.items() if r.capacity and loads[n] >= FULL * r.capacity
        ]
        taken = [cost for cost, share in zip(self.costs.values(), shares, strict=True) if share]
        is_timed = taken and all(cost.latency_us is not None for cost in taken)
        return Mix(
            shares=dict.fromkeys(self.plan.alternatives, 0.0)
            | dict(zip(self.costs, shares.tolist(), strict=True)),
            mops=mops,
            gbps=self.plan.gbps(mops),
            latency_us=float(self.latencies_us() @ shares) if is_timed else None,
            binds=full,
            lower_bound=any(self.resources[name].lower_bound for name in full),
            loads=loads,
        )

    def option(self, name: str) -> Option:
        cost = self.costs[name]
        mops, binds = min(
            (capacity / amount, used)
            for used, amount in cost.amounts.items()
            if (capacity := self.resources[used].capacity)
        )
        return Option(
            about=self.plan.alternatives[name].about,
            mops=mops,
            gbps=self.plan.gbps(mops),
            latency_us=cost.latency_us,
            binds=binds,
            uses={used: as_stated(used, amount) for used, amount in sorted(cost.amounts.items())},
        )


def _field(plan: Plan, prices: Prices) -> tuple[_Field, dict[str, str]]:
    """And why each other alternative is left out."""
    costs, left_out = {}, {}
    for name, alternative in plan.alternatives.items():
        try:
            costs[name] = _cost(prices, alternative)
        except UnmeasuredStepError as error:
            left_out[name] = str(error)
    used = sorted({name for cost in costs.values() for name in cost.amounts})
    resources = {name: _resource(plan, prices, name) for name in used}
    for name in list(costs):
        if reason := _why_not(plan, name, costs[name], resources):
            left_out[name] = reason
            del costs[name]
    if not costs:
        reasons = "; ".join(f"{name}: {left_out[name]}" for name in plan.alternatives)
        raise PlanError(f"no alternative can take requests ({reasons})")
    still_used = {n: r for n, r in resources.items() if any(n in c.amounts for c in costs.values())}
    return _Field(plan, costs, still_used), left_out


def _unmet(plan: Plan, best: Mix) -> str:
    if not best.mops:
        rules = ["every max_share"] * any(one.max_share < 1 for one in plan.alternatives.values())
        rules += ["max_latency_us"] * bool(plan.max_latency_us)
        return f"no mix keeps to {' and '.join(rules)}"
    if plan.wanted_mops and best.mops < FULL * plan.wanted_mops:
        return (
            f"the best mix serves {100 * best.mops / plan.wanted_mops:.3g} % of the demand, "
            f"and fills {', '.join(best.binds)}"
        )
    return ""


def _notes(field: _Field, prices: Prices) -> Iterator[str]:
    yield from (note for cost in field.costs.values() for note in cost.notes)
    if unknown := [n for n, one in field.resources.items() if one.evidence == "not measured"]:
        yield f"These were not measured, and are taken to be enough: {', '.join(unknown)}."
    for side in ("host", "soc"):
        is_used = side == "host" or prices.measured.has_verbs("client-soc")
        has_link = any(n.startswith("pcie") and r.capacity for n, r in field.resources.items())
        if is_used and has_link and not prices.measured.pcie_mtu_bytes(side):
            yield f"The {side}'s PCIe MTU is unknown, and taken to be {USUAL_PCIE_MTU_BYTES} B."
    if len({one.conditions.get("label") for one in prices.measured.verbs}) > 1:
        yield "The measurements have several labels, and each capacity is the best of any."
    if any(one.shared_cores for one in prices.measured.verbs):
        yield "Some measurements shared cores, so the card may do more."


def answer(plan: Plan, prices: Prices) -> Answer:
    field, left_out = _field(plan, prices)
    problem = field.problem()
    most_mops = None if plan.goal == "throughput" else plan.wanted_mops
    criteria = dict.fromkeys((plan.goal, plan.criterion, "latency"))
    costs = [field.ranks(name) for name in criteria if name != "throughput"]
    try:
        best = field.mix(solve.best(problem, costs, most_mops))
        greedy = field.mix(solve.greedy(problem, field.ranks(plan.criterion), most_mops))
    except solve.SolverError as error:
        raise PlanError(str(error)) from None
    return Answer(
        function=plan.function,
        source=prices.measured.models.source,
        goal=plan.goal,
        rank_by=plan.criterion,
        unmet=_unmet(plan, best),
        best=best,
        greedy=greedy,
        alternatives={
            name: Option(about=one.about, left_out=left_out[name])
            if name in left_out
            else field.option(name)
            for name, one in plan.alternatives.items()
        },
        resources=field.resources,
        host_soc_budget_gbps=prices.budget.spare_gbps if prices.budget else None,
        notes=list(dict.fromkeys(_notes(field, prices))),
    )
