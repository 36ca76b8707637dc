"""Runs an image's programs with no container engine: as the image's user, with its files as the root folder."""

import functools
import json
import re
import shutil
import unittest
from pathlib import Path

from install_tests.support import DIST, IS_DEBUG, output
from release import registry
from release.project import HOST, VERSION


@functools.cache
def published() -> str:
    """Publishes the image and the chart on loopback, once for a file's tests, and gives the image's repository."""
    repository = f"{unittest.enterModuleContext(registry.on_loopback())}/acme/rollcall"
    unittest.addModuleCleanup(published.cache_clear)
    registry.push_to(DIST, repository)
    return repository


class Container:
    def __init__(self, root: Path) -> None:
        image = [f"--platform=linux/{HOST.arch}", f"{published()}:{VERSION}"]
        self.root = root
        self.config = json.loads(output("crane", "config", *image))["config"]
        self.env: dict[str, str] = dict(setting.split("=", 1) for setting in self.config["Env"])
        root.mkdir()
        output("crane", "export", *image, root.with_suffix(".tar"))
        output("tar", "-xf", root.with_suffix(".tar"), "-C", root)
        if IS_DEBUG:
            # Unlike a release's programs, those of `make build` are not static.
            for library in re.findall(r"(/\S+) \(0x", output("ldd", root / "usr/local/bin/rollcall")):
                shutil.copy(library, self.path(library))

    def path(self, inside: str) -> Path:
        """Makes the folder for a file, and gives the file's path outside."""
        path = self.root / inside.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def command(self, *arguments: str, entrypoint: list[str] | None = None) -> list[str]:
        user, group = self.config["User"].split(":")
        settings = [f"{name}={value}" for name, value in self.env.items()]
        unshare = shutil.which("unshare") or "unshare"
        enter = [unshare, f"--map-user={user}", f"--map-group={group}", f"--root={self.root}", "--wd=/"]
        # Every container runtime provides /dev, and a static glibc takes its random numbers from there.
        (self.root / "dev").mkdir(exist_ok=True)
        script = 'mount --rbind /dev "$0" && exec "$@"'
        mount = [unshare, "--map-root-user", "--mount", "sh", "-c", script, str(self.root / "dev")]
        return [*mount, "env", *settings, *enter, *(entrypoint or self.config["Entrypoint"]), *arguments]
