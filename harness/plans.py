"""Reads plan files: a user's, and those of the apps."""

from functools import cache
from pathlib import Path

from pydantic import ValidationError

from nictune.harness.errors import InputError, first_problem
from nictune.harness.paths import ROOT
from nictune.harness.yaml_file import read_yaml
from nictune.models.planning.schema import Plan
from nictune.models.settings import ALTERNATIVES

PLANS_DIR = ROOT / "workflows" / "plans"


def read_plan(path: Path) -> Plan:
    try:
        return Plan.model_validate(read_yaml(path))
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None


def plan_path(name: str) -> Path:
    """An app's name stands for its plan, unless a file has that name."""
    is_app = name in ALTERNATIVES and not Path(name).is_file()
    return PLANS_DIR / f"{name}.yaml" if is_app else Path(name)


@cache
def app_plans() -> tuple[Plan, ...]:
    return tuple(read_plan(PLANS_DIR / f"{app}.yaml") for app in ALTERNATIVES)
