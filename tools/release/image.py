"""Assembles the image with crane, which needs no container engine.

The programs are static, so the image has no base: it holds them and the CA certificates, at the paths that
infra/helm/Dockerfile uses.
"""

import shutil
import tempfile
from pathlib import Path

from install import CACHE
from release import archive, registry
from release.project import CAPI_PROVIDER, CLI, ROOT, VERSION, Dist, Platform, run

SETTINGS = [
    "--user=65532:65532",
    f"--entrypoint={CLI}",
    "--env=PATH=/usr/local/bin",
    "--workdir=/",
    f"--label=org.opencontainers.image.version={VERSION}",
    "--label=org.opencontainers.image.licenses=Apache-2.0",
]


def assemble(dist: Dist, platforms: list[Platform], level: int) -> None:
    shutil.rmtree(dist.image, ignore_errors=True)
    if not platforms:
        dist.lacks("the image", "no programs for Linux were built")
        return
    # crane edits an image only in a registry.
    with tempfile.TemporaryDirectory() as scratch, registry.on_loopback() as address:
        repository = f"{address}/rollcall"
        for platform in platforms:
            files = {
                "etc/ssl/certs/ca-certificates.crt": CACHE / "release/ssl/cacert.pem",
                "usr/share/doc/rollcall/LICENSE": ROOT / "LICENSE",
                **{f"usr/local/bin/{name}": dist.programs(platform) / name for name in [CLI, CAPI_PROVIDER]},
            }
            layer, image = Path(scratch) / "layer.tar.gz", f"{repository}:{platform}"
            archive.write_tar(layer, files, level)
            run("crane", "append", "--oci-empty-base", f"--new_layer={layer}", f"--new_tag={image}")
            run("crane", "mutate", image, f"--set-platform=linux/{platform.arch}", *SETTINGS)
        manifests = [f"--manifest={repository}:{platform}" for platform in platforms]
        run("crane", "index", "append", *manifests, f"--tag={repository}:{VERSION}")
        run("crane", "pull", "--format=oci", f"{repository}:{VERSION}", dist.image)
