"""`kv` and a pool at twice their capacity: python scripts/overload_benchmark.py [SECONDS].

Each works for ten minutes by default. Leave the computer idle.
"""

import itertools
import os
import signal
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from nictune.harness.apps.app import OPEN_DEPTH
from nictune.harness.apps.kv import Kv
from nictune.harness.apps.options import Options
from nictune.harness.apps.run import Request, run_app
from nictune.harness.jobs import Task
from nictune.harness.pool.client import ask
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.operations import bring_up, submit
from nictune.harness.scratch import scratch_folder
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import choose_each

APP, KV_PROGRAM = "flow-monitor", "nictune-kv"
PEAK_S, STEP_S, SAMPLE_S, SETTLING_SHARE = 40, 3, 2, 0.1
FIRST_PEAKS, PEAKS, TURN_S, WARMUP_US = 5, 20, 0.1, 500_000
FRESH_POOLS = 10

Processes = Callable[[], list[psutil.Process]]


def resident_mib(processes: Processes) -> float:
    with suppress(psutil.Error):
        return sum(one.memory_info().rss for one in processes()) / 2**20
    return 0


@contextmanager
def in_background(work: Callable[[], None], is_over: threading.Event) -> Iterator[None]:
    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


@contextmanager
def watching_memory(processes: Processes) -> Iterator[None]:
    samples_mib: list[float] = []

    def watch() -> None:
        while not is_over.wait(SAMPLE_S):
            samples_mib.append(resident_mib(processes))

    with in_background(watch, is_over := threading.Event()):
        yield
    running = [one for one in samples_mib if one]
    settled = running[int(SETTLING_SHARE * len(running)) : -1]
    print(f"  memory: {settled[0]:.1f} MiB after the first tenth, and at most {max(settled):.1f}")


class BrieflyWarmedKv(Kv):
    """Its closed loop has as many in flight as the open one, and is timed almost throughout."""

    def task(self, testbed: Testbed) -> Task:
        return {**super().task(testbed), "depth": OPEN_DEPTH, "warmup_us": WARMUP_US}


def run_kv(seconds: float, rate: int | None = None) -> dict[str, Any]:
    app = BrieflyWarmedKv(Options(seconds=seconds, rate=rate))
    found = run_app(app, choose_each("local", None), Request())
    return dict(found["metrics"]) if found else {}


def signal_all(root: psutil.Process, number: int) -> None:
    """A guard fails a program that it sees stopped, so parents stop first and go on last."""
    tree = [root, *root.children(True)]
    for one in tree if number == signal.SIGSTOP else reversed(tree):
        with suppress(psutil.NoSuchProcess):
            one.send_signal(number)


@contextmanager
def taking_turns(roots: list[psutil.Process]) -> Iterator[None]:
    """One tree of processes runs at a time, so each meets the same drift in the CPUs' speed."""

    def alternate() -> None:
        for root in itertools.cycle(roots):
            signal_all(root, signal.SIGCONT)
            if is_over.wait(TURN_S):
                return
            signal_all(root, signal.SIGSTOP)

    try:
        with in_background(alternate, is_over := threading.Event()):
            yield
    finally:
        for root in roots:
            signal_all(root, signal.SIGCONT)


def overload_kv(seconds: float) -> None:
    """Fresh runs give the peak, so that a slowdown with age would not cancel out."""
    print("kv, with the CPUs for half of twice as long")
    seconds *= 2
    # Twice the best rate that it could have in its turns.
    rate = int(1e6 * max(run_kv(STEP_S)["client"]["mops"] for _ in range(FIRST_PEAKS)))
    with ProcessPoolExecutor(1) as ours, ProcessPoolExecutor(1) as other:
        roots = [psutil.Process(one.submit(os.getpid).result()) for one in (ours, other)]
        overloaded, peaks = ours.submit(run_kv, seconds, rate), []
        with (
            taking_turns(roots),
            watching_memory(lambda: [p for p in roots[0].children(True) if p.name() == KV_PROGRAM]),
        ):
            while not overloaded.done():
                peaks.append(other.submit(run_kv, seconds / PEAKS).result()["client"]["mops"])
        found = overloaded.result()
    peak, mops, lost = statistics.mean(peaks), found["client"]["mops"], found["client"]["lost"]
    print(f"  peak: {peak:.3g} Mop/s ({min(peaks):.3g} to {max(peaks):.3g})")
    print(f"  offered: {rate / 1e6:.3g} Mop/s, {rate / 1e6 / peak:.2f} times that")
    print(f"  overloaded: {mops:.3g} Mop/s, {mops / peak:.1%} of the peak")
    print(f"  {lost:.4g} lost, of which the soc dropped {found['soc']['dropped']:.0f}")
    print(f"  answered and lost are {(lost / seconds + 1e6 * mops) / rate:.2%} of those offered")


