"""The audit, on a made-up card whose best values are known."""

import random

import pytest
from simulations import card_testbed

from nictune.harness.audit import Auditor
from nictune.harness.jobs import Outcome
from nictune.harness.report.audit_tables import audit_tables
from nictune.harness.sweeps.plan import Plan
from nictune.models.audit import every_value, with_share
from nictune.models.settings import DEFAULTS, SETTINGS


def rate(task):
    """Best with a doorbell of 16, where it is twice that of a doorbell of 1 or 31."""
    return max(0.1, 2 - abs(task["doorbell"] - 16) / 15) if task["probe"] == "doorbell" else 1


def mixed_rate(task):
    """A3 is best at 40 %, and A2 cannot run."""
    shares = task.get("settings", {}) if task.get("alternative") == "mix" else {}
    return None if shares.get("mix.rkvs.a2") else 2 - abs(shares.get("mix.rkvs.a3", 0) - 0.4)


def audit_of(doorbell, noise):
    rng = random.Random(1)

    def run(jobs, _title):
        found = []
        for job in jobs:
            for (task,) in job.groups:
                for rep in range(job.min_reps):
                    metrics = {"client": {task["watch"]: rate(task) * rng.gauss(1, noise)}}
                    found.append((job.name, Outcome(task, rep, metrics, {}, None)))
        return found

    tuned = DEFAULTS | {"doorbell_batch.client": doorbell}
    return Auditor(Plan(card_testbed("connectx6"), True, 1), tuned, run).audit(tuner_runs=7)


def test_regret_is_the_share_of_the_best_rate_that_is_given_up():
    audit = audit_of(doorbell=10, noise=0)
    found = audit.settings["doorbell_batch.client"]
    assert (found.chosen, found.best, found.regret) == (10, 16, 0.2)
    default = {"probe": "doorbell", "doorbell": DEFAULTS["doorbell_batch.client"]}
    assert found.default_regret == pytest.approx(1 - rate(default) / 2, abs=1e-4)
    assert {*audit.settings, *audit.skipped} == set(SETTINGS)

    (table,) = audit_tables(audit)
    assert [cell.text for cell in table.rows[0][:4]] == [
        "doorbell_batch.client",
        "10",
        "16",
        "20.0 %",
    ]


def test_a_mix_is_judged_by_the_shares_that_can_run():
    def run(jobs, _title):
        tasks = [task for job in jobs for (task,) in job.groups]
        return [
            ("", Outcome(task, 0, {"client": {task["watch"]: rate}}, {}, None if rate else "no"))
            for task, rate in zip(tasks, map(mixed_rate, tasks), strict=True)
        ]

    tuned = DEFAULTS | {"mix.rkvs.a1": 0.5, "mix.rkvs.a4": 0.5}
    audit = Auditor(Plan(card_testbed(), True, 1), tuned, run).audit(tuner_runs=7)
    found = audit.settings["mix.rkvs.a3"]
    assert (found.chosen, found.best, found.regret) == (0, 0.4, 0.2)
    assert audit.settings["mix.rkvs.a2"].candidates == 1
    tuned = DEFAULTS | {"mix.rkvs.a1": 0, "mix.rkvs.a3": 0.4, "mix.rkvs.a4": 0.6}
    audit = Auditor(Plan(card_testbed(), True, 1), tuned, run).audit(tuner_runs=7)
    # The default is A1 alone, and not what is left of the tuned mix without that share.
    assert {audit.settings[f"mix.rkvs.a{n}"].default_regret for n in range(1, 6)} == {0.2}
    kinds = {name.partition(".")[0] for name in audit.skipped}
    assert kinds == {"scheduler", "watchdog", "tenants", "budget_gbps"}
    assert "scheduler.mean_thresh_us" in audit.settings


@pytest.mark.parametrize(
    ("before", "after"), [((0.5, 0.1, 0.4), (0.2, 0.16, 0.64)), ((1, 0, 0), (0.2, 0.4, 0.4))]
)
def test_the_other_shares_make_up_the_rest(before, after):
    names = [f"mix.replicate.a{n}" for n in (1, 2, 3)]
    settings = DEFAULTS | dict(zip(names, before, strict=True))
    assert with_share(settings, names[0], 0.2) == DEFAULTS | dict(zip(names, after, strict=True))


def test_the_luckiest_of_many_equal_values_is_not_taken_for_better():
    assert audit_of(doorbell=16, noise=0.05).settings["rdma.depth"].regret < 0.04


@pytest.mark.parametrize("name", ["port.burst", "dma_min_bytes.soc-host.dma_read", "rdma.depth"])
def test_a_sweep_spans_the_setting(name):
    setting, values = SETTINGS[name], every_value(name, DEFAULTS[name])
    assert len(values) == len(set(values)) >= 100
    ends = {None, 0} if setting.kind == "threshold" else {setting.min, setting.max}
    assert ends <= set(values)
