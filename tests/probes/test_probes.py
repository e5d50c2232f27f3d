"""Every probe, in real processes."""

import pytest
from nodes import BUILDS, TESTBED, Nodes, run_tasks

from nictune.harness.sweeps.plan import Plan
from nictune.harness.sweeps.rows import measurement_rows
from nictune.harness.testbeds.local import COMPRESSOR


def all_tasks():
    return [
        group[0] | {"window_us": 500} for group in Plan(TESTBED, True, 1).coarse_jobs()[0].groups
    ]


def pick(**wanted):
    return next(task for task in all_tasks() if wanted.items() <= task.items())


@pytest.mark.parametrize("build", BUILDS)
def test_every_kind_of_point_gives_consistent_metrics(build):
    kinds = ("probe", "path", "op", "engine", "mode", "batch", "threads")
    small = (task for task in all_tasks() if task["size"] <= 2**16)
    tasks = {tuple(task.get(name) for name in kinds): task for task in small}
    outcomes = run_tasks("probe", tasks.values(), build=build)

    assert {(o.task["engine"], o.task["mode"]) for o in outcomes if o.missing} <= {
        ("device", "gathered")
    }
    for outcome in (o for o in outcomes if not o.missing):
        metrics = outcome.metrics[outcome.task["requester"]]
        assert 0 < metrics["latency_p50_us"] <= metrics["latency_p99_us"]
        assert metrics["samples"] > 0
        assert metrics["lost"] == 0
        if "gbps" in metrics:
            assert metrics["gbps"] == pytest.approx(metrics["mops"] * outcome.task["size"] * 8e-3)
        assert ("submit_mean_us" in metrics) == (outcome.task.get("mode") == "nonblocking")


def test_rows_name_the_driver_that_ran():
    tasks = [pick(op="deflate", engine="device"), pick(op="deflate", engine="core")]
    rows = measurement_rows(TESTBED, run_tasks("probe", tasks))
    assert {(row["engine"], row["driver"], row["source"]) for row in rows} == {
        ("device", COMPRESSOR, "software"),
        ("core", "isa-l", "software"),
    }


def test_work_on_each_packet_is_really_done():
    task = pick(probe="headroom") | {"work_ns": 200_000, "depth": 1, "batch": 1, "threads": 1}
    (outcome,) = run_tasks("probe", [task])
    assert outcome.metrics["client"]["latency_p50_us"] >= 199


def test_a_missing_engine_is_recorded_and_not_timed(monkeypatch):
    node = type(TESTBED).node

    def without_engines(self, role, run_dir):
        full = node(self, role, run_dir)
        ports = [spec for spec in full["vdevs"] if spec.startswith("net_")]
        return full | {"vdevs": ports, "regex_thread": False}

    monkeypatch.setattr(type(TESTBED), "node", without_engines)
    ops = ("dma_read", "aes_gcm", "deflate", "regex")
    outcomes = run_tasks("probe", [pick(op=op, engine="device") for op in ops])
    assert [o.missing for o in outcomes] == [f"soc: no free device offers {op}" for op in ops]
    assert not list(measurement_rows(TESTBED, outcomes))


def test_a_task_out_of_range_fails_with_its_own_message():
    with Nodes("probe", [pick(path="client-soc") | {"size": 9000}]) as nodes:
        nodes.start()
        assert nodes.wait("soc") == (1, "the task's size must be a number from 60 to 1514")
        assert nodes.wait("client")[0] == nodes.wait("host")[0] == 3
