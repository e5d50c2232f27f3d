"""Appendix B.3: how long a move takes, with Figure 18."""

from collections.abc import Iterator
from statistics import mean

from nictune.harness.jobs import Outcome, Task
from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.ipipe.cards import CN2350
from nictune.harness.paper.ipipe.running import SERVERS, SUBJECTS, UNUSED
from nictune.harness.paper.paper import Figure, Panel, Part
from nictune.harness.testbed import Testbed

NAME = GROUP = "migration"
STOP, LIVE = "stop-and-copy", "live"
ACTORS = {
    "analytics": ("filter", "counter", "ranker"),
    "txn": ("coordinator", "participant"),
    "rkv": ("consensus", "memtable"),
}
PHASES = {"prepare": "1: prepare", "drain": "2: drain", "objects": "3: objects"}
PHASES |= {"forward": "4: forward"}
FRAME_BYTES = 512
MEMTABLE_MIB = 33  # which the preloaded keys fill to 32 MB
START_US, SMALL_US, LARGE_US = 2_000, 6_000, 55_000  # before the move, and for it to end

METHOD = (
    "For Figure 18, one actor is moved under a closed loop of 512 B requests, while all others "
    "stay. The memtable is the only one, and holds 32 MB. The other actors are one of several "
    "shards, with whatever our apps keep in them; the paper gives no sizes for those.",
)


def move_task(testbed: Testbed, app: str, actor: str, migration: str) -> Task:
    window_us = LARGE_US if actor == "memtable" else SMALL_US
    options = {"size": FRAME_BYTES, "static": True, "migration": migration}
    options |= {"memory_mib": MEMTABLE_MIB} if actor == "memtable" else {}
    task = SUBJECTS[app].task(testbed, (START_US, window_us), **options)
    # Just after the window opens.
    task |= {"move": actor, "move_every_us": task["warmup_us"] * 5 // 4, "moves": 1, "depth": 16}
    return task | {"shards": 1, "lanes": 1} if actor == "memtable" else task


def _points(testbed: Testbed) -> Iterator[Point]:
    for app, actors in ACTORS.items():
        for actor in actors:
            yield Point(GROUP, STOP, actor, move_task(testbed, app, actor, STOP), True, program=app)
    live = move_task(testbed, "rkv", "memtable", LIVE)
    yield Point(GROUP, LIVE, "memtable", live, False, True, "rkv")


def _metrics(outcome: Outcome) -> dict[str, float]:
    soc = outcome.metrics["soc2" if outcome.task["move"] == "participant" else "soc"]
    if not soc["migrations"]:
        return {}
    found = {f"{phase}_ms": soc[f"migration_{phase}_us"] / 1e3 for phase in ("copy", *PHASES)}
    return found | {"pause_ms": soc["longest_pause_us"] / 1e3, "bytes": soc["migration_bytes"]}


EXPERIMENTS = [Experiment(NAME, (CN2350,), "rkv", _points, _metrics, UNUSED, servers=SERVERS)]


def _objects_share(e: Evidence) -> list[float]:
    def share(actor: str) -> float:
        objects_ms = e.at(NAME, GROUP, STOP, actor, "objects_ms")
        phases = (e.curves(NAME, GROUP, f"{phase}_ms")[STOP][actor] for phase in PHASES)
        return objects_ms / sum(phases)

    return [mean(share(actor) for actors in ACTORS.values() for actor in actors)]


READINGS = {
    "ipipe.migration": lambda e: [e.at(NAME, GROUP, STOP, "memtable", "objects_ms")],
    "ipipe.migration-share": _objects_share,
}
MISSES = {
    "ipipe.migration": (
        "One core of the soc copies every page twice, out of the actor and into the channel, and "
        "takes its checksum. The paper's DMA likely reads the objects where they lie."
    ),
    "ipipe.migration-share": (
        "It is a mean over our actors, whose sizes are not the paper's. The small ones move in "
        "microseconds, so a slight change in timing moves it by a tenth."
    ),
}


def _figures(e: Evidence) -> Iterator[Figure]:
    found = {label: e.curves(NAME, GROUP, f"{phase}_ms") for phase, label in PHASES.items()}
    small = {
        label: {actor: ms for actor, ms in own[STOP].items() if actor != "memtable"}
        for label, own in found.items()
        if STOP in own
    }
    large: dict[str, Curve] = {
        label: {kind: curve["memtable"] for kind, curve in own.items() if "memtable" in curve}
        for label, own in found.items()
        if own
    }
    panels = [
        Panel("stop-and-copy", "actor", "ms", small, stacked=True),
        Panel("a memtable of 32 MB", "migration", "ms", large, stacked=True),
    ]
    note = (
        "The live move is ours. It copies beforehand, while the actor serves, which is not shown."
    )
    yield Figure(18, "The four phases of a migration", panels, note)


PART = Part(METHOD, EXPERIMENTS, READINGS, MISSES, _figures)
