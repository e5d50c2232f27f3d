"""The workloads' kernels agree with their models, and their findings follow from the card."""

import pandas as pd
import pytest
from nodes import BUILDS
from simulations import card_testbed, simulate

from nictune.harness.sweeps import ipipe
from nictune.harness.sweeps.plan import Plan
from nictune.harness.sweeps.points import timed, workload_point
from nictune.harness.sweeps.rows import measurement_rows
from nictune.models.fit import fit_models

CARD = card_testbed(noise=0)


def task(op, role="host", window_us=40, testbed=CARD):
    return timed(workload_point(testbed, role, op), window_us)


@pytest.mark.parametrize("build", BUILDS)
def test_every_kernel_agrees_with_its_model_after_runs_of_many_lengths(build):
    tasks = [task(op, window_us=us) for op in ipipe.WORKLOADS for us in (1, 30, 200, 700)]
    for outcome in simulate(CARD, "probe", tasks, build):
        assert outcome.metrics["host"]["latency_p50_us"] > 0


@pytest.mark.parametrize("op", ipipe.WORKLOADS)
def test_a_wrong_answer_fails_the_run(op):
    # A sketch may count a little too high.
    with pytest.raises(AssertionError, match=f"the {op} gave a wrong answer"):
        simulate(CARD, "probe", [task(op) | {"spoil": 100 if op == "sketch" else 1}])


def slowdowns(**changes):
    testbed = card_testbed(noise=0, **changes)
    tasks = [task(op, role) for op in ("ranker", "router") for role in ("host", "soc")]
    rows = pd.DataFrame(measurement_rows(testbed, simulate(testbed, "probe", tasks)))
    columns = ["source", "probe", "path", "op", "size", "batch", "threads", "rep", "metric"]
    models = fit_models(rows[columns].assign(value=rows["value"].astype(float)))
    return {one.op: one.value for one in models.find("slowdown_ratio")}


def test_slow_instructions_hurt_the_ranker_and_slow_caches_the_router():
    soc = CARD.simulated_card["soc"]
    base = slowdowns()
    computing = slowdowns(soc__instruction_ns=2 * soc["instruction_ns"])
    loading = slowdowns(soc__l2_ns=20 * soc["l2_ns"])
    assert computing["ranker"] == pytest.approx(2 * base["ranker"], rel=0.02)
    assert loading["ranker"] == pytest.approx(base["ranker"], rel=0.02)
    assert loading["router"] > 2 * base["router"]


@pytest.mark.parametrize(
    ("card", "paths"), [("bluefield2", {"host", "soc"}), ("connectx6", {"host"})]
)
def test_a_tune_measures_every_kind_on_each_side(card, paths):
    jobs = Plan(card_testbed(card), quick=True, seed=1).coarse_jobs()
    tasks = (task for job in jobs for group in job.groups for task in group)
    found = {(one["path"], one["op"]) for one in tasks if one["probe"] == "workload"}
    assert found == {(path, op) for path in paths for op in ipipe.WORKLOADS}
