"""Readies a testbed and a tune's results for `nictune flow explore`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from nictune.harness import folder
from nictune.harness.analysis import load_models
from nictune.harness.apps.flow import FlowApp
from nictune.harness.apps.options import Options
from nictune.harness.apps.own import check_request
from nictune.harness.apps.run import Request, cards_for, runtime_form
from nictune.harness.errors import InputError
from nictune.harness.files import read_document
from nictune.harness.flow.compiler import Compiled
from nictune.harness.flow.parts import Device
from nictune.harness.flow.trial import Trials
from nictune.harness.locks import exclusive
from nictune.harness.testbeds.choice import Choice
from nictune.models.flows import Paths
from nictune.models.predict import NotMeasuredError
from nictune.models.settings import Tuning


def _cores(app: FlowApp, trials: Trials, asked: Mapping[Device, int | None]) -> dict[Device, int]:
    cores = {}
    for device, count in asked.items():
        has_any = device == Device.CPU or trials.testbed.has_soc
        most = app.available_workers(trials.testbed, device) if has_any else 0
        if (count or 0) > most:
            raise InputError(f"the {device} has {most} to spare for workers, not {count} cores")
        cores[device] = count or most
    return cores


@contextmanager
def exploring(
    compiled: Compiled,
    choice: Choice,
    request: Request,
    options: Options,
    cores: Mapping[Device, int | None],
) -> Iterator[tuple[Trials, Paths]]:
    """The request's tuning is in a tune's folder, beside the models."""
    assert request.tuning
    run = request.tuning.parent
    if compiled.plan.is_fed:
        raise InputError("explore needs a load from clients, and this flow has from_app or to_app")
    if not folder.is_tuned(run):
        raise InputError(
            f"explore starts from a tune's folder, and {run} is none; "
            "run `nictune tune` on this testbed first, or name its folder with --models"
        )
    check_request(options)
    tuning = read_document(request.tuning, Tuning)
    paths = Paths(load_models(run), int(tuning.values()["channel.batch"] or 1))
    app = FlowApp(compiled.path, compiled.graph, compiled.plan, replace(options, host_only=True))
    with cards_for(app, [choice], request) as (testbed,):
        trials = Trials(compiled, testbed, options, {}, runtime_form(tuning))
        # Real nodes are held already.
        with exclusive(replace(testbed, locks=[] if testbed.rdma else testbed.locks)):
            try:
                yield replace(trials, cores=_cores(app, trials, cores)), paths
            except NotMeasuredError as error:
                raise InputError(f"{run} is no whole tune: {error}") from None
