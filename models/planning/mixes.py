"""The settings that follow from the apps' plans."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from nictune.models.choices import Proposal, proposal
from nictune.models.fit import Models
from nictune.models.planning import wording
from nictune.models.planning.answer import Answer
from nictune.models.planning.capacities import Budget
from nictune.models.planning.costs import Prices
from nictune.models.planning.measured import Measured
from nictune.models.planning.planner import PlanError, answer
from nictune.models.planning.schema import Plan
from nictune.models.settings import BUDGET


def _prices(models: Models) -> Prices | None:
    """Without RDMA to a soc there is no path to choose."""
    measured = Measured(models)
    return Prices(measured) if measured.has_verbs("client-soc") else None


def _answers(prices: Prices, plans: Sequence[Plan]) -> Iterator[Answer]:
    for plan in plans:
        with suppress(PlanError):
            found = answer(plan, prices)
            if not found.unmet:
                yield found


def app_answers(models: Models, plans: Sequence[Plan]) -> list[Answer]:
    """Those that the measurements can give."""
    prices = _prices(models)
    return list(_answers(prices, plans)) if prices else []


def _share_reason(found: Answer, name: str) -> str:
    option, best = found.alternatives[name], found.best
    if option.left_out:
        return f"The plan leaves {name} out: {option.left_out}."
    alone = f"{name} alone would reach {wording.throughput(option)}, and fill {option.binds}."
    mixed = f"{wording.shares(best)} should reach {wording.throughput(best)}"
    if not best.shares[name]:
        return f"It adds nothing to the best mix; {alone}"
    if best.shares[name] == 1:
        return f"No mix is better: {alone}"
    return f"The mix {mixed}, and fill {wording.binds(best)}; {alone}"


def _budget_reason(budget: Budget) -> str:
    return (
        f"The NIC's PCIe link carries P = {budget.pcie_gbps:.0f} Gbit/s each way, and a full wire "
        f"needs N = {budget.network_gbps:.0f} on it. This is the payload that fits in P − N."
        + " P or N is only a lower bound."
        * budget.is_uncertain
    )


def plan_proposals(models: Models, plans: Sequence[Plan]) -> Iterator[Proposal]:
    if not plans or not (prices := _prices(models)):
        return
    evidence = prices.measured.verbs
    for found in _answers(prices, plans):
        for name, share in found.best.shares.items():
            setting = f"mix.{found.function}.{name}"
            yield proposal(setting, share, _share_reason(found, name), evidence)
    if prices.budget:
        yield proposal(BUDGET, prices.budget.spare_gbps, _budget_reason(prices.budget), evidence)
