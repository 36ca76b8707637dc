"""The release's assets with signatures: its own, or else those of a throwaway key."""

import functools
import shutil
from pathlib import Path

from install_tests.support import DIST
from release.signature import PUBLIC_KEY, keyring, sign


@functools.cache
def assets() -> Path:
    if (DIST.assets / PUBLIC_KEY).exists():
        return DIST.assets
    passphrase = "for one test run"
    with keyring() as gpg:
        options = ["--passphrase-fd=0"]
        gpg(*options, "--quick-generate-key", "rollcall test", "rsa2048", "sign", "never", stdin=passphrase)
        key = gpg(*options, "--armor", "--export-secret-keys", stdin=passphrase).decode()
    # The home folder is a temporary one.
    copy = shutil.copytree(DIST.assets, Path.home() / "signed")
    sign(copy, key, passphrase)
    return copy
