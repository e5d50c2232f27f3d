"""Section 5.7: the firewall and the IPsec gateway."""

from collections.abc import Iterator
from functools import partial

from nictune.harness.apps.firewall import Firewall
from nictune.harness.apps.ipsec import Ipsec
from nictune.harness.apps.options import Cipher, Options
from nictune.harness.jobs import Outcome
from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.ipipe.cards import CN2350, CN2360
from nictune.harness.paper.ipipe.running import Subject
from nictune.harness.paper.paper import Part
from nictune.harness.testbed import Testbed

NAME = "functions"
FRAME_BYTES = 1024
LINE_RATE_PER_S = 10e9 / 8 / (FRAME_BYTES + 20)
LOADS_PERCENT = (10, 30, 50, 70, 90)
TIMES_US = (1_000, 4_000)
FIREWALL = Subject(Firewall, {}, Options(size=FRAME_BYTES))
IPSEC = Subject(Ipsec, {}, Options(size=FRAME_BYTES, cipher=Cipher.AES_CTR_SHA1))
ON_THE_ENGINES = {"accel.aes_gcm.min_bytes": 0}
UNUSED = ("dma.*", "host.*", "accelerators.*flate.*", "accelerators.regex.*")

METHOD = (
    "The firewall's latency is the client's, with the network's round trip, from 10 to 90 % of "
    "line rate. The IPsec gateway gives every packet to the card's engines.",
)


def _points(card: str, testbed: Testbed) -> Iterator[Point]:
    task = IPSEC.task(testbed, TIMES_US) | {"settings": ON_THE_ENGINES}
    yield Point("ipsec", "ipsec", FRAME_BYTES, task, True, program="ipsec")
    for percent in LOADS_PERCENT if card == CN2350 else ():
        task = FIREWALL.task(testbed, TIMES_US, rate=round(LINE_RATE_PER_S * percent / 100))
        yield Point("firewall", "firewall", percent, task, True, program="firewall")


def _metrics(outcome: Outcome) -> dict[str, float]:
    return {name: outcome.metrics["client"][name] for name in ("gbps", "latency_mean_us")}


def _ipsec_gbps(card: str, e: Evidence) -> list[float]:
    return [e.at(NAME, "ipsec", "ipsec", FRAME_BYTES, "gbps", card)]


def _firewall_us(e: Evidence) -> list[float]:
    return [e.at(NAME, "firewall", "firewall", x, "latency_mean_us") for x in LOADS_PERCENT]


PART = Part(
    METHOD,
    [
        Experiment(NAME, (card,), "ipsec", partial(_points, card), _metrics, UNUSED)
        for card in (CN2350, CN2360)
    ],
    {
        "ipipe.firewall": _firewall_us,
        "ipipe.ipsec-10g": partial(_ipsec_gbps, CN2350),
        "ipipe.ipsec-25g": partial(_ipsec_gbps, CN2360),
    },
    {
        "ipipe.ipsec-25g": (
            "The card has one AES engine and one for SHA-1, each as fast as Table 3's. Likely, the "
            "real card has these units in every core, and the table's times are those of one."
        ),
    },
)
