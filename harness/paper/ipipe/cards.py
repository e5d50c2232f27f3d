"""The paper's four cards (Table 1)."""

from nictune.harness.paper.evidence import Evidence
from nictune.harness.sweeps.points import KIB, MIB

CN2350, CN2360 = "liquidio-cn2350", "liquidio-cn2360"
BLUEFIELD, STINGRAY = "bluefield1", "stingray"
ALL = (CN2350, CN2360, BLUEFIELD, STINGRAY)
LABELS = {CN2350: "CN2350", CN2360: "CN2360", BLUEFIELD: "BlueField", STINGRAY: "Stingray"}

RATED = ("soc.cores", "network.gbps", "soc.l1_bytes", "soc.l2_bytes")
RATINGS = {
    CN2350: (12, 10, 32 * KIB, 4 * MIB),
    CN2360: (16, 25, 32 * KIB, 4 * MIB),
    BLUEFIELD: (8, 25, 32 * KIB, MIB),
    STINGRAY: (8, 25, 32 * KIB, 16 * MIB),
}


def ratings_over_papers(e: Evidence) -> list[float]:
    return [
        e.parameter(name, card) / stated
        for card, ratings in RATINGS.items()
        for name, stated in zip(RATED, ratings, strict=True)
    ]
