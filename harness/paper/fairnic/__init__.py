"""FairNIC (SIGCOMM 2020): what tenants do to each other, and what isolation leaves of that."""

from functools import partial

from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.fairnic.experiments import (
    ALONE,
    EGRESS_SIZES,
    ENGINES,
    EXPERIMENTS,
    ISOLATED,
    JUDGED_SIZE,
    LOADS_PERCENT,
    SHARED,
    SIZES,
    TENANTS,
)
from nictune.harness.paper.fairnic.figures import figures, tables
from nictune.harness.paper.ipipe.cards import CN2360
from nictune.harness.paper.paper import Paper, Part, Reading

SETS, LINE_BYTES, COLOURS = 2048, 128, 16

METHOD = (
    "The tenants are those of `nictune run --tenants`, and their limits come from the probes. One "
    "core is the dispatcher's, so the cache thrasher has 7 where the paper's has 8. The "
    "dispatcher stands for the card's packet engines, and like the load generator takes no time.",
    "The switch is nictune's own, and far simpler than Open vSwitch. The key-value store is `kv`, "
    "with a part of the keys on each core. Latencies count from when a request is sent.",
)


def _at(e: Evidence, group: str, series: str, metric: str, x: int = 0) -> float:
    return e.at(TENANTS, group, series, x, metric)


def _egress(e: Evidence) -> list[float]:
    rates = [_at(e, "egress", ISOLATED, f"b{size}.gbps") for size in EGRESS_SIZES]
    return [max(rates) / min(rates)]


def _over_tenant(
    group: str, series: str, names: tuple[str, str], x: int, e: Evidence
) -> list[float]:
    own, other = (_at(e, group, series, f"{name}.mops", x) for name in names)
    return [own / other]


def _over_alone(group: str, series: str, metric: str, x: int, e: Evidence) -> list[float]:
    return [_at(e, group, series, metric, x) / _at(e, group, ALONE, metric, x)]


READINGS: dict[str, Reading] = {
    "cache": lambda e: [e.parameter("soc.l2_bytes") / 2**20],
    "zip-rate": lambda e: [1e6 * e.at(ENGINES, ENGINES, "deflate", LOADS_PERCENT[-1], "mops")],
    "stripe": lambda _: [SETS * LINE_BYTES / COLOURS / 1024],
    "egress": _egress,
    "hol": partial(_over_tenant, "ingress", SHARED, ("eight", "one"), 0),
    "pools": partial(_over_tenant, "ingress", ISOLATED, ("eight", "one"), 0),
    "cores": partial(_over_alone, "cores", ISOLATED, "ovs1.mops", SIZES[0]),
    "kv-alone": lambda e: [_at(e, "cache", series, "kvs.gbps") for series in (ALONE, ISOLATED)],
    "kv-thrashed": lambda e: [_at(e, "cache", SHARED, "kvs.gbps")],
    "kv-latency": partial(_over_alone, "cache", ISOLATED, "kvs.latency_mean_us", 0),
    "kv-latency-thrashed": partial(_over_alone, "cache", SHARED, "kvs.latency_mean_us", 0),
    "zip-victim": partial(_over_alone, "zip", ISOLATED, "ovs1.mops", JUDGED_SIZE),
    "zip-hog": partial(_over_tenant, "zip", ISOLATED, ("ovs2", "ovs1"), JUDGED_SIZE),
}
_MILD_THRASHING = (
    "A simulated miss costs only its 60 ns, and the store's cores have that to spare. The paper's "
    "collapse would take about 15 µs more for each request, as from a saturated memory bus."
)
MISSES = {
    "kv-thrashed": _MILD_THRASHING,
    "kv-latency-thrashed": _MILD_THRASHING,
    "kv-latency": (
        "Only the hot values pass through the simulated cache, and the cores are not near their "
        "limit, so half of the cache costs little."
    ),
    "zip-victim": (
        "At iPipe's 190 µs for a request, one tenant alone fills the engine, so its fair share is "
        "half. The paper's lone tenant must have used less than half."
    ),
    "zip-hog": (
        "The card's engine costs mostly by the request, as iPipe measured, so ten times the bytes "
        "take less than twice the time."
    ),
}

FAIRNIC = Paper.of(
    "fairnic",
    "SmartNIC Performance Isolation with FairNIC (SIGCOMM 2020)",
    (CN2360,),
    [
        Part(
            METHOD,
            EXPERIMENTS,
            {f"fairnic.{name}": reading for name, reading in READINGS.items()},
            {f"fairnic.{name}": why for name, why in MISSES.items()},
            figures,
            tables,
        )
    ],
)
