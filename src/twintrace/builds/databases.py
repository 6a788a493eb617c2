"""Telling that a server which twintrace starts would keep its data on another machine."""

import os
import re
from contextlib import suppress

from twintrace.builds.git_builds import GitBuild
from twintrace.model.errors import InvalidError
from twintrace.system.files import read_text
from twintrace.system.git import try_git

_SCHEMES = r"postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|libsql|mssql|sqlserver|cockroachdb|prisma"
_IN_URL = re.compile(rf"^(?:jdbc:)?(?:{_SCHEMES})(?:\+\w+)?://(?:\S*@)?([\w.-]+)")
_HOST_VARIABLE = re.compile(r"\w*(?:PG|DB_|DATABASE_|POSTGRES_|MYSQL_|MONGO_|REDIS_)HOST")
_ASSIGNMENT = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^"'\s]+)""", re.MULTILINE)
# A name without a dot is a container beside this one, such as a CI job's service.
_NEARBY = re.compile(r"[^.]+|127\.[\d.]+|0\.0\.0\.0|.*\.localhost|host\.docker\.internal")


def find_remote_database(build: GitBuild) -> str | None:
    """Says which variable gives the ref's servers a database elsewhere, if one does, and its host."""
    if not build.needs_tree:
        return None
    for name, value in _variables(build).items():
        hosts = [value] if _HOST_VARIABLE.fullmatch(name) and "/" not in value else _IN_URL.findall(value)
        for host in hosts:
            if host and not _NEARBY.fullmatch(host):
                return f"{name} names a database at {host}"
    return None


def _variables(build: GitBuild) -> dict[str, str]:
    """The environment, over the ref's `.env` and the files that are copied in, as dotenv libraries read them."""
    committed = try_git(build.build_config.folder, "cat-file", "blob", f"{build.revision.commit}:./.env")
    texts = [committed.stdout.decode(errors="replace")]
    edited = [".env"] if build.revision.edits and texts[0] else []
    for path in (*edited, *build.copied):
        with suppress(InvalidError):
            texts.append(read_text(build.build_config.folder / path))
    return dict(_ASSIGNMENT.findall("\n".join(texts))) | dict(os.environ)
