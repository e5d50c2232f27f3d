import subprocess
import sys
from pathlib import Path

from nodes import wait_for

from nictune.harness.scratch import scratch_folder

HOLDER = """
import sys
from nictune.harness.scratch import scratch_folder
with scratch_folder(sys.argv[1]) as folder:
    (folder / "secret").touch()
    print(folder, flush=True)
    input()
"""


def test_it_is_private_and_goes_at_the_end(tmp_path):
    with scratch_folder(tmp_path) as folder:
        (folder / "file").touch()
        assert folder.stat().st_mode & 0o777 == 0o700
    assert not list(tmp_path.iterdir())


def test_it_goes_when_its_process_is_killed(tmp_path):
    (parent := tmp_path / "a $b; *").mkdir()
    (parent / "other").touch()
    command, pipe = [sys.executable, "-c", HOLDER, parent], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as holder:
        folder = Path(holder.stdout.readline().strip())
        assert (folder / "secret").exists()
        holder.kill()
    wait_for(lambda: not folder.exists())
    assert (parent / "other").exists()
