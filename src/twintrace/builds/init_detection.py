"""Telling from a project's files how it is installed, built and served."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from twintrace.model.base import Saved
from twintrace.model.errors import InvalidError
from twintrace.model.project import Api, Project
from twintrace.system.files import read_bytes, read_json
from twintrace.system.git import git

Kind = Literal["vite", "next", "storybook"]

_LOCK_FILES = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci --prefer-offline --no-audit --no-fund"),
    "npm-shrinkwrap.json": ("npm", "npm ci --prefer-offline --no-audit --no-fund"),
}
_API_SCRIPTS = ("api", "start:api", "dev:api", "server", "start:server", "dev:server")


class _Package(Saved):
    scripts: dict[str, str] = {}  # noqa: RUF012
    dependencies: dict[str, Any] = {}  # noqa: RUF012
    dev_dependencies: dict[str, Any] = {}  # noqa: RUF012
    package_manager: str = ""


@dataclass(frozen=True)
class Detected:
    manager: str
    projects: dict[Kind, Project]
    """An app comes before its Storybook."""


def detect(folder: Path, top: Path) -> Detected:
    if not (folder / "package.json").exists():
        raise InvalidError(f"{folder} has no package.json; run init in the app's folder")
    package = read_json(folder / "package.json", _Package)
    manager, install = _installer(folder, top, package)
    blank, used = (
        Project(schema="twintrace.project/1", install=install),
        package.dependencies | package.dev_dependencies,
    )

    def script(name: str, otherwise: str) -> str:
        return f"{manager} run {name}" if name in package.scripts else otherwise

    projects: dict[Kind, Project] = {}
    if "next" in used:
        config = _config(folder, "next")
        project = replace(blank, build=script("build", "next build"), env=["NEXT_PUBLIC_*"])
        project = replace(project, base=_base(config, "basePath"))
        if _setting(config, "output") == "export":
            projects["next"] = replace(project, dir=_setting(config, "distDir") or "out")
        else:
            projects["next"] = replace(project, serve="next start --hostname 127.0.0.1 --port $PORT")
    elif ((config := _config(folder, "vite")) or "vite" in used) and (
        (folder / (root := _setting(config, "root") or ".") / "index.html").exists()
    ):
        proxied = re.findall(r"""["']\^?(/[\w/-]+)["']\s*:""", config.partition("proxy")[2])
        servers = [Api(command=script(name, ""), paths=proxied or ["/api"]) for name in _API_SCRIPTS]
        projects["vite"] = replace(
            blank,
            build=script("build", "vite build"),
            dir=str(Path(root, _setting(config, "outDir") or "dist")),
            base=_base(config, "base"),
            api=next((server for server in servers if server.command), None),
            env=["VITE_*"],
        )
    if (folder / ".storybook").is_dir():
        build = "storybook build --disable-telemetry --output-dir storybook-static"
        projects["storybook"] = replace(blank, build=build, dir="storybook-static", env=["STORYBOOK_*"])
    return Detected(manager, projects)


def first_story(folder: Path) -> str | None:
    """The id of a story whose file states its title, as Storybook would make it."""
    names = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.stories.*").split(b"\0")
    for path in filter(Path.is_file, (folder / os.fsdecode(name) for name in names)):
        text = read_bytes(path).decode(errors="replace")
        title, story = re.search(r"""\btitle:\s*["']([\w /-]+)["']""", text), re.search(r"export const (\w+)", text)
        if title and story:
            words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", story[1])
            return f"{re.sub(r'[ /_-]+', '-', title[1])}--{'-'.join(words)}".lower()
    return None


def _installer(folder: Path, top: Path, package: _Package) -> tuple[str, str]:
    """In a monorepo, the lock file is further up, and that is where to install."""
    for steps, place in enumerate(each for each in (folder, *folder.parents) if each.is_relative_to(top)):
        for name, (manager, command) in _LOCK_FILES.items():
            if (place / name).exists():
                if manager == "yarn" and (place / ".yarnrc.yml").exists():
                    command = "yarn install --immutable"
                return manager, f"cd {shlex.quote('/'.join(['..'] * steps))} && {command}" if steps else command
    named = package.package_manager.partition("@")[0]
    manager = named if named in ("pnpm", "yarn", "bun") else "npm"
    return manager, f"{manager} install"


def _config(folder: Path, tool: str) -> str:
    """It is read as text, since running it would need the dependencies. Comments are left out."""
    text = "\n".join(read_bytes(path).decode(errors="replace") for path in sorted(folder.glob(f"{tool}.config.*[jt]s")))
    return re.sub(r"(?m)(^|\s)//.*", "", text)


def _setting(config: str, name: str) -> str | None:
    found = re.search(rf"""\b{name}["']?\s*:\s*["'`]([\w./-]+)["'`]""", config)
    return found[1] if found else None


def _base(config: str, name: str) -> str:
    base = _setting(config, name) or ""
    return base.rstrip("/") + "/" if base.startswith("/") else "/"
