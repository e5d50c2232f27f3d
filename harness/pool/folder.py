"""A pool's folder. A command that only asks the controller loads no model of its state."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nictune.harness.errors import InputError

if TYPE_CHECKING:
    from nictune.harness.pool.state import AppState, PoolState


@dataclass(frozen=True)
class PoolFolder:
    path: Path

    @classmethod
    def at(cls, given: Path | None) -> "PoolFolder":
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        return cls((given or home / "nictune" / "pool").absolute())

    @property
    def state_path(self) -> Path:
        return self.path / "pool.json"

    @property
    def private(self) -> Path:
        """For its owner alone: the secret, the apps' files and the controller's socket."""
        return self.path / "nictune-private"

    @property
    def secret_path(self) -> Path:
        return self.private / "secret"

    def files_path(self, app: "AppState") -> Path:
        return self.private / f"{app.label}.tar"

    def profile_path(self, name: str) -> Path:
        return self.path / "profiles" / f"{name}.json"

    @property
    def is_up(self) -> bool:
        return self.state_path.exists() and self.secret_path.exists()

    def check_is_up(self) -> None:
        if not self.is_up:
            raise InputError(f"no pool is up in {self.path}; `nictune pool up` starts one")

    def read(self) -> "PoolState":
        from nictune.harness.files import read_document
        from nictune.harness.pool.state import PoolState

        return read_document(self.state_path, PoolState)

    def write(self, state: "PoolState") -> None:
        from nictune.harness.files import write_document

        write_document(self.state_path, state)
