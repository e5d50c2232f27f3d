"""Temporary folders, which may hold a run's secret or a guest's keys."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Its input ends when this process does, however that happens.
SWEEPER = 'read -r _; command -p rm -rf -- "$1"'


@contextmanager
def scratch_folder(parent: Path | str | None = None, prefix: str = "nictune-") -> Iterator[Path]:
    """It is private, and goes even if this process is killed."""
    folder, quiet = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute(), subprocess.DEVNULL
    sweeper = subprocess.Popen(
        ["/bin/sh", "-c", SWEEPER, "nictune-sweeper", folder],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )
    try:
        yield folder
    finally:
        sweeper.communicate(b"\n")
