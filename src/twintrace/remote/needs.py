"""What a command line needs if it is to run elsewhere: which files, which variables, and how much of the machine."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from twintrace.builds.project import find_build_config
from twintrace.builds.resolve import is_git, resolve_build
from twintrace.cluster.job_files import regular_files
from twintrace.cluster.upload import Upload, absolute
from twintrace.model.base import encode
from twintrace.model.cluster_requests import Share
from twintrace.model.errors import InvalidError
from twintrace.model.project import MANIFEST as PROJECT
from twintrace.model.scenario import Scenario
from twintrace.scenarios.collect import find_scenarios
from twintrace.scenarios.inputs import DEFAULT_ACCEPTED, load_scenario
from twintrace.scenarios.save import path_from
from twintrace.scenarios.saved_builds import find_folder
from twintrace.store.run_folder import MANIFEST, RunFolder
from twintrace.system.files import hash_file
from twintrace.system.git import top_of, try_git
from twintrace.workload.components import FILE_NAME, find_component
from twintrace.workload.targets import named_paths

_INPUTS = ("start_from", "adapter", "accepted", "storage_state", "har", "settings_json_file", "assertion_files", "send")
_OUTPUT_FILES = ("junit", "single_file", "output", "record_har")
_NEW_FOLDERS_OF_A_TRACE = (".trace", ".homeboy/experiments", ".homeboy/trace-compare", ".homeboy/trace-reduce")
_TRACE_OPERATIONS = ("list", "compare", "compare-variant", "matrix", "observe", "overlay-locks", "reduce")


@dataclass(frozen=True)
class Invocation:
    """A command as it was typed, less what says where it is to run."""

    kind: str
    words: list[str]
    """After `twintrace`."""
    options: Mapping[str, Any]
    """As parsed, by the names of the command's parameters."""

    def values(self, *names: str) -> list[Any]:
        given = (self.options.get(name) or () for name in names)
        return [each for value in given for each in (value if isinstance(value, tuple) else (value,))]

    def paths(self, *names: str) -> list[Path]:
        return list(map(Path, self.values(*names)))

    def scenarios(self) -> Iterator[Scenario]:
        """Whatever is wrong with the others is for the command itself to say."""
        with suppress(InvalidError):
            for path in find_scenarios(self.paths("scenarios", "start_from"))[0]:
                with suppress(InvalidError):
                    yield load_scenario(path)

    @property
    def share(self) -> Share:
        operation = self.options["words"][:1] if self.kind == "trace" else ()
        if operation == ("matrix",) or (operation == ("compare-variant",) and self.options["matrix"] != "none"):
            return "only-job"
        if self.kind in ("trace", "bench", "perf"):
            return "alone"
        if self.kind in ("reduce", "replay"):
            modes = [RunFolder(self.options["run_folder"]).manifest.mode]
        else:
            given = self.options.get("mode")
            modes = [given] if given else [scenario.timing.mode for scenario in self.scenarios()]
        return "alone" if "wall" in modes else "shared"


