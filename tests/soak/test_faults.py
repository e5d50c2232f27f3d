"""Tunes that are killed, or run out of disk, at random moments. `make faults` runs these."""

import json
import os
import random
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from command import descendants, nictune, start
from nodes import wait_for

from nictune.harness import folder
from nictune.harness.tables import read_measurements, read_trials

HARNESS = ("tune", "snakemake", "nictune.harness.steps", "playbook")


def kind_of(process):
    name, words = process.name(), process.cmdline()
    if name.startswith("qemu"):
        return "guest"
    if name.startswith("nictune-"):
        return {"nictune-probe": "probe", "nictune-guard": "guard"}.get(name, "runtime")
    return "harness" if "python" in words[0] and any(w in words for w in HARNESS) else None


def victims(cache):
    found = {}
    for process in descendants(cache):
        with suppress(psutil.Error, IndexError):
            if kind := kind_of(process):
                found.setdefault(kind, []).append(process)
    return found


def litter():
    """So run no other nictune meanwhile."""
    tops = {"/dev/shm", "/tmp", os.environ.get("TMPDIR", "/tmp")}
    return {path for top in tops for path in Path(top).glob("nictune-*")}


class Watch:
    """Remembers all that a folder has ever held whole, and checks that it still does."""

    def __init__(self, out, cache, testbed="local"):
        self.out, self.cache, self.litter = out, cache, litter()
        self.arguments = ["tune", testbed, "--quick", "--out", out]
        self.lines, self.finished = {}, []

    def start(self):
        return start("nictune", *self.arguments)

    def check_journals(self):
        for path in {*self.out.glob("journal/*/*/client/*.jsonl"), *self.lines}:
            whole = path.read_bytes().rpartition(b"\n")[0]
            assert whole.startswith(self.lines.get(path, b"")), f"{path} lost a line"
            self.lines[path] = whole

    def check_results(self):
        for name in filter(lambda name: (self.out / name).exists(), folder.RESULTS):
            text = (self.out / name).read_text()
            if name.endswith(".json"):
                assert json.loads(text)["format"] == 1
            elif name.endswith(".html"):
                assert text.rstrip().endswith("</html>")
            else:
                assert text.endswith("\n")
                (read_trials if name == folder.TRIALS else read_measurements)(self.out / name)
        kept = {path.read_bytes() for path in self.out.rglob(folder.MEASUREMENTS)}
        assert set(self.finished) <= kept

    def check_finished(self):
        rows = read_measurements(self.out / folder.MEASUREMENTS)
        assert not rows.drop(columns="value").duplicated().any()
        assert (self.out / folder.REPORT).exists()
        assert not (self.out / folder.PARTIAL_MEASUREMENTS).exists()
        self.finished.append((self.out / folder.MEASUREMENTS).read_bytes())

    def await_end(self, tune):
        output = tune.communicate(timeout=900)[0]
        assert "Traceback" not in output, output
        wait_for(lambda: not descendants(self.cache), 60)
        assert litter() <= self.litter
        self.check_journals()
        self.check_results()
        if tune.returncode == 0:
            self.check_finished()
        return output

    def finish(self):
        output = self.await_end(tune := self.start())
        assert tune.returncode == 0, output


def await_nodes(tune, cache):
    while tune.poll() is None and not victims(cache).keys() - {"harness"}:
        time.sleep(0.2)


def kill_at_random(watch, count, longest_s, seed):
    rng, kills = random.Random(seed), Counter()
    while kills.total() < count:
        tune = watch.start()
        # The harness is there from the start, and would take most of the kills.
        if 3 * kills["harness"] > kills.total():
            await_nodes(tune, watch.cache)
        time.sleep(rng.uniform(0, longest_s))
        watch.check_journals()
        if found := victims(watch.cache):
            kind = min(found, key=lambda kind: (kills[kind], rng.random()))
            with suppress(psutil.NoSuchProcess):
                rng.choice(found[kind]).kill()
                kills[kind] += 1
        watch.await_end(tune)
    return kills


def test_fifty_kills_lose_nothing(tmp_path, cache):
    watch = Watch(tmp_path, cache)
    kills = kill_at_random(watch, 50, 6, seed=1)
    watch.finish()
    print(f"{dict(kills)}, in {len(watch.finished)} tunes")
    assert {"harness", "probe", "runtime"} <= set(kills)


def test_kills_leave_no_guest(tmp_path, cache):
    kills = kill_at_random(Watch(tmp_path, cache, "softroce"), 4, 40, seed=2)
    print(dict(kills))
    assert {"harness", "guest"} <= set(kills)


@pytest.fixture
def small_disk(tmp_path):
    if not os.environ.get("HAS_OWN_MOUNTS"):
        pytest.skip("it mounts a file system, so `make faults` gives it a namespace")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as ballast:
        while True:
            ballast.write(bytes(2**16))


def test_a_full_disk_is_named_and_loses_nothing(small_disk, cache, monkeypatch):
    (small_disk / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(small_disk / "tmp"))
    watch, rng, failures = Watch(small_disk / "run", cache), random.Random(3), 0
    while not watch.finished:
        tune = watch.start()
        time.sleep(rng.uniform(0, 4 + 2 * failures))
        fill(small_disk)
        output = watch.await_end(tune)
        assert tune.returncode == 0 or "No space left on device" in output, output
        assert tune.returncode in (0, 1)
        failures += tune.returncode
        (small_disk / "ballast").unlink()
    print(f"{failures} times")
    assert failures > 2


def test_two_tunes_at_once(tmp_path, cache):
    watches = [Watch(tmp_path / name, cache) for name in ("one", "one", "other")]
    tunes = [watch.start() for watch in watches]
    most = 0
    while any(tune.poll() is None for tune in tunes):
        found = victims(cache)
        most = max(most, len(found.get("guard", ())))
        time.sleep(0.2)
    outputs = [watch.await_end(tune) for watch, tune in zip(watches, tunes, strict=True)]
    assert sorted(tune.returncode for tune in tunes) == [0, 0, 1]
    assert any("another tune is running" in output for output in outputs[:2])
    assert most == 3, "two tunes measured at once"
    assert nictune("compare", tmp_path / "one", tmp_path / "other").returncode == 0
