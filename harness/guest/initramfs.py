"""Packs what one boot starts from. The guest-side files go in afresh, so they are never stale."""

import shutil
from pathlib import Path

from nictune.harness.guest.programs import run

GUEST_SIDE = Path(__file__).with_name("files")
PACK_TIMEOUT_S = 60


def pack_initramfs(image: Path, extra_files: dict[str, bytes], archive: Path) -> None:
    """`extra_files` join the guest-side files and the image's programs in /guest."""
    tree = archive.with_suffix(".tree")
    shutil.copytree(image / "files", tree)
    shutil.copytree(GUEST_SIDE, tree / "guest", dirs_exist_ok=True)
    for name, content in extra_files.items():
        (tree / "guest" / name).write_bytes(content)
    # A wheel need not keep a file's mode.
    (tree / "guest" / "init.sh").rename(tree / "init").chmod(0o755)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    cpio = [str(image / "files" / "guest" / "busybox"), "cpio", "-o", "-H", "newc", "-R", "0:0"]
    archive.write_bytes(run("pack the initramfs", cpio, PACK_TIMEOUT_S, tree, names.encode()))
    shutil.rmtree(tree)
