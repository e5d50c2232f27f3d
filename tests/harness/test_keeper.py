import subprocess
import threading
from contextlib import closing

from nodes import wait_for

from nictune.harness.keeper import CLEAN_UP, Keeper


def test_a_run_folder_goes_although_its_lease_is_being_renewed(tmp_path):
    run_dir, work_dir, is_over = tmp_path / "run", tmp_path / "work", threading.Event()

    def renew(keeper):
        while not is_over.wait(0.0001):
            keeper.renew()

    with closing(Keeper(str(run_dir), str(work_dir), None)) as keeper:
        renewer = threading.Thread(target=renew, args=[keeper])
        renewer.start()
        try:
            for _ in range(10):
                work_dir.mkdir()
                run_dir.mkdir()
                wait_for((run_dir / "lease").exists)
                for number in range(300):
                    (run_dir / str(number)).touch()
                subprocess.run(["sh", "-c", CLEAN_UP, "sh", run_dir, work_dir], check=True)
                assert not list(tmp_path.iterdir())
        finally:
            is_over.set()
            renewer.join()
