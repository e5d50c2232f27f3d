"""Egress shares, and what isolation costs a lone tenant: tenant_benchmark.py [TESTBED [PAIRS]]"""

import sys
from typing import Any

from nictune.harness import workloads
from nictune.harness.apps.options import Options
from nictune.harness.apps.run import Request, cards_for, run_jobs_of
from nictune.harness.errors import exit_on_error
from nictune.harness.jobs import Job, Outcome, Task
from nictune.harness.locks import exclusive
from nictune.harness.tenants.file import parse_tenancy
from nictune.harness.tenants.run import Tenants, calibrate
from nictune.harness.tenants.task import PROGRAM, results_of, tenants_task
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import choose
from nictune.models.verification import Pairs, verify

WINDOW_US = 250_000
COMPRESSING = {"rules": [{"actions": "swap compress output"}]}
LONE: dict[str, dict[str, Any]] = {
    "switch": {"app": "vswitch", "load": {"size": 64}},
    "kv": {"app": "kv"},
    "compression": {"app": "vswitch", "options": COMPRESSING, "load": {"size": 1024}},
}
# Frame sizes by weight. The link is limited so that it, and not a CPU, is what they compete for.
MIXES = (
    ((1, 64), (1, 512), (1, 1514)),
    ((4, 64), (2, 700), (1, 1514)),
    ((1, 64), (2, 129), (5, 1514)),
    ((10, 300), (1, 1514)),
)
EGRESS_GBPS = 0.1


def _task(testbed: Testbed, window_us: int, **content: Any) -> Task:
    window_us = workloads.window_on(testbed, window_us)
    return tenants_task(parse_tenancy(content), testbed, window_us // 4, window_us)


def _share_task(testbed: Testbed, mix: tuple[tuple[int, int], ...]) -> Task:
    tenants = [{"app": "large-packets", "weight": w, "options": {"bytes": size}} for w, size in mix]
    return _task(testbed, 4 * WINDOW_US, tenants=tenants, egress_gbps=EGRESS_GBPS)


def _print_shares(outcome: Outcome) -> None:
    tenants = outcome.task["tenants"]
    rates = [results_of(outcome, one["name"])["gbps"] for one in tenants]
    weights = [one["weight"] for one in tenants]
    error = max(
        abs(r / sum(rates) * sum(weights) / w - 1) for r, w in zip(rates, weights, strict=True)
    )
    sizes = [one["options"]["bytes"] for one in tenants]
    print(f"frames of {sizes} B with weights {weights}: the worst share is off by {error:.2%}")


def _pairs(kind: str, outcomes: list[Outcome]) -> Pairs:
    own = [one for one in outcomes if one.task["tenants"][0]["name"] == kind]
    off, on = (
        [results_of(one, kind)["mops"] for one in own if one.task["isolates_memory"] == is_on]
        for is_on in (False, True)
    )
    return Pairs(kind, "alone", "mops", off, on, own[0].task["shared_cores"])


def main(name: str = "local", pairs: str = "20") -> None:
    app = Tenants(parse_tenancy({"tenants": LONE}), "the benchmark", Options())
    with cards_for(app, [choose(name)], Request()) as (testbed,), exclusive(testbed):
        limits = {"settings": calibrate(app, testbed, None)}
        groups = [
            [
                _task(testbed, WINDOW_US, tenants={kind: one}, isolation=on) | limits
                for on in (False, True)
            ]
            for kind, one in LONE.items()
        ]
        reps = {"min_reps": int(pairs), "max_reps": int(pairs)}
        shares = [[_share_task(testbed, mix)] for mix in MIXES]
        jobs = [
            Job(name="shares", program=PROGRAM, seed=1, groups=shares),
            Job(name="cost", program=PROGRAM, seed=1, groups=groups, **reps),
        ]
        outcomes = run_jobs_of(app, testbed, jobs, None, "Running")
    print(f"[{testbed.source}]")
    for outcome in outcomes[: len(MIXES)]:
        _print_shares(outcome)
    for check in verify(testbed.source, {}, [_pairs(kind, outcomes) for kind in LONE]).checks:
        print(
            f"{check.app} alone: {check.default:.4g} Mop/s without, {check.tuned:.4g} with; "
            f"{check.ratio:.3f}x ({check.low:.3f} to {check.high:.3f})"
        )


if __name__ == "__main__":
    with exit_on_error():
        main(*sys.argv[1:])
