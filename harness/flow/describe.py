"""A plan for people: what `nictune flow check` prints and draws."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from nictune.harness.errors import InputError, NictuneError
from nictune.harness.flow import caching, parts
from nictune.harness.flow.c_text import STAMP
from nictune.harness.flow.parts import Device, Edge, Policy
from nictune.harness.flow.plan import Plan, Sharing, fixed_bytes, most_bytes, variable_fields

DRAWINGS = (".svg", ".png", ".pdf", ".dot")
FILLS = {Device.NIC: "#e3f0fb", Device.CPU: "#fdf1dc"}


class SegmentView(BaseModel):
    device: Device
    cores: int
    elements: list[str]


class QueueView(BaseModel):
    steering: str
    instances: int
    crosses_pcie: bool
    fields: list[str]
    fixed_bytes: int
    variable_fields: list[str]
    most_bytes: int

    @property
    def size(self) -> str:
        return " + ".join([f"{self.fixed_bytes} B", *self.variable_fields])


class EdgeView(BaseModel):
    source: str
    port: str
    target: str
    queue: QueueView | None


class StateView(BaseModel):
    name: str
    sharing: str
    elements: list[str]


class View(BaseModel):
    segments: list[SegmentView]
    edges: list[EdgeView]
    states: list[StateView]
    policy: Policy


def _shown(name: str) -> str:
    own = {STAMP: "cache's stamp", caching.STATE: "cache"}
    return own.get(name, name.rpartition("__")[2])


def _queue(plan: Plan, edge: Edge) -> QueueView | None:
    if not (channel := plan.channels.get(edge)):
        return None
    program, target, route = plan.graph.program, plan.segment_of(edge.target), channel.route
    steering = f"by {route.by}" if route.by else "back" if target is plan.front else "in turn"
    return QueueView(
        steering=steering if route.instances > 1 else "none",
        instances=route.instances,
        crosses_pcie=target.device != plan.segment_of(edge.source).device,
        fields=[
            _shown(a)
            for a in channel.atoms
            if a.removesuffix(".len") == a or a[:-4] not in channel.atoms
        ],
        fixed_bytes=fixed_bytes(program, channel.atoms),
        variable_fields=[field.name for field in variable_fields(program, channel.atoms)],
        most_bytes=most_bytes(program, channel.atoms),
    )


def _sharing(plan: Plan, name: str) -> str:
    state = plan.graph.program.states[name]
    if plan.sharing[name] == Sharing.PRIVATE:
        return "a copy for each core" if state.per_core else "one core's own"
    return f"parted by {state.by}" if plan.sharing[name] == Sharing.PARTED else "under a lock"


def view_of(plan: Plan) -> View:
    graph = plan.graph
    return View(
        segments=[
            SegmentView(device=one.device, cores=one.cores, elements=list(one.elements))
            for one in plan.segments
        ],
        edges=[
            EdgeView(
                source=edge.source, port=edge.port, target=edge.target, queue=_queue(plan, edge)
            )
            for edge in graph.edges
        ],
        states=[
            StateView(
                name=_shown(name),
                sharing=_sharing(plan, name),
                elements=[node.name for node in graph.users_of(name)],
            )
            for name in plan.sharing
        ],
        policy=plan.design.policy,
    )


def _dot_lines(view: View) -> Iterator[str]:
    """Every name is a C identifier, so none needs escaping."""
    yield "digraph flow {"
    yield '  graph [fontname="sans-serif", newrank=true, nodesep=0.7];'
    yield '  edge [fontname="sans-serif", fontsize=10];'
    yield '  node [fontname="sans-serif", shape=box, style="rounded,filled", fillcolor=white];'
    for number, segment in enumerate(view.segments):
        cores = f"{segment.cores} core{'s' * (segment.cores > 1)}"
        yield f"  subgraph cluster_{number} {{"
        yield f'    label="{segment.device}, {cores}";'
        yield f'    style=filled; fillcolor="{FILLS[segment.device]}";'
        yield from (f'    "{name}";' for name in segment.elements)
        yield "  }"
    for edge in view.edges:
        label = [edge.port] * (edge.port != parts.OUT) + ([edge.queue.size] if edge.queue else [])
        lines = "\\n ".join(label)
        style = f'label=" {lines}"' + ", penwidth=2.5" * bool(edge.queue)
        if edge.source in parts.MARKERS and edge.port == caching.EVICTED:
            style = f'label=" {edge.port}", style=dashed, constraint=false'
        yield f'  "{edge.source}" -> "{edge.target}" [{style}];'
    yield "}"


def drawing(view: View, path: Path) -> bytes:
    """In the format that the path's suffix names."""
    text, suffix = "".join(f"{line}\n" for line in _dot_lines(view)).encode(), path.suffix.lower()
    if suffix not in DRAWINGS:
        raise InputError(f"--draw needs a name that ends in one of {', '.join(DRAWINGS)}")
    if suffix == ".dot":
        return text
    if not shutil.which("dot"):
        raise NictuneError("drawing needs Graphviz; as root, run: apt-get install graphviz")
    done = subprocess.run(["dot", f"-T{suffix[1:]}"], input=text, capture_output=True)
    if done.returncode:
        raise NictuneError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
