"""`kv` and a pool at twice their capacity: python scripts/overload_benchmark.py [SECONDS].

Each takes ten minutes by default. Leave the computer idle.
"""

import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from nictune.harness.apps.catalog import make_app
from nictune.harness.apps.options import Options
from nictune.harness.apps.run import Request, run_app
from nictune.harness.pool.client import ask
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.operations import bring_up, submit
from nictune.harness.scratch import scratch_folder
from nictune.harness.testbeds.choice import choose_each
from nictune.models.stats import paired_ratio

APP = "flow-monitor"
PEAK_S, STEP_S, SAMPLE_S, SETTLING_SHARE = 40, 3, 2, 0.1
PAIRS = 8

Processes = Callable[[], list[psutil.Process]]


def resident_mib(processes: Processes) -> float:
    with suppress(psutil.Error):
        return sum(one.memory_info().rss for one in processes()) / 2**20
    return 0


@contextmanager
def watching_memory(processes: Processes) -> Iterator[None]:
    samples_mib: list[float] = []

    def watch() -> None:
        while not is_over.wait(SAMPLE_S):
            samples_mib.append(resident_mib(processes))

    is_over, thread = threading.Event(), threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
    running = [one for one in samples_mib if one]
    settled = running[int(SETTLING_SHARE * len(running)) : -1]
    print(f"  memory: {settled[0]:.1f} MiB after the first tenth, and at most {max(settled):.1f}")


def compare(peaks: list[float], overloaded: float, unit: str) -> None:
    peak = statistics.mean(peaks)
    print(f"  peak before and after: {peaks[0]:.3g} and {peaks[1]:.3g} {unit}")
    print(f"  overloaded: {overloaded:.3g} {unit}, {overloaded / peak:.1%} of their mean")


def run_kv(**options: Any) -> dict[str, Any]:
    found = run_app(make_app("kv", Options(**options)), choose_each("local", None), Request())
    return dict(found["metrics"]) if found else {}


def saturating_rate() -> int:
    """The first that it cannot keep up with. The closed loop has too few in flight to find that."""
    rate = int(1e6 * run_kv(seconds=STEP_S)["client"]["mops"])
    while 1e6 * run_kv(seconds=STEP_S, rate=rate)["client"]["mops"] > 0.95 * rate:
        rate = int(1.25 * rate)
    return rate


def overload_kv(seconds: float) -> None:
    print("kv")
    enough = saturating_rate()
    peaks = [run_kv(seconds=PEAK_S, rate=enough)["client"]["mops"]]
    rate = int(2e6 * peaks[0])
    with watching_memory(
        lambda: [one for one in psutil.Process().children(True) if one.name() == "nictune-kv"]
    ):
        found = run_kv(seconds=seconds, rate=rate)
    peaks.append(run_kv(seconds=PEAK_S, rate=enough)["client"]["mops"])
    compare(peaks, found["client"]["mops"], "Mop/s")
    print(f"  offered: {enough / 1e6:.3g} Mop/s for the peaks, and {rate / 1e6:.3g} between")
    lost, answered = found["client"]["lost"], 1e6 * found["client"]["mops"] * seconds
    print(f"  {lost:.4g} lost, of which the soc dropped {found['soc']['dropped']:.0f}")
    print(f"  answered and lost are {(lost + answered) / (rate * seconds):.2%} of those offered")
    compare_in_pairs(enough, rate)


def compare_in_pairs(enough: int, rate: int) -> None:
    """Unlike the long run, these do not depend on how the computer's speed drifts."""
    mops: dict[int, list[float]] = {rate: [], enough: []}
    for pair in range(PAIRS):
        for offered in [*mops][:: (-1) ** pair]:
            mops[offered].append(run_kv(seconds=STEP_S, rate=offered)["client"]["mops"])
    ratio = paired_ratio(mops[rate], mops[enough], 0.95)
    print(f"  in {PAIRS} short pairs: {ratio.value:.1%} ({ratio.low:.1%} to {ratio.high:.1%})")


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


def rates_gbps(pool: PoolFolder, seconds: float) -> dict[str, float]:
    first = ask(pool, "status")["apps"][0]
    time.sleep(seconds)
    last = ask(pool, "status")["apps"][0]
    return {
        name: 8
        * (last["counts"][name] - first["counts"][name])
        / (last["time_ns"] - first["time_ns"])
        for name in ("frame_bytes", "unsent_bytes")
    }


def pool_processes(pool: PoolFolder) -> list[psutil.Process]:
    status = ask(pool, "status")
    nodes = [*status["cards"], status["entry"]]
    pids = [pid for node in nodes for pid in (node["pid"], *node["pids"].values())]
    return [psutil.Process(pid) for pid in (status["controller_pid"], *pids)]


def overload_pool(pool: PoolFolder, seconds: float) -> None:
    print("A pool")
    submit(pool, APP, None, 0.01, Options())
    force_rate(pool, 0)
    peaks = [rates_gbps(pool, PEAK_S)["frame_bytes"]]
    force_rate(pool, 2 * peaks[0])
    with watching_memory(lambda: pool_processes(pool)):
        found = rates_gbps(pool, seconds)
    force_rate(pool, 0)
    compare([*peaks, rates_gbps(pool, PEAK_S)["frame_bytes"]], found["frame_bytes"], "Gbit/s")
    print(f"  carried and unsent are {sum(found.values()) / (2 * peaks[0]):.2%} of the offer")
    print(f"  {ask(pool, 'status')['apps'][0]['counts']}")


def main() -> None:
    seconds = float(sys.argv[1]) if sys.argv[1:] else 600
    overload_kv(seconds)
    with scratch_folder() as scratch:
        bring_up(pool := PoolFolder(scratch), None, False)
        try:
            overload_pool(pool, seconds)
        finally:
            ask(pool, "down")


if __name__ == "__main__":
    main()
