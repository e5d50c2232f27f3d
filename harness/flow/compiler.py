"""From a user's file to a checked graph and a plan."""

from dataclasses import dataclass
from pathlib import Path

from nictune.harness.files import read_document
from nictune.harness.flow.caching import check_cache
from nictune.harness.flow.design import Design, design_of
from nictune.harness.flow.examine import examine
from nictune.harness.flow.graph import Graph, wire
from nictune.harness.flow.language import Flow
from nictune.harness.flow.liveness import check_loans, check_reads
from nictune.harness.flow.loader import load_flow
from nictune.harness.flow.places import FlowError, Place
from nictune.harness.flow.plan import Plan, check_key, make_plan


@dataclass(frozen=True)
class Compiled:
    path: Path
    graph: Graph
    plan: Plan


def check_flow(flow: Flow, path: Path) -> Graph:
    """All that holds whatever the design."""
    graph = examine(wire(flow), path)
    program = graph.program
    for state in program.states.values():
        if state.by:
            check_key(program, state.by, state.place)
    check_reads(graph)
    check_loans(graph)
    if cache := program.cache:
        check_key(program, cache.key, cache.place)
        for name in (name for name in cache.value if name not in program.fields):
            raise FlowError(cache.place, f"there is no field {name}")
        check_cache(graph, cache)
    return graph


def compile_file(path: Path, design: Path | None = None) -> Compiled:
    """Under its own design, or the one in that file."""
    flow = load_flow(path)
    graph = check_flow(flow, path)
    if design:
        plan = make_plan(graph, read_document(design, Design), Place(str(design), 1))
    else:
        plan = make_plan(graph, design_of(flow, graph))
    return Compiled(path, graph, plan)
