"""The QEMU process: starting it, waiting for it, and explaining its end."""

import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nictune.harness.errors import NictuneError
from nictune.harness.guest.programs import last_line

CPUS = 2
MEMORY_MIB = 2560
BOOT_TIMEOUT_S = 240.0
EXIT_TIMEOUT_S = 30
POLL_S = 0.05
# DPDK needs SSE 4.2. Later models are slower to emulate: with ERMS, memcpy moves single bytes.
CPU_MODEL = "Westmere,+rdtscp,+rdrand"
KERNEL_ARGUMENTS = (
    "console=ttyS0 quiet panic=-1 oops=panic",
    # Otherwise the kernel falls back to a timer that is slow to read, or panics on a busy computer.
    "tsc=reliable no_timer_check",
    # Hardening and self-tests cost much under emulation, and this guest has one user.
    "mitigations=off init_on_alloc=0 cryptomgr.notests norandmaps randomize_kstack_offset=0",
    "lsm=capability audit=0 hardened_usercopy=off cgroup_disable=memory",
)
PANIC = re.compile(r"Kernel panic - not syncing: .*")


def _command(kernel: Path, initramfs: Path, monitor_fd: int) -> list[str]:
    options = [
        ("-accel", "tcg,thread=multi"),
        ("-cpu", CPU_MODEL),
        ("-smp", str(CPUS)),
        ("-m", str(MEMORY_MIB)),
        ("-display", "none"),
        ("-serial", "file:console"),
        ("-chardev", f"socket,id=monitor,fd={monitor_fd}"),
        ("-mon", "monitor"),
        ("-kernel", str(kernel)),
        ("-initrd", str(initramfs)),
        ("-append", " ".join(KERNEL_ARGUMENTS)),
        # `remap` keeps apart the inodes of this computer's several file systems.
        ("-virtfs", "local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap"),
        # With port 0 the kernel chooses, so nobody can take the port first.
        ("-netdev", "user,id=ssh,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:0-:22"),
        ("-device", "virtio-net-pci,netdev=ssh,romfile="),
    ]
    flags = ["-nodefaults", "-no-user-config", "-no-reboot"]
    return ["qemu-system-x86_64", *flags, *(word for option in options for word in option)]


def telling_line(console: str) -> str:
    """The kernel's reason for a panic, or else the last words of the guest's programs."""
    panic = PANIC.search(console)
    if not panic:
        return last_line(console)
    before = console[: panic.start()].rpartition("\n")[0]
    return (last_line(before) if "kill init" in panic[0] else "") or panic[0].strip()


class Emulator:
    def __init__(self, process: subprocess.Popen[bytes], monitor: socket.socket, folder: Path):
        self._process = process
        self._monitor = monitor
        self._folder = folder
        self._boot_deadline_s = time.monotonic() + BOOT_TIMEOUT_S

    def _read(self, name: str) -> str:
        return (self._folder / name).read_text(errors="replace")

    def _failure(self, what: str) -> NictuneError:
        reason = telling_line(self._read("console")) or last_line(self._read("qemu.log"))
        return NictuneError(f"the guest {what}: {reason or 'it printed nothing'}")

    def check_running(self, watch_s: float = 0) -> None:
        """Raise an error if QEMU has ended, or does so within `watch_s`."""
        try:
            status = self._process.wait(watch_s)
        except subprocess.TimeoutExpired:
            return
        # QEMU exits with 0 when the guest resets, and after a signal that it catches.
        complaint = last_line(self._read("qemu.log"))
        if status < 0:
            raise NictuneError(f"the guest's QEMU was killed by signal {-status}")
        if status > 0 or "terminating on signal" in complaint:
            raise NictuneError(f"the guest's QEMU ended: {complaint or f'exit status {status}'}")
        raise self._failure("stopped")

    def _pause_during_boot(self) -> None:
        self.check_running(POLL_S)
        if time.monotonic() > self._boot_deadline_s:
            raise self._failure(f"did not come up within {BOOT_TIMEOUT_S:g} s")

    def await_console(self, words: str) -> None:
        while words not in self._read("console"):
            self._pause_during_boot()

    def forwarded_port(self) -> int:
        """The port on 127.0.0.1 that leads to the guest's port 22."""
        answer = b""
        with suppress(ConnectionError):
            self._monitor.sendall(b"info usernet\n")
        while not (found := re.search(rb"HOST_FORWARD\]\s+\d+\s+127\.0\.0\.1\s+(\d+)\s", answer)):
            self._pause_during_boot()
            with suppress(BlockingIOError, ConnectionError):
                answer += self._monitor.recv(2**16, socket.MSG_DONTWAIT)
        return int(found[1])


@contextmanager
def emulating(kernel: Path, initramfs: Path, folder: Path) -> Iterator[Emulator]:
    """QEMU, with its logs in `folder`. It dies with the calling thread, however that ends."""
    (folder / "console").touch()
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, (folder / "qemu.log").open("wb") as log:
            process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *_command(kernel, initramfs, theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                pass_fds=[theirs.fileno()],
                # Ctrl-C must not reach it, because the nodes are cleaned up over SSH first.
                start_new_session=True,
            )
        try:
            yield Emulator(process, ours, folder)
        finally:
            # The guest has no disk, so an orderly shutdown would save nothing.
            process.kill()
            process.wait(EXIT_TIMEOUT_S)
