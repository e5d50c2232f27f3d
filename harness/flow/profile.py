"""What the profiling runs have measured, and from that the demand of any design."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nictune.harness.flow import caching, parts
from nictune.harness.flow.design import Segment
from nictune.harness.flow.glue import profiled_edges
from nictune.harness.flow.parts import Device, Edge, Policy
from nictune.harness.flow.plan import Plan, fixed_bytes, variable_fields
from nictune.harness.jobs import Task
from nictune.models import flows

SIDES = {Device.NIC: flows.NIC, Device.CPU: flows.CPU}
FRAME_HEADER_BYTES = 46  # NT_REQUEST_HEADER_BYTES
MESSAGE_HEADER_BYTES = 27  # struct nt_message, and the route

Metrics = Mapping[str, Mapping[str, float]]  # by role


class Run:
    """One profiled design's metrics (runtime/flow/profile.c), for each request."""

    def __init__(self, plan: Plan, metrics: Metrics):
        self.plan, self.metrics = plan, metrics
        self.numbers = {pair: number for number, pair in enumerate(profiled_edges(plan.graph))}
        self.requests = self._count("packets", parts.FROM_NET, parts.OUT) or 1

    def _count(self, kind: str, name: str, port: str, second: int = 0) -> float:
        own = self.metrics[SIDES[self.plan.segment_of(name).device]]
        return own.get(f"{kind}.{self.numbers[name, port]}.{second}", 0)

    def _total(self, kind: str, name: str) -> float:
        return sum(
            self._count(kind, name, port) for port in ("", *self.plan.graph.nodes[name].outputs)
        )

    def visits(self, name: str) -> float:
        return self._total("packets", name) / self.requests

    def each_us(self, name: str) -> float:
        return self._total("ns", name) / 1e3 / max(1, self._total("packets", name))

    def share(self, edge: Edge) -> float:
        if edge.port == caching.EVICTED and edge.source in parts.MARKERS:
            # Both markers' evictions take the same way.
            return self.metrics[flows.NIC]["cache_evictions"] / self.requests / 2
        return self._count("packets", edge.source, edge.port) / self.requests

    def mean_bytes(self, edge: Edge, field: str) -> float:
        port = edge.port if (edge.source, edge.port) in self.numbers else parts.OUT
        number = list(self.plan.graph.program.fields).index(field)
        return self._count("bytes", edge.source, port, number) / max(
            1, self._count("packets", edge.source, port)
        )

    def busiest_share(self, name: str, by: str, instances: int) -> float:
        """Among the packets that come to that node's device in this run."""
        own = self.metrics[SIDES[self.plan.segment_of(name).device]]
        number = list(self.plan.graph.program.fields).index(by)
        whole = own.get(f"busiest.{number}.1")
        return own[f"busiest.{number}.{instances}"] / whole if whole else 1 / instances

    def queueing_us(self, side: str) -> float:
        return (
            self.metrics[side]["queueing_ns"] / 1e3 / max(1, self.metrics[side]["packets_queued"])
        )

    def forwarding_us(self, side: str) -> float:
        """What the elements leave of the core's time."""
        own = self.metrics[side]
        named = sum(value for name, value in own.items() if name.startswith("ns."))
        return max(0, own["busy_us"] - named / 1e3) / self.requests


