"""What a recorded HAR file has in place of a password or a token, and how a request is matched against that.

A placeholder ends in one byte of the secret's hash. That is too little to find the secret by, and enough to keep the
answer to the right password from being given to a wrong one, 255 times in 256.
"""

import hashlib
import re
from urllib.parse import unquote_plus

PLACEHOLDER = re.compile(r"twintrace-secret-(\d+)-([0-9a-f]{2})")


def placeholder_for(number: int, text: str) -> str:
    return f"twintrace-secret-{number}-{_checksum(text)}"


def _checksum(text: str) -> str:
    """The same however often the text is percent-encoded, since a query is decoded before it is matched."""
    while unquote_plus(text) != text:
        text = unquote_plus(text)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:2]


def match_template(template: str, text: str) -> dict[str, str] | None:
    """If `text` is the template with its secrets filled in, gives each of those by its number.

    A page that was given a placeholder in a response sends that back, which fits too.
    """
    parts = PLACEHOLDER.split(template)
    literals, numbers, checksums = parts[::3], parts[1::3], parts[2::3]
    match = re.fullmatch("(.+?)".join(map(re.escape, literals)), text)
    if not match:
        return None
    secrets = {}
    for number, checksum, found in zip(numbers, checksums, match.groups(), strict=True):
        returned = PLACEHOLDER.fullmatch(found)
        if returned and returned[1] == number:
            continue
        if _checksum(found) != checksum:
            return None
        secrets[number] = found
    return secrets
