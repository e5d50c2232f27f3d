"""The guest's kernel, modules and programs, which are cached on first use."""

import hashlib
import lzma
import re
import shutil
from graphlib import TopologicalSorter
from pathlib import Path

from filelock import FileLock, Timeout

from nictune.harness.errors import NictuneError, say
from nictune.harness.guest.packages import DOWNLOAD_TIMEOUT_S, unpack
from nictune.harness.paths import cache_dir
from nictune.harness.scratch import scratch_folder

# Installed, these would start a server or displace another package.
PACKAGES = ("busybox-static", "ethtool", "libwrap0", "openssh-server")
PROGRAMS = ("busybox", "ethtool", "sshd", "libwrap.so.0")
MODULES = (
    *("virtio_pci", "virtio_net", "9pnet_virtio", "9p", "overlay"),
    *("bridge", "veth", "sch_netem", "rdma_ucm", "rdma_rxe"),
    # rxe asks for this at run time, without declaring it.
    "crc32_generic",
)
XZ_MAGIC = b"\xfd7zXZ\0"


def _only(tree: Path, pattern: str) -> Path:
    found = next((path for path in sorted(tree.glob(pattern)) if path.is_file()), None)
    if not found:
        raise NictuneError(f"this release's packages have no {pattern}; the guest needs Debian 12")
    return found


def _copy_kernel(tree: Path, target: Path) -> None:
    """Uncompressed, since unpacking itself under emulation takes the kernel seconds."""
    packed = _only(tree, "boot/vmlinuz-*").read_bytes()
    start = packed.find(XZ_MAGIC)
    target.write_bytes(packed if start < 0 else lzma.LZMADecompressor().decompress(packed[start:]))


def _copy_modules(tree: Path, target: Path) -> None:
    """MODULES and what they depend on, numbered in the order in which they load."""
    files = {path.stem.replace("-", "_"): path for path in tree.rglob("*.ko")}
    needs: dict[str, list[str]] = {}
    pending = list(MODULES)
    while pending:
        name = pending.pop()
        if name not in files:
            raise NictuneError(f"this release's kernel has no {name}.ko; the guest needs Debian 12")
        declared = b",".join(re.findall(rb"\0depends=([\w,-]*)", files[name].read_bytes()))
        needs[name] = re.findall(r"\w+", declared.decode().replace("-", "_"))
        pending += [other for other in needs[name] if other not in needs]
    target.mkdir(parents=True)
    for position, name in enumerate(TopologicalSorter(needs).static_order()):
        shutil.copy(files[name], target / f"{position:02}-{name}.ko")


def _build(image: Path) -> None:
    with scratch_folder(image.parent) as work:
        tree = unpack(PACKAGES, work, with_kernel=True)
        partial = work / "image"
        programs = partial / "files" / "guest"
        programs.mkdir(parents=True)
        for name in PROGRAMS:
            folder = "lib/*" if ".so" in name else "*bin"
            shutil.copy(_only(tree, f"**/{folder}/{name}"), programs)
        _copy_modules(tree, partial / "files" / "modules")
        _copy_kernel(tree, partial / "kernel")
        partial.rename(image)


def cached_image() -> Path:
    """A folder that holds `kernel`, and in `files` Debian's part of the initramfs."""
    folder = cache_dir().absolute() / "guest"
    image = folder / hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", timeout=DOWNLOAD_TIMEOUT_S):
            if not image.exists():
                # Those of other versions, and what a killed build left.
                for stale in filter(Path.is_dir, folder.iterdir()):
                    shutil.rmtree(stale)
                say(f"Fetching Debian's kernel and SSH server (80 MB) into {folder}")
                _build(image)
    except Timeout:
        raise NictuneError(f"another nictune is still filling {folder}") from None
    return image
