"""Section 5.1: replicating files to a chain of backups, with Figures 13 and 15."""

from collections.abc import Iterator
from itertools import product

from nictune.harness.case_studies import replicate
from nictune.harness.case_studies.replicate import ALTERNATIVES, GREEDY, Chain
from nictune.harness.jobs import Outcome, Task
from nictune.harness.paper.evidence import Curve, Evidence, NotRunError
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.offpath.paths import FULL_BYTES, MB, SNIC
from nictune.harness.paper.paper import Figure, Panel, Reading
from nictune.harness.testbed import Testbed

NAME = "replication"
WRITERS = (1, 2, 4, 8)
BACKUPS = 2
IDLE, BUSY, MIXED = "idle host", "busy host", "mixed"
A3_PERCENTS = (0, 25, 50, 75, 100)
FILE_BYTES = 8 * MB
# A run is timed with its start and its drain, which grow with the writers.
SIMULATED_US_PER_WRITER, WINDOW_US = 1000, 500_000
CHUNKS = {"chunk_bytes.soc-host.dma_read": FULL_BYTES}
# Nothing is encrypted or matched, and the backups are copies of the host.
UNUSED = ("clients.*", "*aes_gcm*", "*sha256*", "*regex*", "*flate*")


def _task(testbed: Testbed, chain: Chain, **settings: float | None) -> Task:
    window_us = SIMULATED_US_PER_WRITER * chain.writers if testbed.simulated_card else WINDOW_US
    return chain.task(testbed, window_us, settings=CHUNKS | settings, may_fail=True)


def _points(testbed: Testbed) -> Iterator[Point]:
    backups = min(BACKUPS, len(testbed.clients))
    counts = [n for n in WRITERS if n <= testbed.cores("host", "soc", "client")]
    for group, alternative, writers in product((IDLE, BUSY), ALTERNATIVES, counts):
        task = _task(testbed, Chain(alternative, writers, backups, busy_host=group == BUSY))
        yield Point(group, alternative.upper(), writers, task, judged=group == IDLE)
    # Two writers fill the compression engine.
    chain = Chain(writers=min(2, counts[-1]), backups=backups, compress=True)
    for percent in A3_PERCENTS:
        mix = replicate.mix_settings({"a2": 1 - percent / 100, "a3": percent / 100})
        task = _task(testbed, chain, **mix)
        yield Point(MIXED, "A2+A3", percent, task, judged=False, sketches=percent % 50 == 0)


def _metrics(outcome: Outcome) -> dict[str, float]:
    result = replicate.result_of(outcome)
    return {
        "gbps": result.gbps,
        "saved_percent": 100 * result.saved_share,
        "host_cores": result.host_cores,
    }


EXPERIMENT = Experiment(
    NAME, (SNIC,), "replicate", _points, _metrics, UNUSED, replicate.with_servers_as_backups
)


def _gbps(e: Evidence, alternative: str) -> list[float]:
    """With as many writers as the nodes have cores for."""
    counts = e.curves(NAME, IDLE, "gbps").get("A3", WRITERS)
    return [e.at(NAME, IDLE, alternative.upper(), writers, "gbps") for writers in counts]


def _a1_gbps(e: Evidence) -> list[float]:
    gbps = _gbps(e, "a1")
    if len(gbps) < len(WRITERS):
        raise NotRunError(f"it needs {WRITERS[-1]} cores on every node")
    return gbps[-1:]


def _gain(over: str, under: str) -> Reading:
    return lambda e: [a / b for a, b in zip(_gbps(e, over), _gbps(e, under), strict=True)]


READINGS: dict[str, Reading] = {
    "offpath.a1": _a1_gbps,
    "offpath.a2": lambda e: [max(_gbps(e, "a2"))],
    "offpath.a3": _gain("a3", "a2"),
    "offpath.a2a3": _gain(GREEDY, "a1"),
}


def _host_time(e: Evidence) -> Panel:
    gbps, cores = (e.curves(NAME, IDLE, metric) for metric in ("gbps", "host_cores"))
    whole_us = {name: FILE_BYTES * 8e-3 / own[1] for name, own in gbps.items() if own.get(1)}
    working: Curve = {name: us * cores[name][1] for name, us in whole_us.items()}
    waiting: Curve = {name: us - working[name] for name, us in whole_us.items()}
    return Panel("one writer's 8 MB", "", "µs", {"host works": working, "host waits": waiting})


def figures(e: Evidence) -> Iterator[Figure]:
    rates = [Panel(g, "writers", "Gbit/s", e.curves(NAME, g, "gbps")) for g in (IDLE, BUSY)]
    note = "Uncompressed, in chunks of 256 KiB. A busy host loses half of each writer's core."
    yield Figure(13, "Replication by each alternative", [_host_time(e), *rates], note)
    x_label = "share of A3 (%)"
    panels = [
        Panel("bandwidth", x_label, "Gbit/s", e.curves(NAME, MIXED, "gbps")),
        Panel("kept off the network", x_label, "%", e.curves(NAME, MIXED, "saved_percent")),
    ]
    note = "A2 really deflates generated text, where the paper assumes that it halves the data."
    yield Figure(15, "Mixing A2 and A3", panels, note)
