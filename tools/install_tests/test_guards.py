"""What keeps a wrong or partial release from being published."""

import os
import sys

from install_tests.support import InstallTest, output
from release.project import PLATFORMS, ROOT, VERSION


class Guards(InstallTest):
    def assert_refused(self, message: str, *steps: str, **settings: str) -> None:
        env = {**os.environ, "RELEASE_TAG": f"v{VERSION}", "RELEASE_IMAGE": "127.0.0.1:1/rollcall", **settings}
        with self.assertRaisesRegex(AssertionError, message):
            output(sys.executable, ROOT / "tools/dist.py", self.folder, *steps, env=env)

    def test_a_tag_of_another_version(self) -> None:
        self.assert_refused("The tag is v999.0.0", RELEASE_TAG="v999.0.0")

    def test_a_missing_platform(self) -> None:
        for platform in PLATFORMS[:-1]:
            (self.folder / "built" / str(platform)).mkdir(parents=True)
        self.assert_refused(f"without the packages for {PLATFORMS[-1]}:", "package")

    def test_a_missing_image_name(self) -> None:
        self.assert_refused("without a registry", "package", RELEASE_IMAGE="")

    def test_a_missing_key(self) -> None:
        (self.folder / "assets").mkdir()
        (self.folder / "assets/checksums.txt").touch()
        self.assert_refused("without the signatures", "sign")