@dataclass(frozen=True)
class Profile:
    on: Mapping[Device, Run]  # with all elements there
    queued: Mapping[Device, Run]  # likewise, behind a queue
    under: Mapping[Policy, Run]
    lock_us: Mapping[Device, float]

    @classmethod
    def of(cls, runs: Sequence[Run], paths: flows.Paths) -> "Profile":
        plain = [run for run in runs if run.plan.design.policy == Policy.OFF]
        under = {run.plan.design.policy: run for run in reversed(runs)}
        on, queued = (
            {run.plan.segments[0].device: run for run in plain if len(run.plan.segments) == count}
            for count in (1, 2)
        )
        return cls(on, queued, under, {device: paths.lock_us(SIDES[device]) for device in on})

    def work_us(self, plan: Plan, name: str) -> float:
        run, device = self.under[plan.design.policy], plan.segment_of(name).device
        if name == parts.FROM_NET:
            return self.on[device].forwarding_us(SIDES[device])
        return run.visits(name) * (run if name in parts.MARKERS else self.on[device]).each_us(name)

    def queueing_us(self, device: Device) -> float:
        return self.queued[device].queueing_us(SIDES[device])

    def _stage(self, plan: Plan, number: int, gates: int) -> flows.Stage:
        run, segment = self.under[plan.design.policy], plan.segments[number]
        sent = sum(run.share(edge) for edge in plan.channels if edge.source in segment.elements)
        work_us = sum(self.work_us(plan, name) for name in segment.elements)
        work_us += sent * self.queueing_us(segment.device) + self._locking_us(plan, segment)
        busiest = 1 / (gates if segment is plan.front else segment.cores)
        keyed = [n for n in segment.elements if plan.graph.nodes[n].effects.states]
        if segment.by and keyed:
            busiest = run.busiest_share(keyed[0], segment.by, segment.cores)
        name = "the cache" if segment.elements[0] in parts.MARKERS else segment.elements[0]
        return flows.Stage(name, SIDES[segment.device], work_us, busiest)

    def _locking_us(self, plan: Plan, segment: Segment) -> float:
        names = filter(plan.is_locking, segment.elements)
        return sum(map(self.under[plan.design.policy].visits, names)) * self.lock_us[segment.device]

    def _locks_us(self, plan: Plan) -> list[float]:
        """A lock that is kept lasts for the rest of the segment, and the packet's way out of it."""
        run, held_us = self.under[plan.design.policy], defaultdict[int, float](float)
        for lock, segment in zip(plan.locks(), plan.segments, strict=True):
            names = {name for name in segment.elements if plan.is_locking(name)}
            kept = [name for name in names if not plan.may_unlock_after(name)]
            within = names.union(
                *(plan.graph.after(n, lambda e: e not in plan.channels) for n in kept)
            )
            held_us[lock] += self._locking_us(plan, segment)
            held_us[lock] += sum(map(run.visits, kept)) * self.queueing_us(segment.device)
            held_us[lock] += sum(self.work_us(plan, name) for name in within)
        return list(held_us.values())

    def _crossings(self, plan: Plan) -> tuple[float, float]:
        """How many messages, and their mean length."""
        run, program = self.under[plan.design.policy], plan.graph.program
        count = total_bytes = 0.0
        for edge, channel in plan.channels.items():
            if plan.segment_of(edge.source).device != plan.segment_of(edge.target).device:
                lengths = (
                    run.mean_bytes(edge, f.name) for f in variable_fields(program, channel.atoms)
                )
                count += run.share(edge)
                total_bytes += run.share(edge) * (
                    fixed_bytes(program, channel.atoms) + sum(lengths)
                )
        return count, MESSAGE_HEADER_BYTES + total_bytes / (count or 1)

    def _frame_bytes(self) -> float:
        run = self.on[Device.CPU]
        (first,), last = (
            run.plan.graph.out_of[parts.FROM_NET],
            run.plan.graph.into.get(parts.TO_NET, []),
        )
        answer_bytes = sum(run.share(edge) * run.mean_bytes(edge, "answer") for edge in last)
        return FRAME_HEADER_BYTES + max(run.mean_bytes(first, "request"), answer_bytes)

    def demand(self, plan: Plan, task: Task) -> flows.Demand:
        assert plan.front
        crossings, message_bytes = self._crossings(plan)
        return flows.Demand(
            front=SIDES[plan.front.device],
            stages=[self._stage(plan, n, task["queues"]) for n in range(len(plan.segments))],
            locks_us=self._locks_us(plan),
            workers={SIDES[d]: task[f"{SIDES[d]}_threads"] for d in Device if plan.cores(d)},
            in_flight=task["depth"] * task["queues"],
            frame_bytes=self._frame_bytes(),
            crossings=crossings,
            message_bytes=message_bytes,
            queueing_us={SIDES[device]: self.queueing_us(device) for device in self.on},
            gates=task["queues"],
        )
