"""What the Snakefile needs, and running it from the command line."""

import atexit
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import Timeout
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nictune.harness import folder
from nictune.harness.doctor.checkup import insist_on_health
from nictune.harness.doctor.visit import Visit
from nictune.harness.errors import InputError, NictuneError, first_problem, say
from nictune.harness.files import read_document, write_document
from nictune.harness.folder import Request, RunFolder
from nictune.harness.paths import ROOT, cache_dir
from nictune.harness.start_up import module_command
from nictune.harness.stopping import OWNER_VARIABLE, catching_stop_signals
from nictune.harness.testbeds.choice import Choice, choose

SNAKEFILE = str(ROOT / "Snakefile")
LEAST_FREE_BYTES = 2**23  # a failed step has freed what it had written


class Config(BaseModel):
    """The schema of `--config`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    testbed: str = "local"
    card: str | None = None
    install: bool = False
    out: str | None = Field(None, min_length=1)
    quick: bool = False
    audit: bool = False
    seed: int = Field(1, ge=0, le=folder.MAX_SEED)


@dataclass(frozen=True)
class Tune:
    """One tune in one folder. Making this changes nothing, so a dry run does not either."""

    run: RunFolder
    request: Request
    number: int
    installs: bool

    @classmethod
    def from_config(cls, values: dict[str, Any]) -> "Tune":
        try:
            config = Config.model_validate(values)
        except ValidationError as error:
            raise InputError(f"bad configuration: {first_problem(error)}") from None
        choice = choose(config.testbed, config.card)
        run = RunFolder(Path(config.out or choice.default_folder).expanduser().absolute())
        folder.check_is_no_file(run.path)
        run.check_format()
        request = Request(
            **config.model_dump(include={"quick", "audit", "seed"}),
            testbed=choice.testbed,
            card=choice.card_name,
            fingerprint=choice.identity,
            version=version("nictune"),
        )
        return cls(run, request, run.number_for(request), config.install)

    @property
    def choice(self) -> Choice:
        return Choice(self.request.testbed, self.request.card)

    @property
    def journal(self) -> Path:
        """Relative to the run's folder, where the rules run."""
        return self.run.journal(self.number).relative_to(self.run.path)

    @property
    def _resumes(self) -> bool:
        return (self.run.journal(self.number) / folder.REQUEST).exists()

    def _check_testbed(self) -> None:
        """On `local`, measuring starts as soon as a ping would."""
        path, choice = self.run.path / folder.CHECKUP, self.choice
        visit = insist_on_health(choice, not choice.is_here, self.installs)
        if self._resumes and path.exists() and not choice.is_here:
            before = choice.ready(read_document(path, Visit))
            if before.fingerprint != choice.ready(visit).fingerprint:
                (self.run.journal(self.number) / folder.FINISHED).touch()
                raise NictuneError(
                    "the hardware has changed since the unfinished tune; "
                    "the same command now starts a new one"
                )
        write_document(path, visit)

    @contextmanager
    def claimed(self, measures: bool = True) -> Iterator[None]:
        """The folder, and a testbed that is running and healthy. A kill frees both."""
        with ExitStack() as held:
            try:
                held.enter_context(self.run.lock().acquire(timeout=0))
            except Timeout:
                raise NictuneError(f"another tune is running in {self.run.path}") from None
            os.environ[OWNER_VARIABLE] = str(os.getpid())
            if self._resumes:
                say(f"Resuming the unfinished tune in {self.run.path}")
            if measures:
                held.enter_context(self.choice.running())
                self._check_testbed()
            yield

    def claim(self, measures: bool) -> None:
        """For Snakemake, until it exits, unless the command that started it has done so."""
        if OWNER_VARIABLE not in os.environ:
            held = ExitStack()
            held.enter_context(self.claimed(measures))
            atexit.register(held.close)


def _name_a_full_disk(run: Path) -> None:
    """Whatever met it may have had no room for its own message."""
    for path in filter(Path.exists, (run, Path(tempfile.gettempdir()), cache_dir())):
        if shutil.disk_usage(path).free < LEAST_FREE_BYTES:
            say(f"nictune: {path}: {os.strerror(errno.ENOSPC)}")


def run_workflow(tune: Tune) -> None:
    """Snakemake's own chatter goes to a log. The steps speak on its standard output."""
    values = tune.request.model_dump(include=set(Config.model_fields))
    # Snakemake reads each value as YAML, so a name such as `no` needs its quotes.
    config = [
        f"{name}={json.dumps(v, ensure_ascii=False)}" for name, v in values.items() if v != ""
    ]
    # SIGINT is how we stop it, and a script's background jobs start with that signal ignored.
    program = ["env", "--default-signal=INT", *module_command("snakemake")]
    command = [*program, "tune", "--snakefile", SNAKEFILE]
    log = tune.run.path / "journal" / "snakemake.log"
    with tune.claimed(), log.open("w") as chatter, catching_stop_signals() as caught:
        snakemake = subprocess.Popen(
            [*command, "--config", "out=.", *config],
            cwd=tune.run.path,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            stderr=chatter,
            start_new_session=True,
        )
        while snakemake.poll() is None and not caught:
            time.sleep(0.2)
        if caught:
            os.killpg(snakemake.pid, signal.SIGINT)
            snakemake.wait()
            raise KeyboardInterrupt
        if snakemake.returncode:
            _name_a_full_disk(tune.run.path)
            raise NictuneError(f"the tune did not finish; the same command resumes it (log: {log})")
