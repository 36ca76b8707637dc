"""Pushes the image and the chart to an OCI registry, and runs a throwaway registry."""

import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from release.project import VERSION, Dist, run
from stack import HOST, Stack, free_ports, offline_environment


def push(dist: Dist) -> None:
    push_to(dist, dist.image_name.read_text())


def push_to(dist: Dist, repository: str) -> None:
    # The image goes first, since the chart names it.
    run("crane", "push", dist.image, f"{repository}:{VERSION}")
    plain = ["--plain-http"] if repository.startswith(f"{HOST}:") else []
    run("helm", "push", dist.assets / "rollcall-chart.tgz", f"oci://{repository}/charts", *plain)


@contextmanager
def on_loopback() -> Iterator[str]:
    """Gives the address of an empty registry."""
    with tempfile.TemporaryDirectory(prefix="rollcall-") as folder, ExitStack() as cleanup:
        stack, address = Stack(Path(folder), cleanup, offline_environment()), f"{HOST}:{free_ports(1)[0]}"
        health = urllib.request.Request(f"http://{address}/v2/")
        stack.start("registry", ["crane", "registry", "serve", f"--address={address}"], health)
        stack.wait()
        yield address
