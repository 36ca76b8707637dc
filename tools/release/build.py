"""Fills a release's folder `built` with the programs and the functions' zips that this machine can make."""

import shutil
import subprocess
import sys
from pathlib import Path

from release import archive
from release.project import BUILT, FUNCTIONS, HOST, LINUX, PLATFORMS, ROOT, TAG, Dist, Platform, emptied, run


def optimized(dist: Dist) -> None:
    emptied(dist.built)
    for platform in PLATFORMS:
        if target := choose_target(dist, platform):
            build_programs(dist, platform, target)
    for platform in LINUX:
        target = f"{platform.rust_arch}-unknown-linux-gnu"
        if is_installed(target):
            build_functions(dist, platform)
        else:
            dist.notes.append(f"Did not build the {platform.lambda_arch} functions: {needs(target)}.")


def is_installed(target: str) -> bool:
    folder = subprocess.check_output(["rustc", "--print", "target-libdir", "--target", target], cwd=ROOT, text=True)
    return Path(folder.strip()).is_dir()


def needs(target: str) -> str:
    return f"the Rust target {target} is not installed"


def choose_target(dist: Dist, platform: Platform) -> str | None:
    target = platform.rust_arch + ("-unknown-linux-musl" if platform.os == "linux" else "-apple-darwin")
    # The TLS library is in C. Apple's compiler serves both architectures, and a Linux one only its own.
    if platform != HOST and not platform.os == HOST.os == "darwin":
        dist.notes.append(
            f"Did not build {platform}: that takes {'a Mac' if platform.os == 'darwin' else 'a machine of that kind'}."
        )
        return None
    if is_installed(target):
        return target
    # A static glibc still loads the name services that /etc/nsswitch.conf lists, and may crash in those of
    # another version. That will do for a test, but not for what is published.
    if platform.os == "linux" and not TAG:
        dist.notes.append(f"Linked {platform} statically with glibc, where a release has musl: {needs(target)}.")
        return f"{platform.rust_arch}-unknown-linux-gnu"
    dist.notes.append(f"Did not build {platform}: {needs(target)}.")
    return None


def build_programs(dist: Dist, platform: Platform, target: str) -> None:
    # One command for all of them, so that they share one build of the dependencies.
    arguments = [f"--package={name}" for name in platform.programs]
    if platform.os == "linux":
        arguments += ["--config", f'target.{target}.rustflags=["-C", "target-feature=+crt-static"]']
    run("cargo", "build", "--locked", "--profile=shipped", f"--target={target}", *arguments)
    folder = emptied(dist.programs(platform))
    for name in platform.programs:
        shutil.copy(BUILT / target / "shipped" / name, folder)


def build_functions(dist: Dist, platform: Platform) -> None:
    run("make", "package", f"ARCH={platform.lambda_arch}")
    for name in FUNCTIONS:
        shutil.copy(BUILT / "lambda" / name / "bootstrap.zip", emptied(dist.functions(platform) / name))


def take_debug(dist: Dist) -> None:
    """Takes the programs of `make build` in place of optimized ones, to test the later steps without compiling."""
    emptied(dist.built)
    dist.debug_mark.touch()
    folder = emptied(dist.programs(HOST))
    for name in HOST.programs + FUNCTIONS:
        if not (BUILT / "debug" / name).exists():
            sys.exit(f"There is no {BUILT / 'debug' / name}. Run `make build` first.")
        run("strip", "-o", folder / name, BUILT / "debug" / name)
    for name in FUNCTIONS:
        archive.write_zip(emptied(dist.functions(HOST) / name) / "bootstrap.zip", {"bootstrap": folder / name}, level=0)
        (folder / name).unlink()
