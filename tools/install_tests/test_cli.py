"""The CLI's archive for this machine."""

from install_tests.support import InstallTest, copy_samples, output
from release.project import HOST, VERSION


class Cli(InstallTest):
    def test_it_syncs_the_samples(self) -> None:
        rollcall = self.unpack(f"rollcall_{VERSION}_{HOST}.tar.gz") / "rollcall"
        samples = copy_samples(self.folder / "samples")

        output(rollcall, "sync", "-c", samples / "rollcall.yaml")

        self.assert_registered(samples, "argocd", ["prod", "staging"])
        self.assertEqual(output(rollcall, "--version"), f"rollcall {VERSION}\n")
