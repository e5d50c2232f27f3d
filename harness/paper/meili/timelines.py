"""Figures 16 and 17. Rates are a hundredth of the paper's, on cores that are as much slower."""

from collections.abc import Iterator, Sequence

from nictune.harness.jobs import Task
from nictune.harness.paper.evidence import Evidence, NotRunError
from nictune.harness.paper.experiment import Point
from nictune.harness.paper.meili.allocation import Pool
from nictune.harness.paper.meili.rack import FIRST_PENSANDO, Places, Rack, app_task, task_of
from nictune.harness.pool.service import ENTRY_POLL_S
from nictune.harness.pool.state import Settings

SLOWDOWN, BIN_MS, FLOWS = 100, 10, 32
MET = 0.95  # of a target
TARGETS_GBPS, PHASE_MS = (10, 20, 40, 10), 150
FAILING = {"FM": 10, "ISG": 5}
AVOIDED = {"FM": (FIRST_PENSANDO, FIRST_PENSANDO + 1), "ISG": ()}  # as in the paper
FAILURES_MS, END_MS = (100, 500), 900
WITH, WITHOUT = "with failover", "without"


def _plan(places: Places, gbps: float, **when: int) -> Task:
    return {"stages": places, "gbps": gbps / SLOWDOWN, **when}


def _slow_app(rack: Rack, app: str, plans: Sequence[Task]) -> Task:
    pairs = zip(rack.profile(app).stages, rack.extra_ns[app], strict=True)
    return app_task(app, plans, [(SLOWDOWN - 1) * s.ns + ns for s, ns in pairs], flows=FLOWS)


def _timeline(apps: Sequence[Task], end_ms: int, **more: object) -> Task:
    times = {"bin_us": 1000 * BIN_MS, "silence_us": 1000 * Settings().failover_ms}
    return task_of(apps, 0, 1000 * end_ms, **times | more)


def _scaling(rack: Rack) -> Point:
    pool, plans = Pool(rack, range(FIRST_PENSANDO - 4)), []
    for phase, gbps in enumerate(TARGETS_GBPS):
        plans.append(_plan(pool.place("FW", gbps), gbps, at_us=1000 * phase * PHASE_MS))
    task = _timeline([_slow_app(rack, "FW", plans)], PHASE_MS * len(TARGETS_GBPS))
    return Point("scaling", "FW", 0, task, True)


def _failover(rack: Rack) -> Iterator[Point]:
    """First the card with the flow monitor's states fails, and then the one with the AES engine."""
    pool = Pool(rack, (0, 1, 2, FIRST_PENSANDO, FIRST_PENSANDO + 1))
    absent = sum(1 << card for card in range(FIRST_PENSANDO + 2) if card not in pool.up)
    plans = {
        app: [_plan(pool.place(app, gbps, AVOIDED[app]), gbps, down=absent)]
        for app, gbps in FAILING.items()
    }
    cuts_us: list[list[int] | None] = [None] * len(rack.cards)
    for app, at_ms in zip(FAILING, FAILURES_MS, strict=True):
        victim = plans[app][-1]["stages"][-1][0][0]
        cuts_us[victim], absent = [1000 * at_ms, 1000 * (END_MS + BIN_MS)], absent | 1 << victim
        pool.up.remove(victim)
        for name, gbps in FAILING.items():
            when = {"after_us": round(1e6 * ENTRY_POLL_S), "down": absent}
            plans[name].append(_plan(pool.place(name, gbps, AVOIDED[name]), gbps, **when))
    apps = [_slow_app(rack, app, own) for app, own in plans.items()]
    yield Point("failover", WITH, 0, _timeline(apps, END_MS, cuts_us=cuts_us), True)
    apps = [_slow_app(rack, app, own[:1]) for app, own in plans.items()]
    task = _timeline(apps, END_MS, cuts_us=cuts_us, silence_us=10_000 * END_MS)
    yield Point("failover", WITHOUT, 0, task, False)


def timelines(rack: Rack) -> Iterator[Point]:
    yield _scaling(rack)
    yield from _failover(rack)


def rates_gbps(
    e: Evidence, experiment: str, group: str, series: str, prefix: str = ""
) -> list[float]:
    """In each bin, at the paper's scale."""
    samples = e.runs[experiment, e.card].samples
    found = next((s.metrics for s in samples if (s.group, s.series) == (group, series)), {})
    bins = (found.get(f"{prefix}bin{number}_gbps") for number in range(len(found)))
    return [SLOWDOWN * gbps for gbps in bins if gbps is not None]


def ms_until_met(rates: Sequence[float], from_ms: int, until_ms: int, gbps: float) -> float:
    """From which on it stays met."""
    own = rates[from_ms // BIN_MS : until_ms // BIN_MS]
    if not own or own[-1] < MET * gbps:
        raise NotRunError("the timeline did not run, or never came to its target")
    return BIN_MS * max((n + 1 for n, rate in enumerate(own) if rate < MET * gbps), default=0)
