"""`nictune run --tune`: a tune's measurements, with trials and verification by one app."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nictune.harness import analysis, folder, workloads
from nictune.harness.apps.app import ActorApp, App
from nictune.harness.apps.run import Request, cards_for, run_jobs_of, runtime_form
from nictune.harness.apps.trials import APP_SETTINGS, AppTrials
from nictune.harness.errors import InputError
from nictune.harness.files import read_document, write_document
from nictune.harness.locks import exclusive
from nictune.harness.report.page import write_report
from nictune.harness.scratch import scratch_folder
from nictune.harness.tables import write_table
from nictune.harness.testbeds.choice import Choice
from nictune.harness.testbeds.servers import with_servers
from nictune.models import trials
from nictune.models.fit import fit_models
from nictune.models.settings import Tuning
from nictune.models.tuner import evidence, propose
from nictune.models.verification import Verification, verify

SEED = 1


def _check(app: App, source: Path, out: Path) -> None:
    options = app.options
    if not isinstance(app, ActorApp) or options.serves or options.pcap_in:
        raise InputError("--tune needs an app that the scheduler runs, under its built-in load")
    if not folder.is_tuned(source):
        raise InputError(
            f"--tune starts from a tune's folder, and {source} is none; "
            "run `nictune tune` first, or give its tuning.json with --tuning"
        )
    folder.check_is_no_file(out)
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and --tune makes a new run's folder")


def _try_settings(runs: AppTrials, source: Path, work: Path) -> None:
    """The app's trials take the place of any others of the same settings."""
    proposals = propose(fit_models(evidence(analysis.load_measurements(source))))
    tuned = read_document(source / folder.TUNING, Tuning).values()
    candidates = {name: [value] for name, value in tuned.items()} | {
        name: trials.candidates(name, proposals[name].value, refine=True) for name in APP_SETTINGS
    }
    jobs = runs.trial_jobs(candidates, APP_SETTINGS, SEED)
    outcomes = run_jobs_of(runs.app, runs.testbed, jobs, None, "Trying the settings")
    earlier = analysis.load_trials(source)
    rows = [] if earlier is None else [dict(row) for _, row in earlier.iterrows()]
    rows = [row for row in rows if row["setting"] not in APP_SETTINGS]
    rows += [workloads.trial_row(runs.testbed, runs.app.title, one) for one in outcomes]
    write_table(work / folder.TRIALS, workloads.TRIAL_COLUMNS, rows)


def _verify(runs: AppTrials, tuning: Tuning) -> Verification:
    job = runs.verification_job(SEED + folder.MAX_SEED + 1)
    outcomes = run_jobs_of(runs.app, runs.testbed, [job], runtime_form(tuning), "Verifying")
    pairs = workloads.pairs_of([(runs.app.title, one) for one in outcomes])
    return verify(runs.testbed.source, tuning.values(), list(pairs))


def tune_app(app: App, choices: Sequence[Choice], request: Request, out: Path) -> Verification:
    """`out` appears as a whole run's folder, or not at all."""
    path = request.tuning or choices[0].default_folder / folder.TUNING
    _check(app, path.parent, out)
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with (
        cards_for(app, choices, replace(request, tuning=path)) as cards,
        scratch_folder(out.absolute().parent, ".nictune-") as scratch,
    ):
        runs, work = (
            AppTrials(app, with_servers(cards, app.servers)),
            Path(scratch, out.absolute().name),
        )
        work.mkdir()
        for name in (folder.MEASUREMENTS, folder.TESTBED):
            if (path.parent / name).exists():
                shutil.copyfile(path.parent / name, work / name)
        # Real nodes are held already.
        with exclusive(
            replace(runs.testbed, locks=[] if runs.testbed.rdma else runs.testbed.locks)
        ):
            _try_settings(runs, path.parent, work)
            verification = _verify(runs, analysis.fit(work))
        write_document(work / folder.VERIFICATION, verification)
        write_report(work)
        work.replace(out)
    return verification
