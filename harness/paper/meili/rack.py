"""The paper's rack in simulation: its cards, and what the apps cost on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from nictune.harness.jobs import Job, Outcome, Task
from nictune.harness.launch import Launch, run_jobs
from nictune.harness.paper.claims import load_claims
from nictune.harness.paper.evidence import NotRunError
from nictune.harness.paper.ipipe import probing
from nictune.harness.pool.jobs import rack, rack_task
from nictune.harness.pool.state import CardState, Place, Profile, StageCost
from nictune.harness.scratch import scratch_folder
from nictune.harness.sim.cards import SimulatedCard, changed, load_card
from nictune.harness.sweeps.points import accel_point
from nictune.harness.testbed import Testbed

BLUEFIELD2, PENSANDO, PROGRAM = "bluefield2", "pensando", "pipelines"
FRAME_BYTES, LINK_GBPS, MOST_CORES = 1500, 100, 16
# What the other delays of a hop leave of the input `hop`.
WIRE_NS = 1950
# As little as sending. At the card's own figure, no orchestrator carries the input `llb-rate`.
RECEIVE_NS = 80

# By kind: how many, their cores and their engines (section 8).
KINDS = {
    "BlueField-2": (8, 8, ("regex", "deflate")),
    "BlueField-1": (4, 16, ()),
    "Pensando": (4, 16, ("aes_gcm", "deflate")),
}
FIRST_PENSANDO = 12

# By the paper's abbreviation: the app, and its stages with their engines.
APPS: Mapping[str, tuple[str, Mapping[str, str | None]]] = {
    "ID": ("intrusion-detection", {"screen": None, "match": "regex", "track": None}),
    "ICG": ("ipcomp-gateway", {"choose": None, "compress": "deflate"}),
    "ISG": ("ipsec-gateway", {"screen": None, "match": "regex", "seal": "aes_gcm"}),
    "FW": ("firewall", {"parse": None, "classify": None}),
    "FM": ("flow-monitor", {"parse": None, "count": None}),
    "LLB": ("load-balancer", {"balance": None}),
    "TUR": ("usage-reporting", {"parse": None, "account": None}),
    "DDoS": ("ddos-defence", {"parse": None, "limit": None}),
    "PI": ("packet-inspection", {"parse": None, "match": "regex", "seal": "aes_gcm"}),
}
PIPELINES = 7  # that a BlueField-2 has cores for
ID_CARDS, ID_INSTANCES = 3, 6
# The inputs that set the apps' speed.
RATES = {"ID": "id-rate", "FW": "fw-rate", "FM": "fw-rate", "LLB": "llb-rate"}
CALIBRATIONS = 2
# The firewall's time is calibrated anyway, and no source of the load is a flood.
PARAMETERS = {"generated_rules": 16, "limit_per_s": 10**9}

Places = Sequence[Sequence[Place]]


def set_up(card: SimulatedCard) -> SimulatedCard:
    """One card that has what any kind has. Each is given only its own cores and engines."""
    prefix = "accelerators.aes_gcm."
    aes = {n: p.value for n, p in load_card(PENSANDO).parameters.items() if n.startswith(prefix)}
    own = {"network.gbps": LINK_GBPS, "network.latency_ns": WIRE_NS, "soc.cores": MOST_CORES}
    own |= {"soc.receive_ns": RECEIVE_NS, "clients.count": 5, "clients.gbps": LINK_GBPS}
    return changed(card, card.name, aes | own)


def arrange(testbed: Testbed) -> Testbed:
    whole = rack(testbed, sum(count for count, _, _ in KINDS.values()), len(testbed.clients))
    return replace(whole, members=[testbed.member("host"), *whole.members])


def app_task(
    app: str, plans: Sequence[Task], extra_ns: Sequence[float] = (), **more: object
) -> Task:
    return {
        "app": APPS[app][0],
        "plans": list(plans),
        "extra_ns": list(extra_ns),
        **PARAMETERS,
        **more,
    }


def task_of(
    apps: Sequence[Task], warmup_us: int = 300, window_us: int = 700, **more: object
) -> Task:
    """With only as many cards and cores as its plans reach."""
    places = [p for app in apps for plan in app["plans"] for stage in plan["stages"] for p in stage]
    cards, cores = (1 + max(place[axis] for place in places) for axis in (0, 1))
    return rack_task(cards, cores, apps, warmup_us=warmup_us, window_us=window_us, **more)


def whole_pipelines(app: str, places: Sequence[Place]) -> Places:
    """Each has all its stages on one core, but for any that needs a Pensando."""
    apart = [(FIRST_PENSANDO, number + 1) for number in range(len(places))]
    return [apart if engine == "aes_gcm" else places for engine in APPS[app][1].values()]


def instances(app: str, firsts: Sequence[Place]) -> Places:
    """Each has a core for every stage, from its first on."""
    return [[(card, core + stage) for card, core in firsts] for stage in range(len(APPS[app][1]))]


def input_places(app: str) -> Places:
    """The deployment whose rate the paper states."""
    if app != "ID":
        return whole_pipelines(app, [(0, core + 1) for core in range(PIPELINES)])
    return instances(app, [(n % ID_CARDS, 1 + 3 * (n // ID_CARDS)) for n in range(ID_INSTANCES)])


def _ns_each(outcome: Outcome, name: str) -> float:
    own = outcome.metrics["soc"]
    return 1e3 * own[f"{name}_busy_us"] / own[f"{name}_packets"]


@dataclass(frozen=True)
class Rack:
    testbed: Testbed

    def _run(self, program: str, tasks: Sequence[Task]) -> list[Outcome]:
        job = Job(name="profile", program=program, seed=1, groups=[[task] for task in tasks])
        with scratch_folder() as scratch:
            run_jobs(launch := Launch(self.testbed, [job], scratch), lambda _: None)
            return list(launch.journal(job).outcomes(job))

    @cached_property
    def cards(self) -> list[CardState]:
        """The engines' rates come from the probe."""
        ops = ("regex", "deflate", "aes_gcm")
        shape = {"size": FRAME_BYTES, "batch": 32, "depth": 128}
        points = (accel_point(self.testbed, "accel", op, "device", **shape) for op in ops)
        outcomes = self._run("probe", [probing.task(self.testbed, point) for point in points])
        if missing := next((one.missing for one in outcomes if one.missing), None):
            raise NotRunError(f"the card lacks an engine of the paper's: {missing}")
        gbps = {op: probing.metrics(one)["gbps"] for op, one in zip(ops, outcomes, strict=True)}
        return [
            CardState(name=kind, cores=cores, gbps=LINK_GBPS, engines={op: gbps[op] for op in own})
            for kind, (count, cores, own) in KINDS.items()
            for _ in range(count)
        ]

    @cached_property
    def _own_profiles(self) -> dict[str, Profile]:
        plans = {app: [{"stages": instances(app, [(0, 1)])}] for app in APPS}
        tasks = [task_of([app_task(app, own)]) for app, own in plans.items()]
        outcomes = dict(zip(APPS, self._run(PROGRAM, tasks), strict=True))
        # An orchestrator is at its best when it is the busiest.
        orchestrator_ns = min(_ns_each(one, "orchestrator") for one in outcomes.values())
        return {
            app: Profile(
                source="simulated",
                size=FRAME_BYTES,
                stages=[
                    StageCost(name=n, engine=e, ns=_ns_each(one, n))
                    for n, e in APPS[app][1].items()
                ],
                orchestrator_ns=orchestrator_ns,
                entry_ns=1e-3,
            )
            for app, one in outcomes.items()
        }

    def _slowed(self, app: str, factor: float) -> list[float]:
        return [
            0 if s.engine else s.ns * max(factor - 1, 0) for s in self._own_profiles[app].stages
        ]

    @cached_property
    def extra_ns(self) -> dict[str, list[float]]:
        """By stage. Those without an engine take longer by one factor, to give the paper's rate."""
        wanted = {app: load_claims()[f"meili.{name}"].figures[0] for app, name in RATES.items()}
        factors = {}
        for app, gbps in wanted.items():
            plain_ns = [s.ns for s in self._own_profiles[app].stages if not s.engine]
            count, ns = (ID_INSTANCES, max(plain_ns)) if app == "ID" else (PIPELINES, sum(plain_ns))
            factors[app] = count * 8 * FRAME_BYTES / gbps / ns
        for _ in range(CALIBRATIONS):
            tasks = [self._input_task(app, self._slowed(app, one)) for app, one in factors.items()]
            for app, outcome in zip(wanted, self._run(PROGRAM, tasks), strict=True):
                factors[app] *= outcome.metrics["client"]["gbps"] / wanted[app]
        return {app: self._slowed(app, factors.get(app, 1)) for app in APPS}

    @staticmethod
    def _input_task(app: str, extra_ns: Sequence[float]) -> Task:
        return task_of([app_task(app, [{"stages": input_places(app)}], extra_ns)], 800, 1500)

    def input_task(self, app: str) -> Task:
        return self._input_task(app, self.extra_ns[app])

    def profile(self, app: str) -> Profile:
        own = self._own_profiles[app]
        pairs = zip(own.stages, self.extra_ns[app], strict=True)
        stages = [stage.model_copy(update={"ns": stage.ns + ns}) for stage, ns in pairs]
        return own.model_copy(update={"stages": stages})

    def app(self, app: str, places: Places, gbps: float = 0, **more: object) -> Task:
        return app_task(app, [{"stages": places, "gbps": gbps}], self.extra_ns[app], **more)
