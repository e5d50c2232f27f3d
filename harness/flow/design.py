"""A design: where a flow's elements run, how packets are steered there, and the cache's policy."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from nictune.harness.flow import parts
from nictune.harness.flow.graph import Graph, queues_of
from nictune.harness.flow.language import MAX_CORES, Flow, Placing
from nictune.harness.flow.parts import Device, Policy
from nictune.harness.flow.places import FlowError, Place

MAX_SEGMENTS = 15  # NT_FLOW_MAX_SEGMENTS, less that of from_app and to_app
Cores = Annotated[int, Field(ge=1, le=MAX_CORES, strict=True)]
FIXED = (parts.TO_NET, parts.FROM_APP, parts.TO_APP)  # whose segments are no design's choice


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Segment(_Part):
    device: Device
    elements: tuple[str, ...] = Field(min_length=1)
    cores: Cores = 1
    by: str | None = None
    place: Place | None = Field(None, exclude=True)

    def describe(self) -> str:
        names = [name for name in self.elements if name not in parts.MARKERS[1:]]
        shown = " ".join("cache" if name == parts.GET_START else name for name in names)
        return f"{self.device}×{self.cores}{f' by {self.by}' * bool(self.by)} [{shown}]"


class QueueUse(_Part):
    port: str  # as ELEMENT.PORT
    by: str | None = None
    instances: Cores | None = None
    place: Place | None = Field(None, exclude=True)


class Design(_Part):
    segments: tuple[Segment, ...] = Field(min_length=1, max_length=MAX_SEGMENTS)
    queues: tuple[QueueUse, ...] = ()
    policy: Policy = Policy.OFF

    def describe(self) -> str:
        policy = [self.policy.value] * (self.policy != Policy.OFF)
        return ", ".join([*(segment.describe() for segment in self.segments), *policy])

    def cores(self, device: Device) -> int:
        return sum(segment.cores for segment in self.segments if segment.device == device)


def _named(graph: Graph, placings: list[Placing]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, placing in enumerate(placings):
        for name in placing.nodes:
            if name not in graph.nodes:
                raise FlowError(placing.place, f"{name} is in this segment, but is not connected")
            if numbers.setdefault(name, number) != number:
                raise FlowError(placing.place, f"{name} is in a segment already")
    for name in numbers.keys() & FIXED:
        if name != parts.TO_NET or numbers[name] != numbers.get(parts.FROM_NET):
            where = "runs where from_net does" if name == parts.TO_NET else "has a core of its own"
            raise FlowError(placings[numbers[name]].place, f"{name} {where}, so leave it out here")
    return {name: number for name, number in numbers.items() if name not in FIXED}


def _inherit(graph: Graph, numbers: dict[str, int]) -> None:
    """What no segment names goes with what leads to it. A cache stays where its first marker is."""
    for name in (name for name in graph.nodes if name not in numbers and name not in FIXED):
        others = [one for one in parts.MARKERS if one in numbers and name in parts.MARKERS]
        before = {numbers.get(one) for one in others or (e.source for e in graph.into[name])}
        if len(before) != 1 or None in before:
            edges = graph.into[name] or graph.out_of[name]
            raise FlowError(edges[-1].place, f"it is open where {name} runs; list it in a segment")
        numbers[name] = before.pop() or 0


def design_of(flow: Flow, graph: Graph) -> Design:
    """The file's own. With no segment, all runs on one core of the host."""
    free = tuple(name for name in graph.nodes if name not in FIXED)
    placings = flow.record.placings or [Placing(Device.CPU, free, 1, None, flow.record.place)]
    if len(placings) > MAX_SEGMENTS:
        raise FlowError(placings[-1].place, f"a flow has at most {MAX_SEGMENTS} segments")
    if not free:
        raise FlowError(flow.record.place, "this flow has no element")
    numbers = _named(graph, placings)
    _inherit(graph, numbers)
    members = [tuple(name for name in free if numbers[name] == n) for n in range(len(placings))]
    return Design(
        segments=tuple(
            Segment(device=one.device, elements=own, cores=one.cores, by=one.by, place=one.place)
            for one, own in zip(placings, members, strict=True)
        ),
        queues=tuple(
            QueueUse(port=port, by=queue.by, instances=queue.instances, place=queue.place)
            for port, queue in queues_of(flow).items()
        ),
        policy=graph.program.cache.policy if graph.program.cache else Policy.OFF,
    )
