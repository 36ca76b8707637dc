"""The Terraform provider's zip for this machine."""

import json
import os
import shutil
from pathlib import Path

from install_tests import provider_registry, signed
from install_tests.provider_registry import ZIP
from install_tests.support import DIST, InstallTest, output
from release.project import ROOT, VERSION
from release.signature import PROVIDER_CHECKSUMS


class Provider(InstallTest):
    def configure(self, source: str) -> None:
        registration = {
            "target": "out",
            "name": "lab",
            "kubeconfig": (ROOT / "events/clusters/lab.kubeconfig").read_text(),
            "allow_loopback": True,
        }
        configuration = {
            "terraform": {"required_providers": {"rollcall": {"source": source, "version": VERSION}}},
            "provider": {"rollcall": {"targets": {"out": {"type": "directory", "path": "out/kubeconfigs"}}}},
            "resource": {"rollcall_registration": {"lab": registration}},
        }
        (self.folder / "main.tf.json").write_text(json.dumps(configuration))

    def init_from_registry(self, assets: Path) -> str:
        address = self.enterContext(provider_registry.serve(assets, self.folder))
        self.configure(f"{address}/acme/rollcall")
        env = {**os.environ, "SSL_CERT_FILE": str(self.folder / "ca.crt")}
        return output("terraform", "init", "-no-color", cwd=self.folder, env=env)

    def test_both_clis_register_a_cluster_with_it_from_a_mirror(self) -> None:
        source, mirror = "rollcall.local/rollcall/rollcall", self.folder / "mirror"
        (mirror / source).mkdir(parents=True)
        shutil.copy(DIST.assets / ZIP, mirror / source)
        self.configure(source)
        for cli in ["terraform", "tofu"]:
            output(cli, "init", f"-plugin-dir={mirror}", cwd=self.folder)
            output(cli, "apply", "-auto-approve", cwd=self.folder)
            self.assert_registered(self.folder, "kubeconfigs", ["lab"])
            output(cli, "destroy", "-auto-approve", cwd=self.folder)
            self.assert_registered(self.folder, "kubeconfigs", [])

    def test_terraform_accepts_its_signature_from_a_registry(self) -> None:
        self.assertIn("self-signed, key ID", self.init_from_registry(signed.assets()))
        output("terraform", "apply", "-auto-approve", cwd=self.folder)
        self.assert_registered(self.folder, "kubeconfigs", ["lab"])

    def test_terraform_refuses_checksums_that_changed_after_signing(self) -> None:
        changed = self.folder / "changed"
        shutil.copytree(signed.assets(), changed, ignore=shutil.ignore_patterns("*.tar.gz"))
        with (changed / PROVIDER_CHECKSUMS).open("a") as checksums:
            checksums.write(f"{'0' * 64}  other.zip\n")
        with self.assertRaisesRegex(AssertionError, "signature"):
            self.init_from_registry(changed)
