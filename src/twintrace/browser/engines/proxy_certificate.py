"""The certificate with which the proxy answers for any host, so that the guard can see inside TLS.

Only the browsers that twintrace starts accept it. The proxy checks each server's own certificate in their place.
"""

import base64
import hashlib
import ssl
import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from twintrace.system.paths import made_data_folder


def _made() -> bytes:
    """The fingerprint of its key on the first line, and then the key and the certificate."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

    key = ec.generate_private_key(ec.SECP256R1())
    name, public = x509.Name.from_rfc4514_string("CN=twintrace proxy"), key.public_key()
    life = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    certificate = x509.CertificateBuilder(name, name, public, x509.random_serial_number(), *life)
    digest = hashlib.sha256(public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return (
        base64.encodebytes(digest)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        + certificate.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    )


@cache
def _kept() -> bytes:
    """Making one takes longer than a replay, and Chromium must be told of it as it starts."""
    path = made_data_folder() / "proxy.pem"
    if path.exists():
        return path.read_bytes()
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as private:
        private.write(content := _made())
    Path(private.name).replace(path)
    return content


def fingerprint() -> str:
    return _kept().partition(b"\n")[0].decode()


@cache
def answering_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # Another command that made one at the same moment may have replaced the kept file.
    with tempfile.NamedTemporaryFile(buffering=0) as private:
        private.write(_kept())
        context.load_cert_chain(private.name)
    return context
