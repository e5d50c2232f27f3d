"""The peers' Debian packages. They are unpacked, since installing memcached starts a server."""

import hashlib
import platform
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from nictune.harness.bench.rig import Program
from nictune.harness.errors import NictuneError, say
from nictune.harness.guest.packages import unpack
from nictune.harness.guest.programs import run
from nictune.harness.paths import ROOT, cache_dir
from nictune.harness.scratch import scratch_folder

PACKAGES = (
    *("dpdk-dev", "libcaf-dev", "libcaf-core0.17"),
    *("memcached", "libevent-2.1-7", "libsasl2-2"),
    *("libmemcached-tools", "libmemcached11", "libmemcachedutil2", "libhashkit2"),
)
COMPILE_TIMEOUT_S = 600


@cache
def _tree() -> Path:
    """The caller holds the lock of `local`."""
    name = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:12]
    if not (tree := cache_dir().absolute() / "peers" / name).exists():
        if not shutil.which("apt-get"):
            raise NictuneError("its peer comes from Debian's packages, and there is no apt-get")
        say(f"Fetching the peers from Debian into {tree.parent}")
        tree.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(tree.parent) as work:
            unpack(PACKAGES, work).rename(tree)
    return tree / "usr"


def _libraries() -> Path:
    return _tree() / "lib" / f"{platform.machine()}-linux-gnu"


def peer(name: str | Path, words: Sequence[object], cpus: Sequence[int]) -> Program:
    command: list[str | Path] = [_tree() / "bin" / name, *map(str, words)]
    return Program(command, cpus, {"LD_LIBRARY_PATH": str(_libraries())})


def compiled_for_caf(file: str, is_quick: bool) -> Path:
    """A quick run only shows that it works, and optimizing is most of the compiler's time."""
    source, level = ROOT / "bench" / file, "-O0" if is_quick else "-O3"
    program = _tree() / "bin" / f"{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}{level}"
    if not program.exists():
        if not shutil.which("g++"):
            raise NictuneError("its peer needs a C++ compiler; as root, run: apt-get install g++")
        partial = program.with_suffix(".partial")
        flags = [level, "-std=c++17", "-DNDEBUG", f"-I{_tree()}/include", f"-L{_libraries()}"]
        command = ["g++", *flags, "-o", str(partial), str(source), "-lcaf_core", "-pthread"]
        run(f"compile {file}", command, COMPILE_TIMEOUT_S)
        partial.rename(program)
    return program
