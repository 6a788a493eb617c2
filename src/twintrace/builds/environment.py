"""What a build depends on besides its files and commands: the environment's variables, and the programs on the PATH.

Any variable may be read by some tool, so all count but for the two lists here. Leaving one off a list costs a build
that was not needed, while putting one on wrongly would give a stale build.
"""

import fnmatch
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from twintrace.builds.project import BuildConfig
from twintrace.builds.revisions import Revision
from twintrace.model.errors import InvalidError
from twintrace.system.files import read_json
from twintrace.system.git import outside_git, try_git

# These say where a command was typed and what it is shown on. PATH is here since the programs on it count in its place.
_OF_THE_SESSION = """
    _ PATH PWD OLDPWD SHLVL SHELL SHELLOPTS BASH* ZSH* ZDOTDIR USER_ZDOTDIR FPATH MANPATH INFOPATH HIST* PS[0-4] PROMPT*
    STARSHIP_* ATUIN_* P9K_* _P9K_* DIRENV_* __MISE_* FNM_MULTISHELL_PATH NVM_BIN NVM_INC NVM_CD_FLAGS FZF_* __fish*
    VIRTUAL_ENV VIRTUAL_ENV_PROMPT _OLD_VIRTUAL_* CONDA_SHLVL CONDA_PROMPT_MODIFIER UV UV_RUN_RECURSION_DEPTH
    TERM TERM_* TERMINFO* TERMCAP TERMINAL* TERMINATOR_* COLORTERM COLORFGBG COLUMNS LINES TTY *_TTY LC_TERMINAL*
    NO_COLOR FORCE_COLOR CLICOLOR* LS_COLORS LSCOLORS PAGER LESS* EDITOR VISUAL BROWSER MAIL MOTD_SHOWN
    TMUX* STY WINDOW WINDOWID ZELLIJ* ITERM_* KITTY_* ALACRITTY_* WEZTERM_* GHOSTTY_* KONSOLE_* VTE_* WT_* WARP_*
    VSCODE_* CURSOR_* NVIM* VIM* INSIDE_EMACS JETBRAINS_* INTELLIJ_* GIT_ASKPASS GIT_EDITOR GIT_PAGER GIT_EXEC_PATH
    SSH_* GPG_* DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_* XDG_SESSION_* XDG_SEAT* XDG_VTNR XDG_RUNTIME_DIR
    XDG_ACTIVATION_TOKEN XDG_CURRENT_DESKTOP DESKTOP_* GNOME_* KDE_* SESSION_MANAGER WSL_INTEROP SUDO_*
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MANAGERPID MEMORY_PRESSURE_* SECURITYSESSIONID XPC_* __CF*
    LaunchInstanceID HOSTNAME TMPDIR TMP TEMP KUBERNETES_* MAKELEVEL MAKEFLAGS MFLAGS MAKE_TERM* INIT_CWD
    npm_lifecycle_* npm_command TWINTRACE_* PYTEST_* PYTHONUNBUFFERED PYTHONHASHSEED DASK_* MALLOC_TRIM_THRESHOLD_
"""
# These tell one CI job from the next, or are its short-lived credentials. Projects do put some of them into their
# builds, so one counts if the project's own files or commands name it.
_OF_THE_JOB = """
    GITHUB_* RUNNER_* ACTIONS_* ImageVersion CI_* GITLAB_* FF_* BUILDKITE_* CIRCLE_* TRAVIS_* DRONE_* BITBUCKET_*
    SEMAPHORE_* CODEBUILD_* TEAMCITY_* JENKINS_* HUDSON_* JOB_* EXECUTOR_NUMBER NODE_NAME NODE_LABELS WORKSPACE*
    STAGE_NAME RUN_*_URL BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL BUILD_DISPLAY_NAME BRANCH_NAME CHANGE_*
    GIT_COMMIT* GIT_AUTHOR_* GIT_BRANCH GIT_PREVIOUS_* AGENT_* SYSTEM_* PIPELINE_* BUILD_BUILD* BUILD_SOURCE*
    BUILD_REQUESTED* BUILD_QUEUED* BUILD_REASON BUILD_CONTAINERID
    GH_TOKEN NPM_TOKEN NODE_AUTH_TOKEN AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
"""
# A name in one of these files is for the CI service, a registry or a reader, and not for the build.
_NOT_READ_BY_BUILDS = (
    *(".github/*", ".gitlab*", ".circleci/*", ".buildkite/*", ".travis.yml", ".drone.yml", "*-pipelines.yml"),
    *("*Jenkinsfile*", "buildspec.yml", "*.md", "*.npmrc", "*.yarnrc.yml"),
)
# A version manager puts one and the same shim on the PATH for every version, so these are asked which they are.
_RUNTIMES = ("node", "bun", "deno")
_VERSION_SECONDS = 30
# With its size, this much of a program tells its versions apart, and takes no time to read.
_HEAD_BYTES = 1 << 16


