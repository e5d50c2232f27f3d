"""The tenants and loads of the paper's sections 3 and 6."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from nictune.harness.apps.options import Options
from nictune.harness.jobs import Outcome, Task
from nictune.harness.locks import exclusive
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.ipipe import probing, running
from nictune.harness.paper.ipipe.cards import CN2360
from nictune.harness.sweeps.fairnic import queueing_point
from nictune.harness.sweeps.points import KIB
from nictune.harness.tenants.file import parse_tenancy
from nictune.harness.tenants.run import Tenants, calibrate
from nictune.harness.tenants.task import PROGRAM, shortfalls, tenants_task
from nictune.harness.testbed import Testbed

TENANTS, ENGINES = "tenants", "accelerators"
ALONE, ISOLATED, SHARED = "alone", "isolated", "not isolated"
SIZES = (400, 600, 800, 1000, 1200, 1400)
JUDGED_SIZE = 1000
EGRESS_SIZES = (500, 1000, 1500)
CYCLES, GHZ = (0, 1000, 2000, 4000, 8000, 16000), 1.5
LOADS_PERCENT = (10, 30, 50, 70, 90, 95, 105, 120, 150)
LARGE_BYTES = 16 * KIB  # see the card's file
ENGINE_SIZES = {"deflate": LARGE_BYTES, "sha256": KIB, "aes_gcm": KIB}
UNUSED = ("clients.l?_*", "*.aes_*", "*.sha256*", "*.regex*", "*inflate*", "*.deflate_gbps")

Declared = dict[str, Any]
Case = tuple[str, str, int, Task | None, bool]  # group, series, x, task, and whether it is judged


def _rate(gbps: float, size: int) -> float:
    return gbps * 1e9 / 8 / size


def _switch(name: str, cores: int, load: Declared, *rules: Declared) -> Declared:
    options = {"rules": list(rules), "blocking": True} if rules else {}
    return {"name": name, "app": "vswitch", "cores": cores, "load": load, "options": options}


@dataclass(frozen=True)
class Bench:
    testbed: Testbed

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """The limits come from the probes, as for any tenants without a tuning."""
        users = parse_tenancy({"tenants": [{"app": "accelerator-hog"}] * 2})
        with exclusive(self.testbed):
            found = calibrate(Tenants(users, "", Options()), self.testbed, None)
        return running.SETTINGS | found

    def _task(
        self, tenants: list[Declared], times_ms: tuple[float, float], *off: str
    ) -> Task | None:
        """None if the card is too small. `times_ms` are a simulation's warm-up and window."""
        tenancy = parse_tenancy({"tenants": tenants, "isolation": dict.fromkeys(off, False)})
        if any(shortfalls(tenancy, self.testbed)):
            return None
        scale = 1 if self.testbed.simulated_card else running.REAL_SLOWDOWN
        warmup_us, window_us = (int(1e3 * scale * one) for one in times_ms)
        task = tenants_task(tenancy, self.testbed, warmup_us, window_us)
        return task | {"settings": self._settings}

    def traffic(self) -> Iterator[Case]:
        senders = [
            {"name": f"b{size}", "app": "large-packets", "cores": 5, "options": {"bytes": size}}
            for size in EGRESS_SIZES
        ]
        yield "egress", ISOLATED, 0, self._task(senders, (1, 1)), True
        yield "egress", SHARED, 0, self._task(senders, (1, 1), "egress"), True
        load = {"size": 256, "rate": _rate(11.5, 256)}
        unequal = [_switch("eight", 8, load), _switch("one", 1, load)]
        yield "ingress", ISOLATED, 0, self._task(unequal, (0.5, 1.5)), True
        yield "ingress", SHARED, 0, self._task(unequal, (1.5, 1.5), "pools"), True

    def cycles(self) -> Iterator[Case]:
        for size, cycles in product((256, 512, 1024, 1500), CYCLES):
            load, options = {"size": size, "flood": False}, {"work_ns": round(cycles / GHZ)}
            own = {"name": "own", "app": "core-hog", "cores": 7, "load": load, "options": options}
            yield "cycles", f"{size} B", cycles, self._task([own], (0.3, 0.5)), False

    def cohabitation(self) -> Iterator[Case]:
        rules = ({"match": {"from": "wire"}, "actions": "host"}, {"actions": "swap output"})
        for size in SIZES:
            load = {"size": size, "rate": _rate(4, size)}
            tenants = [_switch("ovs1", 4, load, *rules), _switch("ovs2", 3, load, *rules)]
            gets = load | {"size": size - 80, "keys": 4000, "hot_keys": 200}
            tenants += [
                {"name": f"kvs{n}", "app": "kv", "cores": 2, "load": gets} for n in (1, 2, 3, 4)
            ]
            yield "cohabitation", ISOLATED, size, self._task(tenants, (2, 2)), False

    def cores(self) -> Iterator[Case]:
        heavy = {"actions": ["swap_mac", "swap_ip"] * 51 + ["output"]}
        for size in SIZES:
            load, is_judged = {"size": size, "rate": _rate(11.8, size)}, size == SIZES[0]
            both = [_switch("ovs1", 7, load), _switch("ovs2", 7, load, heavy)]
            yield "cores", ALONE, size, self._task(both[:1], (1, 1)), is_judged
            yield "cores", ISOLATED, size, self._task(both, (1, 1)), is_judged
            yield "cores", SHARED, size, self._task(both, (1, 1), "cores", "pools"), False

    def cache(self) -> Iterator[Case]:
        """So near the link's rate, what queues while the keys are fetched drains slowly."""
        load = {"size": KIB, "rate": _rate(23, KIB), "keys": 64_000, "hot_keys": 3200}
        both = [
            {"name": "kvs", "app": "kv", "cores": 8, "memory": "5 MiB", "load": load},
            {"name": "thrasher", "app": "cache-thrasher", "cores": 7},
        ]
        yield "cache", ALONE, 0, self._task(both[:1], (50, 4)), True
        yield "cache", ISOLATED, 0, self._task(both, (50, 4)), True
        yield "cache", SHARED, 0, self._task(both, (50, 4), "cache"), True

    def compression(self) -> Iterator[Case]:
        for size in SIZES:
            load, is_judged = {"size": size, "flood": False}, size == JUDGED_SIZE
            hog = {"app": "accelerator-hog", "options": {"bytes": 10 * size, "blocking": True}}
            both = [
                _switch("ovs1", 8, load, {"actions": "swap compress output"}),
                {"name": "ovs2", "cores": 7, "load": load, **hog},
            ]
            yield "zip", ALONE, size, self._task(both[:1], (10, 60)), is_judged
            yield "zip", ISOLATED, size, self._task(both, (10, 60)), is_judged
            yield "zip", SHARED, size, self._task(both, (10, 60), "accelerators"), False


