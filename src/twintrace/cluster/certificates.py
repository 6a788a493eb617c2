"""Making a cluster's certificates."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from twintrace.cluster.credentials import Credentials, write_privately

_LIFE = timedelta(days=3650)
_CLOCK_SKEW = timedelta(days=1)


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def make_certificates(folder: Path) -> None:
    """The authority's key is never saved, so nobody can sign a third certificate."""
    signer, issuer = ec.generate_private_key(ec.SECP256R1()), _name(f"twintrace {os.urandom(8).hex()}")

    def signed(subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        now, public = datetime.now(UTC), key.public_key()
        builder = x509.CertificateBuilder(
            issuer, subject, public, x509.random_serial_number(), now - _CLOCK_SKEW, now + _LIFE
        ).add_extension(x509.BasicConstraints(ca=key is signer, path_length=None), critical=True)
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        )
        for extension in (*identifiers, *extensions):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)

    # A worker that joins listens as well as calls.
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    # For clients that check a name, such as curl.
    host = x509.SubjectAlternativeName([x509.DNSName("twintrace")])
    authority = Credentials(folder).authority
    # It is written last, so that a set that has it is whole.
    authority.unlink(missing_ok=True)
    for holder in (Credentials(folder, "daemon"), Credentials(folder, "client")):
        key = ec.generate_private_key(ec.SECP256R1())
        write_privately(holder.key, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        write_privately(holder.certificate, signed(_name(f"twintrace {holder.role}"), key, uses, host))
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    write_privately(authority, signed(issuer, signer, signs_certificates))
