"""How the guest fails, with scripts in place of QEMU, so that nothing boots or is downloaded."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from nictune.harness.errors import NictuneError
from nictune.harness.guest import emulator, image, machine, programs

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not programs.DEBIAN_MARK.exists(),
    reason="the guest needs Debian on x86-64",
)

INIT_FAILED = """\
Error: Unknown device type.
[    2.1] Kernel panic - not syncing: Attempted to kill init! exitcode=0x00000200
[    2.1] CPU: 0 PID: 1 Comm: sh
[    2.2] Kernel Offset: disabled"""
KERNEL_FAILED = """\
[    0.9] Call Trace:
[    0.9] Kernel panic - not syncing: Fatal exception
[    1.0] Kernel Offset: disabled"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a shell script first on the PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return write


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder for the scratch files of a guest that has no kernel."""
    monkeypatch.setattr(machine, "cached_image", lambda: tmp_path)
    monkeypatch.setattr(machine, "pack_initramfs", lambda _image, _files, path: path.touch())
    # pytest's own folders are too long for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def boot_failure():
    with pytest.raises(NictuneError) as caught, machine.boot_guest():
        pytest.fail("it booted")
    return str(caught.value)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < deadline_s:
        time.sleep(0.02)
    return condition()


def test_one_error_names_every_missing_package(tmp_path, monkeypatch):
    (tmp_path / "setpriv").symlink_to(shutil.which("setpriv"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(programs, "GUEST_PATH", str(tmp_path))
    assert boot_failure().endswith("apt-get install iproute2 openssh-client qemu-system-x86")


def test_another_processor_is_refused(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert "needs Debian on x86-64" in boot_failure()


def test_another_system_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "DEBIAN_MARK", tmp_path / "absent")
    assert "needs Debian on x86-64" in boot_failure()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'no memory' >&2; exit 1", "the guest's QEMU ended: no memory"),
        ("kill -KILL $$", "the guest's QEMU was killed by signal 9"),
        (f"echo '{INIT_FAILED}' >console", "the guest stopped: Error: Unknown device type."),
        (
            f"echo '{KERNEL_FAILED}' >console",
            "the guest stopped: Kernel panic - not syncing: Fatal exception",
        ),
        ("true", "the guest stopped: it printed nothing"),
    ],
    ids=["qemu-fails", "qemu-killed", "init-fails", "kernel-panics", "silence"],
)
def test_an_early_end_is_explained_and_leaves_no_files(install, scratch, script, message):
    install("qemu-system-x86_64", script)
    assert boot_failure() == message
    assert not list(scratch.iterdir())


def test_a_guest_that_hangs_is_ended(install, scratch, tmp_path, monkeypatch):
    monkeypatch.setattr(emulator, "BOOT_TIMEOUT_S", 2)
    install("qemu-system-x86_64", f"echo $$ >{tmp_path}/pid; echo stuck >console; exec sleep 60")
    assert boot_failure() == "the guest did not come up within 2 s: stuck"
    assert has_ended(int((tmp_path / "pid").read_text()))
    assert not list(scratch.iterdir())


def test_qemu_is_spared_ctrl_c_but_dies_with_a_killed_parent(install, tmp_path):
    install("qemu-system-x86_64", "echo $$ >partial; mv partial pid; exec sleep 60")
    program = (
        "from pathlib import Path\n"
        "from nictune.harness.guest.emulator import emulating\n"
        "with emulating(Path(), Path(), Path()): input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=tmp_path, stdin=subprocess.PIPE
    ) as parent:
        assert eventually((tmp_path / "pid").exists)
        pid = int((tmp_path / "pid").read_text())
        assert os.getsid(pid) != os.getsid(parent.pid)
        parent.kill()
        assert eventually(lambda: has_ended(pid))


def test_a_failed_download_is_explained_and_not_cached(install, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    install("apt-get", "echo 'E: No route' >&2; exit 100")
    with pytest.raises(NictuneError, match="could not fetch Debian's package lists: E: No route"):
        image.cached_image()
    assert not [path for path in (tmp_path / "nictune" / "guest").iterdir() if path.is_dir()]
