"""What a release consists of, and where its parts lie."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import tomllib
import yaml

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
CHART = ROOT / "infra/helm/rollcall"
CLUSTERCTL = ROOT / "infra/clusterctl"
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
# With a tag, the files are meant for publishing, so nothing may be missing.
TAG = os.environ.get("RELEASE_TAG")

CLI = "rollcall"
CAPI_PROVIDER = "rollcall-capi-provider"
PROVIDER = "terraform-provider-rollcall"
FUNCTIONS = ["rollcall-reconcile", "rollcall-sweep", "rollcall-webhook"]


@dataclass(frozen=True)
class Platform:
    """Named as in Go, like the platforms of Terraform and of images."""

    os: str
    arch: str

    def __str__(self) -> str:
        return f"{self.os}_{self.arch}"

    @property
    def rust_arch(self) -> str:
        return {"amd64": "x86_64", "arm64": "aarch64"}[self.arch]

    @property
    def lambda_arch(self) -> str:
        return {"amd64": "x86_64", "arm64": "arm64"}[self.arch]

    @property
    def programs(self) -> list[str]:
        return [CLI, PROVIDER, CAPI_PROVIDER] if self.os == "linux" else [CLI, PROVIDER]


LINUX = [Platform("linux", "amd64"), Platform("linux", "arm64")]
PLATFORMS = [*LINUX, Platform("darwin", "amd64"), Platform("darwin", "arm64")]
HOST = Platform(sys.platform, {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine()))


@dataclass
class Dist:
    folder: Path
    # Printed at the end, where a build's output does not bury them.
    notes: list[str] = field(default_factory=list)

    @property
    def built(self) -> Path:
        return self.folder / "built"

    @property
    def assets(self) -> Path:
        """The files of the GitHub release."""
        return self.folder / "assets"

    @property
    def image(self) -> Path:
        """An OCI image layout."""
        return self.folder / "image"

    @property
    def image_name(self) -> Path:
        """Holds the repository that the chart and clusterctl's files name."""
        return self.folder / "image-name"

    @property
    def debug_mark(self) -> Path:
        """Exists if the programs are those of `make build`."""
        return self.built / "debug"

    def programs(self, platform: Platform) -> Path:
        return self.built / str(platform)

    def functions(self, platform: Platform) -> Path:
        return self.built / f"lambda_{platform.lambda_arch}"

    def lacks(self, what: str, why: str) -> None:
        if TAG:
            sys.exit(f"{TAG} cannot be released without {what}: {why}.")
        self.notes.append(f"Skipped {what}: {why}.")


def check_versions() -> None:
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    for key in ["version", "appVersion"]:
        if chart[key] != VERSION:
            sys.exit(f"Chart.yaml has the {key} {chart[key]}, but Cargo.toml has {VERSION}.")
    all_series = yaml.safe_load((CLUSTERCTL / "metadata.yaml").read_text())["releaseSeries"]
    if not any(VERSION.startswith(f"{series['major']}.{series['minor']}.") for series in all_series):
        sys.exit(f"infra/clusterctl/metadata.yaml has no release series for {VERSION}.")
    if TAG and f"v{VERSION}" != TAG:
        sys.exit(f"The tag is {TAG}, but the version in Cargo.toml calls for v{VERSION}.")


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    subprocess.run(command, cwd=cwd, check=True)


def emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder
