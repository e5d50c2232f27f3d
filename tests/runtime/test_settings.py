"""Each setting that an app uses changes what the runtime does."""

import json
import subprocess

import pytest
from nodes import TESTBED, Nodes, program, run_tasks

from nictune.harness.workloads import (
    KV_PEAK,
    RDMA_SETTINGS,
    REPLICATE_DEFLATE,
    REPLICATE_PLAIN,
    USED_SETTINGS,
)
from nictune.models.settings import SETTINGS

FILE_BYTES = 2**20
CORE_ONLY = {"dma_min_bytes.soc-host.dma_read": None, "dma_min_bytes.soc-host.dma_write": None}


def ratio(node, above, below):
    return lambda metrics: metrics[node][above] / metrics[node][below]


def count(node, name):
    return lambda metrics: metrics[node][name]


# Setting, workload, what to observe, and for two values the range that it must lie in.
MANY = float("inf")
EFFECTS = [
    ("port.burst", KV_PEAK, ratio("soc", "rx_packets", "rx_bursts"), {1: (1, 1), 8: (1.1, 8)}),
    (
        "channel.batch",
        KV_PEAK,
        ratio("soc", "channel_messages", "channel_frames"),
        {1: (1, 1), 64: (2.1, 70)},
    ),
    (
        "chunk_bytes.soc-host.dma_write",
        KV_PEAK,
        ratio("soc", "channel_messages", "channel_frames"),
        {256: (0, 3.1), 65536: (3.2, 40)},
    ),
    (
        "dma_min_bytes.soc-host.dma_write",
        KV_PEAK,
        count("soc", "dma_device_ops"),
        {None: (0, 0), 0: (1, MANY)},
    ),
    (
        "chunk_bytes.soc-host.dma_read",
        REPLICATE_PLAIN,
        count("host", "chunks"),
        {4096: (256, 256), 2**18: (4, 4)},
    ),
    (
        "dma_min_bytes.soc-host.dma_read",
        REPLICATE_PLAIN,
        count("soc", "dma_device_ops"),
        {65537: (0, 0), 65536: (16, 16)},
    ),
    (
        "chunk_bytes.client-soc.echo",
        REPLICATE_PLAIN,
        lambda metrics: FILE_BYTES / metrics["client"]["rx_packets"],
        {150: (1, 100), 1500: (101, 1450)},
    ),
    (
        "accel.deflate.batch",
        REPLICATE_DEFLATE,
        count("soc", "deflate_submits"),
        {1: (32, 32), 32: (1, 16)},
    ),
    (
        "accel.deflate.min_bytes",
        REPLICATE_DEFLATE,
        count("soc", "deflate_device_ops"),
        {None: (0, 0), 1024: (32, 32)},
    ),
]


def write_tuning(path, values, number=1):
    settings = {name: {"value": value} for name, value in values.items()}
    path.write_text(json.dumps({"format": number, "settings": settings}))
    return path


@pytest.mark.parametrize(
    ("name", "workload", "observe", "ranges"), EFFECTS, ids=[e[0] for e in EFFECTS]
)
def test_a_setting_in_the_file_changes_the_run(tmp_path, name, workload, observe, ranges):
    (tmp_path / "input").write_bytes(b"0123456789abcdef" * (FILE_BYTES // 16))
    # A small cache on the soc sends most of kv's requests over the channel.
    task = workload.task(TESTBED, 30_000, input=str(tmp_path / "input"), hot_kib=16)
    for value, (low, high) in ranges.items():
        tuning = write_tuning(tmp_path / "tuning.json", CORE_ONLY | {name: value})
        (outcome,) = run_tasks(workload.app, [task], tuning=tuning)
        assert low <= observe(outcome.metrics) <= high, value


def test_every_setting_that_the_apps_use_is_covered():
    """tests/softroce/test_verbs.py has those that need RDMA."""
    shared = {name for name in USED_SETTINGS if not name.startswith(RDMA_SETTINGS)}
    assert {effect[0] for effect in EFFECTS} == shared


@pytest.mark.parametrize("side", ["host", "soc"])
def test_the_least_range_widens_the_rings(tmp_path, side):
    """A reader publishes its head every half ring. This file makes 2 to 4 MiB of messages."""
    (tmp_path / "input").write_bytes(bytes(16 * FILE_BYTES))
    chunks = {"chunk_bytes.soc-host.dma_read": 256}
    tasks = [
        REPLICATE_PLAIN.task(TESTBED, 1, input=str(tmp_path / "input"), settings=own)
        for own in (chunks, chunks | {f"min_range_bytes.{side}": 2**24})
    ]
    narrow, wide = (one.metrics["soc"] for one in run_tasks("replicate", tasks))
    assert narrow["channel_head_updates"] > 0 == wide["channel_head_updates"]


def test_c_and_python_agree_on_defaults_and_ranges():
    table = json.loads(subprocess.check_output([program("kv"), "--defaults"]))
    assert table == {
        name: {"value": setting.default, "min": setting.min, "max": setting.max}
        for name, setting in SETTINGS.items()
    }


@pytest.mark.parametrize(
    ("values", "number", "message"),
    [
        ({"port.burst": 0}, 1, "port.burst must be a whole number from 1 to 128"),
        ({"port.burst": 1.5}, 1, "port.burst must be a whole number from 1 to 128"),
        ({"port.burst": None}, 1, "port.burst must be a whole number from 1 to 128"),
        ({"mix.rkvs.a5": 1.5}, 1, "mix.rkvs.a5 must be a number from 0 to 1"),
        ({"mix.rkvs.a5": None}, 1, "mix.rkvs.a5 must be a number from 0 to 1"),
        ({"budget_gbps.host-soc": -1}, 1, "must be a number from 0 to 1000000"),
        ({"port.bust": 8}, 1, "there is no setting port.bust"),
        ({}, 2, "is not a tuning file of format 1"),
    ],
)
def test_the_runtime_checks_the_file_itself(tmp_path, values, number, message):
    with Nodes("kv", [], tuning=write_tuning(tmp_path / "t.json", values, number)) as nodes:
        status, errors = nodes.start(["soc"]).wait("soc")
    assert status == 2
    assert errors.endswith(message)
