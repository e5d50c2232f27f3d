"""A user's app: a C file with the headers beside it, or a program that is built already."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from nictune.harness.apps.app import LOAD, SCHEDULING, ActorApp
from nictune.harness.apps.options import Options
from nictune.harness.building import build_own_app
from nictune.harness.errors import InputError
from nictune.harness.files import read_bytes
from nictune.harness.jobs import MAX_REQUEST_BYTES, OWN_PROGRAM, Task
from nictune.harness.sources import headers_beside
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice
from nictune.harness.testbeds.local import builds_dir

# In a C file, or in a program: a message of runtime/pool/pipeline.c.
PIPELINE_MARK = rb"(?m)^[ \t]*NT_PIPELINE\s*\(|\bnt_pipeline_prepare\s*\(|a pipeline needs a stage"


def check_request(options: Options) -> None:
    if len(os.fsencode(options.request or "")) > MAX_REQUEST_BYTES:
        raise InputError(f"--request is over the {MAX_REQUEST_BYTES} bytes that a frame holds")


class OwnFiles:
    def __init__(self, path: Path):
        self.path, content = path, read_bytes(path)
        if path.suffix == ".c":
            self._files = {path.name: content, **headers_beside(path)}
        elif content.startswith(b"\x7fELF"):
            self._files = {"program": content}
        else:
            raise InputError(f"{path} is neither a .c file nor a program")
        self.is_pipeline = bool(re.search(PIPELINE_MARK, content))

    def build_for(self, choice: Choice) -> None:
        """Other nodes compile it themselves, since their processors may differ."""
        if choice.is_here and "program" not in self._files:
            self._files = {"program": build_own_app(self.path, builds_dir())}

    def for_nodes(self) -> dict[str, bytes]:
        return {f"{OWN_PROGRAM}/{name}": content for name, content in self._files.items()}


class OwnApp(ActorApp):
    name = OWN_PROGRAM

    def __init__(self, path: Path, options: Options):
        super().__init__(options)
        self.path = path
        if options.listen:
            options.allow_only(f"{path} --listen", "listen", "data", *SCHEDULING)
        else:
            options.allow_only(str(path), "request", *LOAD, *SCHEDULING)
        check_request(options)
        self.own = OwnFiles(path)

    @property
    def title(self) -> str:
        return self.path.name

    def check(self, choice: Choice) -> None:
        if choice.is_inventory and self.options.data and not self.options.data.is_absolute():
            raise InputError("--data is on the nodes, so give a whole path")
        self.own.build_for(choice)

    def files(self) -> Mapping[str, bytes]:
        return self.own.for_nodes()

    def task(self, testbed: Testbed) -> Task:
        data = self.options.data
        return {
            **self.scheduling(testbed),
            **self.load(testbed),
            "request": self.options.request,
            "data": str(data.expanduser().absolute()) if data else None,
        }
