"""The workflow's steps: python -m nictune.harness.steps STEP JOURNAL REQUEST.

Each runs in the run's folder. Snakemake may delete a step's outputs at any time, so the results
themselves live in the journal, from which a step that runs again only continues.
"""

import hashlib
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from nictune.harness import folder, workloads
from nictune.harness.analysis import fit, load_measurements
from nictune.harness.apps.trials import THRESHOLDS, scheduler_trials
from nictune.harness.audit import Auditor
from nictune.harness.description import Description, Missing, Problem
from nictune.harness.doctor.visit import Visit
from nictune.harness.errors import NictuneError, exit_on_error, say
from nictune.harness.files import read_document, read_text, write_document
from nictune.harness.folder import Request, RunFolder
from nictune.harness.jobs import Job, Outcome
from nictune.harness.launch import Launch, run_to_end
from nictune.harness.locks import exclusive
from nictune.harness.sweeps import plan, rows
from nictune.harness.tables import read_trials, write_table
from nictune.harness.tenants.interference import Probe, interference_of
from nictune.harness.tenants.task import PROGRAM as TENANTS
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice
from nictune.models import table, trials
from nictune.models.fit import fit_models
from nictune.models.settings import Tuning, Value
from nictune.models.tuner import evidence, propose
from nictune.models.verification import Verification, verify

OPEN_LOOP_LOAD = 0.3  # of kv's peak with the default settings
HERE = Path()


class Plan(BaseModel):
    """Kept beside the journals, whose entries refer to its groups by number."""

    jobs: list[Job]
    tuning: str | None


class Step:
    def __init__(self, journal: Path):
        self.journal = journal
        self.request = read_document(journal / folder.REQUEST, Request)

    @cached_property
    def visit(self) -> Visit:
        return read_document(HERE / folder.CHECKUP, Visit)

    @cached_property
    def testbed(self) -> Testbed:
        return Choice(self.request.testbed, self.request.card).ready(self.visit)

    def launch(self, jobs: list[Job], tuning: str | None = None) -> Launch:
        """A changed plan gets its own journal, so that no result is put down to another task."""
        plan = Plan(jobs=jobs, tuning=tuning)
        digest = hashlib.sha256(plan.model_dump_json().encode()).hexdigest()[:8]
        place = self.journal / f"{jobs[0].name.split('-')[0]}-{digest}"
        place.mkdir(exist_ok=True)
        write_document(place / "plan.json", plan)
        return Launch(self.testbed, jobs, place, tuning)

    def run(self, launch: Launch, title: str) -> list[tuple[str, Outcome]]:
        """The outcomes, each with its program."""
        with exclusive(self.testbed):
            run_to_end(launch, title)
        return [
            (job.program, one) for job in launch.jobs for one in launch.journal(job).outcomes(job)
        ]


def _measured(launches: list[Launch]) -> list[Outcome]:
    found = (one.journal(job).outcomes(job) for one in launches for job in one.jobs)
    return list(rows.read_perftest(outcome for own in found for outcome in own))


def _write_measurements(step: Step, name: str, outcomes: list[Outcome]) -> None:
    columns = (*table.COLUMNS, *rows.dimensions(step.testbed))
    write_table(HERE / name, columns, rows.measurement_rows(step.testbed, outcomes))


def _sweep(step: Step) -> list[Launch]:
    """Coarse first, and then finer where the curves bend."""
    sweep = plan.Plan(step.testbed, step.request.quick, step.request.seed)
    launches = [step.launch(sweep.coarse_jobs())]
    try:
        step.run(launches[0], "Measuring")
        for number in range(1, sweep.refinements + 1):
            if jobs := sweep.finer_jobs(number, _measured(launches)):
                launches.append(step.launch(jobs))
                step.run(launches[-1], "Measuring the bends")
    except (NictuneError, KeyboardInterrupt):
        if finished := _measured(launches):
            _write_measurements(step, folder.PARTIAL_MEASUREMENTS, finished)
        raise
    return launches


def measure(step: Step) -> None:
    launches = _sweep(step)
    outcomes, job = _measured(launches), launches[0].jobs[0]
    first = job.groups[0][0]
    description = Description(
        name=step.testbed.name,
        source=step.testbed.source,
        fingerprint=step.testbed.fingerprint,
        measured_at=datetime.now(UTC).isoformat(timespec="seconds"),
        **step.request.model_dump(include={"version", "seed", "quick"}),
        nodes=dict(sorted(launches[0].journal(job).note("nodes").items())),
        settings={name: first[name] for name in ("warmup_us", "window_us")}
        | job.model_dump(include={"min_reps", "max_reps", "tolerance", "budget_s"}),
        missing=[Missing(**point) for point in rows.missing_points(outcomes)],
        problems=[Problem(**p.model_dump()) for p in step.visit.problems if p.severity != "note"],
    )
    _write_measurements(step, folder.MEASUREMENTS, outcomes)
    write_document(HERE / folder.TESTBED, description)
    (HERE / folder.PARTIAL_MEASUREMENTS).unlink(missing_ok=True)


