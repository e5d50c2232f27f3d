"""`nictune run`: an app on a testbed, with default or tuned settings."""

import re
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nictune.harness import workloads
from nictune.harness.case_studies import rkvs
from nictune.harness.case_studies.replicate import MIX, Chain
from nictune.harness.doctor.checkup import insist_on_health
from nictune.harness.doctor.visit import Visit
from nictune.harness.errors import InputError, say
from nictune.harness.files import FORMAT, read_document
from nictune.harness.jobs import Job, Task
from nictune.harness.launch import Launch, run_jobs, run_to_end
from nictune.harness.locks import exclusive
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice
from nictune.harness.workloads import Workload
from nictune.harness.ycsb import read_ycsb
from nictune.models.settings import Tuning


@dataclass(frozen=True)
class Options:
    """What the command line gave. None is for an option that it did not."""

    seconds: float | None = None
    listen: str | None = None
    memory_mib: int | None = None
    rate: int | None = None
    input: Path | None = None
    output: Path | None = None
    compress: bool | None = None
    backups: int | None = None
    alternative: str | None = None
    writers: int | None = None
    busy_host: bool | None = None
    workload: Path | None = None

    def allow_only(self, context: str, *names: str) -> None:
        for name, value in vars(self).items():
            if value is not None and name not in names:
                raise InputError(f"--{name.replace('_', '-')} does not apply to {context}")

    @property
    def chain(self) -> Chain | None:
        if not self.backups:
            return None
        alternative = (self.alternative or MIX).lower()
        flags = {"compress": bool(self.compress), "busy_host": bool(self.busy_host)}
        return Chain(alternative, self.writers or 1, self.backups, **flags)

    @property
    def copies(self) -> list[Path]:
        """Backups may share a file system, so each adds its number to the name."""
        if not self.output:
            return []
        return [Path(f"{self.output}.{n + 1}") for n in range(self.backups or 0)] or [self.output]

    def window_us(self, testbed: Testbed) -> int:
        return int(1e6 * (self.seconds or (0.02 if testbed.simulated_card else 2)))


@dataclass(frozen=True)
class Request:
    """How to deploy the app."""

    tuning: Path | None = None
    force: bool = False
    installs: bool = False


def load_tuning(path: Path, testbed: Testbed, force: bool) -> str:
    """The checked file, in the plain form that the runtime reads."""
    tuning = read_document(path, Tuning)
    if tuning.fingerprint != testbed.fingerprint and not force:
        made_for = (
            f"was tuned on {tuning.fingerprint}" if tuning.fingerprint else "names no hardware"
        )
        raise InputError(
            f"{path} {made_for}, and this testbed is {testbed.fingerprint}; --force uses it anyway"
        )
    return f'{{"format": {FORMAT}, {tuning.model_dump_json(include={"settings"})[1:]}'


def _check_address(address: str) -> str:
    match = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})", address, re.ASCII)
    if not match or int(match[1]) > 65535:
        raise InputError(f"--listen needs HOST:PORT, such as 127.0.0.1:11311, not {address!r}")
    return address


def _kv_workload(options: Options) -> tuple[Workload, dict[str, Any]]:
    memory = {"store_mib": options.memory_mib or workloads.KV_STORE_MIB}
    if options.listen is None:
        options.allow_only("kv", "seconds", "rate", "memory_mib")
        return workloads.kv_open_loop(options.rate) if options.rate else workloads.KV_PEAK, memory
    options.allow_only("kv --listen", "listen", "memory_mib")
    serving = {"listen": _check_address(options.listen), "hot_kib": workloads.KV_HOT_KIB}
    return workloads.KV_PEAK, memory | serving | {"timeout_s": 0}


def _check_files_here(source: Path | None, copies: list[Path]) -> None:
    if source and not source.is_file():
        raise InputError(f"{source} is not a file")
    for copy in copies:
        if copy.exists() or copy.is_symlink():
            raise InputError(f"{copy} already exists, and replicate never overwrites a file")
        if not copy.absolute().parent.is_dir():
            raise InputError(f"there is no folder {copy.parent}")


def _replicate_workload(options: Options) -> tuple[Workload, dict[str, Any]]:
    workload = workloads.REPLICATE_DEFLATE if options.compress else workloads.REPLICATE_PLAIN
    always = ("compress", "backups", "alternative", "busy_host")
    if options.chain:
        workload = options.chain.workload
    elif options.alternative or options.writers or options.busy_host:
        raise InputError("--alternative, --writers and --busy-host need --backups")
    if not options.input:
        options.allow_only("replicate without --input", "seconds", "writers", *always)
        return workload, {}
    options.allow_only("replicate --input", "input", "output", *always)
    files = {"input": options.input, "output": options.output}
    # A file takes as long as it takes. The sink still gives up when nothing arrives.
    return workload, {name: str(p.absolute()) for name, p in files.items() if p} | {"timeout_s": 0}


