"""Real nodes with two workers each, under ThreadSanitizer. A report fails its node."""

import subprocess
from dataclasses import replace

import pytest
from nodes import TESTBED, program, run_tasks

from nictune.harness.apps.catalog import make_app
from nictune.harness.apps.flow import Generated
from nictune.harness.apps.options import Options, Scheduler
from nictune.harness.paths import ROOT
from nictune.harness.sweeps.plan import Plan
from nictune.harness.tenants.file import parse_tenancy
from nictune.harness.tenants.task import results_of, tenants_task
from nictune.harness.testbeds.servers import with_servers
from nictune.harness.workloads import KV_PEAK

BRIEF = {"seconds": 0.3, "threads": 2}
MOVING = {"move_every_us": 20_000, "moves": 4}
PATIENT = {"settings": {"watchdog.timeout_ms": 60_000}, "request_timeout_s": 30}


def run(name, options, testbed=TESTBED, **more):
    app = make_app(name, options)
    testbed = with_servers([testbed], app.servers)
    task = app.task(testbed) | PATIENT | more
    (outcome,) = run_tasks(app.name, [task], build="threads", testbed=testbed, files=app.files())
    assert not outcome.missing
    return outcome.metrics


def test_the_build_is_instrumented():
    assert b"__tsan_write8" in program("kv", "threads").read_bytes()


@pytest.mark.parametrize("scheduler", Scheduler)
def test_the_schedulers_and_moves(scheduler):
    found = run("analytics", Options(**BRIEF, scheduler=scheduler), **MOVING)
    assert found["soc"]["migrations"] > 0


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("firewall", {}),
        ("ipsec", {}),
        ("txn", {"keys": 1000}),
        ("rkv", {"keys": 1000}),
        ("intrusion-detection", {}),
    ],
)
def test_an_app(name, more):
    assert run(name, Options(**BRIEF), **more)["client"]["mops"] > 0


def test_lanes_move_between_replicas():
    wide = replace(TESTBED, members=[replace(m, cpus=2 * m.cpus[:2]) for m in TESTBED.members])
    layouts = ([[[0, 1]], [[0, 2]]], [[[0, 1], [0, 3]], [[0, 2], [0, 1]]], [[[0, 3]], [[0, 3]]])
    plans = [{"at_us": 100_000 * n, "stages": layouts[n % 3]} for n in range(5)]
    found = run("flow-monitor", Options(seconds=0.5, threads=4), wide, plans=plans)["client"]
    assert found["moves"] > 0 == found["reordered"]


@pytest.mark.parametrize("name", ["sequencer.py", "kv_split.py", "kv_write_back.py"])
def test_a_flow_with_locks_or_a_cache(name, tmp_path):
    app = make_app(str(ROOT / "examples" / "flows" / name), Options(**BRIEF))
    for file, content in Generated.of(app.path, app.graph, [app.plan]).sources.items():
        (tmp_path / file).write_bytes(content)
    built = ROOT / "build" / "threads" / "runtime"
    asking = ["pkg-config", "--cflags", "--libs", built / "nictune.pc"]
    flags = subprocess.check_output(asking, text=True).split()
    folders = [f"-L{library.parent}" for library in built.rglob("lib*.a")]
    folders += [f"-I{ROOT / 'runtime'}", f"-I{ROOT / 'runtime' / 'include'}"]
    compiling = ["clang", "-fsanitize=thread", "-fuse-ld=lld", "-O1", "-g1", "-w", "flow.c"]
    subprocess.run([*compiling, *folders, *flags], cwd=tmp_path, check=True)
    (outcome,) = run_tasks("app", [app.task(TESTBED) | PATIENT], build=tmp_path / "a.out")
    assert outcome.metrics["client"]["mops"] > 0


def test_kv():
    task = KV_PEAK.task(TESTBED, 300_000, threads=2, client_threads=1) | PATIENT
    (outcome,) = run_tasks("kv", [task], build="threads")
    assert outcome.metrics["soc"]["hits"] > 0


def test_replicate():
    assert run("replicate", Options(seconds=0.2, compress=True))["soc"]["wire_bytes"] > 0


def test_the_probes_with_several_threads_or_a_device():
    tasks = [group[0] for group in Plan(TESTBED, True, 1).coarse_jobs()[0].groups]
    kinds = {
        tuple(task.get(name) for name in ("probe", "path", "op", "engine", "mode", "threads")): task
        for task in tasks
        if task["size"] <= 2**16 and (task["threads"] > 1 or task.get("engine") == "device")
    }
    outcomes = run_tasks(
        "probe", [t | {"window_us": 5000} for t in kinds.values()], build="threads"
    )
    assert {"echo", "dma", "accel"} <= {one.task["probe"] for one in outcomes if not one.missing}


def test_tenants():
    tenancy = parse_tenancy({"tenants": {"a": {"app": "kv"}, "b": {"app": "kv"}}})
    task = tenants_task(tenancy, TESTBED, 100_000, 300_000) | PATIENT
    (outcome,) = run_tasks("tenants", [task], build="threads")
    for found in (results_of(outcome, name) for name in "ab"):
        assert "failure" not in found
        assert found["sent"] > 0 == found["wrong"]
