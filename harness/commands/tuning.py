"""The commands of the chain from a testbed to a running app."""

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
    from nictune.harness.commands.logs import print_comparison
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
) -> None:
    """Write report.html from what the folder holds."""
    from nictune.harness.report.page import write_report

    for path in write_report(run, markdown):
        print(f"The report is {path.absolute()}")


def run_command(
    name: Annotated[str, Argument(metavar="APP", help="kv, replicate or rkvs.")],
    testbed: Annotated[
        str, Option(help="local, softroce, sim:CARD or an inventory's file.")
    ] = "local",
    card: CardName = None,
    install: Install = False,
    tuning: Annotated[Path | None, Option(help="A tuning.json. Without one, the defaults.")] = None,
    force: Annotated[bool, Option("--force", help="Use a tuning from other hardware.")] = False,
    seconds: Annotated[
        float | None,
        Option(
            min=0.001,
            max=3600,
            help="Length of the built-in load: by default 2, or less in a simulation.",
        ),
    ] = None,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="kv: serve TCP clients until stopped.")
    ] = None,
    memory_mib: Annotated[
        int | None, Option(min=4, max=16384, help="kv: the store's size. [default: 64]")
    ] = None,
    rate: Annotated[
        int | None, Option(min=1, max=30_000_000, help="kv: requests a second, in an open loop.")
    ] = None,
    source: Annotated[Path | None, Option("--input", help="replicate: the file to move.")] = None,
    output: Annotated[Path | None, Option(help="replicate: the copy, a new file.")] = None,
    compress: Annotated[bool, Option("--compress", help="replicate: deflate on the soc.")] = False,
    backups: Annotated[
        int | None, Option(min=1, max=16, help="replicate: to that many clients in a chain.")
    ] = None,
    alternative: Annotated[
        str | None,
        Option(
            help="With --backups: a1, a2, a3 or a2+a3. rkvs: a1 to a5, a5_read or a4+a5. "
            "Without it, the tuned mix."
        ),
    ] = None,
    writers: Annotated[
        int | None, Option(min=1, max=32, help="With --backups: writers on the host.")
    ] = None,
    busy_host: Annotated[
        bool, Option("--busy-host", help="With --backups: others take half of each host core.")
    ] = False,
    workload: Annotated[Path | None, Option(help="rkvs: a YCSB workload file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run an offloaded app. Without --listen or --input, it runs under a built-in load."""
    from nictune.harness.apps import Options, Request, run_app
    from nictune.harness.testbeds.choice import choose

    options = Options(
        seconds,
        listen,
        memory_mib,
        rate,
        source,
        output,
        compress or None,
        backups=backups,
        alternative=alternative,
        writers=writers,
        busy_host=busy_host or None,
        workload=workload,
    )
    result = run_app(name, choose(testbed, card), Request(tuning, force, install), options)
    if result and as_json:
        print_json(result)
    elif result:
        metrics = result["metrics"].items()
        rows = (
            (role, m, f"{v:.10g}" if v % 1 == 0 else f"{v:.4g}")
            for role, own in metrics
            for m, v in own.items()
        )
        print_table(
            ("node", "metric", f"value ({result['source']}, {result['settings']} settings)"), rows
        )