def try_settings(step: Step) -> None:
    quick = step.request.quick
    candidates = {
        name: trials.candidates(name, choice.value, refine=not quick)
        for name, choice in propose(fit_models(evidence(load_measurements(HERE)))).items()
    }
    jobs = workloads.trial_jobs(step.testbed, candidates, quick, step.request.seed)
    if scheduler := scheduler_trials(step.testbed, quick):
        jobs += scheduler.trial_jobs(candidates, THRESHOLDS, step.request.seed)
    # The apps need a soc.
    outcomes = step.run(step.launch(jobs), "Trying the settings") if step.testbed.has_soc else []
    found = (workloads.trial_row(step.testbed, *pair) for pair in outcomes)
    write_table(HERE / folder.TRIALS, workloads.TRIAL_COLUMNS, found)


def _verification_runs(step: Step, settings: dict[str, Value]) -> list[tuple[str, Outcome]]:
    peak_mops = read_trials(HERE / folder.TRIALS).query("setting == ''")["value"].median()
    rate_per_s = max(1, int(OPEN_LOOP_LOAD * peak_mops * 1e6))
    # Another seed than the trials', so that the settings meet requests that did not choose them.
    seed = step.request.seed + folder.MAX_SEED + 1
    jobs = workloads.verification_jobs(step.testbed, rate_per_s, step.request.quick, seed)
    if scheduler := scheduler_trials(step.testbed, step.request.quick):
        jobs.append(scheduler.verification_job(seed))
    jobs += Probe(step.testbed, settings, seed).jobs(step.request.quick)
    return step.run(step.launch(jobs, read_text(HERE / folder.TUNING)), "Verifying")


def verify_settings(step: Step) -> None:
    settings = read_document(HERE / folder.TUNING, Tuning).values()
    runs = _verification_runs(step, settings) if step.testbed.has_soc else []
    pairs = list(workloads.pairs_of([run for run in runs if run[0] != TENANTS]))
    verification = verify(step.testbed.source, settings, pairs)
    verification.interference = interference_of(one for app, one in runs if app == TENANTS)
    write_document(HERE / folder.VERIFICATION, verification)


def audit_settings(step: Step) -> None:
    def run(jobs: list[Job], title: str) -> list[tuple[str, Outcome]]:
        return step.run(step.launch(jobs), title)

    rows = load_measurements(HERE).query("probe != 'link'")
    # A run gives a row for each metric and counter.
    each_run = [column for column in rows if column not in ("metric", "value", "counter")]
    runs = len(rows.drop_duplicates(each_run)) + len(read_trials(HERE / folder.TRIALS))
    sweep = plan.Plan(step.testbed, step.request.quick, step.request.seed)
    found = Auditor(sweep, read_document(HERE / folder.TUNING, Tuning).values(), run).audit(runs)
    write_document(HERE / folder.AUDIT, found)
    say(f"  mean regret {found.mean_regret:.1%} in {len(found.settings)} settings [{found.source}]")


def fit_settings(step: Step) -> None:
    say("Fitting")
    fit(HERE)


def report(step: Step) -> None:
    from nictune.harness.report.page import write_report

    say("Writing the report")
    write_report(HERE)
    verification = read_document(HERE / folder.VERIFICATION, Verification)
    for check in verification.checks:
        say(f"  {check.describe()} [{verification.source}]")


def begin(journal: Path, request: Request) -> None:
    if archive := RunFolder(HERE).archive():
        say(f"The earlier results are now in {archive.absolute()}")
    journal.mkdir(parents=True, exist_ok=True)
    write_document(journal / folder.REQUEST, request)


STEPS: dict[str, Callable[[Step], None]] = {
    "measure": measure,
    "trials": try_settings,
    "fit": fit_settings,
    "verify": verify_settings,
    "audit": audit_settings,
    "report": report,
}


def main(name: str, journal: str, request: str) -> None:
    # Whoever started the workflow says that it was interrupted.
    with exit_on_error(quiet_interrupt=True):
        if name == "begin":
            begin(Path(journal), Request.model_validate_json(request))
        else:
            STEPS[name](Step(Path(journal)))


if __name__ == "__main__":
    main(*sys.argv[1:])
