"""`nictune run --tenants`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nictune.harness import workloads
from nictune.harness.apps.app import App
from nictune.harness.apps.options import Options
from nictune.harness.apps.run import Request, cards_for, run_jobs_of, runtime_form
from nictune.harness.building import build_own_app
from nictune.harness.errors import InputError, say
from nictune.harness.files import read_bytes, read_document
from nictune.harness.jobs import Job, Task
from nictune.harness.scratch import scratch_folder
from nictune.harness.sweeps import plan, rows
from nictune.harness.tables import read_measurements, write_table
from nictune.harness.tenants.file import Tenancy, read_tenancy
from nictune.harness.tenants.task import PROGRAM, library_name, results_of, shortfalls, tenants_task
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice
from nictune.harness.testbeds.local import builds_dir
from nictune.models import table
from nictune.models.fit import fit_models
from nictune.models.isolation import isolation_proposals
from nictune.models.settings import CACHE_WAY, Tuning, Value, price_names

SIMULATED_S, SIMULATED_WITH_ENGINES_S = 0.02, 0.05


class Tenants(App):
    name = PROGRAM

    def __init__(self, tenancy: Tenancy, title: str, options: Options):
        super().__init__(options)
        options.allow_only("--tenants", "seconds")
        self.tenancy, self._title = tenancy, title
        self._libraries: dict[str, bytes] = {}

    @property
    def title(self) -> str:
        return self._title

    @property
    def engines(self) -> list[str]:
        return sorted({op for one in self.tenancy.tenants for op in one.options.engines})

    def check(self, choice: Choice) -> None:
        sources = {one.name: one.source for one in self.tenancy.tenants if one.source}
        if sources and not choice.is_here:
            raise InputError("a tenant from a C file runs only on local and on simulated cards")
        if self.tenancy.resctrl and choice.is_simulated:
            raise InputError(f"{self.title}: a simulated card has no resctrl")
        for source in sources.values():
            read_bytes(source)

    def fit_on(self, testbed: Testbed) -> None:
        if lacking := "; and for ".join(shortfalls(self.tenancy, testbed)):
            raise InputError(f"{self.title} asks {testbed.name} for {lacking}")
        sources = dict.fromkeys(one.source for one in self.tenancy.tenants if one.source)
        built = {one: build_own_app(one, builds_dir(), is_library=True) for one in sources}
        self._libraries = {
            library_name(one): built[one.source] for one in self.tenancy.tenants if one.source
        }

    def files(self) -> Mapping[str, bytes]:
        return self._libraries

    def task(self, testbed: Testbed) -> Task:
        usual_s = SIMULATED_WITH_ENGINES_S if self.engines else SIMULATED_S
        window_us = int(1e6 * (self.options.seconds or (usual_s if testbed.simulated_card else 2)))
        return tenants_task(self.tenancy, testbed, window_us // 4, window_us)


def _is_known(tuning: Tuning | None, name: str) -> bool:
    choice = tuning and tuning.settings.get(name)
    return bool(choice and (choice.basis != "default" or choice.value != choice.default))


def calibrate(app: Tenants, testbed: Testbed, tuning: Tuning | None) -> dict[str, Value]:
    """Measures the limits that these tenants need, and that the tuning lacks."""
    tenancy = app.tenancy
    rationed = app.engines if tenancy.isolation.accelerators else []
    ops = [op for op in rationed if not all(_is_known(tuning, name) for name in price_names(op))]
    is_striped = tenancy.isolation.cache and len(tenancy.tenants) > 1 and not tenancy.resctrl
    needs_cache = is_striped and not _is_known(tuning, CACHE_WAY)
    if not ops and not needs_cache:
        return {}
    jobs = plan.Plan(testbed, quick=True, seed=1).isolation_jobs(ops, needs_cache)
    outcomes = run_jobs_of(app, testbed, jobs, None, "Measuring the limits for isolation")
    if all(one.missing for one in outcomes):
        return {}
    with scratch_folder() as scratch:
        path, columns = scratch / "rows.csv", (*table.COLUMNS, *rows.dimensions(testbed))
        write_table(path, columns, rows.measurement_rows(testbed, outcomes))
        models = fit_models(read_measurements(path))
    return {name: choice.value for name, choice in isolation_proposals(models)}


def _tell(results: Mapping[str, Mapping[str, Any]], task: Task) -> None:
    for name, own in results.items():
        if "failure" in own:
            say(f"The tenant {name} has failed: {own['failure']}")
    for why in dict.fromkeys(own["unstriped"] for own in results.values() if "unstriped" in own):
        names = ", ".join(name for name, own in results.items() if own.get("unstriped") == why)
        say(f"The cache is not isolated for {names}: {why}")
    if task["shared_cores"]:
        say("The tenants' cores take turns on this testbed's CPUs, so they are not isolated")


def run_tenants(
    path: Path, options: Options, choices: Sequence[Choice], request: Request
) -> dict[str, Any]:
    app = Tenants(read_tenancy(path), str(path), options)
    with cards_for(app, choices, request) as (testbed,):
        app.fit_on(testbed)
        tuning = read_document(request.tuning, Tuning) if request.tuning else None
        task = app.task(testbed) | {"settings": calibrate(app, testbed, tuning)}
        job = Job(name=PROGRAM, program=PROGRAM, seed=1, groups=[[task]])
        settings = runtime_form(tuning) if tuning else None
        (outcome,) = run_jobs_of(app, testbed, [job], settings, f"Running {app.title}")
    workloads.metrics_of(outcome)
    results = {
        one.name: {"app": one.app, "weight": one.weight, "cores": one.cores, "mac": one.mac}
        | results_of(outcome, one.name)
        for one in app.tenancy.tenants
    }
    _tell(results, task)
    return {
        "source": testbed.source,
        "settings": "tuned" if tuning else "default",
        "measured_limits": task["settings"],
        "shared_cores": task["shared_cores"],
        "isolation": dict(app.tenancy.isolation),
        "tenants": results,
    }
