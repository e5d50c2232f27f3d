"""The commands of the chain from a testbed to its report."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nictune.harness import folder
from nictune.harness.commands.output import (
    AsJson,
    CardName,
    Folder,
    Install,
    print_json,
    print_table,
)
from nictune.harness.errors import InputError, NictuneError, say


def _tune_rack(names: list[str], only: str | None, out: Path, config: dict[str, Any]) -> None:
    from nictune.harness import rack
    from nictune.harness.commands.compare import print_comparison
    from nictune.harness.comparison import compare_runs
    from nictune.harness.files import write_document
    from nictune.harness.workflow import Tune

    tunes = [Tune.from_config(config | {"card": name, "out": str(out / name)}) for name in names]
    failed = rack.tune_rack(out, tunes, only)
    tuned = [t.run.path for t in tunes if rack.has_report(t) and t.choice.name not in failed]
    (out / rack.COMPARISON).unlink(missing_ok=True)
    if len(tuned) > 1:
        comparison = compare_runs(tuned, None)
        write_document(out / rack.COMPARISON, comparison)
        print_comparison(comparison)
    for path in tuned:
        print(f"The report of {path.name} is {path.absolute() / folder.REPORT}")
    if failed:
        raise NictuneError(f"{', '.join(failed)} failed; the same command tunes only what is left")


def tune(
    testbed: Annotated[
        str, Argument(help="local, softroce, sim:CARD or an inventory's file.")
    ] = "local",
    out: Annotated[
        str | None, Option(metavar="DIR", help="The run's folder. [default: results/TESTBED]")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Fewer points and repeats.")] = False,
    audit: Annotated[bool, Option("--audit", help="Also try every value of each setting.")] = False,
    seed: Annotated[int, Option(help="For payloads and the order of runs.")] = 1,
    card: CardName = None,
    install: Install = False,
) -> None:
    """Check, measure, fit, try, verify and report. An interrupted tune resumes."""
    from nictune.harness.testbeds.choice import choose_all
    from nictune.harness.workflow import Tune, run_workflow

    config = {"testbed": testbed, "quick": quick, "audit": audit, "seed": seed, "install": install}
    choices = choose_all(testbed, card)
    if choices[0].is_in_rack:
        # Each card has its own folder, also when it is tuned alone.
        parent = Path(out).expanduser() if out else choices[0].default_folder.parent
        _tune_rack([choice.name for choice in choose_all(testbed)], card, parent, config)
        return
    planned = Tune.from_config(config | {"out": out})
    run_workflow(planned)
    print(f"The report is {planned.run.path / folder.REPORT}")


def fit(run: Folder, as_json: AsJson = False) -> None:
    """Fit measurements.csv and any trials.csv, and write models.json and tuning.json."""
    from nictune.harness import analysis
    from nictune.models.settings import format_value

    tuning = analysis.fit(run)
    if as_json:
        print_json(tuning.model_dump(mode="json"))
        return
    rows = (
        (name, format_value(choice.value, name), format_value(choice.default, name), choice.basis)
        for name, choice in tuning.settings.items()
    )
    print_table(("setting", "value", "default", "basis"), rows)
    say(f"Wrote {run / folder.MODELS} and {run / folder.TUNING} from {tuning.source} measurements")


def predict(
    run: Folder,
    path: Annotated[str, Option(help="Such as client-soc.")],
    op: Annotated[str, Option(help="Such as echo or dma_read.")],
    metric: Annotated[str, Option(help="Such as latency_p50_us, gbps or mops.")],
    size: Annotated[list[int], Option(min=1, max=2**40, help="In bytes. May be repeated.")],
    where: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A condition, such as batch=8. May be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Predict a metric with its 90 % interval, under the best conditions that were measured."""
    from nictune.harness.analysis import load_models
    from nictune.models import predict as prediction
    from nictune.models.table import Conditions, condition_value, describe

    wanted: Conditions = {"path": path.lower(), "op": op.lower()}
    for condition in where or []:
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where needs NAME=VALUE, not {condition!r}")
        wanted[name] = condition_value(value)
    try:
        found = prediction.predict(load_models(run), metric.lower(), size, wanted)
    except prediction.NotMeasuredError as error:
        raise InputError(f"{run}: {error}") from None
    if as_json:
        print_json([one.model_dump() for one in found])
        return
    rows = (
        (
            str(one.size),
            *(f"{number:.4g}" for number in (one.value, one.low, one.high)),
            one.source,
            describe(one.conditions)
            + "; outside the measured range" * one.extrapolated
            + "; the value measured here is far off the curve" * one.outlier,
        )
        for one in found
    )
    print_table(("size", metric, "low", "high", "source", "conditions"), rows)


def report(
    run: Folder,
    markdown: Annotated[
        bool, Option("--markdown", help="Also write report.md, with its plots as files.")
    ] = False,
    brief: Annotated[bool, Option("--brief", help="Only a few plots, for a small file.")] = False,
) -> None:
    """Write report.html from what the folder holds."""
    from nictune.harness.report.page import write_report

    for path in write_report(run, markdown, brief):
        print(f"The report is {path.absolute()}")
