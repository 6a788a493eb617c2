"""Looks up everything that a request names, so that a mistake shows before anything has run."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from twintrace.core.assertions import TemporalAssertion
from twintrace.core.limits import DEEPEST_NESTING
from twintrace.core.spans import SpanDefinition, parse_spans, phase_spans
from twintrace.model.base import convert
from twintrace.model.errors import InvalidError, known
from twintrace.model.rigs import Experiment, Json, Probe, Profile, Variant, Workload
from twintrace.store.run_record import data_folder
from twintrace.system.git import checkout_state
from twintrace.system.secrets import Secrets
from twintrace.workload.attachments import Attachment, parse_attachment
from twintrace.workload.checks import check_rig
from twintrace.workload.components import Component, find_component
from twintrace.workload.overlays import Overlay
from twintrace.workload.request import Request
from twintrace.workload.rigs import Rig, load_rig, rig_ids, scenario_of, variable_name
from twintrace.workload.runners import WorkloadRunner, choose_runner
from twintrace.workload.sides import Side

Named = TypeVar("Named")


class Plan(msgspec.Struct):
    request: Request
    """With its profile filled in."""
    component: Component
    rig: Rig | None
    runner: WorkloadRunner
    workload: Workload
    settings: Json
    spans: list[SpanDefinition]
    attachments: list[Attachment]
    probes: list[Probe]
    variants: dict[str, Variant]
    overlays: list[Overlay]
    experiment: Experiment
    secrets: Secrets
    profile: Json | None
    rig_state: Json | None
    assertions: list[TemporalAssertion] = []
    extra_environment: dict[str, str] = {}
    side: Side | None = None
    """Set if the component is one of two checkouts that are compared."""
    measures_memory: bool = False
    needs_evidence: bool = True
    """Whether a run that exits 0 with no event and no results is an error."""

    @property
    def scenario(self) -> str:
        return self.request.scenario or ""

    @property
    def artifact_root(self) -> Path:
        return Path(
            self.request.artifact_root or os.environ.get("HOMEBOY_ARTIFACT_ROOT") or data_folder() / "artifacts"
        ).absolute()

    @property
    def cwd(self) -> Path | None:
        """Where relative paths start, if not in the current folder: at its counterpart in the side's checkout."""
        return self.side.counterpart(Path.cwd()) if self.side else None

    def redirect(self, environment: Mapping[str, str]) -> dict[str, str]:
        return self.side.redirect(environment) if self.side else dict(environment)

    def expand(self, text: str) -> str:
        return self.rig.expand(text) if self.rig else os.path.expanduser(text)  # noqa: PTH111

    def environment(self, run: Path, *, listing: bool = False) -> dict[str, str]:
        component, runner = self.component, self.runner
        attachments = [attachment._asdict() for attachment in self.attachments]
        ours = {
            "RUN_DIR": run,
            "TRACE_RESULTS_FILE": run / "trace.json",
            "TRACE_ARTIFACT_DIR": run / "artifacts",
            "TRACE_SCENARIO": "" if listing else self.scenario,
            "TRACE_LIST_ONLY": int(listing),
            "TRACE_ATTACHMENTS": _compact(attachments) if attachments else None,
            "TRACE_RIG_ID": self.rig.id if self.rig else None,
            "TRACE_COMPONENT_PATH": component.path if component.overridden else None,
            "TRACE_EXTRA_WORKLOADS": os.pathsep.join(map(str, runner.files)) or None,
            "COMPONENT_ID": component.id,
            "COMPONENT_PATH": component.path,
            "EXTENSION_ID": runner.id,
            "EXTENSION_PATH": runner.folder,
            "EXEC_CONTEXT_VERSION": 2,
            "SETTINGS_JSON": _compact(self.settings),
        }
        ours |= {
            f"SETTINGS_{variable_name(key)}": value if isinstance(value, str) else _compact(value)
            for key, value in self.settings.items()
        }
        experiment = {name: self.expand(value) for name, value in self.experiment.env.items()}
        named = {f"HOMEBOY_{name}": str(value) for name, value in ours.items() if value is not None}
        return self.redirect({**os.environ, **component.file.env, **experiment, **named, **self.extra_environment})


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _pick(options: Mapping[str, Named], name: str, noun: str) -> Named:
    if name not in options:
        raise InvalidError(f'there is no {noun} "{name}" (known: {known(options)})')
    return options[name]


