"""The generated key-value store against `kv`, in pairs: flow_benchmark.py [TESTBED [PAIRS]]

Both have one core on each side, a write-through cache of the same size on the card, and the same
load generator, with the flow's workload.
"""

import sys

from nictune.harness import workloads
from nictune.harness.apps.flow import FlowApp
from nictune.harness.apps.options import Options
from nictune.harness.apps.run import Request, cards_for, run_jobs_of
from nictune.harness.errors import exit_on_error
from nictune.harness.flow.compiler import compile_file
from nictune.harness.flow.parts import Device, Policy
from nictune.harness.flow.space import Room, legal_plans
from nictune.harness.jobs import Job
from nictune.harness.locks import exclusive
from nictune.harness.paths import ROOT
from nictune.harness.testbeds.choice import choose
from nictune.models.verification import Pairs, verify

FLOW = ROOT / "examples" / "flows" / "kv_write_through.py"
WINDOW_US = 1_000_000


def _app() -> FlowApp:
    """Of the designs like `kv`'s, the one with the least on the host."""
    graph, one_each = compile_file(FLOW).graph, dict.fromkeys(Device, 1)
    plans = legal_plans(graph, Room(one_each, one_each))
    alike = (p for p in plans if p.design.policy == Policy.WRITE_THROUGH and len(p.segments) == 2)
    plan = min(alike, key=lambda one: len(one.segments[1].elements))
    return FlowApp(FLOW, graph, plan, Options(), one_each)


def main(name: str = "local", pairs: str = "10") -> None:
    app = _app()
    program = app.graph.program
    assert program.cache
    with cards_for(app, [choose(name)], Request()) as (testbed,):
        hot_kib = program.cache.entries * (program.cache.entry_bytes + 4) // 1024
        window_us = workloads.window_on(testbed, WINDOW_US)
        task = workloads.KV_PEAK.task(testbed, window_us, **program.task, hot_kib=hot_kib)
        tasks = {"kv": task, app.name: app.task(testbed) | task}
        jobs = [
            Job(name=f"{own}-{pair}", program=own, seed=pair, groups=[[tasks[own]]])
            for pair in range(int(pairs))
            for own in sorted(tasks, reverse=bool(pair % 2))
        ]
        with exclusive(testbed):
            outcomes = run_jobs_of(app, testbed, jobs, None, "Running the pairs")
    rates = {
        own: [
            o.metrics["client"]["mops"]
            for j, o in zip(jobs, outcomes, strict=True)
            if j.program == own
        ]
        for own in tasks
    }
    measured = Pairs("kv", "flow", "mops", rates["kv"], rates[app.name], task["shared_cores"])
    (check,) = verify(testbed.source, {}, [measured]).checks
    print(f"{app.plan.design.describe()} [{testbed.source}]")
    print(f"kv: {check.default:.3f} Mop/s; the flow: {check.tuned:.3f} Mop/s")
    print(f"ratio: {check.ratio:.3f} ({check.low:.3f} to {check.high:.3f})")


if __name__ == "__main__":
    with exit_on_error():
        main(*sys.argv[1:])
