"""Starts Python programs sooner: python -m nictune.harness.start_up MODULE ARGUMENT..."""

import atexit
import gc
import os
import runpy
import sys

OBJECTS_PER_COLLECTION = 100_000


def shorten_start_up() -> None:
    """Call this before NumPy is imported. It spares a short command a quarter of its time."""
    # The matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries' many objects are never garbage, yet each collection walks them.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def module_command(module: str) -> list[str]:
    """As `python -m`, with the short start."""
    return [sys.executable, "-P", "-m", "nictune.harness.start_up", module]


if __name__ == "__main__":
    shorten_start_up()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