def installed_profiles(rig: str | None) -> list[tuple[str, str, Profile]]:
    """Each as its rig, its name and itself."""
    rigs = {name: load_rig(name) for name in ([rig] if rig else rig_ids())}
    return [
        (key, name, profile) for key, each in rigs.items() for name, profile in sorted(each.file.trace_profiles.items())
    ]


def _with_profile(request: Request) -> Request:
    installed = installed_profiles(request.rig)
    rig, profile = _pick({name: (rig, profile) for rig, name, profile in installed}, str(request.profile), "profile")
    if len(rigs := [rig for rig, name, _ in installed if name == request.profile]) > 1:
        raise InvalidError(f"several rigs have the profile {request.profile}; give --rig with one of {known(rigs)}")
    if missing := [name for name in profile.required_env if not os.environ.get(name)]:
        raise InvalidError(f"the profile {request.profile} needs {known(missing)} in the environment")
    if profile.public_preview:
        raise InvalidError(f"the profile {request.profile} needs public_preview, which twintrace does not have")
    inherited = {key: value for key, value in profile.settings.items() if key not in request.settings}
    return replace(
        request,
        rig=request.rig or profile.rig or rig,
        component=request.component or profile.component,
        scenario=request.scenario or profile.scenario,
        overlays=[*profile.overlays, *request.overlays],
        variants=[*profile.variants, *request.variants],
        settings={key: value for key, value in inherited.items() if isinstance(value, str)} | dict(request.settings),
        typed_settings={key: value for key, value in inherited.items() if not isinstance(value, str)}
        | dict(request.typed_settings),
    )


def make_plan(request: Request, *, needs_scenario: bool = True) -> Plan:
    request = _with_profile(request) if request.profile else request
    rig = load_rig(request.rig) if request.rig else None
    if rig and request.path:
        rig.overrides[rig.component_name(request.component)] = request.path
    component = rig.component(request.component) if rig else find_component(request.component, request.path)
    runner = choose_runner(component, rig)
    if needs_scenario and not request.scenario:
        names = known(scenario_of(file.name) for file in runner.files)
        raise InvalidError(f"name a scenario of {component.id} (known: {names})", "validation.missing_argument")
    workload = next((each for each in runner.workloads if scenario_of(each.path) == request.scenario), Workload(""))
    if not rig and (request.variants or request.phase_preset or request.experiment):
        raise InvalidError("--variant, --phase-preset and --experiment need --rig")
    offered = (rig.file.trace_variants if rig else {}) | workload.trace_variants
    variants = {name: _pick(offered, name, "variant") for name in request.variants}
    experiment = (
        _pick(rig.file.trace_experiments, request.experiment, "experiment")
        if rig and request.experiment
        else Experiment()
    )
    settings = runner.settings | {
        key: rig.expand(value) if rig and isinstance(value, str) else value
        for key, value in experiment.settings.items()
    }
    for key, value in [*request.settings.items(), *request.typed_settings.items()]:
        if not all(path := key.split(".")) or len(path) > DEEPEST_NESTING:
            raise InvalidError(f"the setting `{key[:200]}` must be up to {DEEPEST_NESTING} names with dots between")
        settings = _with_setting(settings, path, value)
    used = {
        "overlays": list(request.overlays),
        "variants": list(request.variants),
        "settings": {**request.settings, **request.typed_settings},
    }
    identity = {"id": request.profile, "rig_id": request.rig, "component": component.id, "scenario": request.scenario}
    return Plan(
        request=request,
        component=component,
        rig=rig,
        runner=runner,
        workload=workload,
        settings=settings,
        spans=_spans(request, workload),
        attachments=list(map(parse_attachment, request.attach)),
        probes=[*workload.trace_probes, *convert(list(request.probes), list[Probe], "--probe")],
        variants=variants,
        overlays=_overlays(request, component, rig, variants),
        experiment=experiment,
        secrets=Secrets([*request.secret_env, *(rig.secret_names() if rig else ())]),
        assertions=_assertions(request),
        profile=identity | {key: value for key, value in used.items() if value} if request.profile else None,
        rig_state=rig.state() if rig else None,
    )