def _is_sketched(group: str, x: int) -> bool:
    return x == CYCLES[2] if group == "cycles" else x == JUDGED_SIZE


def _tenant_points(testbed: Testbed) -> Iterator[Point]:
    bench = Bench(testbed)
    parts = (bench.traffic, bench.cycles, bench.cohabitation, bench.cores, bench.cache)
    for group, series, x, task, is_judged in (
        one for p in (*parts, bench.compression) for one in p()
    ):
        if task:
            yield Point(group, series, x, task, is_judged, _is_sketched(group, x))


def _tenant_metrics(outcome: Outcome) -> Mapping[str, float]:
    return {name: v for name, v in outcome.metrics["client"].items() if not name.endswith("wrong")}


def _engine_points(testbed: Testbed) -> Iterator[Point]:
    ends = (LOADS_PERCENT[0], LOADS_PERCENT[-1])
    for op, size in ENGINE_SIZES.items():
        for percent in LOADS_PERCENT if op == "deflate" else ends:
            task = probing.task(testbed, queueing_point(testbed, op, size, percent))
            is_judged = (op, percent) == ("deflate", ends[1])
            yield Point(ENGINES, op, percent, task, is_judged, sketches=percent in ends)


EXPERIMENTS = (
    Experiment(TENANTS, (CN2360,), PROGRAM, _tenant_points, _tenant_metrics, UNUSED),
    Experiment(
        ENGINES,
        (CN2360,),
        "probe",
        _engine_points,
        probing.metrics,
        (*UNUSED, "host.*", "clients.*", "pcie.*", "dma.*", "nic.*", "network.*"),
    ),
)
