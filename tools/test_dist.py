"""Installs each package of a release outside the checkout, and runs its main job: test_dist.py FOLDER [NAME...]

A NAME is a file of install_tests, such as `cli` for test_cli.py. Without one, all of them run.
"""

import os
import signal
import sys
import tempfile
import unittest
from pathlib import Path

from stack import offline_environment

TESTS = Path(__file__).resolve().parent / "install_tests"


def main(dist: Path, names: list[str]) -> int:
    if not (dist / "assets").is_dir():
        sys.exit(f"There is no release in {dist}. Run `make dist` first.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="rollcall-") as home:
        # No tool may find the user's own logins, plugins or settings, or a proxy.
        settings = ("ROLLCALL_", "RELEASE_", "TF_", "HELM_", "DOCKER_", "XDG_", "KUBECONFIG")
        kept = {
            name: value
            for name, value in offline_environment().items()
            if not name.startswith(settings) and not name.lower().endswith("_proxy")
        }
        os.environ.clear()
        os.environ.update(kept, HOME=home, AWS_ENDPOINT_URL="http://127.0.0.1:1", DIST_UNDER_TEST=str(dist))
        os.chdir(home)
        modules = [f"test_{name}" for name in names] or sorted(file.stem for file in TESTS.glob("test_*.py"))
        tests = unittest.defaultTestLoader.loadTestsFromNames([f"{TESTS.name}.{module}" for module in modules])
        return 0 if unittest.TextTestRunner(verbosity=2).run(tests).wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
