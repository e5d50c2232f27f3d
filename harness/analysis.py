"""The steps that need no testbed: they read a run's folder and write to it."""

from __future__ import annotations

import hashlib
from pathlib import Path

from nictune.harness import folder
from nictune.harness.errors import InputError
from nictune.harness.files import read_document, write_document
from nictune.harness.plans import app_plans
from nictune.harness.tables import read_measurements, read_trials
from nictune.models.fit import Models, fit_models
from nictune.models.lazy import pd
from nictune.models.settings import Tuning
from nictune.models.trials import derive_tuning


class StoredModels(Models):
    fitted_to: str  # the SHA-256 of measurements.csv


def _digest(run: Path) -> str:
    with (run / folder.MEASUREMENTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_measurements(run: Path) -> pd.DataFrame:
    if not (run / folder.MEASUREMENTS).exists():
        raise InputError(
            f"{run} has no {folder.MEASUREMENTS}; `nictune tune` or `nictune import` makes one"
        )
    folder.RunFolder(run).check_format()
    return read_measurements(run / folder.MEASUREMENTS)


def load_trials(run: Path) -> pd.DataFrame | None:
    return read_trials(run / folder.TRIALS) if (run / folder.TRIALS).exists() else None


def tuning_of(run: Path, models: Models) -> Tuning:
    return derive_tuning(models, load_trials(run), app_plans())


def fit(run: Path) -> Tuning:
    """The one writer of models.json and tuning.json."""
    models = fit_models(load_measurements(run))
    tuning = tuning_of(run, models)
    write_document(run / folder.MODELS, StoredModels(**dict(models), fitted_to=_digest(run)))
    write_document(run / folder.TUNING, tuning)
    return tuning


def load_models(run: Path) -> Models:
    """The stored fit if it is of the present measurements, or else a new one. Writes nothing."""
    if (run / folder.MODELS).exists():
        stored = read_document(run / folder.MODELS, StoredModels)
        if not (run / folder.MEASUREMENTS).exists() or stored.fitted_to == _digest(run):
            return stored
    return fit_models(load_measurements(run))
