"""Keys and certificates for one throwaway API server."""

import datetime
import ipaddress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def write_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.PrivateFormat.TraditionalOpenSSL
    path.write_bytes(key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()))
    return key


def write_all(folder: Path) -> None:
    """Writes ca.crt, server.crt, server.key and sa.key."""
    authority = write_key(folder / "ca.key")
    write_key(folder / "sa.key")
    issuer = x509.Name.from_rfc4514_string(f"CN={folder.name}-ca")
    now = datetime.datetime.now(datetime.timezone.utc)

    def sign(file: str, subject: x509.Name, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType) -> None:
        day = datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        certificate = builder.add_extension(extension, critical=False).sign(authority, hashes.SHA256())
        (folder / file).write_bytes(certificate.public_bytes(serialization.Encoding.PEM))

    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    sign("ca.crt", issuer, authority, x509.BasicConstraints(ca=True, path_length=None))
    sign("server.crt", x509.Name.from_rfc4514_string("CN=apiserver"), write_key(folder / "server.key"), loopback)
