"""The release under test, and what every test of it needs."""

import os
import shutil
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

from release.project import ROOT, Dist
from stack import stop

DIST = Dist(Path(os.environ["DIST_UNDER_TEST"]))
IS_DEBUG = DIST.debug_mark.exists()


def output(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Runs a command that must succeed."""
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False, timeout=300)
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def copy_samples(folder: Path) -> Path:
    return shutil.copytree(ROOT / "events", folder, ignore=shutil.ignore_patterns("out", ".rollcall"))


class InstallTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="rollcall-")))

    def unpack(self, asset: str) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        output("tar", "-xzf", DIST.assets / asset, "-C", folder)
        return folder

    def run_until(self, command: list[str], env: dict[str, str], is_done: Callable[[], object]) -> None:
        """Runs a program that does not end by itself."""
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
            try:
                deadline = time.monotonic() + 120
                while not is_done():
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        self.fail(f"{command} did not do its job:\n{log.read()[-4000:]}")
                    time.sleep(0.1)
            finally:
                stop(process)

    def assert_registered(self, samples: Path, target: str, clusters: list[str]) -> None:
        folder = samples / "out" / target
        self.assertEqual(sorted(file.stem for file in folder.glob("*.yaml")), clusters)
        for cluster in clusters:
            self.assertIn(f"sample-token-of-{cluster}", (folder / f"{cluster}.yaml").read_text())