def environment_digest(build_config: BuildConfig, revision: Revision) -> str:
    """A hash of all of it together, from which no variable's value can be read."""
    commands = " ".join(filter(None, (build_config.project.install, build_config.project.build)))
    facts = [_variables(build_config, revision, commands), _programs(build_config.folder, commands)] if commands else []
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _matching(names: Iterable[str], patterns: Iterable[str]) -> set[str]:
    # One expression, since compiling one for each of some 200 patterns would take longer than all the rest.
    expression = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")
    return set(filter(expression.match, names))


def _variables(build_config: BuildConfig, revision: Revision, commands: str) -> Mapping[str, str]:
    environment, project = outside_git(), build_config.project
    of_the_job = _matching(environment, _OF_THE_JOB.split())
    ignored = _matching(environment, _OF_THE_SESSION.split()) | of_the_job
    ignored -= _named_in_files(build_config, revision, of_the_job) if of_the_job else set()
    ignored -= set(re.findall(r"\$\{?(\w+)", commands)) - {"PATH", "PWD"}
    ignored -= of_the_job & set(re.findall(r"\w+", commands))
    ignored |= _matching(environment, project.ignore_env)
    ignored -= _matching(environment, project.env)
    return {name: value for name, value in environment.items() if name not in ignored}


def _named_in_files(build_config: BuildConfig, revision: Revision, names: set[str]) -> set[str]:
    wanted = [word for name in names for word in ("-e", name)]
    others = [f":(exclude){pattern}" for pattern in _NOT_READ_BY_BUILDS]
    options = ("-I", "-h", "-o", "-w", "-F", "--no-color", "--no-line-number", "--no-column")
    search = try_git(revision.top, "grep", *options, *wanted, revision.commit, "--", *others)
    # Git exits with 1 if it finds nothing.
    if search.returncode > 1:
        return names
    texts = [search.stdout, *revision.edited_contents()]
    texts += [
        path.read_bytes()
        for path in (build_config.folder / each for each in build_config.project.copy)
        if path.is_file()
    ]
    return {name for name in names if any(re.search(rb"\b%s\b" % re.escape(os.fsencode(name)), text) for text in texts)}


def _programs(folder: Path, commands: str) -> Mapping[str, str]:
    """Node, and the programs that the commands or the package's scripts name, wherever on the PATH they are."""
    scripts: object = None
    with suppress(InvalidError):
        scripts = read_json(folder / "package.json", dict).get("scripts")
    words = {"node", *re.findall(r"[\w.+-]+", f"{commands} {scripts}")}
    # The build has its own packages, which come first on its PATH.
    path = os.pathsep.join(each for each in os.get_exec_path() if "node_modules" not in Path(each).parts)
    found = {word: shutil.which(word, path=path) for word in words}
    return {word: _identify(Path(program), folder) for word, program in found.items() if program}


def _identify(program: Path, folder: Path) -> str:
    try:
        if program.name in _RUNTIMES:
            asked = subprocess.run(
                [program, "--version"],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_VERSION_SECONDS,
            )
            return asked.stdout.hex()
        with program.open("rb") as file:
            return f"{program.stat().st_size} {hashlib.sha256(file.read(_HEAD_BYTES)).hexdigest()}"
    except OSError:
        return str(program.resolve())
    except subprocess.TimeoutExpired:
        raise InvalidError(f"`{program} --version` did not end within {_VERSION_SECONDS} s") from None
