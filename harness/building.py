"""Builds on this computer, with the roles' scripts and without Ansible."""

import json
import subprocess
from pathlib import Path

from nictune.harness.errors import InputError, NictuneError, say
from nictune.harness.paths import ROOT
from nictune.harness.scratch import scratch_folder
from nictune.harness.sources import pack_sources

ROLES_DIR = ROOT / "playbooks" / "roles"


def run_script(role: str, *arguments: str) -> str:
    command = ["sh", str(ROLES_DIR / role / "files" / f"{role}.sh"), *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise NictuneError(done.stderr.strip().rpartition("\n")[2])
    return done.stdout


def _vendor_path(home: Path) -> str:
    return str(json.loads(run_script("check", str(home), "any"))["pkg_config_path"])


def build_here(home: Path) -> Path:
    """Returns the folder of the programs."""
    with scratch_folder() as scratch:
        archive = scratch / "sources.tar"
        found = json.loads(run_script("check", str(home), pack_sources(archive)))
        if found["missing"]:
            raise NictuneError(
                f"packages are missing; as root, run: apt-get install {found['missing']}"
            )
        if not found["built"]:
            say("Building the probes and apps")
            subprocess.run(["tar", "-xmf", archive, "-C", scratch], check=True)
            run_script("build", str(scratch), found["build"], found["pkg_config_path"])
    return Path(found["build"], "bin")


def build_own_app(
    source: Path, home: Path, made_from: Path | None = None, is_library: bool = False
) -> bytes:
    """The program, or a tenant's library, after passing on what the compiler had to say."""
    build = build_here(home).parent
    with scratch_folder() as scratch:
        program, script = scratch / "program", ROLES_DIR / "own_app" / "files" / "own_app.sh"
        # So that no name can be taken for an option.
        name = f"./{source}" if str(source).startswith(("-", "@")) else str(source)
        command = ["sh", str(script), str(build), _vendor_path(home), str(program), name]
        command += ["library"] * is_library
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        *said, first_error = (done.stdout + done.stderr).splitlines() or [""]
        for line in said if done.returncode else done.stdout.splitlines():
            say(line)
        if done.returncode:
            raise InputError(f"{made_from or source} does not compile: {first_error}")
        return program.read_bytes()
