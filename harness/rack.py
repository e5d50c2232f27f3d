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


def tune_rack(out: Path, tunes: Sequence[Tune]) -> dict[str, str | None]:
    """By card, why it failed, or None."""
    path = out / PROGRESS
    progress = read_document(path, Progress) if path.exists() else Progress()
    failures: dict[str, str | None] = dict.fromkeys(tune.choice.name for tune in tunes)
    for number, tune in enumerate(tunes, 1):
        name = tune.choice.name
        if tune.request in progress.finished and (tune.run.path / folder.REPORT).exists():
            say(f"{name} is already tuned; --card {name} tunes it again")
            continue
        say(f"Tuning {name}, card {number} of {len(tunes)}")
        try:
            run_workflow(tune)
        except NictuneError as error:
            say(f"nictune: {name}: {error}")
            failures[name] = str(error)
            continue
        progress.finished.append(tune.request)
        write_document(path, progress)
    if not any(failures.values()):
        path.unlink(missing_ok=True)
    return failures
