"""Short seeded runs of each fuzzer, from corpus/, which also keeps what longer runs have found."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import perftest_logs as logs
import pytest

from nictune.harness.paths import ROOT

HERE = Path(__file__).parent
SECONDS = os.environ.get("FUZZ_SECONDS")  # `make fuzz` sets it
RUNS = {
    "memcached": 3000,
    "packets": 20000,
    "channel": 500,
    "control": 500,
    "mesh": 300,
    "orders": 200,
    "tables": 1000,
    "logs": 1000,
    "perftest": 500,
}
OLD_JSON = (
    "{\ntest_info: {\ntest: RDMA_Write_BW_Test,\nNumber_of_qps: 2,\nTX_depth: 128,\n},\n"
    "results: {\nMsgSize: 64,\nn_iterations: 5,\nBW_average: 2.05,\nMsgRate: 4.0,\n}\n}\n"
)


def seed_perftest(corpus):
    bandwidth = logs.banner() + logs.bandwidth(logs.card(), [64, 4096])
    latency = logs.banner("RDMA_Read Latency Test") + logs.latency(lambda size: 2, [2, 8])
    prefixed = "".join(f"12:00:01 [a] {line}\n" for line in bandwidth.splitlines())
    table = "op;size;metric;value\nread;64;gbps;1,5\nread;128;gbps;3\n"
    for number, text in enumerate([bandwidth, latency, prefixed, OLD_JSON, logs.lspci(), table]):
        (corpus / f"seed-{number}").write_text(text)


@pytest.mark.parametrize("name", RUNS)
def test_nothing_is_found(name, tmp_path):
    command = [ROOT / "build" / "sanitized" / "tests" / "fuzz" / f"fuzz_{name}"]
    if name == "perftest":
        if platform.machine() != "x86_64":
            pytest.skip("atheris has wheels only for x86-64")
        command = [sys.executable, HERE / "perftest.py"]
        seed_perftest(tmp_path)
    kept = [path for path in [HERE / "corpus" / name] if path.exists()]
    length = [f"-max_total_time={SECONDS}"] if SECONDS else [f"-runs={RUNS[name]}", "-seed=1"]
    options = [
        "-timeout=60",
        "-max_len=4096",
        "-len_control=10",
        f"-artifact_prefix={ROOT / 'build' / name}-",
    ]
    done = subprocess.run(
        [*command, *length, *options, tmp_path, *kept],
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-6000:]
    (summary,) = re.findall(r"#\d+\s+DONE\s+cov: \d+", done.stderr)
    print(name, summary)
    assert int(summary.split()[-1]) > 100, "the code has no instrumentation"
