"""An inventory whose nodes are all this computer. Only the doctor's visit is made up."""

import json

from nodes import wait_for

from nictune.harness.apps.options import Options
from nictune.harness.doctor.facts import Facts
from nictune.harness.doctor.visit import Visit
from nictune.harness.paths import ROOT
from nictune.harness.pool import nodes
from nictune.harness.pool.client import ask
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.operations import bring_up, submit
from nictune.harness.testbeds.local import builds_dir, local_testbed


def visit(choice, *_):
    names, cpu = [node.name for node in choice.card().nodes], local_testbed().member("soc").cpus[0]
    facts = {name: Facts(machine_id=name, cpus=[cpu], is_software=True) for name in names}
    return Visit(facts=facts, checks={name: {} for name in names})


def test_the_socs_are_the_cards_and_compile_a_users_app(tmp_path, monkeypatch):
    def host(number, **own):
        return {"nictune_address": f"127.0.0.{number}", **own}

    cpus = list(local_testbed().member("soc").cpus[:2])
    socs = {f"arm{n}": host(4 + n, nictune_host=f"server{n}", nictune_cpus=cpus) for n in (1, 2)}
    shared = {
        "ansible_connection": "local",
        "nictune_home": str(builds_dir()),
        "nictune_doca": False,
    }
    groups = {
        "client": {"front": host(2)},
        "host": {f"server{n}": host(2 + n) for n in (1, 2)},
        "soc": socs,
    }
    inventory = {"all": {"vars": shared}} | {name: {"hosts": own} for name, own in groups.items()}
    (tmp_path / "rack.yaml").write_text(json.dumps(inventory))
    cards = "cards: {server1: {cores: 2}, server2: {cores: 2}}"
    (tmp_path / "pool.yaml").write_text(f"testbed: rack.yaml\nfailover_ms: 10000\n{cards}")
    monkeypatch.setattr(nodes, "insist_on_health", visit)

    bring_up(pool := PoolFolder(tmp_path / "pool"), tmp_path / "pool.yaml", False)
    try:
        found = [(node.host, node.address.split(":")[0]) for node in pool.read().nodes]
        assert found == [("arm1", "127.0.0.5"), ("arm2", "127.0.0.6"), ("front", "127.0.0.2")]
        app = submit(pool, str(ROOT / "examples/pool/answers_only.c"), None, 0.001, Options())
        assert {stage["replicas"][0]["card"] for stage in app["stages"]} == {"server1", "server2"}
        wait_for(lambda: ask(pool, "status")["apps"][0]["counts"]["passed"] > 10)
    finally:
        assert ask(pool, "down") == []
