"""The programs of this computer that the guest needs."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from nictune.harness.errors import NictuneError

DEBIAN_MARK = Path("/etc/debian_version")
# Each program, with its Debian package.
ON_THIS_COMPUTER = {
    "qemu-system-x86_64": "qemu-system-x86",
    "setpriv": "util-linux",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
}
IN_THE_GUEST = {"ip": "iproute2", "rdma": "iproute2", "tc": "iproute2"}
GUEST_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def check_computer() -> None:
    if platform.machine() != "x86_64" or not DEBIAN_MARK.exists():
        raise NictuneError(
            "the softroce testbed needs Debian on x86-64, because its guest runs this computer's "
            "programs on Debian's amd64 kernel"
        )
    missing = {
        package
        for programs, path in ((ON_THIS_COMPUTER, None), (IN_THE_GUEST, GUEST_PATH))
        for program, package in programs.items()
        if not shutil.which(program, path=path)
    }
    if missing:
        raise NictuneError(
            "the softroce testbed needs more Debian packages. "
            f"As root, run: apt-get install {' '.join(sorted(missing))}"
        )


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()


def run(
    purpose: str, argv: list[str], timeout_s: float, cwd: Path | None = None, stdin: bytes = b""
) -> bytes:
    """A program's output. `purpose` completes the words "could not"."""
    try:
        done = subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            timeout=timeout_s,
            cwd=cwd,
            env={**os.environ, "LC_ALL": "C"},
        )
    except subprocess.TimeoutExpired:
        raise NictuneError(f"could not {purpose} within {timeout_s:g} s") from None
    if done.returncode:
        reason = last_line(done.stderr.decode(errors="replace"))
        raise NictuneError(f"could not {purpose}: {reason or f'exit status {done.returncode}'}")
    return done.stdout
