"""A quick tune from end to end, through Snakemake and Ansible, with faults on the way."""

import json
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import pytest
from command import BIN, descendants, nictune, start
from nodes import wait_for

from nictune.harness import folder
from nictune.harness.paths import ROOT
from nictune.harness.workloads import RDMA_SETTINGS
from nictune.models.isolation import ANTAGONISTS
from nictune.models.settings import PLAN_SETTINGS, SETTINGS


def probe_journal(out, number=1):
    paths = list(out.glob(f"journal/{number}/probes-*/client/probes.jsonl"))
    text = paths[0].read_text() if paths else ""
    return [line for line in text.split("\n")[:-1] if line.startswith('{"group"')]


def await_measuring(out, number=1):
    before = len(probe_journal(out, number))
    wait_for(lambda: len(probe_journal(out, number)) > before + 20, 300)


def node(cache, program, role):
    for process in descendants(cache):
        with suppress(psutil.Error):
            if process.name() == program and f'"role": "{role}"' in process.cmdline()[1]:
                return process
    raise AssertionError(f"no {program} runs on the {role}")


def assert_nothing_is_left(cache, before):
    wait_for(lambda: not descendants(cache), 60)
    assert set(Path("/dev/shm").glob("nictune-[0-9a-f]*")) <= before


@pytest.fixture(scope="module")
def shared_memory():
    return set(Path("/dev/shm").glob("nictune-[0-9a-f]*"))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, cache, shared_memory):
    """A tune that is broken three times, and then finishes."""
    out = tmp_path_factory.mktemp("tune") / "a {{ b }} $HOME 'é'"
    failures = {}
    for role, number in (
        ("soc", signal.SIGKILL),
        ("host", signal.SIGSTOP),
        ("client", signal.SIGTERM),
    ):
        tune = start("nictune", "tune", "--quick", "--out", out)
        await_measuring(out)
        node(cache, "nictune-probe", role).send_signal(number)
        output = tune.communicate(timeout=120)[0]
        failures[role] = {
            "status": tune.returncode,
            "output": output,
            "left": descendants(cache),
            "journal": probe_journal(out),
            "partial": pd.read_csv(out / folder.PARTIAL_MEASUREMENTS),
        }
    result = nictune("tune", "--quick", "--out", out)
    assert result.returncode == 0, result.stderr
    assert_nothing_is_left(cache, shared_memory)
    return {"out": out, "result": result, "failures": failures}


@pytest.mark.parametrize(
    ("role", "message"),
    [
        ("soc", "killed by SIGKILL"),
        ("host", "suspended by SIGSTOP"),
        ("client", "stopped by SIGTERM"),
    ],
)
def test_a_dead_probe_fails_the_run_and_loses_nothing(tuned, role, message):
    failure = tuned["failures"][role]
    assert failure["status"] == 1
    assert f"nictune: nictune-probe on local-{role}: {message}\n" in failure["output"]
    assert "Traceback" not in failure["output"]
    assert failure["left"] == []
    assert probe_journal(tuned["out"])[: len(failure["journal"])] == failure["journal"]
    final = pd.read_csv(tuned["out"] / folder.MEASUREMENTS)
    assert len(failure["partial"].merge(final)) == len(failure["partial"]) > 0


def test_the_resumed_tune_measures_each_repeat_once(tuned):
    assert "Resuming" in tuned["result"].stderr
    assert tuned["result"].stdout == f"The report is {tuned['out'] / folder.REPORT}\n"
    rows = pd.read_csv(tuned["out"] / folder.MEASUREMENTS)
    assert ",".join(rows.columns[:10]) == "source,probe,path,op,size,batch,threads,rep,metric,value"
    assert not rows.drop(columns="value").duplicated().any()
    assert set(rows["source"]) == {"software"}
    assert set(rows.query("probe == 'echo'")["path"]) == {
        "client-host",
        "client-soc",
        "host-soc",
        "soc-host",
    }
    assert not (tuned["out"] / folder.PARTIAL_MEASUREMENTS).exists()


def load(tuned, name):
    document = json.loads((tuned["out"] / name).read_text())
    assert document["format"] == 1
    return document


def test_every_setting_rests_on_measurements_and_is_verified(tuned):
    settings = load(tuned, folder.TUNING)["settings"]
    assert set(settings) == set(SETTINGS)
    unmeasured = {name for name, choice in settings.items() if choice["basis"] == "default"}
    need_rdma = (*RDMA_SETTINGS, *PLAN_SETTINGS, "min_range")
    by_choice = ("scheduler.hysteresis", "scheduler.busy_share", "scheduler.mailbox", "watchdog")
    assert unmeasured == {n for n in SETTINGS if n.startswith((*need_rdma, *by_choice))}
    verification = load(tuned, folder.VERIFICATION)
    assert verification["settings"] == {name: choice["value"] for name, choice in settings.items()}
    assert {check["app"] for check in verification["checks"]} == {"kv", "replicate", "analytics"}
    assert all(c["low"] <= c["ratio"] <= c["high"] for c in verification["checks"])
    names = {finding["name"] for finding in load(tuned, folder.MODELS)["findings"]}
    assert {"base_latency_us", "peak_gbps", "headroom_us", "cache_bytes"} <= names
    assert set(load(tuned, folder.TESTBED)["nodes"]) == {"client", "host", "soc"}


