"""Compiles flows from text, and replays requests through their designs on a simulated card."""

import struct
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path

from simulations import card_testbed

from nictune.harness.apps.flow import FlowApp, Generated
from nictune.harness.apps.options import Options
from nictune.harness.apps.run import run_jobs_of
from nictune.harness.flow.compiler import compile_file
from nictune.harness.flow.parts import Load
from nictune.harness.flow.places import Code
from nictune.harness.jobs import OWN_PROGRAM, Job
from nictune.harness.paths import ROOT

EXAMPLES = ROOT / "examples" / "flows"
REPLAY = Path(__file__).with_name("flow") / "replay.c"
HEAD = "from nictune.flow import CPU, NIC, Bytes, Flow, Queue\n"


def compile_text(folder, text, name="app.py"):
    (folder / name).write_text(HEAD + textwrap.dedent(text))
    return compile_file(folder / name)


def replaying(graph):
    """With replay.c as its load."""
    program = graph.program
    prelude = replace(program.prelude, text=f'#include "{REPLAY}"' + "\n" + program.prelude.text)
    load = Load(bodies={"prepare": Code(f"return replay(run, queues, {program.udp_port});")})
    return replace(graph, program=replace(program, prelude=prelude, load=load))


def _answers(path):
    content, found = path.read_bytes(), []
    while content:
        (length,) = struct.unpack_from("<H", content)
        found.append(content[2 : 2 + length])
        content = content[2 + length :]
    return found


def replay(path, graph, plans, requests, testbed=None, **task):
    """For each plan, its answers in the order of the requests, and its metrics.

    A request is its bytes, a key below 256, and whether it writes. Those of one key leave in their
    order on one queue. A plan that keeps that order gets them at once, and any other only when no
    conflicting one is under way.
    """
    testbed = testbed or card_testbed("stingray")
    plans = [replace(plan, graph=replaying(plan.graph)) for plan in plans]
    generated = Generated.of(path, replaying(graph), plans)
    with tempfile.TemporaryDirectory(prefix="nictune-test-") as scratch:
        script = Path(scratch, "requests")
        script.write_bytes(b"".join(struct.pack("<HBB", len(r), k, w) + r for r, k, w in requests))
        apps = [FlowApp(path, graph, plan, Options()) for plan in plans]
        own = [
            {"design": n, "answers": f"{scratch}/{n}", "waits": not keeps_order(plan)}
            for n, plan in enumerate(plans)
        ]
        groups = [
            [app.task(testbed) | {"requests": str(script)} | more | task]
            for app, more in zip(apps, own, strict=True)
        ]
        apps[0].carry(generated, is_here=True)
        job = Job(name="replay", program=OWN_PROGRAM, seed=1, groups=groups)
        outcomes = run_jobs_of(apps[0], testbed, [job], None, "Replaying")
        return [(_answers(Path(one.task["answers"])), one.metrics) for one in outcomes]


def keeps_order(plan):
    """Whether the packets of one key take one way to all that is stateful."""
    graph = plan.graph
    stateful = {n for n, node in graph.nodes.items() if node.effects.states}
    entries = [e for e in plan.channels if stateful & ({e.target} | graph.after(e.target))]
    routes = [plan.channels[edge].route for edge in entries]
    is_steered = (
        route.by or route.instances == 1 or plan.segment_of(edge.target) is plan.front
        for edge, route in zip(entries, routes, strict=True)
    )
    return all(is_steered)
