"""The apps by name."""

from importlib import import_module
from pathlib import Path

from nictune.harness.apps.app import App
from nictune.harness.apps.options import Options
from nictune.harness.apps.own import OwnApp, OwnFiles
from nictune.harness.apps.pipelines import PIPELINES, OwnPipeline
from nictune.harness.errors import InputError

# Each has a module and a class of its name.
NAMES = ("kv", "replicate", "rkvs", "rkv", "txn", "analytics", "firewall", "ipsec")


def make_app(name: str, options: Options) -> App:
    if name in NAMES:
        app: App = getattr(import_module(f"nictune.harness.apps.{name}"), name.title())(options)
        return app
    if name in PIPELINES:
        return PIPELINES[name](options)
    if name.endswith(".py"):
        from nictune.harness.apps.flow import FlowApp

        return FlowApp.of_file(Path(name).expanduser(), options)
    if "/" not in name and not name.endswith(".c") and not Path(name).is_file():
        names = ", ".join(dict.fromkeys((*NAMES, *PIPELINES)))
        raise InputError(f"there is no app {name!r}; choose {names}, a C file or a flow")
    path = Path(name).expanduser()
    return (OwnPipeline if OwnFiles(path).is_pipeline else OwnApp)(path, options)
