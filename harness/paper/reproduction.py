"""What the Snakefile needs for `reproduce-paper`."""

import atexit
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import Timeout
from pydantic import ValidationError

from nictune.harness import folder
from nictune.harness.errors import InputError, NictuneError, first_problem, say
from nictune.harness.files import read_document
from nictune.harness.folder import RunFolder
from nictune.harness.paper.bench import is_simulated, simulated_cards
from nictune.harness.paper.claims import paper_names
from nictune.harness.paper.paper import Paper
from nictune.harness.paper.papers import PAPERS
from nictune.harness.paper.request import REQUEST, Request, run_path, variants_path
from nictune.harness.paper.sensitivity import assumed_parameters
from nictune.harness.scratch import scratch_folder
from nictune.harness.sources import pack_sources
from nictune.harness.stopping import OWNER_VARIABLE
from nictune.harness.testbeds.choice import Choice, choose_all
from nictune.harness.workflow import Config

DEFAULT_FOLDER = Path("results", "paper")


class PaperConfig(Config):
    """The schema of `--config`."""

    paper: str | None = None
    sensitivity: bool = False


def papers_of(name: str | None) -> list[Paper]:
    return [paper for paper in PAPERS.values() if name in (None, paper.name)]


def choices_of(request: Request) -> list[Choice]:
    """A real testbed's cards."""
    return [] if is_simulated(request.testbed) else choose_all(str(request.testbed), request.card)


def _read_config(values: dict[str, Any]) -> PaperConfig:
    try:
        config = PaperConfig.model_validate(values)
    except ValidationError as error:
        raise InputError(f"bad configuration: {first_problem(error)}") from None
    if config.paper is not None and config.paper not in paper_names():
        names = ", ".join(paper_names())
        raise InputError(f"there is no paper {config.paper!r}; choose from {names}")
    if config.audit:
        raise InputError("audit belongs to a tune")
    if config.sensitivity and "testbed" in values and not is_simulated(config.testbed):
        raise InputError("sensitivity varies a simulated card, so it needs no testbed or sim:CARD")
    return config


def _identity(choices: Sequence[Choice]) -> str:
    with scratch_folder() as scratch:
        parts = [pack_sources(scratch / "sources.tar"), *(one.identity for one in choices)]
    cards = (card for paper in PAPERS.values() for card in simulated_cards(paper, None).values())
    return hashlib.sha256(repr([parts, [c.fingerprint for c in cards]]).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Reproduction:
    """Making this changes nothing, so a dry run does not either."""

    run: RunFolder
    request: Request

    @classmethod
    def from_config(cls, values: dict[str, Any]) -> "Reproduction":
        config = _read_config(values)
        is_chosen = "testbed" in values or config.card
        choices = choose_all(config.testbed, config.card) if is_chosen else []
        run = RunFolder(Path(config.out or DEFAULT_FOLDER).expanduser().absolute())
        folder.check_is_no_file(run.path)
        if (run.path / folder.MEASUREMENTS).exists():
            raise InputError(f"{run.path} holds a tune, so choose another folder with out=")
        request = Request(
            **config.model_dump(exclude={"testbed", "out", "audit"}),
            testbed=choices[0].testbed if choices else None,
            identity=_identity(choices),
        )
        return cls(run, request)

    def journal(self) -> Path:
        """The unfinished one that this request resumes, or else the next. It is relative."""
        last = self.run.last_number()
        journal = self.run.journal(last)
        resumes = (
            (journal / REQUEST).exists()
            and not (journal / folder.FINISHED).exists()
            and read_document(journal / REQUEST, Request) == self.request
        )
        return self.run.journal(last if resumes else last + 1).relative_to(self.run.path)

    @property
    def is_simulated(self) -> bool:
        return is_simulated(self.request.testbed)

    def run_paths(self, journal: Path) -> Iterator[Path]:
        for paper in papers_of(self.request.paper):
            yield from (run_path(journal, paper.name, e.name, card) for e, card in paper.runs)

    def variants_paths(self, journal: Path) -> Iterator[Path]:
        for paper in papers_of(self.request.paper) if self.request.sensitivity else []:
            names = assumed_parameters(paper, simulated_cards(paper, self.request.testbed))
            yield from (variants_path(journal, paper.name, name) for name in names)

    def claim(self, journal: Path) -> None:
        """The folder and a running testbed, until Snakemake exits."""
        held = ExitStack()
        atexit.register(held.close)
        try:
            held.enter_context(self.run.lock().acquire(timeout=0))
        except Timeout:
            raise NictuneError(f"something else is running in {self.run.path}") from None
        os.environ[OWNER_VARIABLE] = str(os.getpid())
        if (self.run.path / journal / REQUEST).exists():
            say(f"Resuming the unfinished reproduction in {self.run.path}")
        for choice in choices_of(self.request):
            held.enter_context(choice.running())
