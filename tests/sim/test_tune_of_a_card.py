"""One whole tune of a user's card, held against what the card's file says."""

import json

import pandas as pd
import pytest
from builds import offer_the_tests_build
from command import assert_refused, nictune

from nictune.harness.paths import ROOT
from nictune.harness.pool.file import CardEntry
from nictune.harness.sim.cards import load_card

CARD = """\
extends: bluefield3
network: {gbps: 200}
clients: {count: 1, gbps: 100}
pcie: {host_mtu: 256, soc_mtu: 512, counters: true}
soc: {cores: 4, collapse_bytes: 3e6}
host: {cores: 8}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    offer_the_tests_build(folder)
    (folder / "mine.yaml").write_text(CARD)
    done = nictune("tune", f"sim:{folder / 'mine.yaml'}", "--quick", "--out", folder / "run")
    assert done.returncode == 0, done.stderr
    return folder / "run"


def finding(run, *key):
    findings = json.loads((run / "models.json").read_text())["findings"]
    (found,) = (one for one in findings if (one["name"], one["path"], one["op"]) == key)
    assert found["source"] == "simulated"
    return found


def test_a_slower_client_gives_only_a_lower_bound(run):
    peak = finding(run, "peak_gbps", "client-host", "write")
    assert 90 < peak["value"] < 100
    assert peak["lower_bound"]


def test_the_pcie_mtus_are_exact(run):
    assert finding(run, "pcie_mtu_bytes", "client-host", "write")["value"] == 256
    assert finding(run, "pcie_mtu_bytes", "client-soc", "write")["value"] == 512


def test_a_collapse_is_found_only_where_there_is_one(run):
    found = finding(run, "collapse_bytes", "soc-host", "write")
    assert found["value"] == pytest.approx(3e6, rel=0.25)
    assert finding(run, "collapse_bytes", "client-host", "read")["value"] is None


def test_the_last_level_of_the_hosts_memory_is_dram(run):
    load = {"op": "load", "path": "host", "bytes": 10**10}
    (run / "load.yaml").write_text(json.dumps({"alternatives": {"a": {"steps": [load]}}}))
    found = json.loads(nictune("plan", run / "load.yaml", "--models", run, "--json").stdout)
    assert found["best"]["latency_us"] == pytest.approx(0.09, rel=0.2)


def test_updates_keep_away_from_a_mix_that_is_planned_for_gets(run):
    (run / "updates").write_text("recordcount=1000\nreadproportion=0.5\nupdateproportion=0.5\n")
    card, tuning = f"sim:{run.parent / 'mine.yaml'}", run / "tuning.json"
    command = ["run", "rkvs", "--testbed", card, "--tuning", tuning, "--seconds", 0.001, "--json"]
    gets, updates = (
        json.loads(nictune(*command, *more).stdout)["metrics"]["client"]
        for more in ([], ["--workload", run / "updates"])
    )
    assert gets["sends"] + gets["soc_reads"] > 0
    assert updates["gets_a1"] + updates["updates"] == updates["answers"]


def test_without_an_engine_replicate_compresses_in_software(run):
    checks = json.loads((run / "verification.json").read_text())["checks"]
    assert {"plain", "deflate"} <= {one["workload"] for one in checks if one["tuned"] > 0}
    assert "compression runs in software" in (run / "report.html").read_text()


SLOW_ON_THE_HOST = """
#include <nictune/service.h>

static int serve(struct nt_actor *self, const struct nt_message *request)
{
    nt_spin_ns(self->fabric, self->fabric->role == NT_HOST ? 60000 : 20000);
    return nt_reply(self, request, "", 0);
}

static const struct nt_actor_def actors[] = {
    {"slow", NT_SOC, .on_message = serve, .movable = true},
};

