"""The Lambda zips. The samples' config has no queue, so each function reconciles what it would have queued."""

import os
from typing import Any

from install_tests.lambda_api import one_invocation
from install_tests.server import serving
from install_tests.support import InstallTest, copy_samples, output
from release.project import HOST


class Functions(InstallTest):
    def invoke(self, function: str, event: str) -> Any:  # noqa: ANN401
        self.samples = copy_samples(self.folder / "samples")
        zips = self.unpack(f"rollcall-lambda-{HOST.lambda_arch}.tar.gz")
        output("unzip", zips / "lambda" / function / "bootstrap.zip", "-d", self.folder)
        replies: list[tuple[str, Any]] = []
        with serving(one_invocation((self.samples / event).read_bytes(), replies)) as address:
            env = {
                **os.environ,
                "AWS_LAMBDA_RUNTIME_API": address,
                "AWS_LAMBDA_FUNCTION_NAME": function,
                "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
                "AWS_LAMBDA_FUNCTION_VERSION": "1",
                "ROLLCALL_CONFIG": str(self.samples / "rollcall.yaml"),
            }
            self.run_until([str(self.folder / "bootstrap")], env, lambda: replies)
        kind, reply = replies[0]
        self.assertEqual(kind, "response", reply)
        return reply

    def test_reconcile_registers_the_clusters_of_a_batch(self) -> None:
        self.assertEqual(self.invoke("rollcall-reconcile", "sqs-batch.json"), {"batchItemFailures": []})
        self.assert_registered(self.samples, "kubeconfigs", ["prod", "staging"])

    def test_sweep_registers_every_cluster(self) -> None:
        self.invoke("rollcall-sweep", "schedule.json")
        self.assert_registered(self.samples, "kubeconfigs", ["edge", "lab", "prod", "staging"])

    def test_webhook_registers_the_cluster_of_a_workspace(self) -> None:
        self.assertEqual(self.invoke("rollcall-webhook", "webhook-function-url.json")["statusCode"], 200)
        self.assert_registered(self.samples, "kubeconfigs", ["edge"])
