"""Section 2.2.2: what forwarding costs the soc's cores, with Figures 2 to 5."""

from collections.abc import Iterator
from itertools import product

from nictune.harness.jobs import Task
from nictune.harness.paper.evidence import Evidence, NotRunError
from nictune.harness.paper.experiment import Point
from nictune.harness.paper.ipipe import probing
from nictune.harness.paper.ipipe.cards import CN2350, LABELS, STINGRAY
from nictune.harness.paper.ipipe.probing import NAME
from nictune.harness.paper.paper import Figure, Panel, Part, Reading
from nictune.harness.sweeps.points import echo_point
from nictune.harness.testbed import Testbed

CORES, WORK, LATENCY = "cores", "added work", "latency at the peak"
SIZES = (64, 128, 256, 512, 1024, 1500)
HEADROOM_SIZES = (256, 1024)
LATENCY_SIZES = (64, 512, 1024, 1500)
WORKS_NS = (0, *(125 * 2**n for n in range(8)))
NEAR_PEAK = 0.98
FULL_QUEUES = {"batch": 8, "depth": 64, "laps": 4}
IN_FLIGHT = 48  # in all, for Figure 5

METHOD = (
    "Each of the soc's cores echoes a queue of its own, which one of the client's cores keeps "
    "full. The link counts as full within 2 % of the best rate of any number of cores. The "
    "paper's headroom is close to the cores times the interval between packets, so it is read "
    "here as forwarding and added work together. A LiquidIO core's cost for a packet is a line "
    "through the inputs at 256 B and 1500 B, each taken as half a core less than the paper's "
    "count, so the predictions for the sizes between are interpolations.",
)


def label(size: int) -> str:
    return f"{size} B"


def _echo(testbed: Testbed, cores: int, size: int, **shape: int) -> Task:
    point = echo_point(testbed, "echo", "client-soc", cores, size=size, **FULL_QUEUES | shape)
    return probing.task(testbed, point)


def points(card: str, testbed: Testbed) -> Iterator[Point]:
    if card not in (CN2350, STINGRAY):
        return
    most = testbed.queues_to("soc")
    for size, cores in product(SIZES, range(1, most + 1)):
        task = _echo(testbed, cores, size)
        yield Point(CORES, label(size), cores, task, size >= 256, sketches=cores in (1, most))
    for size, work_ns in product(HEADROOM_SIZES, WORKS_NS):
        task = _echo(testbed, most, size, work_ns=work_ns)
        yield Point(WORK, label(size), work_ns, task, judged=True)
    for cores, size in product(sorted({max(1, most // 2), most}), LATENCY_SIZES):
        task = _echo(testbed, cores, size, batch=1, depth=IN_FLIGHT // cores)
        if card == CN2350:
            yield Point(LATENCY, f"{cores} cores", size, task, judged=False, sketches=True)


def _rates(e: Evidence, card: str, group: str, size: int) -> dict[int, float]:
    """Raises the testbed's own reason if there are none."""
    e.at(NAME, group, label(size), 1 if group == CORES else 0, "mops", card)
    return {int(x): y for x, y in e.curves(NAME, group, "mops", card)[label(size)].items()}


def _cores_for_line_rate(card: str, size: int) -> Reading:
    def read(e: Evidence) -> list[float]:
        rates = _rates(e, card, CORES, size)
        cores = min(n for n, rate in rates.items() if rate >= NEAR_PEAK * max(rates.values()))
        if cores == max(rates):
            raise NotRunError(f"the rate still rises with the last of {cores} cores")
        return [cores]

    return read


def _headroom_us(card: str, size: int) -> Reading:
    def read(e: Evidence) -> list[float]:
        """Past the knee, a core's time for a packet is its forwarding and the work."""
        by_cores, rates = _rates(e, card, CORES, size), _rates(e, card, WORK, size)
        slowed = [work_ns for work_ns, rate in rates.items() if rate < NEAR_PEAK * rates[0]]
        if not slowed:
            raise NotRunError(f"even {max(rates)} ns of work on each packet keep the rate")
        cores, first = max(by_cores), min(slowed)
        work_us = first / 1e3 - (cores / rates[first] - cores / rates[0])
        return [1 / by_cores[1] + work_us]

    return read


READINGS: dict[str, Reading] = {
    **{f"ipipe.cores-{size}": _cores_for_line_rate(CN2350, size) for size in SIZES[2:]},
    **{f"ipipe.stingray-{size}": _cores_for_line_rate(STINGRAY, size) for size in (256, 512, 1500)},
    **{f"ipipe.headroom-{size}": _headroom_us(CN2350, size) for size in HEADROOM_SIZES},
    **{f"ipipe.stingray-headroom-{n}": _headroom_us(STINGRAY, n) for n in HEADROOM_SIZES},
}


def _under_work(e: Evidence, card: str) -> Panel:
    gbps = e.curves(NAME, WORK, "gbps", card)
    places = {name: {x: int(x) / 1e3 for x in curve} for name, curve in gbps.items()}
    return Panel(LABELS[card], "work added to each packet (µs)", "Gbit/s", gbps, places)


def _figures(e: Evidence) -> Iterator[Figure]:
    small = "In the paper, no number of cores fills the link with 64 B or 128 B."
    for number, card in ((2, CN2350), (3, STINGRAY)):
        panel = Panel(LABELS[card], "cores", "Gbit/s", e.curves(NAME, CORES, "gbps", card))
        yield Figure(number, f"Echoes on ever more of the {LABELS[card]}'s cores", [panel], small)
    panels = [_under_work(e, card) for card in (CN2350, STINGRAY)]
    yield Figure(4, "Bandwidth with work on each packet", panels, "On all cores.")
    panels = [
        Panel(title, "size", "µs", e.curves(NAME, LATENCY, f"latency_{name}_us"))
        for name, title in (("mean", "mean"), ("p99", "99th percentile"))
    ]
    note = (
        f"With {IN_FLIGHT} packets in flight in all; the paper does not say how many it had. So "
        "where the cores limit the rate, half of them take twice as long."
    )
    yield Figure(5, "Latency at the peak rate, on half and all of the CN2350's cores", panels, note)


PART = Part(method=METHOD, readings=READINGS, figures=_figures)
