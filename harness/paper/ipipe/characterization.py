"""Section 2.2: what the cards can do, as the probes measure it."""

from collections.abc import Iterator
from functools import partial

from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.ipipe import cards, probing, traffic, transfers, units
from nictune.harness.paper.paper import Part
from nictune.harness.testbed import Testbed

# Nothing that a claim reads runs on the host's cores, or does an accelerator's work on a core.
UNUSED = (
    *("host.*_gbps", "host.post*", "host.mmio_ns", "host.receive_ns", "host.instruction_ns"),
    *("clients.l?_*", "*.aes_gcm_gbps", "*.sha256_gbps", "*flate_gbps", "*.regex_gbps"),
    *("accelerators.inflate.*", "dma.max_pieces"),
)


def _points(card: str, testbed: Testbed) -> Iterator[Point]:
    for module in (traffic, transfers, units):
        yield from module.points(card, testbed)


EXPERIMENTS = [
    Experiment(probing.NAME, (card,), "probe", partial(_points, card), probing.metrics, UNUSED)
    for card in (cards.CN2350, cards.BLUEFIELD, cards.STINGRAY)
]
PARTS = (
    Part(experiments=EXPERIMENTS, readings={"ipipe.cards": cards.ratings_over_papers}),
    traffic.PART,
    transfers.PART,
    units.PART,
)
