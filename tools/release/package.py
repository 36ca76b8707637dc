"""Turns what was built into a release's assets and its image."""

import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from release import archive, image
from release.project import (
    CHART,
    CLI,
    LINUX,
    PLATFORMS,
    PROVIDER,
    ROOT,
    VERSION,
    Dist,
    Platform,
    emptied,
    run,
)
from release.signature import CHECKSUMS, PROVIDER_CHECKSUMS

LICENSE = {"LICENSE": ROOT / "LICENSE"}


def everything(dist: Dist) -> None:
    repository = image_repository(dist)
    platforms = [platform for platform in PLATFORMS if dist.programs(platform).exists()]
    if not platforms:
        sys.exit(f"There are no programs in {dist.built}. Run `make dist`.")
    if missing := [str(platform) for platform in PLATFORMS if platform not in platforms]:
        dist.lacks(f"the packages for {', '.join(missing)}", "their programs were not built")
    # Debug programs are large, and their packages are thrown away.
    level = 0 if dist.debug_mark.exists() else 9

    emptied(dist.assets)
    dist.image_name.write_text(repository)
    for platform in platforms:
        programs(dist, platform, level)
    for platform in LINUX:
        functions(dist, platform)
    provider_index(dist)
    with tempfile.TemporaryDirectory() as scratch:
        chart(dist, repository, Path(scratch))
        clusterctl(dist, repository, Path(scratch))
    image.assemble(dist, [platform for platform in platforms if platform in LINUX], level)
    write_checksums(dist.assets / CHECKSUMS, list(dist.assets.iterdir()))
    dist.notes.append(f"Packaged {VERSION} in {dist.folder}, for the image {repository}:{VERSION}.")


def image_repository(dist: Dist) -> str:
    # GitHub's names may have capitals, and a registry's may not.
    repository = os.environ.get("RELEASE_IMAGE", "").lower()
    if not repository:
        dist.lacks("a registry in the image's name", "RELEASE_IMAGE is not set")
        return "rollcall"
    if not re.fullmatch(r"[a-z0-9.-]+(:\d+)?(/[a-z0-9._-]+)+", repository):
        sys.exit("RELEASE_IMAGE must be a registry and a path with no tag, such as registry.example.com/rollcall.")
    return repository


def programs(dist: Dist, platform: Platform, level: int) -> None:
    built = dist.programs(platform)
    archive.write_tar(dist.assets / f"{CLI}_{VERSION}_{platform}.tar.gz", {CLI: built / CLI, **LICENSE}, level)
    provider = {f"{PROVIDER}_v{VERSION}": built / PROVIDER, **LICENSE}
    archive.write_zip(dist.assets / f"{PROVIDER}_{VERSION}_{platform}.zip", provider, level)


def functions(dist: Dist, platform: Platform) -> None:
    name = f"rollcall-lambda-{platform.lambda_arch}.tar.gz"
    if dist.functions(platform).exists():
        # The zips are compressed already.
        archive.write_tar(dist.assets / name, archive.files_in(dist.functions(platform), "lambda/"), level=0)
    else:
        dist.lacks(name, "its functions were not built")


def provider_index(dist: Dist) -> None:
    """The names are those of https://developer.hashicorp.com/terraform/registry/providers/publishing."""
    manifest = {"version": 1, "metadata": {"protocol_versions": ["6.0"]}}
    (dist.assets / f"{PROVIDER}_{VERSION}_manifest.json").write_text(json.dumps(manifest) + "\n")
    write_checksums(dist.assets / PROVIDER_CHECKSUMS, list(dist.assets.glob(f"{PROVIDER}_*")))


def chart(dist: Dist, repository: str, scratch: Path) -> None:
    copy = shutil.copytree(CHART, scratch / "chart")
    replace(copy / "values.yaml", "  repository: rollcall\n", f"  repository: {repository}\n")
    run("helm", "package", copy, "--destination", scratch)
    shutil.move(scratch / f"rollcall-{VERSION}.tgz", dist.assets / "rollcall-chart.tgz")


def clusterctl(dist: Dist, repository: str, scratch: Path) -> None:
    """Loose files, which clusterctl reads from a GitHub release, and a local repository that has both contracts."""
    run("sh", "tools/clusterctl_repository.sh", scratch)
    provider = scratch / "infrastructure-terraform-cloud"
    for components in provider.glob("*/infrastructure-components.yaml"):
        replace(components, "${ROLLCALL_IMAGE}", f"${{ROLLCALL_IMAGE:={repository}:{VERSION}}}")
    shutil.copytree(provider / f"v{VERSION}", dist.assets, dirs_exist_ok=True)
    archive.write_tar(dist.assets / "rollcall-clusterctl.tar.gz", archive.files_in(provider, f"{provider.name}/"), 9)


def replace(file: Path, old: str, new: str) -> None:
    text = file.read_text()
    if text.count(old) != 1:
        sys.exit(f"Cannot name the image in {file.name}, which must hold {old!r} once.")
    file.write_text(text.replace(old, new))


def write_checksums(path: Path, files: list[Path]) -> None:
    """In the format of sha256sum, which macOS lacks."""
    path.write_text(
        "".join(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(files))
    )
