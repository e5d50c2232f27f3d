import numpy as np
import pandas as pd
import pytest
import synthetic

from nictune.models.fit import fit_models
from nictune.models.settings import DEFAULTS, SETTINGS
from nictune.models.trials import candidates, derive_tuning
from nictune.models.tuner import evidence, propose
from nictune.models.verification import Pairs, verify


@pytest.fixture(scope="module")
def models():
    return fit_models(synthetic.rows(synthetic.card()))


def test_the_tuner_finds_the_cards_settings(models):
    found = {name: choice.value for name, choice in propose(models).items()}
    assert found == DEFAULTS | {
        "scheduler.mean_thresh_us": pytest.approx(9.6, rel=0.03),
        "scheduler.tail_thresh_us": pytest.approx(28.8, rel=0.03),
        "scheduler.drr_quantum_us.64": pytest.approx(0.3, rel=0.03),
        "scheduler.drr_quantum_us.256": pytest.approx(0.3, rel=0.03),
        "scheduler.drr_quantum_us.1024": pytest.approx(0.82 / 0.95 - 0.3, rel=0.03),
        "scheduler.drr_quantum_us.1500": pytest.approx(1.2 / 0.95 - 0.3, rel=0.03),
        "channel.batch": 128,
        "chunk_bytes.soc-host.dma_read": 32768,
        "dma_min_bytes.soc-host.dma_read": 4096,
        "accel.sha256.min_bytes": None,
    }


def test_a_quantum_above_the_floor_is_the_headroom():
    rows = synthetic.rows(synthetic.forwarding(lambda size: 4, 0.3))
    choice = propose(fit_models(rows))["scheduler.drr_quantum_us.1024"]
    assert choice.value == pytest.approx(3.7, rel=0.12)
    assert "floor" not in choice.reason


@pytest.mark.parametrize("crossing_bytes", [300, 2500, 20_000])
def test_the_break_even_size_follows_the_crossing(crossing_bytes):
    points = [
        *synthetic.engine("deflate", "device", lambda size: crossing_bytes * 9e-4 + size * 1e-4),
        *synthetic.engine("deflate", "core", lambda size: size * 1e-3),
    ]
    found = propose(fit_models(synthetic.rows(points)))["accel.deflate.min_bytes"].value
    assert crossing_bytes <= found < 2 * crossing_bytes


def test_noise_alone_seldom_moves_a_setting():
    moved = [
        propose(fit_models(synthetic.rows(synthetic.echo("client-soc", 0.1, 0), 0.15, seed=seed)))[
            "port.burst"
        ].value
        != 32
        for seed in range(30)
    ]
    assert sum(moved) <= 6


def test_reasons_are_single_sentences_and_shared_cores_are_flagged(models):
    settings = propose(models)
    assert all(c.reason.endswith(".") and ". " not in c.reason for c in settings.values())
    assert {name for name, choice in settings.items() if choice.shared_cores} == {"channel.batch"}
    assert SETTINGS["accel.regex.batch"].origin in settings["accel.regex.batch"].reason


def test_the_evidence_is_all_that_the_proposals_need(models):
    assert propose(fit_models(evidence(synthetic.rows(synthetic.card())))) == propose(models)


def trial_rows(results, metric="mops", workload="peak", noise=0.02):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"app": "kv", "workload": workload, "setting": "channel.batch", "candidate": candidate}
        | {"rep": rep, "metric": metric, "value": value * np.exp(rng.normal(0, noise))}
        for candidate, value in results.items()
        for rep in range(8)
    )


@pytest.mark.parametrize(
    ("results", "metric", "value", "basis"),
    [
        ({"128": 1, "32": 1.2}, "mops", 32, "reverted"),
        ({"128": 1, "32": 1.2}, "latency_p99_us", 128, "model"),
        ({"128": 1, "32": 1}, "mops", 128, "model"),
        ({"128": 1, "32": 0.8, "64": 1.3}, "mops", 64, "refined"),
        ({"128": 1, "32": 0.8, "999": 1.3}, "mops", 128, "model"),
        ({"8": 1, "32": 2}, "mops", 128, "model"),
    ],
)
def test_trials_revert_or_refine(models, results, metric, value, basis):
    choice = derive_tuning(models, trial_rows(results, metric)).settings["channel.batch"]
    assert (choice.value, choice.basis) == (value, basis)
    assert ("trials" in choice.reason) == (basis != "model")


def test_a_gain_in_one_workload_does_not_excuse_a_loss_in_another(models):
    trials = pd.concat(
        [trial_rows({"128": 1, "64": 1.3}), trial_rows({"128": 1, "64": 0.7}, workload="b")]
    )
    assert derive_tuning(models, trials).settings["channel.batch"].value == 128


def test_candidates_are_distinct_and_in_range():
    assert candidates("port.burst", 32, refine=False) == [32]
    assert candidates("port.burst", 128, refine=True) == [128, 32]
    assert candidates("chunk_bytes.client-soc.echo", 1500, refine=True) == [1500, 375]
    assert candidates("accel.deflate.min_bytes", None, refine=True) == [None, 1024]
    assert candidates("scheduler.mean_thresh_us", 8, True) == [8, 11.15, 2, 32, 8190]


def pairs(rng, factor, metric="mops"):
    drift = np.exp(rng.normal(0, 0.5, 10))
    default, tuned = (drift * np.exp(rng.normal(0, 0.05, 10)) for _ in range(2))
    return Pairs("kv", "peak", metric, default.tolist(), (factor * tuned).tolist(), False)


def test_verdicts_see_through_drift_and_know_which_way_is_better():
    rng = np.random.default_rng(1)
    checks = verify("simulated", {}, [pairs(rng, 1.3), pairs(rng, 1.3, "latency_p99_us")]).checks
    assert [check.verdict for check in checks] == ["better", "worse"]
    assert checks[0].low < 1.3 < checks[0].high
    assert checks[1].low < 1 / 1.3 < checks[1].high


def test_many_comparisons_of_equals_rarely_give_any_verdict():
    rng = np.random.default_rng(2)
    runs = [verify("simulated", {}, [pairs(rng, 1) for _ in range(10)]) for _ in range(300)]
    false_alarms = np.mean([any(c.verdict != "same" for c in run.checks) for run in runs])
    assert 0.01 < false_alarms < 0.08