class Needs:
    """`root` is the folder on the runner that stands for our `/`."""

    def __init__(self, invocation: Invocation, root: str) -> None:
        self.upload = Upload()
        self.outputs: list[str] = []
        self.sent: dict[str, str] = {}
        # Git must not take a repository of the runner's own for the caller's.
        self.environment = {"GIT_CEILING_DIRECTORIES": root}
        self._invocation, self._options, self._root = invocation, invocation.options, root
        self._moved: dict[Path, Path] = {}
        self._added_words: list[str] = []
        self.upload.add_folder(Path.cwd())
        self._refuse_what_cannot_travel()
        for path in invocation.paths("send"):
            if not path.exists():
                raise InvalidError(f"--send {path}: No such file or directory")
        for name in (*self._options.get("send_env", ()), *self._options.get("secret_env", ())):
            if name not in os.environ:
                raise InvalidError(f"{name} is not set in the environment, so it cannot be sent")
            self.environment[name] = os.environ[name]
        for path in invocation.paths(*_INPUTS):
            self._input(path)
        for path in invocation.paths(*_OUTPUT_FILES):
            self._output(path)
        {"trace": self._for_trace, "bench": self._for_bench}.get(invocation.kind, self._for_browser)()

    @property
    def argv(self) -> list[str]:
        """With each absolute path that travels turned into the runner's."""

        def moved(word: str) -> str:
            option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
            place = self._moved.get(Path(value)) if value else None
            return f"{option}{equals}{self._root}{place}" if place else word

        words = list(map(moved, self._invocation.words))
        after = words.index(self._invocation.kind) + 1
        return [*words[:after], *self._added_words, *words[after:]]

    def _refuse_what_cannot_travel(self) -> None:
        changes_checkout = ("baseline", "ratchet", "keep_overlay") if self._invocation.kind == "trace" else ()
        for name in changes_checkout:
            if self._options.get(name):
                raise InvalidError(f"--{name.replace('_', '-')} changes the checkout, and a runner has only a copy")
        if self._options.get("watch"):
            raise InvalidError("--watch follows files on this machine, and a runner has only a copy")

    def _named(self, path: Path) -> Path:
        if path.is_absolute():
            self._moved[path] = absolute(path)
        return path

    def _input(self, path: Path) -> None:
        self.upload.add(self._named(path))

    def _output(self, path: Path, *, only_adds: bool = False) -> None:
        """What is there already travels too, so that the command treats it just as it would here."""
        place = absolute(self._named(path))
        if Path.cwd().is_relative_to(place):
            raise InvalidError(f"a runner may not write all over {place}; give the output a folder of its own")
        self.outputs.append(str(place))
        if place.parent.is_dir():
            self.upload.add_folder(place.parent)
        for file in () if only_adds else regular_files(place):
            self.upload.add(file)
            self.sent[str(file)] = hash_file(file)

    def _for_browser(self) -> None:
        options = self._options
        references = [options.get(f"{side}_url") or options.get(side) for side in ("baseline", "candidate")]
        for path in self._invocation.paths("scenarios", "scenario"):
            scenarios, others = find_scenarios([self._named(path)])
            for file in (*scenarios, *others):
                self.upload.add(file)
        if folder := options.get("run_folder"):
            references = self._saved_run(folder)
        else:
            for out in self._invocation.paths("out") or self._usual_outputs():
                self._output(out)
        self.upload.add(DEFAULT_ACCEPTED)
        self._project()
        for reference in filter(None, references):
            self._build(reference)

    def _usual_outputs(self) -> Iterator[Path]:
        first, *others = self._invocation.paths("scenarios", "scenario")
        if self._invocation.kind == "perf":
            yield Path(".trace", f"{load_scenario(first).id}-perf")
            return
        if first.is_file() and not others:
            with suppress(InvalidError):
                yield Path(".trace", load_scenario(first).id)
        if first.is_dir() or others or any(self._options.get(name) for name in ("browsers", "keyword", "shard")):
            yield Path(".trace/suite")

    def _saved_run(self, folder: Path) -> list[Any]:
        run, references = RunFolder(folder), []
        manifest = run.manifest
        for side, build in manifest.builds.items():
            named = self._options.get(side)
            if Path(build.ref).is_absolute() and not named:
                is_latest = self._invocation.kind == "replay" and side == "candidate"
                build.ref = str(find_folder(run, side, is_latest=is_latest))
                build.relative = path_from(run, build.ref)
            references.append(named or build.ref)
            build.ref = self._root + build.ref if Path(build.ref).is_absolute() else build.ref
        self._output(folder)
        self.upload.add_content(folder / MANIFEST, encode(manifest))
        return references

    def _project(self) -> None:
        named = self._options.get("project")
        build_config = find_build_config(named and self._named(named))
        self.upload.add(named if named and named.is_file() else build_config.folder / PROJECT)
        for name in filter(None, (build_config.project.storage_state, build_config.project.har)):
            self.upload.add(build_config.folder / name)
        if top := top_of(Path.cwd()):
            # It marks how far up the manifest is looked for.
            self.upload.add_folder(top / ".git")

    def _build(self, reference: str) -> None:
        if is_git(reference):
            build_config = find_build_config(self._options.get("project"))
            if not (top := top_of(build_config.folder)):
                raise InvalidError(f"{reference} needs a git repository, and {build_config.folder} is not in one")
            self.upload.add_checkout(top, history=True)
            for name in build_config.project.copy:
                self.upload.add(build_config.folder / name)
            patterns = (*build_config.project.env, *self._options.get("build_env", ()))
            self.environment |= {
                name: value for name, value in os.environ.items() if any(fnmatchcase(name, each) for each in patterns)
            }
            return
        build = resolve_build(reference, self._options["registry"])
        if not (folder := build.folder or (build.cwd if build.command else None)):
            raise InvalidError(
                f"{build.url} is on this machine, where a runner cannot reach it; give a folder or a ref"
            )
        if build.fixture:
            self._input(self._options["registry"])
            self.upload.add(build.fixture.path)
            self.upload.add(folder)
        else:
            self._input(Path(reference))

    def _checkout(self, folder: Path) -> None:
        """With its history, which overlays, refs and the record of the commit all need."""
        if top := top_of(folder):
            self.upload.add_checkout(top, history=True)
        if not top or try_git(folder, "check-ignore", "--quiet", ".").returncode == 0:
            self.upload.add(folder.resolve())
        if folder.is_absolute() or absolute(folder) != folder.resolve():
            self._moved[folder] = folder.resolve()

    def _for_trace(self) -> None:
        options, words = self._options, list(self._options["words"])
        operation = words.pop(0) if words and words[0] in _TRACE_OPERATIONS else None
        targets = self._invocation.paths("baseline_target", "candidate")
        for path in self._invocation.paths("output_dir"):
            self._output(path)
        for name in _NEW_FOLDERS_OF_A_TRACE:
            self._output(Path(name), only_adds=True)
        artifacts = options["artifact_root"] or Path(".trace/artifacts")
        self._output(artifacts, only_adds=True)
        self.environment["HOMEBOY_ARTIFACT_ROOT"] = f"{self._root}{absolute(artifacts)}"
        for path in self._invocation.paths("overlays"):
            self._input(path)
        if operation == "compare" and not targets:
            for word in words:
                self._input(Path(word))
            return
        for folder in filter(Path.is_dir, [*targets, *self._invocation.paths("path")]):
            self._checkout(folder)
        # A rig belongs to its machine, and says itself where its components are.
        if not (options["path"] or options["rig"] or options["profile"] or operation == "overlay-locks"):
            self._component(options["component"] or next(iter(words), None))

    def _component(self, name: str | None) -> None:
        component = find_component(name, None)
        if name and absolute(name) == component.path:
            self._checkout(Path(name))
            return
        self._checkout(component.path)
        if not Path.cwd().is_relative_to(component.path) or (name and not (component.path / FILE_NAME).exists()):
            # Only this machine knows it by that name.
            self._added_words = ["--path", f"{self._root}{component.path.resolve()}"]
            if not (component.path / FILE_NAME).exists():
                self.upload.add_content(component.path.resolve() / FILE_NAME, encode(component.file))

    def _for_bench(self) -> None:
        """An absolute path in a command is the runner's own, such as that of a program."""
        self._output(Path(".trace"), only_adds=True)
        targets = self._invocation.paths("baseline_target", "candidate_target")
        if targets:
            for folder in filter(Path.is_dir, [Path(), *targets]):
                self._checkout(folder)
        elif top_of(Path.cwd()):
            self.upload.add_checkout(Path.cwd(), history=False)
        for command in self._invocation.values("baseline", "candidate", "prepare", "build"):
            for path in named_paths(command):
                is_near = not path.is_absolute() and not Path.cwd().is_relative_to(absolute(path))
                if is_near and os.path.lexists(path):
                    self.upload.add(path)
