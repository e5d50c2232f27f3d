"""What each part may use, as the table in docs/architecture.md has it."""

import ast
import re

import pytest
import yaml

from nictune.harness.paths import ROOT

PUBLIC = "runtime/include/"
# The longest prefix decides. Anyone may include the public headers, and libraries'.
C_MAY_USE = {
    PUBLIC: [],
    "runtime/fabric/": ["runtime/fabric/"],
    "runtime/flow/": ["runtime/flow/"],
    "runtime/": [f"runtime/{part}/" for part in ("fabric", "actors", "node")],
    "runtime/apps/": ["runtime/apps/"],
    "runtime/apps/tenants/": ["runtime/apps/", "runtime/tenant/tenancy.h", "runtime/node/run.h"],
    "runtime/apps/traffic/": ["runtime/apps/", "runtime/pool/traffic.h"],
    "probes/": ["probes/"],
    "bench/": ["runtime/apps/"],
    "examples/": ["runtime/apps/"],
}
MODELS_MAY_USE = {
    *("nictune.models", "numpy", "pandas", "scipy", "pydantic", "__future__", "collections"),
    *("contextlib", "dataclasses", "difflib", "functools", "importlib", "itertools", "math"),
    *("re", "statistics", "typing"),
}


def trespasses(name, text):
    path, allowed = ROOT / name, C_MAY_USE[max(filter(name.startswith, C_MAY_USE), key=len)]
    for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        places = (path.parent / header, ROOT / "runtime" / header)
        found = next((one.resolve() for one in places if one.is_file()), None)
        if found and found.parent != path.parent:
            used = str(found.relative_to(ROOT))
            if not used.startswith((PUBLIC, *allowed)):
                yield f"{name} includes {used}"


def test_c_files_include_only_what_their_part_may():
    tops = ("runtime", "probes", "bench", "examples")
    paths = [path for top in tops for path in (ROOT / top).rglob("*.[ch]")]
    assert len(paths) > 300
    assert [t for p in paths for t in trespasses(str(p.relative_to(ROOT)), p.read_text())] == []


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("runtime/fabric/queue.c", '"../actors/side.h"'),
        ("runtime/apps/kv/tcp.c", "<node/run.h>"),
        ("runtime/actors/side.c", '"../apps/kv/kv.h"'),
        ("probes/dma.c", '"../runtime/fabric/backend.h"'),
    ],
)
def test_a_trespass_would_be_seen(name, header):
    assert list(trespasses(name, f"#include {header}\n"))


def imports_of(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return (
        [f"{node.module}.{a.name}" for a in node.names] if isinstance(node, ast.ImportFrom) else []
    )


def test_the_models_know_nothing_of_the_harness_or_of_files():
    for path in (ROOT / "models").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            for name in imports_of(node):
                assert f"{name}.".startswith(tuple(f"{one}." for one in MODELS_MAY_USE)), path
            called = getattr(node, "id", None) or getattr(node, "attr", "")
            assert not re.fullmatch(r"open|read_(csv|json|text|bytes)|to_csv|loadtxt", called), path


def keys_of(node):
    if isinstance(node, dict):
        yield from node
        node = [own for key, own in node.items() if key in ("tasks", "block", "always", "rescue")]
    for item in node if isinstance(node, list) else ():
        yield from keys_of(item)


def test_the_playbooks_use_no_collection():
    documents = [yaml.safe_load(path.read_text()) for path in (ROOT / "playbooks").rglob("*.yml")]
    collections = {key.rpartition(".")[0] for key in keys_of(documents) if "." in key}
    assert "ansible.builtin" in collections
    assert collections <= {"ansible.builtin", "ansible.legacy"}