def force_rate(pool: PoolFolder, gbps: float) -> None:
    """The controller refuses such a target, but the next one follows pool.json. 0 is no limit."""
    controller = psutil.Process(ask(pool, "status")["controller_pid"])
    controller.kill()
    controller.wait()
    state = pool.read()
    state.apps[APP].placed_gbps = gbps
    state.apps[APP].plan += 1
    pool.write(state)
    ask(pool, "status")
    time.sleep(SAMPLE_S)


def app_status(pool: PoolFolder) -> Any:
    return ask(pool, "status")["apps"][0]


def gbps_since(pool: PoolFolder, first: Any, counts: tuple[str, ...] = ("frame_bytes",)) -> float:
    last = app_status(pool)
    bits = 8 * sum(last["counts"][name] - first["counts"][name] for name in counts)
    return float(bits / (last["time_ns"] - first["time_ns"]))


def rates_gbps(pools: list[PoolFolder], seconds: float) -> list[float]:
    firsts = [app_status(pool) for pool in pools]
    time.sleep(seconds)
    return [gbps_since(pool, first) for pool, first in zip(pools, firsts, strict=True)]


def pool_processes(pool: PoolFolder) -> list[psutil.Process]:
    status = ask(pool, "status")
    nodes = [*status["cards"], status["entry"]]
    pids = [pid for node in nodes for pid in (node["pid"], *node["pids"].values())]
    return [psutil.Process(pid) for pid in (status["controller_pid"], *pids)]


@contextmanager
def pool_at_its_peak() -> Iterator[PoolFolder]:
    with scratch_folder() as scratch:
        bring_up(pool := PoolFolder(scratch), None, False)
        try:
            submit(pool, APP, None, 0.01, Options())
            force_rate(pool, 0)
            yield pool
        finally:
            ask(pool, "down")


def overload_pool(pool: PoolFolder, seconds: float) -> None:
    """A pool takes pauses for failures, so fresh ones run beside it and not in turns."""
    print("A pool, with half of the CPUs")
    offered_gbps = 2 * rates_gbps([pool], PEAK_S)[0]
    force_rate(pool, offered_gbps)
    first, pairs = app_status(pool), []
    with watching_memory(lambda: pool_processes(pool)):
        for _ in range(FRESH_POOLS):
            with pool_at_its_peak() as fresh:
                pairs.append(rates_gbps([pool, fresh], seconds / FRESH_POOLS))
    counted_gbps = gbps_since(pool, first, ("frame_bytes", "unsent_bytes"))
    gbps, peak = (statistics.mean(rates) for rates in zip(*pairs, strict=True))
    print(f"  peak: {peak:.3g} Gbit/s")
    print(f"  offered: {offered_gbps:.3g} Gbit/s, {offered_gbps / peak:.2f} times that")
    print(f"  overloaded: {gbps:.3g} Gbit/s, {gbps / peak:.1%} of the peak")
    print("  against each fresh pool:", ", ".join(f"{old / new:.1%}" for old, new in pairs))
    print(f"  carried and unsent are {counted_gbps / offered_gbps:.2%} of the offer")
    print(f"  {app_status(pool)['counts']}")


def main() -> None:
    seconds = float(sys.argv[1]) if sys.argv[1:] else 600
    overload_kv(seconds)
    with pool_at_its_peak() as pool:
        overload_pool(pool, seconds)


if __name__ == "__main__":
    main()
