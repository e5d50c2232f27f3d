"""Our probes and perftest on Soft-RoCE. One job has both, and its coordinator interleaves them."""

import math
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import fmean, variance

from nictune.harness.bench.pairs import LEAST_PAIRS, Series
from nictune.harness.bench.rig import Rig
from nictune.harness.errors import NictuneError, say
from nictune.harness.importers import perftest
from nictune.harness.importers.result import Defaults
from nictune.harness.jobs import Job, Journal, Outcome, Task
from nictune.harness.launch import Launch, run_jobs
from nictune.harness.sweeps.points import KIB, rdma_point, timed
from nictune.harness.sweeps.rows import read_perftest

PATH = "client-host"
WRITE_BYTES, WRITE_DEPTH, WRITES, WRITE_PAIRS = 64 * KIB, 128, 1024, 10
SIZES = [2**n for n in range(1, 24)]
CURVE_PAIRS, CURVE_TIMEOUT_S = 4, 600
QUICK_PAIRS = 4
POINT_US, LEAST_SAMPLES = 20_000, 2
AS_ACCURATE = 1.25  # times our spread, since each is itself uncertain
ITERATIONS = (5, 20, 80)  # perftest takes no fewer than the first


def _run(rig: Rig, groups: list[list[Task]], pairs: int) -> tuple[Job, Journal]:
    reps = min(pairs, QUICK_PAIRS) if rig.is_quick else pairs
    job = Job(name="bench", program="probe", seed=1, groups=groups, min_reps=reps, max_reps=reps)
    run_jobs(launch := Launch(rig.guest, [job], rig.folder / secrets.token_hex(4)), lambda _: None)
    if missing := next((o.missing for o in launch.journal(job).outcomes(job) if o.missing), None):
        raise NictuneError(missing)
    return job, launch.journal(job)


def _point(rig: Rig, op: str, size: int, window_us: int, **shape: int) -> Task:
    """As perftest works: one queue pair, and always the same buffer."""
    point = rdma_point(rig.guest, "bench", PATH, op, size, range=size, **shape)
    return timed(point | {"counters": False}, window_us)


def verbs(rig: Rig) -> tuple[Series, Series]:
    size = 4 * KIB if rig.is_quick else WRITE_BYTES
    ours = _point(rig, "write", size, 2 * rig.window_us, depth=WRITE_DEPTH, batch=16, laps=1)
    job, journal = _run(
        rig,
        [
            [
                ours,
                ours | {"kind": "perftest", "iterations": WRITES // 4 if rig.is_quick else WRITES},
            ]
        ],
        WRITE_PAIRS,
    )
    outcomes = list(read_perftest(journal.outcomes(job)))
    # Under emulation perftest sometimes fails to calibrate its clock, and then prints zeros.
    pairs = [
        pair for pair in zip(outcomes[::2], outcomes[1::2], strict=True) if not pair[1].missing
    ]
    if len(pairs) < LEAST_PAIRS:
        raise NictuneError(next(one.missing for one in outcomes if one.missing))
    setting = f"{size // KIB} KiB, {WRITE_DEPTH} deep"
    our_gbps, their_gbps = ([pair[n].metrics["client"]["gbps"] for pair in pairs] for n in (0, 1))
    return Series(setting, our_gbps), Series(setting, their_gbps)


def _their_latencies_us(outcome: Outcome) -> Iterator[tuple[int, float]]:
    found = perftest.read(outcome.notes["client"]["output"], Defaults(op="read"), "perftest")
    for block in found.blocks if found else ():
        medians = block[block["metric"] == "latency_p50_us"]
        yield from zip(map(int, medians["size"]), map(float, medians["value"]), strict=True)


def spread(latencies_us: Iterable[tuple[int, float]]) -> float:
    """From run to run: the root mean square of each size's relative deviation."""
    logs = defaultdict(list)
    for size, latency_us in latencies_us:
        logs[size].append(math.log(latency_us))
    variances = [variance(own) for own in logs.values() if len(own) > 1]
    if not variances:
        raise NictuneError("ib_read_lat gave no two curves")
    return math.sqrt(fmean(variances))


def _curves(rig: Rig, iterations: int) -> tuple[Series, Series, bool]:
    """Also whether perftest's were as accurate. A quick run has only the first size."""
    sizes = SIZES[:1] if rig.is_quick else SIZES
    ours = [_point(rig, "read", size, POINT_US, laps=LEAST_SAMPLES) for size in sizes]
    theirs = ours[0] | {"kind": "perftest", "iterations": iterations, "all_sizes": len(sizes) > 1}
    theirs |= {"timeout_s": CURVE_TIMEOUT_S, "request_timeout_s": CURVE_TIMEOUT_S}
    job, journal = _run(rig, [[task] for task in (*ours, theirs)], CURVE_PAIRS)
    outcomes = list(journal.outcomes(job))
    points, peers = outcomes[: -job.min_reps], outcomes[-job.min_reps :]
    our_spread = spread((o.task["size"], o.metrics["client"]["latency_p50_us"]) for o in points)
    their_spread = spread(pair for one in peers for pair in _their_latencies_us(one))
    own = [entry for entry in journal.entries if entry.get("group", len(ours)) < len(ours)]
    our_s = [sum(e["elapsed_s"] for e in own if e["rep"] == one.rep) for one in peers]
    their_s = [one.metrics["client"]["elapsed_us"] / 1e6 for one in peers]
    return (
        Series(f"{POINT_US // 1000} ms a size, spread {our_spread:.0%}", our_s),
        Series(f"-n {iterations}, spread {their_spread:.0%}", their_s),
        their_spread <= AS_ACCURATE * our_spread,
    )


def sweep(rig: Rig) -> tuple[Series, Series]:
    """perftest gets the fewest iterations with which its curves agree as well as ours."""
    for iterations in ITERATIONS:
        ours, theirs, is_equal = _curves(rig, iterations)
        say(f"  {theirs.setting}: {fmean(theirs.values):.3g} s; ours {ours.setting}")
        if is_equal or rig.is_quick:
            return ours, theirs
    return ours, replace(theirs, setting=f"{theirs.setting}, and still less accurate")
