"""Meili: what a rack of different cards gains as one pool, and what that costs."""

from functools import partial

from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.meili import timelines
from nictune.harness.paper.meili.experiments import (
    BASELINE,
    COLOCATE,
    DEDICATE,
    EXPERIMENT,
    FIVE,
    IPSEC_GBPS,
    LOCAL,
    MEILI,
    NAME,
    REMOTE,
    SINGLE,
    UPF_GBPS,
    UPFS,
)
from nictune.harness.paper.meili.figures import MEAN, figures, host_cores, tables
from nictune.harness.paper.meili.rack import BLUEFIELD2, KINDS, PENSANDO, PIPELINES, RATES
from nictune.harness.paper.paper import Paper, Part, Reading
from nictune.harness.pool.state import Settings
from nictune.models.pool.sizing import replication

FIGURE_7_TIMES, FIGURE_7_COPIES = (2, 1, 3, 1), (2, 1, 3, 1)

METHOD = (
    "All 16 cards have the BlueField-2's cores, as the paper finds, and each only its own kind's "
    "number of them and its engines. The apps, the entry and the orchestrators are those of "
    "`nictune pool`. The placement is the controller's, with the paper's sizing and heuristic. "
    "Its plans are made beforehand, so no controller's time is simulated.",
    "Our stages are several times faster than the paper's. Those of ID, FW, FM and LLB are slowed "
    "to the rates that it states, and the others run as they are. A stage that calls an engine "
    "takes a core too. The entry stands for the switch and the senders, and takes no time. An "
    "orchestrator pays for sending and receiving, and not for the copies that it makes over TCP. "
    "The inputs also set the network's delay and the cost of receiving, so Figures 13 to 15 are "
    "partly calibrated.",
)


def _rate(app: str, series: str, e: Evidence) -> float:
    return e.at(NAME, f"pipelines-{app}", series, PIPELINES, "gbps")


def _each_gbps(series: str, e: Evidence) -> float:
    return e.at(NAME, "efficiency", series, 0, "least_gbps")


def _over(series: str, e: Evidence) -> list[float]:
    return [_each_gbps(MEILI, e) / _each_gbps(series, e)]


def _added_us(group: str, series: tuple[str, str], x: int | str, e: Evidence) -> float:
    more, less = (e.at(NAME, group, one, x, MEAN) for one in series)
    return more - less


def _cluster(e: Evidence) -> list[float]:
    cards = {"BlueField-2": BLUEFIELD2, "Pensando": PENSANDO}
    cores = [e.parameter("soc.cores", card) / KINDS[kind][1] for kind, card in cards.items()]
    return [*cores, e.parameter("network.gbps", PENSANDO) / 100]


def _freed_cores(e: Evidence) -> list[float]:
    is_met = (e.at(NAME, "upf", MEILI, 0, f"{n}.gbps") > timelines.MET * UPF_GBPS for n in range(3))
    freed = (app for app, met in zip(UPFS, is_met, strict=True) if met)
    return [sum(host_cores(e.at(NAME, "upf", "host", app, "gbps")) for app in freed)]


def _scaling_ms(e: Evidence) -> list[float]:
    """For each raised target: until the last lane has moved, and the rate is met."""
    rates, ms = timelines.rates_gbps(e, NAME, "scaling", "FW"), timelines.PHASE_MS
    return [
        max(
            e.at(NAME, "scaling", "FW", 0, f"plan{n}_moving_us") / 1e3,
            timelines.ms_until_met(rates, n * ms, (n + 1) * ms, gbps),
        )
        for n, gbps in enumerate(timelines.TARGETS_GBPS[1:-1], 1)
    ]


def _failover_ms(e: Evidence) -> list[float]:
    e.at(NAME, "failover", timelines.WITH, 0, "least_gbps")
    times_ms, found = (*timelines.FAILURES_MS, timelines.END_MS), []
    for n, gbps in enumerate(timelines.FAILING.values()):
        rates = timelines.rates_gbps(e, NAME, "failover", timelines.WITH, f"{n}.")
        found.append(timelines.ms_until_met(rates, times_ms[n], times_ms[n + 1], gbps))
    return found


READINGS: dict[str, Reading] = {
    "cluster": _cluster,
    "fw-rate": lambda e: [_rate(app, LOCAL, e) for app in ("FW", "FM")],
    "llb-rate": lambda e: [_rate("LLB", LOCAL, e)],
    "id-rate": lambda e: [e.at(NAME, "inputs", "ID", 0, "gbps")],
    "hop": lambda e: [_added_us("partitioning", (REMOTE, LOCAL), 1, e)],
    "replication": lambda _: [
        own / theirs
        for own, theirs in zip(replication(FIGURE_7_TIMES), FIGURE_7_COPIES, strict=True)
    ],
    "per-app": lambda e: [_each_gbps(MEILI, e)],
    "vs-dedicate": partial(_over, DEDICATE),
    "vs-colocate": partial(_over, COLOCATE),
    "ipsec": lambda e: [e.at(NAME, "ipsec", MEILI, IPSEC_GBPS[-1], "gbps")],
    "latency": lambda e: [_added_us("latency", (SINGLE, BASELINE), app, e) for app in FIVE],
    "remote-loss": lambda e: [_rate(app, REMOTE, e) / _rate(app, LOCAL, e) for app in RATES],
    "upf": _freed_cores,
    "scaling": _scaling_ms,
    "failover": _failover_ms,
}
_WASTE = (
    "Algorithm 1 matches each stage only to a later, faster one. Our intrusion detection ends in "
    "a slow stage, so whole pipelines give its first stage about five times the cores that it "
    "needs. Figure 9 also has the pool's default sizing, which takes the fewest replicas."
)
MISSES = {
    "per-app": _WASTE,
    "vs-dedicate": _WASTE,
    "vs-colocate": _WASTE,
    "latency": (
        "Our apps keep each state where its flow is, so they read none from another card. The "
        "paper's spend 3 to 5 µs on that. And traffic enters at any card, without a detour."
    ),
    "remote-loss": (
        "The entry sends each packet straight to its card, so no second orchestrator handles it."
    ),
    "upf": (
        "All three functions run in the pool, but ours need fewer host cores than the paper's. "
        "No input calibrates them."
    ),
}

LIMITS = {
    "scaling": (
        "This is the data plane's part alone, from the new plan on. The paper's figure includes "
        "its controller, and docs/pool.md has ours on real processes."
    ),
    "failover": (
        f"Nearly all of it is the wait for heartbeats, which `failover_ms` sets to "
        f"{Settings().failover_ms}. The new plan is taken to follow within one of the controller's "
        "polls."
    ),
}

MEILI_PAPER = Paper.of(
    "meili",
    "Meili: Enabling SmartNIC as a Service in the Cloud",
    (BLUEFIELD2, PENSANDO),
    [
        Part(
            METHOD,
            [EXPERIMENT],
            {f"meili.{name}": reading for name, reading in READINGS.items()},
            {f"meili.{name}": why for name, why in MISSES.items()},
            figures,
            tables,
            {f"meili.{name}": what for name, what in LIMITS.items()},
        )
    ],
)
