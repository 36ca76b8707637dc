"""Serves a release's provider by Terraform's provider registry protocol."""

import hashlib
import json
import ssl
from contextlib import AbstractContextManager
from pathlib import Path

import certificates
from install_tests.server import Handler, serving
from release.project import HOST, PROVIDER, VERSION
from release.signature import PROVIDER_CHECKSUMS, PUBLIC_KEY

ZIP = f"{PROVIDER}_{VERSION}_{HOST}.zip"


def serve(assets: Path, keys: Path) -> AbstractContextManager[str]:
    """Offers the provider as ADDRESS/acme/rollcall. Its CA is written to ca.crt in `keys`."""
    manifest = json.loads((assets / f"{PROVIDER}_{VERSION}_manifest.json").read_text())
    protocols = {"protocols": manifest["metadata"]["protocol_versions"]}
    platform = {"os": HOST.os, "arch": HOST.arch}
    documents = {
        "/.well-known/terraform.json": {"providers.v1": "/v1/"},
        "/v1/acme/rollcall/versions": {"versions": [{"version": VERSION, **protocols, "platforms": [platform]}]},
        f"/v1/acme/rollcall/{VERSION}/download/{HOST.os}/{HOST.arch}": {
            **protocols,
            **platform,
            "filename": ZIP,
            "download_url": f"/{ZIP}",
            "shasum": hashlib.sha256((assets / ZIP).read_bytes()).hexdigest(),
            "shasums_url": f"/{PROVIDER_CHECKSUMS}",
            "shasums_signature_url": f"/{PROVIDER_CHECKSUMS}.sig",
            "signing_keys": {"gpg_public_keys": [{"ascii_armor": (assets / PUBLIC_KEY).read_text()}]},
        },
    }

    class Registry(Handler):
        def do_GET(self) -> None:
            if self.path in documents:
                self.answer(200, json.dumps(documents[self.path]).encode(), {"content-type": "application/json"})
            else:
                self.answer(200, (assets / Path(self.path).name).read_bytes(), {})

    certificates.write_all(keys)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys / "server.crt", keys / "server.key")
    return serving(Registry, tls)