def _assertions(request: Request) -> list[TemporalAssertion]:
    """One with no id is named for its kind and its place."""
    named = [{"id": f"{each.get('kind')}-{number}", **each} for number, each in enumerate(request.assertions, 1)]
    assertions = convert(named, list[TemporalAssertion], "--assert")
    for name, count in Counter(each.id for each in assertions).items():
        if count > 1:
            raise InvalidError(f"the assertion {name} is given twice; give each an id of its own")
    return assertions


def _with_setting(settings: Json, path: list[str], value: Any) -> Json:
    inner = settings.get(path[0])
    return settings | {
        path[0]: _with_setting(inner if isinstance(inner, dict) else {}, path[1:], value) if path[1:] else value
    }


def _spans(request: Request, workload: Workload) -> list[SpanDefinition]:
    presets, preset = workload.trace_phase_presets, request.phase_preset
    if not (preset or request.spans or request.phases):
        preset = workload.trace_default_phase_preset or ("default" if "default" in presets else None)
    try:
        milestones = _pick(presets, preset, "phase preset") if preset else []
        return [*parse_spans(request.spans), *phase_spans(request.phases), *phase_spans(milestones)]
    except ValueError as error:
        raise InvalidError(str(error)) from None


def _overlays(request: Request, component: Component, rig: Rig | None, variants: dict[str, Variant]) -> list[Overlay]:
    overlays = []
    for name, variant in variants.items():
        assert rig
        entries = [(variant.overlay, variant.component), *((each.overlay, each.component) for each in variant.overlays)]
        for patch, owner in ((patch, owner or component.id) for patch, owner in entries if patch):
            overlays.append(Overlay(rig.resolve(patch), rig.component_path(owner), owner, name))
    for text in request.overlays:
        # Under the checkout, as in Homeboy, unless it is only in the current folder.
        file = component.path / (rig.expand(text) if rig else text)
        file = Path(text).absolute() if Path(text).exists() and not file.exists() else file
        overlays.append(Overlay(file, component.path, component.id))
    return overlays


def check_ready(plan: Plan) -> None:
    """The rig's check, and what the workload says that it needs."""
    rig, workload, runner = plan.rig, plan.workload, plan.runner
    if not rig:
        return
    is_grouped = runner.workloads and all(each.check_groups is not None for each in runner.workloads)
    groups = {group for each in runner.workloads for group in each.check_groups or ()} if is_grouped else None
    problems = [f"{each.label}: {each.failure}" for each in check_rig(rig, groups) if not each.passed]
    offered = [*(runner.manifest.trace.runner_capabilities if runner.manifest.trace else ())]
    offered += os.environ.get("HOMEBOY_TRACE_RUNNER_CAPABILITIES", "").replace(",", " ").split()
    problems += [f"the runner does not offer {name}" for name in workload.runner_capabilities if name not in offered]
    problems += ["the workload needs public_preview, which twintrace does not have"] if workload.public_preview else []
    for dependency in workload.dependencies:
        path = rig.resolve(dependency.path) if dependency.path else rig.component_path(dependency.id)
        needed = [path / name for name in ("", dependency.plugin_file or "", *dependency.required_paths)]
        if missing := next((each for each in needed if not each.exists()), None):
            problems.append(f"the dependency {dependency.id} has no {missing}")
        elif checkout_state(path).get("dirty"):
            problems.append(f"the dependency {dependency.id} at {path} has uncommitted changes")
    if problems:
        raise InvalidError(plan.secrets.text(f"the rig {rig.id} is not ready: {'; '.join(problems)}"))
