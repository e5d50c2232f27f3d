"""The C sources and other files, packed for the nodes."""

import hashlib
import io
import tarfile
from collections.abc import Mapping
from pathlib import Path

from nictune.harness.files import read_bytes
from nictune.harness.paths import ROOT


def pack(files: Mapping[str, bytes], archive: Path) -> None:
    """Write a tar file, from which the files are unpacked in this order."""
    with tarfile.open(archive, "w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o600
            tar.addfile(member, io.BytesIO(content))


def pack_sources(archive: Path) -> str:
    """Returns a name that changes whenever they do."""
    paths = [ROOT / "meson.build", ROOT / "meson_options.txt"]
    for folder in ("runtime", "probes", "bench"):
        paths += [
            p for p in (ROOT / folder).rglob("*") if p.suffix in (".c", ".h", ".build", ".in")
        ]
    pack({str(path.relative_to(ROOT)): path.read_bytes() for path in sorted(paths)}, archive)
    return hashlib.sha256(archive.read_bytes()).hexdigest()[:12]


def headers_beside(path: Path) -> dict[str, bytes]:
    return {one.name: read_bytes(one) for one in sorted(path.parent.glob("*.h"))}
