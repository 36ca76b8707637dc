"""The checks that docs/install.md has a user make."""

from install_tests import signed
from install_tests.support import InstallTest, output
from release.signature import CHECKSUMS, PROVIDER_CHECKSUMS, PUBLIC_KEY, keyring


class Checksums(InstallTest):
    def verified(self, checksums: str) -> set[str]:
        assets = signed.assets()
        with keyring() as gpg:
            gpg("--import", assets / PUBLIC_KEY)
            gpg("--verify", assets / f"{checksums}.sig", assets / checksums)
        lines = output("sha256sum", "--check", "--strict", checksums, cwd=assets).splitlines()
        return {line.removesuffix(": OK") for line in lines}

    def test_every_asset_is_signed_for(self) -> None:
        names = {file.name for file in signed.assets().iterdir() if file.suffix != ".sig"}
        self.assertEqual(self.verified(CHECKSUMS), names - {CHECKSUMS, PUBLIC_KEY})

    def test_the_provider_has_a_list_of_its_own(self) -> None:
        files = signed.assets().glob("terraform-provider-*")
        self.assertEqual(self.verified(PROVIDER_CHECKSUMS), {it.name for it in files if it.suffix in [".zip", ".json"]})
