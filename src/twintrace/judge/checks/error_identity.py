"""Whether two errors are the same one: a message without what differs between builds, or from run to run."""

import re

_MAX_KIND_LENGTH = 120
_WORD = re.compile(r"[\w-]+", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"(?=.*\d)[0-9a-f]{6,}|[0-9a-f]{8,}", re.IGNORECASE)
_DIGIT_BEFORE_LETTER = re.compile(r"\d[a-z]", re.IGNORECASE)
_CASE_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Shorter words with a digit in them are names more often than ids: `i18n`, `a11y`, `2fa`.
_MIN_ID_LENGTH = 5
# One id in thirty has no digit before a letter. If it is long enough, it still shows that it is not made of words.
_MIN_LETTER_ID_LENGTH = 9
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}|q[a-tv-z]|[jvxz][b-df-hj-nqrvwxz]|[b-df-hj-mp-tvw][jqxz](?![aeiou])")
# The parts of a name in camel case are words, of four letters or so. Those of a random id have about two.
_MAX_RANDOM_PART_LENGTH = 2.7
# A bundler puts a hash of its content into a file's name, which need not have a digit.
_CONTENT_HASH = re.compile(r"(?<=\w)[-.][\w-]{8,}(?=\.(m?js|css)\b)")

# A minifier's names have up to three characters, even in a very large bundle. It renames variables and not properties,
# so these are the places where an engine's message has the first name of an expression.
_NAME = r"(?<![\w$.])[A-Za-z_$][\w$]{0,2}(?![\w$])"
_MINIFIED = re.compile(
    rf"{_NAME}(?=\.[A-Za-z_$]|[(\[]| is (?!not defined)(?:not|null|undefined)| cannot be invoked)"
    rf"|(?:(?<=access ')|(?<=declaration ')|(?<= of ')|(?<=assignment to const ')){_NAME}(?=')"
)
# WebKit quotes the call, with the names of its arguments.
_QUOTED_CALL = re.compile(r" \(In '.*")
# Rollup numbers a name that two modules use.
_RENAMED = re.compile(r"(?<=\w)\$\d+")
# In React's production build, this number is all that tells one error from another.
_ERROR_CODE = re.compile(r"\berror #\d+")


def error_kind(message: str) -> str:
    """The message without random ids, minified names, numbers and the names of files."""
    code = _ERROR_CODE.search(message)
    message = _QUOTED_CALL.sub("", _RENAMED.sub("", message))
    kind = coarse_kind(_MINIFIED.sub("_", _without_ids(message)))
    return kind.replace("error #_", code[0], 1) if code else kind


def coarse_kind(message: str) -> str:
    """The message without numbers, files and the shortest names. Older files of accepted findings have this form."""
    message = re.sub(r"\S*/\S+", "_", message)
    return re.sub(r"(?<![\w$'])[\w$]{1,2}(?=[.(]| is not)|\d+", "_", message)[:_MAX_KIND_LENGTH]


def response_kind(message: str) -> str:
    """A sentence such as `GET /books/7 answered 404`, with the status but without the ids in the address."""
    address, verb, status = message.rpartition(" answered ") if " answered " in message else (message, "", "")
    address = re.sub(r"\d+", "_", _without_ids(_CONTENT_HASH.sub("-_", address)))
    return address[:_MAX_KIND_LENGTH] + verb + status


def _without_ids(text: str) -> str:
    return _WORD.sub(lambda word: "_" if _is_random(word[0]) else word[0], text)


def _is_random(word: str) -> bool:
    """Whether a run of letters, digits, dashes and underscores is an id, or has one in it."""
    parts = re.split(r"[-_]", word)
    if _UUID.search(word) or any(_HEXADECIMAL.fullmatch(part) for part in parts):
        return True
    if len(word) >= _MIN_ID_LENGTH and _DIGIT_BEFORE_LETTER.search(word):
        return True
    return len(word) >= _MIN_LETTER_ID_LENGTH and (
        bool(_UNSPEAKABLE.search(word)) or any(map(_changes_case, [word, *parts]))
    )


def _changes_case(word: str) -> bool:
    """Whether it does so more often than a name in camel case would."""
    runs = _CASE_RUN.findall(word)
    is_mixed = len(word) >= _MIN_LETTER_ID_LENGTH and not word.islower() and not word.isupper() and bool(runs)
    return is_mixed and len("".join(runs)) / len(runs) <= _MAX_RANDOM_PART_LENGTH
