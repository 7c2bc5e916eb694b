"""Throwaway keys for the guests and their API server, made once for each cache."""

from __future__ import annotations

import ipaddress
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from lab.cache import cached
from lab.commands import run
from lab.flavours import SETUPS

API_ADDRESS_IN_GUEST = "10.0.2.100"
_AUTHORITY = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "lab")])


def credentials() -> Path:
    """Return a folder with `ssh`, `ca.crt`, and a certificate and key in `<name>.pem` for each party."""
    nodes = sorted({node.name for setup in SETUPS.values() for node in setup.nodes})
    subjects = {
        "apiserver": ("kube-apiserver", "lab"),
        "admin": ("admin", "system:masters"),
        **{node: (f"system:node:{node}", "system:nodes") for node in nodes},
    }

    def build(folder: Path) -> None:
        folder.chmod(0o700)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", folder / "ssh")
        authority_key = ec.generate_private_key(ec.SECP256R1())
        (folder / "ca.crt").write_bytes(_certificate(_AUTHORITY, authority_key, authority_key))
        for party, (user, group) in subjects.items():
            key = ec.generate_private_key(ec.SECP256R1())
            subject = x509.Name(
                [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group), x509.NameAttribute(NameOID.COMMON_NAME, user)]
            )
            private = key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
            (folder / f"{party}.pem").write_bytes(_certificate(subject, key, authority_key) + private)

    return cached("credentials", subjects, "Making the lab's keys", build)


def _certificate(subject: x509.Name, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey) -> bytes:
    now = datetime.now(timezone.utc)
    is_authority = key is signer
    addresses = [x509.IPAddress(ipaddress.ip_address(address)) for address in ("127.0.0.1", API_ADDRESS_IN_GUEST)]
    # Python 3.13 verifies strictly: it wants the key usage and both key identifiers.
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(_AUTHORITY)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectAlternativeName(addresses), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .sign(signer, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
