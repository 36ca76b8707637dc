"""clusterctl's files, against https://cluster-api.sigs.k8s.io/clusterctl/provider-contract."""

from install_tests.clusterctl import objects
from install_tests.support import DIST, InstallTest
from release.project import CLUSTERCTL, VERSION

PROVIDER = "infrastructure-terraform-cloud"


class Clusterctl(InstallTest):
    def test_each_version_keeps_the_contract(self) -> None:
        repository = self.unpack("rollcall-clusterctl.tar.gz") / PROVIDER
        contracts = []
        for release in sorted(repository.iterdir()):
            (metadata,) = objects(release / "metadata.yaml", {})
            self.assertEqual(metadata["apiVersion"], "clusterctl.cluster.x-k8s.io/v1alpha3")
            (contract,) = (
                series["contract"]
                for series in metadata["releaseSeries"]
                if release.name.startswith(f"v{series['major']}.{series['minor']}.")
            )
            contracts.append(contract)
            self.assertIn(f"cluster.x-k8s.io/{contract}\n", (release / "cluster-template.yaml").read_text())

            components = objects(release / "infrastructure-components.yaml", {})
            (namespace,) = (item["metadata"]["name"] for item in components if item["kind"] == "Namespace")
            for item in components:
                labels = item["metadata"]["labels"]
                self.assertEqual(labels["cluster.x-k8s.io/provider"], PROVIDER)
                self.assertEqual(item["metadata"].get("namespace", namespace), namespace)
                if item["kind"] == "CustomResourceDefinition":
                    self.assertIn(f"cluster.x-k8s.io/{contract}", labels)

            published = f"{DIST.image_name.read_text()}:{VERSION}"
            for variables, image in [({}, published), ({"ROLLCALL_IMAGE": "own:1"}, "own:1")]:
                components = objects(release / "infrastructure-components.yaml", variables)
                (pod,) = (item["spec"]["template"]["spec"] for item in components if item["kind"] == "Deployment")
                self.assertEqual([(each["name"], each["image"]) for each in pod["containers"]], [("manager", image)])
        self.assertEqual(contracts, ["v1beta1", "v1beta2"])

    def test_the_loose_files_are_those_of_the_current_version(self) -> None:
        current = self.unpack("rollcall-clusterctl.tar.gz") / PROVIDER / f"v{VERSION}"
        for file in CLUSTERCTL.iterdir():
            self.assertEqual((DIST.assets / file.name).read_text(), (current / file.name).read_text())
