"""Plan files, the command, and the plans' way into tuning.json and the report."""

import json

import pytest
import synthetic
import synthetic_paths as card
import synthetic_rdma as rdma
from command import assert_refused, nictune

from nictune.harness import analysis
from nictune.harness.errors import InputError
from nictune.harness.plans import app_plans, read_plan
from nictune.harness.report.figure import Plot
from nictune.harness.report.page import write_report
from nictune.models.settings import ALTERNATIVES, BUDGET, PLAN_SETTINGS

READS = "alternatives: {a: {steps: [{op: read, path: client-host, bytes: 64}]}}\n"


def fitted(path, **options):
    rows = rdma.table(card.card(**options), noise=0.001, reps=3)
    (path / "measurements.csv").write_text(synthetic.csv_text(rows))
    return analysis.fit(path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("card")
    return path, fitted(path)


def test_the_apps_plans_name_their_settings():
    assert {plan.function: tuple(plan.alternatives) for plan in app_plans()} == ALTERNATIVES


def test_the_command_gives_the_mix_that_is_in_the_settings(run):
    path, tuning = run
    found = json.loads(nictune("plan", "replicate", "--models", path, "--json").stdout)
    assert found["source"] == "hardware"
    assert 0 < found["best"]["shares"]["a3"] < 1
    for name, share in found["best"]["shares"].items():
        assert tuning.values()[f"mix.replicate.{name}"] == pytest.approx(share, abs=1e-3)
    assert tuning.values()[BUDGET] == pytest.approx(found["host_soc_budget_gbps"], rel=0.01)


def test_an_unmet_goal_fails_and_a_bad_file_is_refused(run, tmp_path):
    (tmp_path / "p.yaml").write_text(READS + "demand_mops: 2.4e2")
    result = nictune("plan", tmp_path / "p.yaml", "--models", run[0])
    assert result.returncode == 1
    assert "120 M/s" in result.stdout
    assert "% of the demand, and fills nic.cores" in result.stderr
    assert_refused(nictune("plan", tmp_path / "none.yaml", "--models", run[0]), "none.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "keys and values are needed"),
        (READS + "limit: {}", "there is no key limit; did you mean limits?"),
        (READS + "limits: {host.core: 0}", "did you mean host.cores?"),
        (
            READS + "limits: {host.cores: no}",
            "limits.host.cores: it must be a number, not yes or no",
        ),
        (READS + "limits: {wire.in: budget}", "not for wire.in"),
        (READS + "capacities: {soc.core: 8}", "did you mean soc.cores?"),
        (READS + "goal: latency", "needs demand_mops"),
        (READS + "demand_gbps: 5", "needs request_bytes"),
        (READS.replace("read", "dma_read"), "the path of dma_read is one of: soc-host"),
        (READS.replace("read", "atomic"), "an atomic has 8 bytes"),
        (READS.replace("64", "-1"), "steps.0.bytes"),
        (READS.replace("64", ".nan"), "steps.0.bytes"),
        ("alternatives: {a: {}}", "needs steps or uses"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError) as error:
        read_plan(tmp_path / "p.yaml")
    assert message in str(error.value)


def test_the_report_shows_the_plans_and_an_earlier_verification_still_counts(run, monkeypatch):
    monkeypatch.setattr(Plot, "image", lambda plot, kind: b"")
    path, tuning = run
    check = {"app": "kv", "workload": "peak", "metric": "mops", "default": 1, "tuned": 2}
    check |= {"ratio": 2, "low": 1, "high": 3, "verdict": "same", "pairs": 8, "shared_cores": False}
    earlier = {name: value for name, value in tuning.values().items() if name not in PLAN_SETTINGS}
    verification = {"format": 1, "source": "hardware", "confidence": 0.95, "checks": [check]}
    (path / "verification.json").write_text(json.dumps(verification | {"settings": earlier}))
    for report in write_report(path, markdown=True):
        for expected in ("The plan for rkvs", "greedy", "P − N", "What tuning gained"):
            assert expected in report.read_text()


def test_without_a_soc_the_settings_keep_their_defaults(tmp_path, monkeypatch):
    monkeypatch.setattr(Plot, "image", lambda plot, kind: b"")
    settings = fitted(tmp_path, has_soc=False).settings
    assert {settings[name].basis for name in PLAN_SETTINGS} == {"default"}
    text = write_report(tmp_path)[0].read_text()
    assert "mix." not in text
    assert "The plan for" not in text
