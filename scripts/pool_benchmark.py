"""The figures of docs/pool.md: python scripts/pool_benchmark.py. Leave the computer idle."""

import os
import random
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from nictune.harness.apps.catalog import make_app
from nictune.harness.apps.options import Options
from nictune.harness.apps.run import Request, run_app
from nictune.harness.errors import InputError
from nictune.harness.pool.client import ask
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.operations import bring_up, submit
from nictune.harness.pool.rates import MAX_GBPS, format_gbps, parse_gbps
from nictune.harness.scratch import scratch_folder
from nictune.harness.testbeds.choice import choose_each
from nictune.models.pool.heuristic import by_locality
from nictune.models.pool.problem import Card, Pipeline, Problem, Stage
from nictune.models.pool.sizing import demand_for

APP, REPEATS = "flow-monitor", 10
WATCH_S, SPAN_S, MET = 1.2, 0.1, 0.95


def report(what: str, values: Sequence[float], unit: str) -> None:
    median = statistics.median(values)
    print(f"{what}: {median:.3g} {unit} ({min(values):.3g} to {max(values):.3g})", flush=True)


def ms_until_met(pool: PoolFolder, began_s: float, gbps: float) -> float:
    """To the start of the first span that carries the target, as the controller sees it."""
    seen: list[tuple[float, int, int]] = []
    while (now_s := time.monotonic()) < began_s + 10 * WATCH_S:
        app = ask(pool, "status")["apps"][0]
        if not seen or seen[-1][1] != app["time_ns"]:
            seen.append((now_s, app["time_ns"], app["counts"]["frame_bytes"]))
        for first, second in pairwise(seen):
            last = next((one for one in seen if one[1] >= first[1] + 1e9 * SPAN_S), None)
            rates = (8 * (b[2] - first[2]) / (b[1] - first[1]) for b in (second, last or second))
            if last and first[0] > began_s + 0.03 and min(rates) >= MET * gbps:
                return 1e3 * (first[0] - began_s)
        time.sleep(0.01)
    return float("inf")


def highest_gbps(pool: PoolFolder) -> float:
    try:
        ask(pool, "scale", name=APP, gbps=MAX_GBPS)
    except InputError as refusal:
        return parse_gbps(str(refusal).split()[-1])
    return MAX_GBPS


def cards_of(app: dict[str, Any]) -> set[str]:
    return {replica["card"] for stage in app["stages"] for replica in stage["replicas"]}


def scale(pool: PoolFolder, most_gbps: float) -> None:
    program = str(Path(sys.executable).with_name("nictune"))
    command = [program, "pool", "scale", APP, "--pool", str(pool.path)]
    times_ms: dict[str, list[float]] = {"the controller": [], "the command's start": []}
    for whence in [*times_ms] * REPEATS:
        few = cards_of(ask(pool, "scale", name=APP, gbps=most_gbps / 5))
        time.sleep(WATCH_S / 2)
        began_s = time.monotonic()
        if whence == "the controller":
            ask(pool, "scale", name=APP, gbps=most_gbps)
            times_ms[whence].append(ms_until_met(pool, began_s, most_gbps))
            continue
        target = ["--target", format_gbps(most_gbps)]
        with subprocess.Popen([*command, *target], stdout=subprocess.DEVNULL):
            times_ms[whence].append(ms_until_met(pool, began_s, most_gbps))
    app = ask(pool, "status")["apps"][0]
    print(
        f"From {len(few)} cards to {len(cards_of(app))}, at {most_gbps:g} Gbit/s: {app['counts']}"
    )
    for whence, own in times_ms.items():
        report(f"A new target is met, from {whence}", own, "ms")


def fail(pool: PoolFolder, gbps: float) -> None:
    times_ms = []
    for _ in range(REPEATS):
        victim = min(cards_of(ask(pool, "scale", name=APP, gbps=gbps)))
        time.sleep(WATCH_S)
        pid = next(card["pid"] for card in ask(pool, "status")["cards"] if card["name"] == victim)
        began_s = time.monotonic()
        os.kill(pid, signal.SIGKILL)
        times_ms.append(ms_until_met(pool, began_s, gbps))
        time.sleep(WATCH_S / 2)
        bring_up(pool, None, False)
        while ask(pool, "status")["apps"][0]["problems"]:
            time.sleep(0.1)
    print(f"At {gbps:.3g} Gbit/s: {ask(pool, 'status')['apps'][0]['counts']}")
    report("Traffic is restored after a card is killed", times_ms, "ms")


def metrics_of(app: str, flows: int) -> dict[str, Any]:
    options = Options(flows=flows, size=64, seconds=1, threads=1)
    found = run_app(make_app(app, options), choose_each("local", None), Request()) or {}
    return dict(found["metrics"])


def read_states() -> None:
    costs_ns: dict[str, list[float]] = {}
    for states in [2**10, 2**16] * REPEATS:
        found = metrics_of(str(Path(__file__).with_name("state_reads.c")), states)
        if found["client"]["wrong"]:
            sys.exit("A state was read wrongly")
        own = {f"A {way} read": found["soc"][f"{way}_read_ns"] for way in ("single", "burst")}
        own[f"A packet of {APP}"] = 1e3 / metrics_of(APP, states)["client"]["mops"]
        for what, cost_ns in own.items():
            costs_ns.setdefault(f"{what} among {states} states", []).append(cost_ns)
    for what, all_ns in sorted(costs_ns.items()):
        report(what, all_ns, "ns")


def placing_s(seed: int, card_count: int) -> float:
    """To size and place an app for every five cards."""
    rng = random.Random(seed)
    kinds = [Card("a", 7, 100, {"regex": 50}), Card("b", 15, 100), Card("c", 15, 100, {"aes": 90})]
    cards = rng.choices(kinds, k=card_count)
    stages = [Stage("s", rng.uniform(3, 20), e) for e in (None, None, None, "regex", "aes") * 20]
    apps = [Pipeline("app", rng.sample(stages, rng.randint(1, 4))) for _ in range(card_count // 5)]
    began_s = time.perf_counter()
    by_locality(Problem(cards, [demand_for(app, rng.uniform(5, 100), cards) for app in apps]))
    return time.perf_counter() - began_s


def main() -> None:
    times_s = [placing_s(seed, 1000) for seed in range(REPEATS)]
    report("Sizing and placing 200 apps on 1,000 cards", times_s, "s")
    read_states()
    with scratch_folder() as scratch:
        bring_up(pool := PoolFolder(scratch), None, False)
        try:
            submit(pool, APP, None, 0.01, Options())
            most_gbps = highest_gbps(pool)
            # At the highest target, the pool leaves the command and this script next to no CPU.
            for share in (0.5, 1):
                scale(pool, share * most_gbps)
            fail(pool, most_gbps / 2)
        finally:
            ask(pool, "down")


if __name__ == "__main__":
    main()
