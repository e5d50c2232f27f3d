"""Puts an app on a testbed, with default or tuned settings."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nictune.harness import workloads
from nictune.harness.apps.app import App
from nictune.harness.apps.serve import serve
from nictune.harness.doctor.checkup import insist_on_health
from nictune.harness.doctor.visit import Visit
from nictune.harness.errors import InputError, NictuneError, say
from nictune.harness.files import FORMAT, read_document
from nictune.harness.jobs import Job, Outcome
from nictune.harness.launch import Launch, run_to_end
from nictune.harness.locks import exclusive
from nictune.harness.scratch import scratch_folder
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice
from nictune.harness.testbeds.servers import with_servers
from nictune.models.settings import Tuning

REMOVAL = ", and was removed"  # runtime/actors/watchdog.c


@dataclass(frozen=True)
class Request:
    """How to deploy the app."""

    tuning: Path | None = None
    force: bool = False
    installs: bool = False


def _check_fingerprint(path: Path, testbed: Testbed, force: bool) -> None:
    tuning = read_document(path, Tuning)
    if tuning.fingerprint != testbed.fingerprint and not force:
        made_for = (
            f"was tuned on {tuning.fingerprint}" if tuning.fingerprint else "names no hardware"
        )
        raise InputError(
            f"{path} {made_for}, and this testbed is {testbed.fingerprint}; --force uses it anyway"
        )


def _check_choice(app: App, choice: Choice) -> None:
    options = app.options
    if choice.is_simulated and options.serves:
        option = "--listen" if options.listen else "--feed"
        raise InputError(f"no real client can reach a simulated card, so it has no {option}")
    lacks_soc = choice.is_simulated and not choice.ready(Visit()).has_soc
    if app.needs_soc and (lacks_soc or (choice.is_inventory and not choice.card().soc)):
        raise InputError(f"the apps run on a soc, and {choice.name} has none")
    leaves = options.listen or options.output or options.pcap_out
    if leaves and not (choice.is_inventory or choice.is_here):
        raise InputError(
            f"nothing leaves {choice.name}'s guest, so it has no --listen, --output or --pcap-out"
        )
    app.check(choice)


@contextmanager
def cards_for(app: App, choices: Sequence[Choice], request: Request) -> Iterator[list[Testbed]]:
    """One for each choice. Mistakes that need no node to be seen are refused first."""
    if len(choices) not in (1, app.servers):
        allowed = "one card" if app.servers == 1 else f"one card or {app.servers}"
        raise InputError(f"{app.title} runs on {allowed}, not {len(choices)}")
    for choice in choices:
        _check_choice(app, choice)
    if request.tuning:
        read_document(request.tuning, Tuning)
    with choices[0].running(), ExitStack() as held:
        cards = [
            one.ready(Visit() if one.is_here else insist_on_health(one, False, request.installs))
            for one in choices
        ]
        if request.tuning:
            for card in cards:
                _check_fingerprint(request.tuning, card, request.force)
        # Real nodes have one control port, and their packet ports serve one program.
        if cards[0].rdma:
            held.enter_context(exclusive(with_servers(cards, app.servers)))
        yield cards


def runtime_form(tuning: Tuning) -> str:
    """The plain file that the runtime reads."""
    return f'{{"format": {FORMAT}, {tuning.model_dump_json(include={"settings"})[1:]}'


def _tell_news(launch: Launch) -> None:
    """An actor that is gone explains whatever else went wrong."""
    for text in (text for job in launch.jobs for text in launch.journal(job).news()):
        if text.endswith(REMOVAL):
            raise NictuneError(text)
        say(text)


def run_jobs_of(
    app: App, testbed: Testbed, jobs: list[Job], tuning: str | None, title: str
) -> list[Outcome]:
    with scratch_folder() as scratch:
        files = app.files()
        launch = Launch(testbed, jobs, scratch, tuning, files=files, has_telemetry=True)
        try:
            run_to_end(launch, title)
        except NictuneError:
            _tell_news(launch)
            raise
        _tell_news(launch)
        return [outcome for job in jobs for outcome in launch.journal(job).outcomes(job)]


def run_app(app: App, choices: Sequence[Choice], request: Request) -> dict[str, Any] | None:
    """The metrics by node, or None after serving."""
    with cards_for(app, choices, request) as cards:
        tuning = runtime_form(read_document(request.tuning, Tuning)) if request.tuning else None
        if app.options.serves:
            with scratch_folder() as scratch:
                serve(app, cards, scratch, tuning)
            return None
        testbed = with_servers(cards, app.servers)
        task = app.task(testbed)
        job = Job(name=app.name, program=app.name, seed=1, groups=[[task]])
        (outcome,) = run_jobs_of(app, testbed, [job], tuning, f"Running {app.title}")
    return {
        "app": app.title,
        "source": testbed.source,
        "settings": "tuned" if tuning else "default",
        "shared_cores": task["shared_cores"],
        "metrics": workloads.metrics_of(outcome) | app.summary(outcome),
    }
