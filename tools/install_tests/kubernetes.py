"""A real API server, and a stand-in for the kubelet that starts a Deployment's container."""

import base64
import json
import os
import ssl
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import isolate
from install_tests.container import Container
from stack import HOST, Stack, free_ports, start_api_server, start_etcd

Object = dict[str, Any]
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


class Cluster:
    def __init__(self, folder: Path, port: int) -> None:
        self.port = port
        self.kubeconfig = folder / "cluster.kubeconfig"
        self.ca = folder / "cluster/ca.crt"

    def call(self, path: str, body: Object | None = None) -> Object:
        """A GET, or with a body a POST."""
        token = json.loads(self.kubeconfig.read_text())["users"][0]["user"]["token"]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"https://{HOST}:{self.port}{path}", data, headers)
        with urllib.request.urlopen(request, context=ssl.create_default_context(cafile=self.ca), timeout=60) as reply:
            return dict(json.load(reply))

    def create(self, item: Object) -> None:
        api = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
        namespace = item["metadata"].get("namespace")
        scope = f"/namespaces/{namespace}" if namespace else ""
        self.call(f"{api}{scope}/{item['kind'].lower()}s", item)

    def serve(self, group: str, version: str, kind: str) -> None:
        """Adds a CRD that accepts any field, and waits until it is served."""
        plural = f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        self.create({**head, "metadata": {"name": f"{plural}.{group}"}, "spec": spec})
        for _ in range(600):
            with suppress(urllib.error.HTTPError):
                if any(it["name"] == plural for it in self.call(f"/apis/{group}/{version}")["resources"]):
                    return
            time.sleep(0.1)
        raise TimeoutError(f"{plural}.{group} is not served")

    def pod_command(self, deployment: Object, container: Container) -> list[str]:
        """Puts what a pod would get into the container, and gives the command that starts it."""
        namespace, pod = deployment["metadata"]["namespace"], deployment["spec"]["template"]["spec"]
        (spec,) = pod["containers"]
        base = f"/api/v1/namespaces/{namespace}"

        grant = self.call(f"{base}/serviceaccounts/{pod['serviceAccountName']}/token", {"spec": {}})
        files = {"token": grant["status"]["token"], "namespace": namespace, "ca.crt": self.ca.read_text()}
        mounts = {ACCOUNT: files}
        for mount in spec.get("volumeMounts", []):
            (volume,) = (volume for volume in pod["volumes"] if volume["name"] == mount["name"])
            if "configMap" in volume:
                mounts[mount["mountPath"]] = self.call(f"{base}/configmaps/{volume['configMap']['name']}")["data"]
            else:
                mounts[mount["mountPath"]] = decoded(self.call(f"{base}/secrets/{volume['secret']['secretName']}"))
        for folder, files in mounts.items():
            for name, text in files.items():
                container.path(f"{folder}/{name}").write_text(text)

        container.env.update(KUBERNETES_SERVICE_HOST=HOST, KUBERNETES_SERVICE_PORT=str(self.port))
        arguments = spec["args"]
        for variable in spec["env"]:
            field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            value = container.env[variable["name"]] = namespace if field == "metadata.namespace" else variable["value"]
            arguments = [argument.replace(f"$({variable['name']})", value) for argument in arguments]
        # A pod listens on every interface, so it gets a network of its own.
        command = container.command(*arguments, entrypoint=spec.get("command"))
        return [sys.executable, isolate.__file__, str(self.port), *command]


def decoded(secret: Object) -> dict[str, str]:
    return {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}


@contextmanager
def running() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="rollcall-") as folder, ExitStack() as cleanup:
        stack, ports = Stack(Path(folder), cleanup, dict(os.environ)), free_ports(3)
        start_api_server(stack, "cluster", ports[2], start_etcd(stack, ports[0], ports[1]))
        stack.wait()
        yield Cluster(stack.folder, ports[2])
