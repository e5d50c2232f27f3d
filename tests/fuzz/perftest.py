"""An atheris target: a log is imported soundly, skipped, or refused with a message."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["nictune.harness.importers", "nictune.harness.sheet"]):
    from nictune.harness.errors import InputError
    from nictune.harness.importers.merge import import_files, read_file
    from nictune.harness.importers.result import Defaults
    from nictune.harness.tables import read_measurements

WHOLE_IMPORT_EVERY = 16


def check(content, scratch):
    (log := scratch / "log").write_bytes(content)
    defaults, found = Defaults(op="read" if len(content) % 2 else None), None
    with suppress(InputError):
        found = read_file(log, defaults)
    for block in found.blocks if found else ():
        assert np.isfinite(block["value"]).all()
        assert (block["value"] >= 0).all()
    # Storing takes a hundred times as long as parsing.
    if found and found.blocks and sum(content) % WHOLE_IMPORT_EVERY == 0:
        (stored := scratch / "measurements.csv").unlink(missing_ok=True)
        with suppress(InputError):
            import_files([log], scratch, defaults)
        assert not stored.exists() or len(read_measurements(stored))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="nictune-test-") as name:
        atheris.Setup(sys.argv, lambda content: check(content, Path(name)))
        atheris.Fuzz()
