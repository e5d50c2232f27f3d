"""The figures of docs/performance.md that have no peer. Leave the computer idle."""

import json
import resource
import subprocess
from collections.abc import Callable
from functools import partial

from pool_benchmark import metrics_of, placing_s, report

from nictune.harness.bench.catalog import open_rig
from nictune.harness.bench.messages import ring_mops
from nictune.harness.bench.packets import Frames, Link
from nictune.harness.bench.rig import Rig
from nictune.harness.jobs import Job, Journal, Task
from nictune.harness.pool.jobs import rack, rack_task
from nictune.harness.sim.cards import load_card
from nictune.harness.sim.run import simulation_command
from nictune.harness.sweeps.points import accel_point, echo_point, rdma_point, timed
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.local import local_testbed
from nictune.harness.testbeds.simulated import simulated_testbed
from nictune.harness.workloads import KV_PEAK

REPEATS = 5
CARD = simulated_testbed(load_card("bluefield2"))


def loop_ns(rig: Rig, batch: int) -> float:
    point = accel_point(local_testbed(), "loop", "null", "core", size=1, batch=batch, depth=batch)
    return 1e3 / rig.mops(rig.node("probe", timed(point, rig.window_us), [rig.subject_cpu], "soc"))


def children_cpu_s() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def simulate(rig: Rig, testbed: Testbed, program: str, task: Task) -> tuple[int, float, Task]:
    """Its events, the whole process's CPU time, and the client's metrics."""
    job = Job(name="simulation", program=program, seed=1, groups=[[task]])
    (journal := rig.folder / "simulation.jsonl").unlink(missing_ok=True)
    programs = {program: rig.programs / f"nictune-{program}"}
    path, conf, *rest = simulation_command(programs, testbed, job, journal, rig.folder)
    conf, before_s = json.dumps(json.loads(conf) | {"counts_events": True}), children_cpu_s()
    events = int(subprocess.check_output([path, conf, *rest]))
    (outcome,) = Journal.read(rig.folder, job).outcomes(job)
    return events, children_cpu_s() - before_s, outcome.metrics["client"]


def on_cards(count: int) -> tuple[Testbed, str, Task]:
    """The flow monitor, with each stage on every card."""
    stages = [[[card, core] for card in range(count)] for core in (1, 2)]
    app = {"app": "flow-monitor", "plans": [{"stages": stages, "gbps": count}], "flows": 1000}
    return rack(CARD, count), "pipelines", rack_task(count, 3, [app], size=128, window_us=200_000)


def events_per_us(rig: Rig, testbed: Testbed, program: str, task: Task) -> float:
    events, cpu_s, _ = simulate(rig, testbed, program, task)
    return events / cpu_s / 1e6


def simulations() -> dict[str, tuple[Testbed, str, Task]]:
    reads = rdma_point(CARD, "rdma", "client-host", "read", 64, depth=64)
    echoes = echo_point(CARD, "echo", "client-soc", size=64, depth=64, batch=1)
    return {
        "RDMA reads": (CARD, "probe", timed(reads, 500_000)),
        "echoes": (CARD, "probe", timed(echoes, 1_000_000)),
        "kv": (CARD, "kv", KV_PEAK.task(CARD, 1_000_000)),
        "a pool": on_cards(3),
    }


def request_ns(rig: Rig, keys: int) -> float:
    side = Link(rig, Frames.REQUESTS, {**KV_PEAK.parameters, "keys": keys}).side("kv")
    return 1e3 / next(iter(side.values()))()


def simulated_packet_ns(rig: Rig, cards: int) -> float:
    _, cpu_s, counts = simulate(rig, *on_cards(cards))
    return float(1e9 * cpu_s / counts["frames"])


def growth(rig: Rig) -> dict[str, tuple[int, Callable[[int], float]]]:
    """Each has its usual number, and what one unit of the job then costs in nanoseconds."""
    return {
        "A message among {} actors": (25, lambda n: 1e3 / ring_mops(rig, 1, n)),
        "A request among {} keys": (16384, partial(request_ns, rig)),
        "A packet among {} flows": (
            128,
            lambda n: 1e3 / metrics_of("flow-monitor", n)["client"]["mops"],
        ),
        "A simulated packet on {} cards": (2, partial(simulated_packet_ns, rig)),
        "Placing an app on {} cards": (100, lambda n: 1e9 * placing_s(1, n) / (n // 5)),
    }


def repeat(what: str, measure: Callable[[], float], unit: str) -> None:
    report(what, [measure() for _ in range(REPEATS)], unit)


def main() -> None:
    with open_rig(False) as rig:
        for batch in (1, 8, 32):
            repeat(f"A sample in batches of {batch}", partial(loop_ns, rig, batch), "ns")
        for what, own in simulations().items():
            repeat(
                f"Simulating {what}", partial(events_per_us, rig, *own), "million events a second"
            )
        for what, (usual, cost_ns) in growth(rig).items():
            for count in (usual, 10 * usual):
                repeat(what.format(count), partial(cost_ns, count), "ns")


if __name__ == "__main__":
    main()
