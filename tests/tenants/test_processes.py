"""Tenants as real processes, on `local`."""

import json
from pathlib import Path

import pytest
from command import descendants, nictune
from nodes import TESTBED, Nodes, run_tasks

from nictune.harness.building import build_own_app
from nictune.harness.paths import ROOT
from nictune.harness.tenants.file import parse_tenancy
from nictune.harness.tenants.task import library_name, results_of, tenants_task
from nictune.harness.testbeds.local import builds_dir

UNRULY = Path(__file__).with_name("unruly.c")


@pytest.fixture(scope="module")
def library():
    return build_own_app(UNRULY, builds_dir(), is_library=True)


def prepare(library, deeds, **rest):
    tenants = {deed.split()[0]: {"app": str(UNRULY), "options": {"deed": deed}} for deed in deeds}
    tenancy = parse_tenancy(
        {"tenants": tenants | {"kv": {"app": "kv", "options": {"store": "1 GiB"}}}, **rest}
    )
    task = tenants_task(tenancy, TESTBED, 300_000, 700_000)
    task["settings"] = {"watchdog.timeout_ms": 500}
    return task, {library_name(one): library for one in tenancy.tenants}


def run(library, deeds, build="release", **rest):
    task, files = prepare(library, deeds, **rest)
    (outcome,) = run_tasks("tenants", [task], files=files, build=build)
    return {one["name"]: results_of(outcome, one["name"]) for one in task["tenants"]}


def test_a_tenant_that_crashes_loops_or_floods_stops_no_other(library, cache):
    found = run(library, ["crashes", "loops", "exits", "floods", "keeps"])
    assert "crashed with SIGABRT" in found["crashes"]["failure"]
    assert "did not return within 500 ms" in found["loops"]["failure"]
    assert "exited with 3" in found["exits"]["failure"]
    assert found["floods"]["sent"] > found["floods"]["received"]
    for name in ("keeps", "kv"):
        assert "failure" not in found[name]
        assert found[name]["sent"] > 256
        assert found[name]["wrong"] == 0
    assert not descendants(cache)


def test_the_dispatcher_trusts_nothing_that_it_shares(library):
    found = run(library, ["scribbles"], "sanitized")
    assert found["scribbles"]["sent"] > found["scribbles"]["received"]
    assert "failure" not in found["kv"]
    assert found["kv"]["sent"] > 0 == found["kv"]["wrong"]


def test_a_tenant_sees_nothing_of_another_and_has_no_way_out(library):
    found = run(library, ["keeps", "looks"])
    assert found["keeps"]["app.secrets"] > 2
    assert found["looks"]["received"] > 0
    assert (found["looks"]["app.secrets"], found["looks"]["app.ways_out"]) == (0, 0)
    assert run(library, ["looks"], isolation={"memory": False})["looks"]["app.ways_out"] >= 6


def test_a_tenant_gets_no_more_memory_than_it_declares(library):
    task, files = prepare(library, ["asks too much"])
    with Nodes("tenants", [task], files=files) as nodes:
        status, errors = nodes.start().wait("host")
    assert status == 1
    assert "the tenant asks cannot start: a core asks for 33554432 bytes" in errors


def test_the_example_runs_as_the_manual_shows_it(cache):
    examples = ROOT / "examples" / "tenants"
    manual = (ROOT / "docs" / "tenants.md").read_text()
    assert (examples / "own.yaml").read_text() in manual
    done = nictune("run", "--tenants", examples / "own.yaml", "--seconds", 0.3, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    digest, logs = result["tenants"].values()
    assert result["source"] == "software"
    assert "tenants.sha256.request_us" in result["measured_limits"]
    assert digest["device_calls"] >= digest["app.on_card"] >= digest["app.on_host"] > 0
    assert logs["class0_bytes"] > logs["class1_bytes"] > 0
    assert not descendants(cache)
