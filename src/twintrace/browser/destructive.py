"""What reads as destructive. Some apps delete on a GET, so the method alone does not tell a write from a read."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

_VERBS = "delete|remove|destroy|erase|purge|wipe|truncate|revoke|deactivate|terminate|unsubscribe|uninstall"
# These are often harmless, as in "Reset filters". Leaving a control alone costs little, but refusing a request ends
# the search, so they count for controls only.
_DOUBTFUL_VERBS = "del|trash|discard|drop|clear|reset|archive|disable|suspend|ban|kill|unpublish|unlink|disconnect"
_PHRASES = r"(cancel|close)[\W_]+((my|this|the)[\W_]+)?(account|subscription|order|booking|membership|plan)"
_OTHER_LANGUAGES = "löschen|entfernen|supprimer|eliminar?|borrar|excluir|remover|verwijder(en)?|usuń|удалить"

DESTRUCTIVE_CONTROL = (
    rf"(?<![a-z])({_VERBS}|{_DOUBTFUL_VERBS}|{_PHRASES}|{_OTHER_LANGUAGES})(?![a-z])|删除|刪除|削除|삭제|🗑"
)
"""A pattern, in what Python's and JavaScript's syntax share, for the name of a control or the address behind it."""

_COMMAND = re.compile(rf"(?i:{_VERBS})(?![a-z])")
_STATIC_FILE = re.compile(r"\.(?!(php|aspx?|jsp|cgi|do|action|json)$)\w+$")


def is_destructive_address(url: str) -> bool:
    """Whether a part of the path or the query starts with a verb such as "delete". A script or an icon never counts."""
    parts = urlsplit(url)
    if _STATIC_FILE.search(parts.path):
        return False
    parameters = parse_qsl(parts.query, keep_blank_values=True)
    words = [*unquote(parts.path).split("/"), *(word for parameter in parameters for word in parameter)]
    return any(_COMMAND.match(word) for word in words)
