"""pandas, loaded at its first use. Most commands make no table, and it would double their start.

A module that names it in annotations must postpone those. SciPy does the same for its own parts,
as long as they are reached through `import scipy`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["pd"]


class _Pandas:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("pandas"), name)


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _Pandas()
