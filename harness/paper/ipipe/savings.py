"""Sections 5.2, 5.3, 5.5 and 5.6: what offloading saves the host, with Figures 13 to 15 and 17."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import mean

from nictune.harness.jobs import Outcome
from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.experiment import Experiment, Point, X
from nictune.harness.paper.ipipe.cards import CN2350, CN2360, LABELS
from nictune.harness.paper.ipipe.running import SERVERS, SUBJECTS, UNUSED
from nictune.harness.paper.paper import Figure, Panel, Part, Reading
from nictune.harness.testbed import Testbed

NAME = "apps"
OFFLOADED, BASELINE, FIXED = "offloaded", "host alone", "fixed on the soc"
SIZES, LATENCY_SIZE = (64, 256, 512, 1024), 512
DEPTHS, PEAK_DEPTH = (1, 2, 4, 8), 16  # on each queue
LIGHT_RATE_PER_S = 50_000
OVERHEAD_RATES_PER_S = (250_000, 500_000, 1_000_000, 2_000_000)
# Actors move at most every 5 ms. Without moves, a run is steady at once.
MOVING_US, STEADY_US, LIGHT_US = (22_000, 4_000), (1_000, 2_000), (1_000, 4_000)
HOSTS = ("host", "host2")

METHOD = (
    "The apps run as in the paper on three servers, or analytics on one, and wait for no disk. The "
    "baseline is the same actors on the host alone. A host's cores are the time that its workers "
    "spend on work, without their idle polling. The baseline's are scaled to the offloaded rate, "
    "so that both do the same work. Analytics draws its words from a Zipf distribution, rkv has "
    "100,000 keys and not a million, and no frame of rkv or txn is as small as 64 B, so those "
    "points use their smallest. The cost of our handlers and of the runtime is our own estimate of "
    "their instructions and memory accesses. Figure 17 rests wholly on that: it takes the "
    "runtime's share out of one run, and runs no second program.",
)


def _peaks(testbed: Testbed) -> Iterator[Point]:
    for (app, subject), size, series in product(SUBJECTS.items(), SIZES, (OFFLOADED, BASELINE)):
        times_us = MOVING_US if series == OFFLOADED else STEADY_US
        task = subject.task(testbed, times_us, size=size, host_only=series == BASELINE)
        yield Point(app, series, size, task | {"depth": PEAK_DEPTH}, True, program=app)


def _loads(card: str, testbed: Testbed) -> Iterator[Point]:
    for (app, subject), series in product(SUBJECTS.items(), (OFFLOADED, BASELINE)):
        options = {"size": LATENCY_SIZE, "host_only": series == BASELINE}
        light = subject.task(testbed, LIGHT_US, rate=LIGHT_RATE_PER_S, **options)
        yield Point(f"{app} load", series, 0, light, card == CN2350, True, app)
        for depth in DEPTHS:
            task = subject.task(testbed, MOVING_US if series == OFFLOADED else STEADY_US, **options)
            task |= {"depth": depth, "batch": 1}
            yield Point(f"{app} load", series, depth, task, False, program=app)


def _points(card: str, testbed: Testbed) -> Iterator[Point]:
    yield from _peaks(testbed)
    yield from _loads(card, testbed)
    if card != CN2350:
        return
    fixed = SUBJECTS["analytics"].task(testbed, MOVING_US, size=SIZES[0], static=True)
    yield Point(
        "analytics", FIXED, SIZES[0], fixed | {"depth": PEAK_DEPTH}, True, program="analytics"
    )
    for rate in OVERHEAD_RATES_PER_S:
        task = SUBJECTS["rkv"].task(
            testbed, STEADY_US, size=LATENCY_SIZE, rate=rate, host_only=True
        )
        yield Point("overhead", BASELINE, rate, task | {"counters": True}, True, program="rkv")


def _metrics(outcome: Outcome) -> dict[str, float]:
    client = outcome.metrics["client"]
    found = {name: client[name] for name in ("mops", "latency_mean_us", "latency_p99_us")}
    for host in HOSTS:
        own = outcome.metrics.get(host, {})
        found[f"{host}_cores"] = own.get("busy_cores", 0)
        if own.get("runtime_ns") and own["busy_us"]:
            share = own["runtime_ns"] / 1e3 / own["busy_us"]
            found[f"{host}_bare_cores"] = own["busy_cores"] * (1 - share)
    return found


EXPERIMENTS = [
    Experiment(NAME, (card,), "rkv", partial(_points, card), _metrics, UNUSED, servers=SERVERS)
    for card in (CN2350, CN2360)
]


def _cores(e: Evidence, card: str, app: str, series: str, size: X, host: str) -> float:
    """At the offloaded rate."""
    offloaded, own = (e.at(NAME, app, one, size, "mops", card) for one in (OFFLOADED, series))
    return e.curves(NAME, app, f"{host}_cores", card)[series][size] * offloaded / own


def _saved(card: str, sizes: tuple[int, ...]) -> Reading:
    def of_app(e: Evidence, app: str, size: int) -> float:
        return mean(
            _cores(e, card, app, BASELINE, size, host) - _cores(e, card, app, OFFLOADED, size, host)
            for host in SUBJECTS[app].roles.values()
        )

    return lambda e: [mean(of_app(e, app, size) for app in SUBJECTS) for size in sizes]


def _per_core(e: Evidence) -> list[float]:
    """A host that does nothing is taken to need a hundredth of a core."""
    pairs = (
        [_cores(e, CN2350, app, series, LATENCY_SIZE, "host") for series in (BASELINE, OFFLOADED)]
        for app in SUBJECTS
    )
    return [alone / max(offloaded, 0.01) for alone, offloaded in pairs]


def _latency_saved(app: str) -> Reading:
    def mean_us(e: Evidence, series: str) -> float:
        return e.at(NAME, f"{app} load", series, 0, "latency_mean_us")

    return lambda e: [mean_us(e, BASELINE) - mean_us(e, OFFLOADED)]


def _overheads(e: Evidence) -> list[float]:
    return [
        e.at(NAME, "overhead", BASELINE, rate, f"{host}_cores")
        / e.at(NAME, "overhead", BASELINE, rate, f"{host}_bare_cores")
        for rate, host in product(OVERHEAD_RATES_PER_S, HOSTS)
    ]


def _moving_over_fixed(e: Evidence) -> list[float]:
    moving, fixed = (e.at(NAME, "analytics", s, SIZES[0], "mops") for s in (OFFLOADED, FIXED))
    return [moving / fixed]


READINGS = {
    "ipipe.saved-64": _saved(CN2360, SIZES[:1]),
    "ipipe.saved-25g": _saved(CN2360, SIZES[1:]),
    "ipipe.saved-10g": _saved(CN2350, SIZES[1:]),
    "ipipe.per-core": _per_core,
    "ipipe.txn-latency": _latency_saved("txn"),
    "ipipe.kv-latency": _latency_saved("rkv"),
    "ipipe.overhead": _overheads,
    "ipipe.vs-floem": _moving_over_fixed,
}
_SLOW_PACKETS = (
    "Offloading adds latency here. The card's figures make a packet cost a soc core over 2 us, and "
    "a request needs several in a row, while crossing PCIe to the host is assumed to cost about "
    "1 us. Likely, the paper's hosts are far slower than ours is assumed to be."
)
MISSES = {
    "ipipe.saved-64": (
        "The paper's cores are all taken by forwarding 64 B packets. Our closed loop offers only "
        "what the app can serve, so actors stay on the soc at the rate that it reaches."
    ),
    "ipipe.per-core": (
        "Our rkv and txn leave the host almost nothing but their logs, so the ratio has a small "
        "divisor. The paper's offloaded apps keep a fourth of their host's work."
    ),
    "ipipe.txn-latency": _SLOW_PACKETS,
    "ipipe.kv-latency": _SLOW_PACKETS,
    "ipipe.vs-floem": (
        "This compares whole rates, since actors that are fixed on the soc use no host core. At "
        "64 B the soc spends most of its time on packets, which moving an actor cannot spare it."
    ),
}


def _cores_panels(e: Evidence) -> Iterator[Panel]:
    for card, (app, subject) in product((CN2350, CN2360), SUBJECTS.items()):
        rates = e.curves(NAME, app, "mops", card)
        sizes = [s for s in SIZES if all(s in rates.get(one, {}) for one in (OFFLOADED, BASELINE))]
        curves: dict[str, Curve] = {
            f"{role}, {series}": {f"{s} B": _cores(e, card, app, series, s, host) for s in sizes}
            for (role, host), series in product(subject.roles.items(), (BASELINE, OFFLOADED))
            if sizes
        }
        yield Panel(f"{LABELS[card]}, {app}", "frame", "host cores", curves)


def _latency_panel(e: Evidence, card: str, app: str) -> Panel:
    def by_depth(metric: str) -> dict[str, Curve]:
        curves = e.curves(NAME, f"{app} load", metric, card)
        peaks = e.curves(NAME, app, metric, card)
        return {
            series: curve | {PEAK_DEPTH: peaks[series][LATENCY_SIZE]}
            for series, curve in curves.items()
            if LATENCY_SIZE in peaks.get(series, {})
        }

    return Panel(app, "Mop/s", "mean latency (µs)", by_depth("latency_mean_us"), by_depth("mops"))


def _figures(e: Evidence) -> Iterator[Figure]:
    note = "At the offloaded app's peak rate."
    yield Figure(13, "Host cores with and without offloading", list(_cores_panels(e)), note, 3)
    note = "The paper divides the rate by the host's cores, of which an offloaded app may use none."
    for number, card in ((14, CN2350), (15, CN2360)):
        panels = [_latency_panel(e, card, app) for app in SUBJECTS]
        yield Figure(number, f"Latency against rate on the {LABELS[card]}, at 512 B", panels, note)
    panels = [
        Panel(
            role,
            "requests a second",
            "host cores",
            {
                label: curve
                for label, metric in (("as actors", "cores"), ("without the runtime", "bare_cores"))
                if (curve := e.curves(NAME, "overhead", f"{host}_{metric}").get(BASELINE))
            },
        )
        for role, host in SUBJECTS["rkv"].roles.items()
    ]
    yield Figure(17, "The runtime's share of rkv on the host alone", panels)


PART = Part(METHOD, EXPERIMENTS, READINGS, MISSES, _figures)
