"""The steps of `reproduce-paper`: python -m nictune.harness.paper.steps JOURNAL STEP ARGUMENT..."""

import sys
from collections.abc import Callable
from pathlib import Path

from nictune.harness.building import build_here
from nictune.harness.doctor.checkup import insist_on_health
from nictune.harness.errors import exit_on_error, say
from nictune.harness.files import read_document, write_document
from nictune.harness.folder import RunFolder
from nictune.harness.paper import bench, sensitivity
from nictune.harness.paper.evidence import Evidence, NotRunError
from nictune.harness.paper.experiment import Experiment, Run
from nictune.harness.paper.measure import Extent, measure
from nictune.harness.paper.paper import Paper
from nictune.harness.paper.papers import PAPERS
from nictune.harness.paper.reproduction import choices_of, papers_of
from nictune.harness.paper.request import REQUEST, RESULTS, Request, run_path, variants_path
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.local import builds_dir

CHECKUP = "checkup.json"


def _request(journal: Path) -> Request:
    return read_document(journal / REQUEST, Request)


def _evidence(journal: Path, paper: Paper) -> Evidence:
    paths = (run_path(journal, paper.name, one.name, card) for one, card in paper.runs)
    cards = bench.simulated_cards(paper, _request(journal).testbed)
    return Evidence((read_document(path, Run) for path in paths), paper.cards[0], cards)


def _testbed(journal: Path, paper: Paper, experiment: Experiment, card: str) -> Testbed:
    testbed = _request(journal).testbed
    if cards := bench.simulated_cards(paper, testbed):
        return bench.simulated_bench(cards[card], experiment)
    checkup = read_document(journal / CHECKUP, bench.Checkup)
    return bench.real_bench(paper, card, str(testbed), checkup, experiment.servers)


def begin(journal: Path, text: str) -> None:
    """Checks the testbed or builds the simulator, once for all the jobs."""
    request = Request.model_validate_json(text)
    choices = [choice for choice in choices_of(request) if not choice.is_local]
    visits = {one.card_name: insist_on_health(one, True, request.install) for one in choices}
    if bench.is_simulated(request.testbed) and papers_of(request.paper):
        build_here(builds_dir())
    if archive := RunFolder(Path()).archive(RESULTS):
        say(f"The earlier results are now in {archive.absolute()}")
    write_document(journal / CHECKUP, bench.Checkup(visits=visits))
    write_document(journal / REQUEST, request)


def run_experiment(journal: Path, paper_name: str, name: str, card: str) -> None:
    paper, request = PAPERS[paper_name], _request(journal)
    experiment = next(one for one, own in paper.runs if (one.name, own) == (name, card))
    path = run_path(journal, paper_name, name, card)
    extent: Extent = "quick" if request.quick else "full"
    try:
        testbed = _testbed(journal, paper, experiment, card)
        run = measure(experiment, card, testbed, path.with_suffix(""), extent, request.seed)
    except NotRunError as error:
        run = Run(experiment=name, card=card, absent=str(error))
    write_document(path, run)


def vary(journal: Path, paper_name: str, parameter: str) -> None:
    paper = PAPERS[paper_name]
    found = sensitivity.variants(
        paper, _evidence(journal, paper), parameter, _request(journal).seed
    )
    path = variants_path(journal, paper_name, parameter)
    write_document(path, sensitivity.Variants(variants=list(found)))


def report(journal: Path) -> None:
    # Matplotlib takes a second to load, which the other steps are spared.
    from nictune.harness.paper.report import write_results

    request = _request(journal)
    evidence = {paper.name: _evidence(journal, paper) for paper in papers_of(request.paper)}
    variants = [
        variant
        for path in sorted(variants_path(journal, "*", "*").parents[1].glob("*/*.json"))
        for variant in read_document(path, sensitivity.Variants).variants
    ]
    for line in write_results(Path(), request, evidence, variants):
        say(line)


STEPS: dict[str, Callable[..., None]] = {
    "begin": begin,
    "run": run_experiment,
    "vary": vary,
    "report": report,
}

if __name__ == "__main__":
    with exit_on_error(quiet_interrupt=True):
        STEPS[sys.argv[2]](Path(sys.argv[1]), *sys.argv[3:])