def _serve(launch: Launch) -> None:
    announced = False

    def announce(_task: str) -> None:
        nonlocal announced
        if not announced and (notes := launch.journal(launch.jobs[0]).note("started")):
            announced = True
            say(f"kv is listening on {notes['soc']['listening']}; stop it with Ctrl-C")

    try:
        run_jobs(launch, announce)
    except KeyboardInterrupt:
        say("kv has stopped")


def _rkvs_task(options: Options) -> Callable[[Testbed], Task]:
    options.allow_only("rkvs", "seconds", "alternative", "workload")
    alternative = (options.alternative or rkvs.MIX).lower()
    rkvs.check_alternative(alternative)
    store = rkvs.Store(read_ycsb(options.workload)) if options.workload else rkvs.PAPER

    def task(testbed: Testbed) -> Task:
        is_brief = testbed.simulated_card and not options.seconds
        window_us = store.simulated_window_us if is_brief else options.window_us(testbed)
        # The tuned mix is planned for gets, and would send every update through the soc.
        mix_suits = testbed.has_soc and (options.alternative or not store.workload.update_share)
        own = "a1" if alternative == rkvs.MIX and not mix_suits else alternative
        return rkvs.peak_task(testbed, own, store, window_us=window_us)

    return task


def _task_maker(app: str, options: Options) -> Callable[[Testbed], Task]:
    """Checks the options at once. The task has to wait for the testbed."""
    if app not in workloads.APPS:
        raise InputError(f"there is no app {app!r}; choose {', '.join(workloads.APPS)}")
    if app == "rkvs":
        return _rkvs_task(options)
    workload, more = (_kv_workload if app == "kv" else _replicate_workload)(options)
    maker = options.chain or workload
    return lambda testbed: maker.task(testbed, options.window_us(testbed), **more)


def _check_choice(app: str, choice: Choice, options: Options) -> None:
    if choice.is_here:
        _check_files_here(options.input, options.copies)
    if choice.is_simulated and options.listen:
        raise InputError("no real client can reach a simulated card, so it has no --listen")
    lacks_soc = choice.is_simulated and not choice.ready(Visit()).has_soc
    needs_soc = app != "rkvs" and not options.chain
    if needs_soc and (lacks_soc or (choice.is_inventory and not choice.card().soc)):
        raise InputError(f"the apps run on a soc, and {choice.name} has none")
    if choice.is_inventory and any(
        p and not p.is_absolute() for p in (options.input, options.output)
    ):
        raise InputError("--input is on the host and --output on the client, so give whole paths")
    if not (choice.is_inventory or choice.is_here) and (options.listen or options.output):
        raise InputError(f"nothing leaves {choice.name}'s guest, so it has no --listen or --output")


def run_app(app: str, choice: Choice, request: Request, options: Options) -> dict[str, Any] | None:
    """The metrics by role, or None after serving."""
    # Mistakes that need no node to be seen are refused first.
    _task_maker(app, options)
    _check_choice(app, choice, options)
    if request.tuning:
        read_document(request.tuning, Tuning)
    with choice.running():
        visit = Visit() if choice.is_here else insist_on_health(choice, False, request.installs)
        testbed = choice.ready(visit)
        tuning = load_tuning(request.tuning, testbed, request.force) if request.tuning else None
        # Real nodes have one control port, and their packet ports serve one program.
        with exclusive(testbed) if testbed.rdma else nullcontext():
            return _run(app, testbed, tuning, options)


def _run(app: str, testbed: Testbed, tuning: str | None, options: Options) -> dict[str, Any] | None:
    task = _task_maker(app, options)(testbed)
    job = Job(name=app, program=app, seed=1, groups=[[task]])
    with tempfile.TemporaryDirectory(prefix="nictune-") as scratch:
        launch = Launch(testbed, [job], Path(scratch), tuning)
        if options.listen:
            _serve(launch)
            return None
        (outcome,) = run_to_end(launch, f"Running {app}")[0].outcomes(job)
    return {
        "app": app,
        "source": testbed.source,
        "settings": "tuned" if tuning else "default",
        "shared_cores": task["shared_cores"],
        "metrics": workloads.metrics_of(outcome) | (rkvs.summary(outcome) if app == "rkvs" else {}),
    }
