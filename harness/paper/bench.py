"""Which testbed stands in for each of a paper's cards."""

from itertools import islice

from pydantic import BaseModel

from nictune.harness.doctor.visit import Visit
from nictune.harness.paper.evidence import NotRunError
from nictune.harness.paper.experiment import Experiment
from nictune.harness.paper.paper import Paper
from nictune.harness.sim.cards import SimulatedCard, changed, load_card
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice
from nictune.harness.testbeds.servers import with_servers
from nictune.harness.testbeds.simulated import PREFIX, simulated_testbed

MAX_CORES = 32  # of a node, in runtime/include/nictune/fabric.h
# So little that one run of each point will do, and enough to keep requesters out of lockstep.
NOISE = 0.002


class Checkup(BaseModel):
    visits: dict[str, Visit]  # by the name of each of the testbed's cards


def is_simulated(testbed: str | None) -> bool:
    return testbed is None or testbed.startswith(PREFIX)


def _stands_in_for(paper: Paper, has_soc: bool) -> str | None:
    return next((n for n in paper.cards if bool(load_card(n).hardware.soc) == has_soc), None)


def simulated_cards(paper: Paper, testbed: str | None) -> dict[str, SimulatedCard]:
    """A card that the user names replaces its like, and the others stay for comparison."""
    if not is_simulated(testbed):
        return {}
    cards = {name: load_card(name) for name in paper.cards}
    own = load_card(testbed.removeprefix(PREFIX)) if testbed else None
    if own and (name := _stands_in_for(paper, bool(own.hardware.soc))):
        cards[name] = own
    setup = {"noise": NOISE, **paper.setup}
    return {name: changed(card, card.name, setup) for name, card in cards.items()}


def simulated_bench(card: SimulatedCard, experiment: Experiment) -> Testbed:
    testbed = simulated_testbed(experiment.setup(card) if experiment.setup else card, MAX_CORES)
    if experiment.servers > 1:
        testbed = with_servers([testbed], experiment.servers)
    return experiment.arrange(testbed)


def real_bench(
    paper: Paper, card: str, testbed: str, checkup: Checkup, servers: int = 1
) -> Testbed:
    has_soc = bool(load_card(card).hardware.soc)
    if (first := _stands_in_for(paper, has_soc)) != card:
        raise NotRunError(f"a real card stands for the paper's {first}, and none for its {card}")
    ready = (Choice(testbed, name).ready(visit) for name, visit in checkup.visits.items())
    if alike := list(
        islice((one for one in ready if one.rdma and one.has_soc == has_soc), servers)
    ):
        return with_servers(alike, servers) if servers > 1 else alike[0]
    like = "an RDMA card with a soc" if has_soc else "a plain RDMA NIC"
    raise NotRunError(f"it needs {like}, for the paper's {card}, and the testbed has none")