NT_APP(actors)
"""


def test_a_users_app_gets_a_tuning_of_its_own(run, tmp_path):
    """The paper's rule pushes its actor to the host, and the trials find that this loses."""
    (tmp_path / "slow.c").write_text(SLOW_ON_THE_HOST)
    before = (run / "trials.csv").read_text()
    options = ["--testbed", f"sim:{run.parent / 'mine.yaml'}", "--threads", 1]
    command = ["run", tmp_path / "slow.c", *options, "--tune", tmp_path / "slow"]
    done = nictune(*command, "--tuning", run / "tuning.json", "--json")
    assert done.returncode == 0, done.stderr
    (check,) = json.loads(done.stdout)["checks"]
    assert check["verdict"] == "better"
    assert 1.5 < check["ratio"] < 3
    assert (run / "trials.csv").read_text() == before

    tuning = (tmp_path / "slow" / "tuning.json").read_text()
    assert json.loads(tuning)["settings"]["scheduler.mean_thresh_us"]["basis"] == "refined"
    assert nictune("fit", tmp_path / "slow").returncode == 0
    assert (tmp_path / "slow" / "tuning.json").read_text() == tuning
    assert "slow.c" in (tmp_path / "slow" / "report.html").read_text()
    assert_refused(nictune(*command, "--tuning", run / "tuning.json"), "is not empty")
    assert_refused(nictune(*command, cwd=tmp_path), "run `nictune tune` first")
    assert_refused(nictune("run", "kv", "--tune", tmp_path / "kv"), "that the scheduler runs")


def test_echo_rates_are_those_of_a_steady_queue(run):
    """A window that ends within a queue's first lap made them fall with the batch."""
    rows = pd.read_csv(run / "measurements.csv", low_memory=False)
    own = rows.query("probe == 'echo' and path == 'client-soc' and metric == 'mops' and depth > 1")
    rates = own.query("threads == 1 and size == 64").groupby("batch")["value"].median()
    assert rates.min() > 0.9 * rates.max()


@pytest.mark.parametrize(("size", "host_wins"), [(1086, True), (100, False)])
def test_explore_picks_a_design_that_runs(run, tmp_path, size, host_wins):
    """The card has four slow cores. Its host has one, or else eight."""
    flow, design = ROOT / "examples/flows/sequencer.py", tmp_path / "design.json"
    testbed = ("--testbed", f"sim:{run.parent / 'mine.yaml'}", "--size", size, "--json")
    options = ("--models", run, "--out", design, "--host-cores", 8 if host_wins else 1)
    result = nictune("flow", "explore", flow, *testbed, *options, *["--audit"] * (not host_wins))
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    assert found["host_alone_is_best"] == host_wins
    assert found["designs_run"] <= len(found["candidates"]) / 4
    assert host_wins or found["audit"]["regret"] <= 0.05
    assert found["chosen"]["predicted_mops"] == pytest.approx(
        found["chosen"]["measured_mops"], rel=0.25
    )
    settings = ("--design", design, "--tuning", run / "tuning.json", "--seconds", 0.002)
    metrics = json.loads(nictune("run", flow, *testbed, *settings).stdout)["metrics"]
    assert metrics["client"]["mops"] == pytest.approx(found["chosen"]["measured_mops"], rel=0.1)
    assert_refused(nictune("flow", "explore", flow, *testbed, *options), "already exists")


def test_a_pool_takes_the_cards_capacities_from_its_tune(run):
    card = CardEntry(tuned=run).capacities("mine", run / "pool.yaml")
    hardware = load_card(str(run.parent / "mine.yaml")).hardware
    assert (card.cores, card.tuned_source) == (hardware.soc.cores, "simulated")
    assert 0.8 * hardware.clients.gbps < card.gbps < hardware.clients.gbps
    assert set(card.engines) == {"aes_gcm", "inflate", "regex"}
    # At 1,500 B, an engine's time for each request matters as much as its rate.
    assert 0.2 < card.engines["regex"] / hardware.accelerators.regex.gbps < 0.6
