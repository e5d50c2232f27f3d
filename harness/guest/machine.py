"""One emulated computer with three Soft-RoCE devices, reached over SSH."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from nictune.harness.guest.emulator import emulating
from nictune.harness.guest.image import cached_image
from nictune.harness.guest.initramfs import pack_initramfs
from nictune.harness.guest.programs import check_computer, run
from nictune.harness.paths import plain_temp_dir
from nictune.harness.scratch import scratch_folder

# Each role has the device rxe_ROLE on the link ROLE, and the link ROLE-pkt for raw packets.
ADDRESSES = {"client": "192.0.2.1", "host": "192.0.2.2", "soc": "192.0.2.3"}
SSH_TIMEOUT_S = 60
# A dying QEMU drops its connections before it can be seen to have ended.
EXIT_LAG_S = 1
SSHD_IS_READY = "Server listening on"


class Guest(BaseModel):
    port: int
    key: Path
    known_hosts: Path

    def ssh(self, command: str) -> list[str]:
        """The argv that runs a shell command in the guest, as root."""
        options = {
            "BatchMode": "yes",
            "ConnectTimeout": SSH_TIMEOUT_S,
            "ControlMaster": "auto",
            "ControlPath": self.key.with_name("control"),
            # The master ends when QEMU does.
            "ControlPersist": "yes",
            "GlobalKnownHostsFile": "/dev/null",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "IdentityFile": self.key,
            "LogLevel": "ERROR",
            "Port": self.port,
            "ServerAliveInterval": SSH_TIMEOUT_S,
            "StrictHostKeyChecking": "yes",
            "UserKnownHostsFile": self.known_hosts,
        }
        settings = (f"-o{name}={value}" for name, value in options.items())
        return ["ssh", "-F", "/dev/null", *settings, "--", "root@127.0.0.1", command]


def _make_key(path: Path) -> bytes:
    """Write a private key, and return the public one."""
    argv = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "nictune", "-f", str(path)]
    run("make an SSH key", argv, SSH_TIMEOUT_S)
    return path.with_suffix(".pub").read_bytes()


def _prepare(image: Path, key: Path, known_hosts: Path, initramfs: Path) -> None:
    host_key = key.with_name("host_key")
    known_hosts.write_bytes(b"* " + _make_key(host_key))
    files = {
        "addresses": "".join(f"{role} {ip}\n" for role, ip in ADDRESSES.items()).encode(),
        "authorized_keys": _make_key(key),
        "host_key": host_key.read_bytes(),
    }
    pack_initramfs(image, files, initramfs)


@contextmanager
def boot_guest() -> Iterator[Guest]:
    """A running guest, which lives no longer than the thread that enters this.

    It sees this computer's files under a RAM overlay, and caches what it has looked up: after
    changing such a file here, write 3 to /proc/sys/vm/drop_caches there.
    """
    check_computer()
    image = cached_image()
    with scratch_folder(plain_temp_dir(), "nictune-guest-") as folder:
        key, known_hosts, initramfs = folder / "key", folder / "known_hosts", folder / "initramfs"
        _prepare(image, key, known_hosts, initramfs)
        with emulating(image / "kernel", initramfs, folder) as emulator:
            guest = Guest(port=emulator.forwarded_port(), key=key, known_hosts=known_hosts)
            emulator.await_console(SSHD_IS_READY)
            initramfs.unlink()
            try:
                run("log in to the guest", guest.ssh("true"), SSH_TIMEOUT_S)
                yield guest
            except Exception:
                # If the guest has crashed, that is the cause and this only an effect.
                emulator.check_running(EXIT_LAG_S)
                raise
            emulator.check_running()
