"""The points of section 8 and Appendix C."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from nictune.harness.jobs import Outcome, Task
from nictune.harness.paper.evidence import NotRunError
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.meili import rack as racks
from nictune.harness.paper.meili.allocation import Pool, by_instances
from nictune.harness.paper.meili.rack import (
    FIRST_PENSANDO,
    LINK_GBPS,
    PIPELINES,
    Places,
    Rack,
    app_task,
    task_of,
    whole_pipelines,
)
from nictune.harness.paper.meili.timelines import timelines
from nictune.harness.testbed import Testbed
from nictune.models.pool.problem import ShortageError

NAME = "pool"
MEILI, LEAST, DEDICATE, COLOCATE = "Meili", "fewest replicas", "dedicate", "colocate"
BASELINE, SINGLE, TOGETHER, LOCAL, REMOTE = "baseline", "single", "together", "local", "remote"
FIVE = ("ID", "ICG", "FW", "FM", "LLB")  # those with engines are submitted first
UPFS, UPF_GBPS = ("PI", "TUR", "DDoS"), 20
IPSEC_GBPS = (5, 10, 15, 20, 25)
SIZES = (64, 128, 256, 512, 1024, 1500)
DEPTH = 150  # packets under way for each pipeline
LIGHT = 0.3  # of an allocation's rate, at which its latency is measured
UNUSED = ("dma.*", "clients.l?_*", "*sha256*", "*inflate*", "*.aes_ctr*", "*collapse*")

Allocator = Callable[[float], Mapping[str, Places]]


def _pooled(rack: Rack, sizing: str, gbps: float) -> dict[str, Places]:
    pool = Pool(rack, range(FIRST_PENSANDO), sizing=sizing, load_percent=100)
    return {app: pool.place(app, gbps) for app in FIVE}


def _efficiency(rack: Rack) -> Iterator[Point]:
    """Figures 9 and 11."""
    allocators: dict[str, Allocator] = {
        DEDICATE: partial(by_instances, rack, FIRST_PENSANDO, FIVE, dedicates=True),
        COLOCATE: partial(by_instances, rack, FIRST_PENSANDO, FIVE, dedicates=False),
        MEILI: partial(_pooled, rack, "paper"),
        LEAST: partial(_pooled, rack, "least"),
    }
    for series, allocate in allocators.items():
        gbps = _most_gbps(allocate)
        apps = [rack.app(app, places, gbps) for app, places in allocate(gbps).items()]
        yield Point("efficiency", series, 0, task_of(apps, 500), series != LEAST, sketches=True)
    gbps = _most_gbps(allocators[MEILI])
    light = {app: rack.app(app, own, LIGHT * gbps) for app, own in allocators[MEILI](gbps).items()}
    yield Point("latency", TOGETHER, 0, task_of(list(light.values())), False, sketches=True)
    fewest = allocators[LEAST](gbps)
    for app in FIVE:
        replicas = max(map(len, fewest[app]))
        alone = rack.app(app, racks.instances(app, [(0, 1)]), LIGHT * gbps / replicas)
        yield Point("latency", BASELINE, app, task_of([alone], 1500, 1500), True)
        yield Point("latency", SINGLE, app, task_of([light[app]]), True)


def _most_gbps(allocate: Allocator) -> float:
    """As the paper does: down from the line rate, until all fit. Steps are 0.5 Gbit/s."""
    for halves in range(2 * LINK_GBPS, 0, -1):
        with suppress(ShortageError):
            allocate(halves / 2)
            return halves / 2
    raise ShortageError("cards")


def _availability(rack: Rack) -> Iterator[Point]:
    """Figure 10, and section 8.3."""
    for gbps in IPSEC_GBPS:
        ipsec = rack.app("ISG", Pool(rack, range(len(rack.cards))).place("ISG", gbps), gbps)
        yield Point("ipsec", MEILI, gbps, task_of([ipsec]), gbps == IPSEC_GBPS[-1], sketches=True)
    pool = Pool(rack, (0, FIRST_PENSANDO), sizing="least", load_percent=100)
    apps = [rack.app(app, pool.place(app, UPF_GBPS), UPF_GBPS, flows=16) for app in UPFS]
    yield Point("upf", MEILI, 0, task_of(apps), True)
    for app in UPFS:
        on_host = app_task(app, [{"stages": [[(0, 0)]] * len(racks.APPS[app][1])}], flows=16)
        yield Point("upf", "host", app, task_of([on_host], 2000, 4000, host_only=True), True)


def _scalability(rack: Rack) -> Iterator[Point]:
    """Figure 12."""
    yield Point("inputs", "ID", 0, rack.input_task("ID"), True)
    for app in (*FIVE, "ISG"):
        for count in range(1, PIPELINES + 1):
            cores = {
                LOCAL: [(0, n + 1) for n in range(count)],
                REMOTE: [(n, 1) for n in range(count)],
            }
            for series, places in cores.items():
                own = rack.app(app, whole_pipelines(app, places), depth=min(DEPTH * count, 1024))
                task = task_of([own], 800, 1500)
                is_judged = count == PIPELINES and app in racks.RATES
                yield Point(
                    f"pipelines-{app}", series, count, task, is_judged, count == 1 and app == "FW"
                )


def _bare(stages: Places, size: int = racks.FRAME_BYTES, **more: object) -> Task:
    """The flow monitor at its own speed."""
    return task_of([app_task("FM", [{"stages": stages}], (), size=size, **more)], 300, 500)


def _orchestrator() -> Iterator[Point]:
    """Figures 13 to 15."""
    for count in range(1, PIPELINES):
        second = {
            LOCAL: [(0, n + 2) for n in range(count)],
            REMOTE: [(n + 1, 1) for n in range(count)],
        }
        for series, places in second.items():
            task = _bare([[(0, 1)], places], depth=1, flows=8)
            yield Point("partitioning", series, count, task, count == 1)
    for size in SIZES:
        stages = [[(0, 1), (0, 2), (0, 3)], [(0, 4), (0, 5), (0, 6), (0, 7)]]
        yield Point("redirection", MEILI, size, _bare(stages, size), False, size in SIZES[::5])


def _points(testbed: Testbed) -> Iterator[Point]:
    if not testbed.simulated_card:
        raise NotRunError("it needs the paper's 16 cards, and runs only on simulated ones")
    rack = Rack(testbed)
    for part in (_efficiency, _availability, _scalability, timelines):
        # Another card than the paper's may be too slow for it.
        with suppress(ShortageError):
            yield from part(rack)
    yield from _orchestrator()


def _metrics(outcome: Outcome) -> dict[str, float]:
    """Each app's under its number, and without one those of the first."""
    apps = outcome.task["apps"]
    entries = [outcome.metrics[f"client{n + 1}" if n else "client"] for n in range(len(apps))]
    wanted = ("gbps", "mops", "latency_", "bin", "plan", "lost")
    own = [{n: v for n, v in entry.items() if n.startswith(wanted)} for entry in entries]
    found = (
        own[0]
        if len(own) == 1
        else {f"{i}.{n}": v for i, one in enumerate(own) for n, v in one.items()}
    )
    card = outcome.metrics.get("soc", {})
    if packets := card.get("orchestrator_packets"):
        found["orchestrator_us"] = card["orchestrator_busy_us"] / packets
    places = {tuple(p) for app in apps for stage in app["plans"][0]["stages"] for p in stage}
    return found | {"least_gbps": min(one["gbps"] for one in own), "cores": len(places)}


EXPERIMENT = Experiment(
    NAME,
    (racks.BLUEFIELD2,),
    racks.PROGRAM,
    _points,
    _metrics,
    UNUSED,
    racks.set_up,
    arrange=racks.arrange,
)
