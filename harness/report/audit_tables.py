"""What an audit found, as a table."""

from collections.abc import Iterator

from nictune.harness.report.table import Cell, Table
from nictune.models.audit import Audit, Regret
from nictune.models.settings import format_value

HEADER = ("Setting", "Chosen", "Best", "Regret", "The default's regret", "Judged by")


def _row(name: str, one: Regret) -> list[Cell | str]:
    best = Cell(format_value(one.best, name), f"of {one.candidates} values")
    regrets = (f"{100 * share:.1f} %" for share in (one.regret, one.default_regret))
    return [name, format_value(one.chosen, name), best, *regrets, one.judged_by]


def audit_tables(audit: Audit) -> Iterator[Table]:
    intro = (
        "Each setting was swept with the others as tuned. Regret is the share of the best value's "
        f"rate that a value gives up: {100 * audit.mean_regret:.1f} % on average for the tuner's "
        f"choices, in {audit.source} measurements. The audit took {audit.runs['audit']} runs, and "
        f"the tune {audit.runs['tuner']}. {len(audit.skipped)} settings could not be judged."
    )
    worst_first = sorted(audit.settings.items(), key=lambda pair: -pair[1].regret)
    yield Table("Audit", intro, HEADER, (_row(*pair) for pair in worst_first))
