"""Runs a command beside etcd, two API servers and the AWS emulators, all on loopback: stack.py COMMAND..."""

import base64
import json
import os
import secrets
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import certificates

HOST = "127.0.0.1"
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CHECKPOINT_DISABLE": "1",
}


@dataclass
class Server:
    name: str
    process: subprocess.Popen[bytes]
    health: urllib.request.Request
    ca: Path | None


@dataclass
class Stack:
    folder: Path
    cleanup: ExitStack
    env: dict[str, str]
    servers: list[Server] = field(default_factory=list)

    def start(self, name: str, command: list[str], health: urllib.request.Request, ca: Path | None = None) -> None:
        log = self.cleanup.enter_context((self.folder / f"{name}.log").open("wb"))
        # With GOGC, the servers in Go spend memory to save the cores for the tests.
        env = {**self.env, "TMPDIR": str(self.folder), "GOGC": "400"}
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env, cwd=self.folder, start_new_session=True)
        self.cleanup.callback(stop, process)
        self.servers.append(Server(name, process, health, ca))

    def wait(self) -> None:
        deadline = time.monotonic() + 120
        for server in self.servers:
            while not answers(server):
                if server.process.poll() is not None or time.monotonic() > deadline:
                    log = (self.folder / f"{server.name}.log").read_text()
                    sys.exit(f"{server.name} did not start:\n{log[-4000:]}")
                time.sleep(0.1)


def offline_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return {**inherited, **OFFLINE}


def answers(server: Server) -> bool:
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=server.ca))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
    with suppress(OSError), opener.open(server.health, timeout=5):
        return True
    return False


def stop(process: subprocess.Popen[bytes]) -> None:
    # The whole group, since ministack has function processes of its own. The data is thrown away.
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def start_etcd(stack: Stack, port: int, peer_port: int) -> str:
    url, peer = f"http://{HOST}:{port}", f"http://{HOST}:{peer_port}"
    flags = {
        "data-dir": stack.folder / "etcd",
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
        "unsafe-no-fsync": "true",
    }
    stack.start("etcd", ["etcd", *(f"--{k}={v}" for k, v in flags.items())], urllib.request.Request(f"{url}/health"))
    return url


def start_api_server(stack: Stack, name: str, port: int, etcd: str) -> None:
    folder, url, token = stack.folder / name, f"https://{HOST}:{port}", secrets.token_hex(16)
    folder.mkdir()
    certificates.write_all(folder)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    flags = {
        "etcd-servers": etcd,
        "etcd-prefix": f"/{name}",
        "bind-address": HOST,
        "advertise-address": HOST,
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "authorization-mode": "RBAC",
        "tls-cert-file": folder / "server.crt",
        "tls-private-key-file": folder / "server.key",
        "token-auth-file": folder / "tokens.csv",
        "service-account-issuer": url,
        "service-account-key-file": folder / "sa.key",
        "service-account-signing-key-file": folder / "sa.key",
        # As on EKS, so that tests see a token granted for less than was asked.
        "service-account-max-token-expiration": "24h",
    }
    health = urllib.request.Request(f"{url}/readyz", headers={"Authorization": f"Bearer {token}"})
    arguments = [f"--{k}={v}" for k, v in flags.items()]
    stack.start(name, ["kube-apiserver", *arguments], health, folder / "ca.crt")
    # For a test that starts an API server of its own.
    (stack.folder / f"{name}.arguments").write_text(json.dumps(arguments))
    ca = base64.b64encode((folder / "ca.crt").read_bytes()).decode()
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {"server": url, "certificate-authority-data": ca}}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
    (stack.folder / f"{name}.kubeconfig").write_text(json.dumps(kubeconfig))


def start_aws(stack: Stack, moto_port: int, ministack_port: int) -> None:
    """moto is the closer copy of Secrets Manager, and ministack of SQS and the Lambda trigger."""
    moto, ministack = f"http://{HOST}:{moto_port}", f"http://{HOST}:{ministack_port}"
    stack.env.update(
        AWS_ENDPOINT_URL=ministack,
        AWS_ENDPOINT_URL_SECRETS_MANAGER=moto,
        BIND_HOST=HOST,
        MINISTACK_HOST=HOST,
        GATEWAY_PORT=str(ministack_port),
        SFTP_ENABLED="0",
        IOT_MTLS_ENABLED="0",
    )
    stack.start("moto", ["moto_server", "-H", HOST, "-p", str(moto_port)], urllib.request.Request(f"{moto}/moto-api/"))
    stack.start("ministack", ["ministack"], urllib.request.Request(f"{ministack}/_ministack/health"))


def main(command: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="rollcall-") as folder, ExitStack() as cleanup:
        stack = Stack(Path(folder), cleanup, {**offline_environment(), "ROLLCALL_STACK": folder})
        ports = free_ports(6)
        start_aws(stack, ports[0], ports[1])
        etcd = start_etcd(stack, ports[2], ports[3])
        start_api_server(stack, "first", ports[4], etcd)
        start_api_server(stack, "second", ports[5], etcd)
        stack.wait()
        return subprocess.run(command, env=stack.env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
