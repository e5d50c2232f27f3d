"""Tunes a rack's cards one after another, so that no two measurements share a link."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from nictune.harness import folder
from nictune.harness.errors import NictuneError, say
from nictune.harness.files import read_document, write_document
from nictune.harness.folder import Request
from nictune.harness.workflow import Tune, run_workflow

PROGRESS = "unfinished.json"
COMPARISON = "comparison.json"


class Progress(BaseModel):
    """Kept until every card is tuned, so that the same command tunes only the others."""

    finished: list[Request] = []


def tune_rack(out: Path, tunes: Sequence[Tune], only: str | None) -> list[str]:
    """Tunes the card named `only`, or else all that are left. Returns those that failed."""
    path = out / PROGRESS
    progress = read_document(path, Progress) if path.exists() else Progress()
    keeps_progress, failed = path.exists() or not only, []
    for number, tune in enumerate(tunes, 1):
        name = tune.choice.name
        if only and name != only:
            continue
        if not only and tune.request in progress.finished and has_report(tune):
            say(f"{name} is already tuned; --card {name} tunes it again")
            continue
        say(f"Tuning {name}, card {number} of {len(tunes)}")
        try:
            run_workflow(tune)
        except NictuneError as error:
            say(f"nictune: {name}: {error}")
            failed.append(name)
            continue
        progress.finished.append(tune.request)
        if keeps_progress:
            write_document(path, progress)
    if all(tune.request in progress.finished for tune in tunes):
        path.unlink(missing_ok=True)
    return failed


def has_report(tune: Tune) -> bool:
    return (tune.run.path / folder.REPORT).exists()
