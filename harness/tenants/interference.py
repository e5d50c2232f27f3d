"""The interference probe: each victim beside each antagonist, with and without isolation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from nictune.harness.errors import NictuneError
from nictune.harness.jobs import Job, Outcome, Task, split_jobs
from nictune.harness.tenants.file import parse_tenancy
from nictune.harness.tenants.task import PROGRAM, results_of, tenant_cores, tenants_task
from nictune.harness.testbed import Testbed
from nictune.models.isolation import ALL, ANTAGONISTS, Interference, interference
from nictune.models.settings import CACHE_WAY, Value, price_names

VICTIM, TWIN = "victim", "twin"
VICTIMS = ("switch", "kv", "compression")
PARTS = 1 + len(ANTAGONISTS)  # of the cores
USUAL_WAY_BYTES = 2**18
KV_WAYS, KV_ITEM_BYTES, KV_MAX_KEYS = 6, 1100, 4096  # most of half a cache of 16 ways
CALLS = 200  # that a window has time for
TIMES_US = {"simulated": (4_000, 2_000), "real": (30_000, 60_000)}  # warm-up, and window


@dataclass(frozen=True)
class Probe:
    """The victim has half of all weight. Its share is what it gets beside its own twin."""

    testbed: Testbed
    settings: Mapping[str, Value]
    seed: int

    @property
    def _cores(self) -> int:
        if self.testbed.source == "software":
            return max(PARTS, self.testbed.cores("soc") - 1)
        return tenant_cores(self.testbed)

    def _victim(self, kind: str) -> dict[str, Any]:
        own = {"name": VICTIM, "weight": len(ANTAGONISTS), "cores": max(1, self._cores // PARTS)}
        if kind == "kv":
            keys = KV_WAYS * int(self.settings[CACHE_WAY] or USUAL_WAY_BYTES) // KV_ITEM_BYTES
            return own | {"app": "kv", "load": {"keys": min(keys, KV_MAX_KEYS), "set_percent": 0}}
        if kind == "switch":
            return own | {"app": "vswitch"}
        rules = [{"actions": ["swap", "compress", "output"]}]
        return own | {"app": "vswitch", "options": {"rules": rules}, "load": {"size": 1024}}

    def _neighbours(self, victim: dict[str, Any], beside: str) -> list[dict[str, Any]]:
        if beside == TWIN:
            return [victim | {"name": TWIN}]
        if beside == ALL:
            return [{"app": app, "cores": victim["cores"]} for app in ANTAGONISTS]
        return [{"app": beside, "weight": victim["weight"], "cores": self._cores - victim["cores"]}]

    def _times_us(self, kind: str) -> tuple[int, int]:
        warmup_us, window_us = TIMES_US["simulated" if self.testbed.simulated_card else "real"]
        call_us = sum(self.settings[name] or 0 for name in price_names("deflate"))
        if kind == "compression" and CALLS * call_us > window_us:
            return max(warmup_us, int(CALLS * call_us / 4)), int(CALLS * call_us)
        # The card must first fetch all of kv's keys.
        return warmup_us * (2 if kind == "kv" else 1), window_us

    def task(self, kind: str, beside: str, off: Iterable[str] = ()) -> Task:
        victim, isolation = self._victim(kind), dict.fromkeys(off, False)
        content = {"tenants": [victim, *self._neighbours(victim, beside)], "isolation": isolation}
        labels = {
            "victim": kind,
            "beside": beside,
            "is_isolated": not isolation,
            "hardware_seed": self.seed,
        }
        return tenants_task(parse_tenancy(content), self.testbed, *self._times_us(kind)) | labels

    def tasks(self, kind: str) -> Iterator[Task]:
        yield self.task(kind, TWIN)
        for app, mechanism in ANTAGONISTS.items():
            yield from (self.task(kind, app), self.task(kind, app, [mechanism]))
        if self._cores >= PARTS:
            everything = [*ANTAGONISTS.values(), "pools"]
            yield from (self.task(kind, ALL), self.task(kind, ALL, everything))

    def jobs(self, quick: bool) -> list[Job]:
        """Over software RDMA, only the network would be timed."""
        testbed = self.testbed
        if not testbed.has_soc or self._cores < 2 or (testbed.rdma and testbed.rdma.is_software):
            return []
        reps = 1 if quick or testbed.simulated_card else 3
        groups = [list(self.tasks(kind)) for kind in VICTIMS[: 1 if quick else None]]
        fixed = {"seed": self.seed, "min_reps": reps, "max_reps": reps}
        job = Job(name="interference", program=PROGRAM, groups=groups, **fixed)
        return split_jobs([job], len(groups)) if testbed.simulated_card else [job]


def interference_of(outcomes: Iterable[Outcome]) -> list[Interference]:
    rates: dict[tuple[str, str, bool], list[float]] = defaultdict(list)
    shared_cores = False
    for outcome in (one for one in outcomes if not one.missing):
        task, own = outcome.task, results_of(outcome, VICTIM)
        if why := own.get("failure"):
            raise NictuneError(f"the tenant {task['victim']} failed beside {task['beside']}: {why}")
        rates[task["victim"], task["beside"], task["is_isolated"]].append(own["mops"])
        shared_cores |= task["shared_cores"]
    return [
        interference(
            kind, beside, rates[kind, TWIN, True], own, rates[kind, beside, False], shared_cores
        )
        for (kind, beside, is_isolated), own in list(rates.items())
        if is_isolated and beside != TWIN
    ]
