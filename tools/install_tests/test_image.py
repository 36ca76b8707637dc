"""The image, alone and as the chart and clusterctl's components run it."""

import json
import os
import ssl
import unittest

from install_tests import clusterctl, kubernetes
from install_tests.container import Container, published
from install_tests.kubernetes import Object, decoded
from install_tests.support import DIST, InstallTest, copy_samples, output
from release.project import LINUX, ROOT, VERSION


class Image(InstallTest):
    cluster: kubernetes.Cluster

    @classmethod
    def setUpClass(cls) -> None:
        cls.cluster = unittest.enterModuleContext(kubernetes.running())

    def setUp(self) -> None:
        super().setUp()
        self.container = Container(self.folder / "root")

    def start(self, deployment: Object) -> list[str]:
        image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
        self.assertEqual(image, f"{DIST.image_name.read_text()}:{VERSION}")
        return self.cluster.pod_command(deployment, self.container)

    def test_its_entrypoint_syncs_the_samples(self) -> None:
        samples = copy_samples(self.container.path("/samples"))

        output(*self.container.command("sync", "-c", "/samples/rollcall.yaml"))

        self.assert_registered(samples, "argocd", ["prod", "staging"])
        self.assertEqual(self.container.config["User"], "65532:65532")
        trust = ssl.create_default_context(cafile=self.container.path("/etc/ssl/certs/ca-certificates.crt"))
        self.assertGreater(trust.cert_store_stats()["x509_ca"], 50)
        index = json.loads(output("crane", "manifest", f"{published()}:{VERSION}"))
        self.assertEqual(
            [f"{entry['platform']['os']}_{entry['platform']['architecture']}" for entry in index["manifests"]],
            [str(platform) for platform in LINUX if (DIST.assets / f"rollcall_{VERSION}_{platform}.tar.gz").exists()],
        )

    def test_the_chart_registers_a_cluster_in_argo_cd(self) -> None:
        for namespace in ["rollcall", "argocd"]:
            self.cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        sample = {"prod.yaml": (ROOT / "events/clusters/prod.yaml").read_text()}
        metadata = {"name": "clusters", "namespace": "rollcall"}
        self.cluster.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": sample})
        config = {
            "instance": "sample",
            "sources": {"local": {"type": "files", "path": "/secrets/clusters", "allowLoopback": True}},
            "targets": {"argocd": {"type": "argocd", "inCluster": True}},
        }
        values = self.folder / "values.json"
        values.write_text(json.dumps({"secrets": ["clusters"], "config": config}))

        chart = [f"oci://{published()}/charts/rollcall", f"--version={VERSION}", "--plain-http"]
        place = [f"--kubeconfig={self.cluster.kubeconfig}", "--namespace=rollcall"]
        output("helm", "install", "rollcall", *chart, *place, f"--values={values}")

        def entries() -> list[Object]:
            return list(self.cluster.call("/api/v1/namespaces/argocd/secrets")["items"])

        deployment = self.cluster.call("/apis/apps/v1/namespaces/rollcall/deployments/rollcall")
        self.run_until(self.start(deployment), dict(os.environ), entries)
        (entry,) = map(decoded, entries())
        self.assertEqual(entry["name"], "prod")
        self.assertIn("sample-token-of-prod", entry["config"])

    def test_the_components_take_up_a_control_plane_of_the_template(self) -> None:
        for kind in ["Cluster", "MachinePool"]:
            self.cluster.serve("cluster.x-k8s.io", "v1beta2", kind)
        components = clusterctl.objects(DIST.assets / "infrastructure-components.yaml", {})
        for item in components:
            self.cluster.create(item)
        (deployment,) = (item for item in components if item["kind"] == "Deployment")
        names = ["CLUSTER_NAME", "TFC_ORGANIZATION", "CONTROL_PLANE_MODULE", "MACHINE_POOL_MODULE"]
        variables = {**dict.fromkeys(names, "prod"), "KUBERNETES_VERSION": "v1.34.3", "WORKER_MACHINE_COUNT": "1"}
        template = clusterctl.objects(DIST.assets / "cluster-template.yaml", variables)
        (control_plane,) = (item for item in template if item["kind"] == "TFCManagedControlPlane")
        path = f"/apis/{control_plane['apiVersion']}/namespaces/default/tfcmanagedcontrolplanes"
        self.cluster.call(path, control_plane)

        def reasons() -> list[str]:
            conditions = self.cluster.call(f"{path}/prod").get("status", {}).get("conditions", [])
            return [condition["reason"] for condition in conditions if condition["type"] == "Ready"]

        self.container.env["TFE_ADDRESS"] = "https://127.0.0.1:1"
        self.run_until(self.start(deployment), dict(os.environ), reasons)
        # No controller of Cluster API is there to give it an owner.
        self.assertEqual(reasons(), ["WaitingForOwner"])