def test_the_report_shows_what_leaks_between_tenants(tuned):
    cells = load(tuned, folder.VERIFICATION)["interference"]
    assert [one["antagonist"] for one in cells] == [*ANTAGONISTS, "all"]
    page = (tuned["out"] / folder.REPORT).read_text()
    assert "What leaks between tenants (software)" in page
    assert "Where the accelerators start to queue" in page


def test_the_report_gives_the_answer_first(tuned):
    page = (tuned["out"] / folder.REPORT).read_text()
    parts = [
        "Against the defaults",
        "Recommended settings",
        "Testbed</h2>",
        "<img",
        "could not be measured",
    ]
    assert [page.index(part) for part in parts] == sorted(page.index(part) for part in parts)


def test_the_two_tables_alone_give_the_same_settings(tuned, tmp_path):
    for name in (folder.MEASUREMENTS, folder.TRIALS):
        shutil.copy(tuned["out"] / name, tmp_path)
    assert nictune("fit", tmp_path).returncode == 0
    assert (tmp_path / folder.TUNING).read_bytes() == (tuned["out"] / folder.TUNING).read_bytes()


def test_snakemake_report_measures_nothing(tuned, tmp_path):
    out = shutil.copytree(tuned["out"], tmp_path / "copy")
    (out / folder.REPORT).unlink()
    command = [BIN / "snakemake", "report", "-s", ROOT / "Snakefile", "--config", f"out={out}"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (out / folder.REPORT).read_bytes() == (tuned["out"] / folder.REPORT).read_bytes()
    assert not (out / "journal" / "2").exists()


def test_tuning_again_keeps_the_old_results_and_a_killed_harness_leaves_nothing(
    tuned, tmp_path, cache, shared_memory
):
    out = shutil.copytree(tuned["out"], tmp_path / "copy")
    arguments = ["tune", "-s", ROOT / "Snakefile", "--config", f"out={out}", "quick=true"]
    tune = start("snakemake", *arguments, cwd=tmp_path)
    await_measuring(out, 2)
    second = nictune("tune", "--quick", "--out", out)
    assert (second.returncode, second.stderr) == (1, f"nictune: another tune is running in {out}\n")

    for process in descendants(cache):
        with suppress(psutil.Error):
            if "nictune.harness.steps" in process.cmdline() or process.pid == tune.pid:
                process.kill()
    tune.communicate()
    assert_nothing_is_left(cache, shared_memory)
    for name in set(folder.RESULTS) - {folder.PARTIAL_MEASUREMENTS, folder.AUDIT}:
        assert (out / "history" / "1" / name).read_bytes() == (tuned["out"] / name).read_bytes()

    # As in the background of a script.
    ignore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    tune = start("nictune", "tune", "--quick", "--out", out, preexec_fn=ignore_sigint)
    await_measuring(out, 2)
    tune.terminate()
    assert tune.communicate(timeout=120)[0].endswith("nictune: interrupted\n")
    assert tune.returncode == 130
    assert_nothing_is_left(cache, shared_memory)


def test_run_moves_a_file_with_the_tuned_settings(tuned, tmp_path):
    original, copy = tmp_path / "a {{ 1 }} $HOME", tmp_path / "copy"
    original.write_bytes(b"some text " * 100_000)
    files = ["--input", original, "--output", copy, "--tuning", tuned["out"] / folder.TUNING]
    result = json.loads(nictune("run", "replicate", *files, "--compress", "--json").stdout)
    assert copy.read_bytes() == original.read_bytes()
    assert (result["source"], result["settings"]) == ("software", "tuned")
    assert result["metrics"]["soc"]["wire_bytes"] < 100_000


def test_run_serves_until_stopped(cache, shared_memory):
    server = start("nictune", "run", "kv", "--listen", "127.0.0.1:0")
    address = server.stdout.readline().split()[4].rstrip(";")
    assert "live statistics" in server.stdout.readline()
    with socket.create_connection(("127.0.0.1", int(address.split(":")[1]))) as connection:
        connection.sendall(b"set a 0 0 1\r\nb\r\nget a\r\nquit\r\n")
        assert connection.makefile("rb").read() == b"STORED\r\nVALUE a 0 1\r\nb\r\nEND\r\n"

    second = nictune("run", "kv", "--listen", address)
    assert second.returncode == 1
    assert second.stderr.endswith(f"cannot listen on {address}: Address already in use\n")

    server.terminate()
    assert (server.communicate(timeout=120)[0], server.returncode) == ("kv has stopped\n", 0)
    assert_nothing_is_left(cache, shared_memory)
