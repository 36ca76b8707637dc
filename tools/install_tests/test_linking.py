"""What the Linux programs need of the machine that runs them, for every architecture that was built."""

import re
import unittest

from install_tests.support import DIST, IS_DEBUG, InstallTest, output
from release.project import FUNCTIONS, LINUX

MACHINES = {"amd64": "X86-64", "arm64": "AArch64"}
# That of Lambda's runtime provided.al2023.
GLIBC = (2, 34)


@unittest.skipIf(IS_DEBUG, "the programs of `make build` are linked for this machine only")
class Linking(InstallTest):
    def test_the_programs_are_static(self) -> None:
        built = [platform for platform in LINUX if DIST.programs(platform).exists()]
        self.assertTrue(built)
        for platform in built:
            for name in platform.programs:
                headers = output("readelf", "--file-header", "--segments", "--dynamic", DIST.programs(platform) / name)
                self.assertIn(MACHINES[platform.arch], headers, name)
                self.assertNotRegex(headers, "INTERP|NEEDED", name)

    def test_the_functions_load_on_lambda(self) -> None:
        built = [platform for platform in LINUX if DIST.functions(platform).exists()]
        self.assertTrue(built)
        for platform in built:
            zips = self.unpack(f"rollcall-lambda-{platform.lambda_arch}.tar.gz") / "lambda"
            for name in FUNCTIONS:
                output("unzip", "bootstrap.zip", cwd=zips / name)
                headers = output("readelf", "--file-header", "--version-info", zips / name / "bootstrap")
                self.assertIn(MACHINES[platform.arch], headers, name)
                needed = [(int(major), int(minor)) for major, minor in re.findall(r"GLIBC_(\d+)\.(\d+)", headers)]
                self.assertLessEqual(max(needed), GLIBC, name)
