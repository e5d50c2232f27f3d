"""Runs the C compiler on a flow's text, and turns what it says into the user's own lines."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from nictune.harness.errors import InputError, NictuneError
from nictune.harness.flow.c_text import Writer
from nictune.harness.flow.places import NEEDS_RAW, FlowError, Place
from nictune.harness.paths import ROOT
from nictune.harness.scratch import scratch_folder
from nictune.harness.sources import headers_beside

TIMEOUT_S = 60
FILE = "flow.c"
NEEDS_PACKAGES = "packages are missing; as root, run: apt-get install gcc libc6-dev libjansson-dev"
ERRORS = (
    "implicit-function-declaration",
    "incompatible-pointer-types",
    "int-conversion",
    "return-type",
)
FLAGS = (
    *("-std=gnu11", "-D_GNU_SOURCE", "-DALLOW_EXPERIMENTAL_API", "-O1", "-Wformat"),
    *("-ftrack-macro-expansion=0", "-fdiagnostics-plain-output"),
    *(f"-Werror={name}" for name in ERRORS),
    *(f"-I{ROOT / 'runtime' / folder}" for folder in ("include", ".")),
)
INCLUDED = r"^(?:In file included from |\s+from )(.+?):(\d+)[:,]$"
SAID = r"^(.+?):(\d+):\d+: (?:fatal )?(error|warning): (.*?)(?: \[(-W.*)\])?$"


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    is_error: bool
    message: str
    option: str


@dataclass
class Unit:
    """A text for the compiler. The user's files get plain names there, which need no parsing."""

    path: Path  # of the flow
    files: dict[str, str] = field(default_factory=dict)  # by those names
    made: dict[str, str] = field(default_factory=dict)  # by suffix
    said: str = ""
    has_failed: bool = False

    def __post_init__(self) -> None:
        self.out = Writer(self._name_for)

    def _name_for(self, file: str) -> str:
        name = next((n for n, own in self.files.items() if own == file), f"user{len(self.files)}")
        self.files[name] = file
        return name

    def compile(self, flags: Sequence[str]) -> None:
        if not shutil.which("cc"):
            raise NictuneError(NEEDS_PACKAGES)
        with scratch_folder() as folder:
            for name, content in headers_beside(self.path).items():
                (folder / name).write_bytes(content)
                self.files[name] = str(self.path.absolute().with_name(name))
            (folder / FILE).write_bytes(os.fsencode(self.out.text(FILE)))
            done = _run(["cc", *FLAGS, *_library_flags(), *flags, FILE], folder)
            made = folder.glob("flow.[is]")
            self.made = {path.suffix: os.fsdecode(path.read_bytes()) for path in made}
        self.said, self.has_failed = os.fsdecode(done.stderr), bool(done.returncode)

    def diagnostics(self) -> Iterator[Diagnostic]:
        for file, line, kind, message, option in re.findall(SAID, self.said, re.MULTILINE):
            yield Diagnostic(file, int(line), kind == "error", message, option)

    def first_error(self, fallback: Place) -> NictuneError:
        if not (error := next((one for one in self.diagnostics() if one.is_error), None)):
            return NictuneError(f"the C compiler failed: {self.said.strip().splitlines()[-1:]}")
        message = error.message.replace("struct flow_packet", "pkt")
        if re.match(r"(jansson|string|stdint)\.h: No such file", message):
            return NictuneError(NEEDS_PACKAGES)
        message += f"; {NEEDS_RAW}" * ("missing terminating" in self.said)
        if error.file in self.files:
            return FlowError(Place(self.files[error.file], error.line), message)
        including = re.findall(INCLUDED, self.said.partition(error.message)[0], re.MULTILINE)
        places = [Place(self.files[file], int(n)) for file, n in including if file in self.files]
        return FlowError(
            places[-1] if places else fallback, f"{error.file}:{error.line}: {message}"
        )


def _run(command: Sequence[str], folder: Path) -> "subprocess.CompletedProcess[bytes]":
    environment = os.environ | {"LC_ALL": "C"}
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"the flow's C did not compile within {TIMEOUT_S} s") from None


@cache
def _library_flags() -> list[str]:
    """For a prelude that includes DPDK's headers, if this computer has them."""
    command = ["pkg-config", "--cflags", "libdpdk"]
    found = shutil.which(command[0]) and subprocess.run(command, capture_output=True, text=True)
    flags = shlex.split(found.stdout) if found else []
    return [flag for flag in flags if flag.startswith(("-I", "-m"))]
