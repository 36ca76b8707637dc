"""Signs the lists of checksums with gpg, in a keyring that lasts only as long as that takes."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from release.project import PROVIDER, VERSION, Dist

CHECKSUMS = "checksums.txt"
PROVIDER_CHECKSUMS = f"{PROVIDER}_{VERSION}_SHA256SUMS"
PUBLIC_KEY = "signing-key.asc"


@contextmanager
def keyring() -> Iterator[Callable[..., bytes]]:
    """Gives a function that runs gpg on an empty keyring, and returns its output."""
    with tempfile.TemporaryDirectory() as home:

        def gpg(*arguments: str | Path, stdin: str = "") -> bytes:
            options = ["--homedir", home, "--batch", "--yes", "--quiet", "--pinentry-mode=loopback"]
            return subprocess.check_output(["gpg", *options, *arguments], input=stdin.encode())

        try:
            yield gpg
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=False)


def sign(assets: Path, key: str, passphrase: str) -> None:
    with keyring() as gpg:
        gpg("--import", stdin=key)
        for name in [CHECKSUMS, PROVIDER_CHECKSUMS]:
            # The Terraform Registry takes no armored signature.
            output = f"--output={assets / name}.sig"
            gpg("--passphrase-fd=0", output, "--detach-sign", assets / name, stdin=passphrase)
        (assets / PUBLIC_KEY).write_bytes(gpg("--armor", "--export"))


def sign_with_configured_key(dist: Dist) -> None:
    if not (dist.assets / CHECKSUMS).exists():
        sys.exit(f"There is nothing to sign in {dist.assets}. Run `make dist`.")
    if key := os.environ.get("RELEASE_KEY"):
        sign(dist.assets, key, os.environ.get("RELEASE_KEY_PASSPHRASE", ""))
    else:
        dist.lacks("the signatures", "RELEASE_KEY is not set")
