"""Fetches and unpacks Debian packages. apt has a state of its own, so this needs no root."""

import re
from pathlib import Path

from nictune.harness.errors import NictuneError
from nictune.harness.guest.programs import run

DOWNLOAD_TIMEOUT_S = 1800
UNPACK_TIMEOUT_S = 300
KERNEL_METAPACKAGE = "linux-image-amd64"


def _apt(state: Path, purpose: str, program: str, *arguments: str) -> str:
    options = {
        "Dir::State": state,
        "Dir::State::status": "/dev/null",
        "Dir::Cache": state,
        "Debug::NoLocking": "true",
        "Acquire::Languages": "none",
        # As root, apt would download as a user who cannot reach the folder.
        "APT::Sandbox::User": "root",
    }
    argv = [program, "-q", *(f"-o{name}={value}" for name, value in options.items()), *arguments]
    return run(purpose, argv, DOWNLOAD_TIMEOUT_S, cwd=state).decode(errors="replace")


def _kernel_package(state: Path) -> str:
    depends = _apt(state, "find Debian's kernel", "apt-cache", "depends", KERNEL_METAPACKAGE)
    found = re.search(r"Depends: (linux-image-\S+)", depends)
    if not found:
        raise NictuneError(f"apt's sources offer no {KERNEL_METAPACKAGE}")
    return found[1]


def unpack(packages: tuple[str, ...], work: Path, with_kernel: bool = False) -> Path:
    """A tree below `work` that holds the files of `packages`, and of Debian's current kernel."""
    state, tree = work / "apt", work / "tree"
    (state / "lists" / "partial").mkdir(parents=True)
    _apt(state, "fetch Debian's package lists", "apt-get", "update")
    wanted = [_kernel_package(state), *packages] if with_kernel else packages
    _apt(state, "download Debian's packages", "apt-get", "download", *wanted)
    for archive in state.glob("*.deb"):
        run(f"unpack {archive.name}", ["dpkg-deb", "-x", str(archive), str(tree)], UNPACK_TIMEOUT_S)
    return tree
