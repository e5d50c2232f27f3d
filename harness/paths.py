"""Where the package's own files and its cache are."""

import os
import re
import tempfile
from pathlib import Path

# The checkout, or the installed package: both hold the playbooks, workflow and C sources.
ROOT = Path(__file__).resolve().parents[1]


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nictune"


def plain_temp_dir() -> str:
    """ssh and Ansible split and expand the paths that they get, and a socket's must be short."""
    usual = tempfile.gettempdir()
    return usual if re.fullmatch(r"[\w/.-]{1,50}", usual, re.ASCII) else "/tmp"
