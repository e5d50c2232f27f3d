"""A run's folder: the latest results on top, their journal, and earlier results in history/."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field

from nictune.harness.errors import InputError, NictuneError
from nictune.harness.files import check_is_not_newer, read_document

MEASUREMENTS = "measurements.csv"
PARTIAL_MEASUREMENTS = "measurements.partial.csv"
TESTBED = "testbed.json"
TRIALS = "trials.csv"
MODELS = "models.json"
TUNING = "tuning.json"
VERIFICATION = "verification.json"
AUDIT = "audit.json"
REPORT = "report.html"
RESULTS = (
    MEASUREMENTS,
    PARTIAL_MEASUREMENTS,
    TESTBED,
    TRIALS,
    MODELS,
    TUNING,
    VERIFICATION,
    AUDIT,
    REPORT,
)
MARKDOWN = "report.md"
PLOTS = "report-plots"
LOCK_TIMEOUT_S = 60
REQUEST = "request.json"
FINISHED = "finished"
CHECKUP = Path("journal", "checkup.json")  # what the doctor last found
MAX_SEED = 2**32 - 1


class Request(BaseModel):
    """What a tune was asked for. Only the same request resumes it."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    testbed: str = "local"
    card: str = ""
    quick: bool = False
    audit: bool = False
    seed: int = Field(1, ge=0, le=MAX_SEED)
    fingerprint: str = ""
    version: str = ""


def check_is_no_file(path: Path) -> None:
    if blocker := next((p for p in (path, *path.parents) if p.is_file()), None):
        raise InputError(f"{blocker} is a file, so the results cannot go in {path}")


def is_tuned(path: Path) -> bool:
    return all((path / name).exists() for name in (MEASUREMENTS, TUNING))


def _last_number(parent: Path) -> int:
    return max((int(p.name) for p in parent.glob("[0-9]*") if p.name.isdecimal()), default=0)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def check_format(self) -> None:
        """The tables have no number, so those of the files beside them stand for theirs."""
        for name in (TESTBED, TUNING, MODELS, VERIFICATION, AUDIT):
            check_is_not_newer(self.path / name)

    def journal(self, number: int) -> Path:
        return self.path / "journal" / str(number)

    def last_number(self) -> int:
        return _last_number(self.path / "journal")

    def number_for(self, request: Request) -> int:
        """The unfinished tune that this request resumes, or else the next."""
        last = self.last_number()
        journal = self.journal(last)
        resumes = (
            (journal / REQUEST).exists()
            and not (journal / FINISHED).exists()
            and read_document(journal / REQUEST, Request) == request
        )
        return last if resumes else last + 1

    def lock(self) -> FileLock:
        """Whoever changes the measurements holds this. The system frees it if they die."""
        return FileLock(self.path / "journal" / "lock")

    @contextmanager
    def locked(self) -> Iterator[None]:
        check_is_no_file(self.path)
        self.check_format()
        try:
            held = self.lock().acquire(timeout=LOCK_TIMEOUT_S)
        except Timeout:
            raise NictuneError(f"a tune or another import is running in {self.path}") from None
        with held:
            yield

    def archive(self, names: Iterable[str] = (*RESULTS, MARKDOWN, PLOTS)) -> Path | None:
        """Move any results into history/, where they stay a run's folder."""
        present = [name for name in names if (self.path / name).exists()]
        if not present:
            return None
        archive = self.path / "history" / str(_last_number(self.path / "history") + 1)
        archive.mkdir(parents=True)
        for name in present:
            (self.path / name).rename(archive / name)
        return archive
