"""Section 5.4: FCFS, DRR and the hybrid of both under rising load, with Figure 16."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from nictune.harness.jobs import Outcome, Task
from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.ipipe.cards import CN2350, LABELS, STINGRAY
from nictune.harness.paper.paper import Figure, Panel, Part, Reading
from nictune.harness.sweeps.points import TIMEOUT_S
from nictune.harness.testbed import Testbed

NAME = "scheduler"
SCHEDULERS = {"FCFS": "fcfs", "DRR": "drr", "hybrid": "hybrid"}
EXPONENTIAL, BIMODAL, HEAVY = "exponential", "bimodal", "heavy-tailed (ours)"
LOADS_PERCENT = (10, 30, 50, 70, 80, 90)
JUDGED_PERCENT, SKETCHED_PERCENT = 90, 30
P99, SHORT_P99, BUSY = "latency_p99_us", "short_latency_p99_us", "busy_percent"
FRAME_BYTES = 512
# Queues near full load change slowly. The points that only a quick run's figure needs get less.
WINDOW_US, SKETCH_WINDOW_US, WARMUP_US, REAL_WINDOW_US = 100_000, 30_000, 15_000, 1_000_000
UNUSED = (
    *("accelerators.*", "dma.*", "host.*", "clients.l?_*"),
    *("*.aes_gcm_gbps", "*.sha256_gbps", "*flate_gbps", "*.regex_gbps"),
)


@dataclass(frozen=True)
class Mix:
    short_us: float
    long_us: float
    long_share: float
    is_exponential: bool = False

    @property
    def mean_us(self) -> float:
        return self.short_us + self.long_share * (self.long_us - self.short_us)


@dataclass(frozen=True)
class Setup:
    mixes: dict[str, Mix]
    tail_thresh_us: float
    # A core's time to take a request, schedule it and answer it, as the shipped card shows it.
    forwarding_us: float


OURS = {HEAVY: Mix(5, 500, 0.02)}
SETUPS = {
    CN2350: Setup({EXPONENTIAL: Mix(32, 32, 0.5, True), BIMODAL: Mix(35, 60, 0.5)} | OURS, 52.8, 3),
    STINGRAY: Setup(
        {EXPONENTIAL: Mix(27, 27, 0.5, True), BIMODAL: Mix(25, 55, 0.5)} | OURS, 44.6, 0.5
    ),
}

METHOD = (
    "The schedulers get the same Poisson arrivals of 512 B for eight actors, which stay on the "
    "soc, with the paper's tail thresholds. Load is the share of the soc's core time, forwarding "
    f"included: {SETUPS[CN2350].forwarding_us:g} µs a request on the CN2350 and "
    f"{SETUPS[STINGRAY].forwarding_us:g} µs on the Stingray. The paper gives no weights for its "
    "bimodal mix, so they are equal, and each mode has four of the actors. That mix varies less "
    "than the exponential one, so a third is ours: 98 % of 5 µs and 2 % of 500 µs. The "
    "hybrid moves an actor to DRR only if it is twice as dispersed as others. Where none is, the "
    "hybrid is FCFS, and its gain over DRR is that of FCFS.",
)


def _task(testbed: Testbed, setup: Setup, mix: Mix, percent: int, window_us: int) -> Task:
    cores = testbed.cores("soc")
    return {
        **{"kind": "scheduler", "threads": cores, "host_threads": 1, "client_threads": 1},
        **{"queues": testbed.queues_to("soc"), "shared_cores": False},
        **{"short_ns": round(1e3 * mix.short_us), "long_ns": round(1e3 * mix.long_us)},
        **{"long_ppm": round(1e6 * mix.long_share), "size": FRAME_BYTES},
        **dict.fromkeys(("exponential", "mixed"), int(mix.is_exponential)),
        "rate_per_s": round(percent / 100 * cores / (mix.mean_us + setup.forwarding_us) * 1e6),
        "window_us": window_us if testbed.simulated_card else REAL_WINDOW_US,
        **{"warmup_us": WARMUP_US, "timeout_s": TIMEOUT_S, "depth": 1024, "batch": 8},
        "settings": {"scheduler.tail_thresh_us": setup.tail_thresh_us},
    }


def _points(setup: Setup, testbed: Testbed) -> Iterator[Point]:
    for (group, mix), percent in product(setup.mixes.items(), LOADS_PERCENT):
        judged = percent == JUDGED_PERCENT and group != HEAVY
        sketches = percent in (SKETCHED_PERCENT, JUDGED_PERCENT)
        task = _task(
            testbed, setup, mix, percent, SKETCH_WINDOW_US if sketches and not judged else WINDOW_US
        )
        for label, name in SCHEDULERS.items():
            own = task | {"scheduler": name}
            yield Point(group, label, percent, own, judged, sketches, rival=name)


def _metrics(outcome: Outcome) -> dict[str, float]:
    task, client, soc = outcome.task, outcome.metrics["client"], outcome.metrics["soc"]
    core_us = task["threads"] * (task["warmup_us"] + task["window_us"])
    found = {name: client[name] for name in (P99, SHORT_P99, "latency_mean_us", "mops")}
    return found | {BUSY: 100 * soc["busy_us"] / core_us, "downgrades": soc.get("downgrades", 0)}


EXPERIMENTS = [
    Experiment(NAME, (card,), "probe", partial(_points, setup), _metrics, UNUSED)
    for card, setup in SETUPS.items()
]


def _hybrid_over(other: str, group: str, card: str) -> Reading:
    def p99_us(e: Evidence, scheduler: str) -> float:
        return e.at(NAME, group, scheduler, JUDGED_PERCENT, P99, card)

    return lambda e: [p99_us(e, "hybrid") / p99_us(e, other)]


READINGS = {
    "ipipe.hybrid-low": _hybrid_over("DRR", EXPONENTIAL, CN2350),
    "ipipe.hybrid-fcfs": _hybrid_over("FCFS", BIMODAL, CN2350),
    "ipipe.hybrid-drr": _hybrid_over("DRR", BIMODAL, CN2350),
    "ipipe.hybrid-fcfs-stingray": _hybrid_over("FCFS", BIMODAL, STINGRAY),
}
MISSES = {
    "ipipe.hybrid-drr": (
        "The hybrid stays FCFS, whose tail is shorter than DRR's by about half the paper's effect."
    ),
    "ipipe.hybrid-fcfs": (
        "Requests of 35 and 60 us hardly hold each other up on 12 cores, and FCFS already has the "
        "shortest tail for such even work. Likely, the paper's traces have a far longer tail than "
        "its two modes say. On our heavy-tailed mix, the hybrid does protect short requests."
    ),
    "ipipe.hybrid-fcfs-stingray": (
        "As for ipipe.hybrid-fcfs. These two modes also lie far enough apart for the hybrid to "
        "move the long actors to DRR. That protects the short requests, but the long ones then "
        "wait for their own cores, and they are half of all."
    ),
}


def _figures(e: Evidence) -> Iterator[Figure]:
    views = [(group, P99, "p99 (µs)") for group in (EXPONENTIAL, BIMODAL, HEAVY)]
    views.append((HEAVY, SHORT_P99, "short requests' p99 (µs)"))
    panels = [
        Panel(
            f"{LABELS[card]}, {group}",
            "load (%)",
            unit,
            e.curves(NAME, group, metric, card),
            log_y=metric == SHORT_P99,
        )
        for (group, metric, unit), card in product(views, SETUPS)
    ]
    note = (
        "In our mix, the p99 of all requests is that of the long ones, so the short have a row too."
    )
    yield Figure(16, "Tail latency under each scheduler", panels, note, columns=len(SETUPS))


PART = Part(METHOD, EXPERIMENTS, READINGS, MISSES, _figures)
