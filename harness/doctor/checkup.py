"""The whole check of one card, for `nictune doctor` and before anything else runs there."""

from collections.abc import Iterator

from nictune.harness.doctor.ping import ping_paths
from nictune.harness.doctor.problem import Problem
from nictune.harness.doctor.visit import Visit, visit_card, visit_computer
from nictune.harness.errors import NictuneError, say
from nictune.harness.testbeds.choice import Choice


def lines_of(problem: Problem) -> Iterator[str]:
    yield f"{problem.severity}: {problem.node}: {problem.problem}"
    if problem.fix:
        yield f"  fix: {problem.fix}"


def check_up(
    choice: Choice, pings: bool = True, installs: bool = False, keeps_build: bool = True
) -> Visit:
    """The testbed must be running. Only nodes without errors are pinged."""
    say(f"Checking {choice.name}")
    if choice.is_here:
        visit = visit_computer(choice.name, is_timed=choice.is_local)
    else:
        visit = visit_card(choice.card(), installs)
    if pings and not visit.errors:
        ping_paths(choice.ready(visit), visit, keeps_build)
    return visit


def insist_on_health(choice: Choice, pings: bool, installs: bool) -> Visit:
    """Tells of errors and warnings, and fails unless the testbed can work."""
    visit = check_up(choice, pings, installs)
    for problem in visit.problems:
        for line in lines_of(problem) if problem.severity != "note" else ():
            say(line)
    if visit.left_out:
        say(f"Going on without {', '.join(visit.left_out)}")
    if visit.errors:
        can_install = choice.is_inventory and any(p.check == "packages" for p in visit.errors)
        hint = "; --install installs packages" * (can_install and not installs)
        nodes = ", ".join(dict.fromkeys(problem.node for problem in visit.errors))
        raise NictuneError(f"nothing was run, because of the errors on {nodes}{hint}")
    return visit
