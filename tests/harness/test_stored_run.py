"""format-1/ is part of a simulated card's run. Every later version must open it as it is."""

import json
import shutil
from pathlib import Path

import pandas as pd
import perftest_logs as logs
import pytest

from nictune.harness import analysis, folder
from nictune.harness.comparison import compare_runs
from nictune.harness.description import Description
from nictune.harness.errors import InputError
from nictune.harness.files import read_document
from nictune.harness.importers.merge import import_files
from nictune.harness.importers.result import Defaults
from nictune.harness.report.page import write_report
from nictune.harness.workflow import Tune
from nictune.models.settings import Tuning
from nictune.models.verification import Verification

SAMPLE = Path(__file__).with_name("format-1")
DOCUMENTS = {
    folder.TESTBED: Description,
    folder.MODELS: analysis.StoredModels,
    folder.TUNING: Tuning,
    folder.VERIFICATION: Verification,
}


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "run")


def holds(opened, stored):
    """A later version may add members, and may drop or change none."""
    if isinstance(stored, dict):
        return all(name in opened and holds(opened[name], own) for name, own in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_document_opens_whole(name):
    opened = read_document(SAMPLE / name, DOCUMENTS[name]).model_dump(mode="json")
    assert holds(opened | {"format": 1}, json.loads((SAMPLE / name).read_text()))


def test_the_tables_open_whole_and_give_a_report(run):
    for name, load in (
        (folder.MEASUREMENTS, analysis.load_measurements),
        (folder.TRIALS, analysis.load_trials),
    ):
        assert list(load(run)["value"]) == pytest.approx(list(pd.read_csv(run / name)["value"]))
    (page,) = write_report(run, is_brief=True)
    assert "Tuning report: sim:bluefield2" in page.read_text()


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_newer_folder_is_refused_and_left_as_it_is(run, name, tmp_path):
    (run / name).write_text((run / name).read_text().replace('"format": 1', '"format": 2'))
    (log := tmp_path / "log").write_text(logs.banner() + logs.bandwidth(logs.card()))
    before = {path: path.read_bytes() for path in run.iterdir()}
    for command in (
        analysis.fit,
        write_report,
        lambda run: Tune.from_config({"out": str(run)}),
        lambda run: compare_runs([run, SAMPLE], None),
        lambda run: import_files([log], run, Defaults()),
    ):
        with pytest.raises(InputError, match=f"{name} has format 2, .* format 1; upgrade nictune"):
            command(run)
    assert {path: path.read_bytes() for path in run.iterdir()} == before
