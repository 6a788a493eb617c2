"""Components, extensions and rigs, as Homeboy's users write them. Unknown members are tolerated, as they are there."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from twintrace.core.limits import LONGEST_WAIT_MS

Json = dict[str, Any]
Interval = Annotated[int, Meta(ge=1, le=LONGEST_WAIT_MS)]
Environment = dict[Annotated[str, Meta(pattern="^[^=]+$")], str]
Port = Annotated[int, Meta(ge=1, le=65535)]


class ComponentFile(Struct):
    id: str = ""
    local_path: str = ""
    extensions: dict[str, Json | None] | None = None
    env: Environment = {}
    capability_extensions: dict[str, str] = {}
    scripts: Json = {}


class ToolchainEntry(Struct):
    id: str
    label: str = ""
    env_keys: list[str] = []


class TraceCapability(Struct):
    extension_script: str | None = None
    runner_capabilities: list[str] = []
    toolchain_provenance: list[ToolchainEntry] = []


class Setting(Struct):
    id: str
    default: Any = None


class Extension(Struct):
    trace: TraceCapability | None = None
    settings: list[Setting] = []


class BaseProbe(Struct, tag_field="type", kw_only=True):
    interval_ms: Interval | None = None
    interval: Interval | None = None


class LogTail(BaseProbe, tag="log.tail"):
    path: str
    grep: str | None = None
    match: str | None = None


class ProcessSnapshot(BaseProbe, tag="process.snapshot"):
    pattern: str


class FileWatch(BaseProbe, tag="file.watch"):
    path: str


class PortSnapshot(BaseProbe, tag="port.snapshot"):
    port: Port | None = None
    port_range: str | None = None
    dashed_port_range: str | None = field(default=None, name="port-range")


class HttpPoll(BaseProbe, tag="http.poll"):
    url: str
    assert_status: int | None = None
    dashed_assert_status: int | None = field(default=None, name="assert-status")


class HttpEgress(BaseProbe, tag="http.egress"):
    host: str
    path: str | None = None
    capture: Literal["summary", "headers", "body"] = "summary"
    max_body_bytes: Annotated[int, Meta(ge=0)] = 1048576
    redact_headers: list[str] | None = None
    listen_port: Annotated[int, Meta(ge=0, le=65535)] = 0


class CommandRun(BaseProbe, tag="cmd.run"):
    command: str
    args: list[str] = []


Probe = LogTail | ProcessSnapshot | FileWatch | PortSnapshot | HttpPoll | HttpEgress | CommandRun


class Check(Struct):
    """A step of a rig's check, or a guardrail."""

    kind: str = "check"
    label: str | None = None
    groups: list[str] = []
    http: str | None = None
    expect_status: int = 200
    command: str | None = None
    expect_exit: int = 0
    file: str | None = None
    contains: str | None = None
    any_file_exists: list[str] = []
    newer_than: dict[Literal["left", "right"], Json] | None = None
    path: str | None = None
    dir: str | None = None
    executable: str | None = None
    component: str | None = None
    component_path_contains: str | None = None
    remediation: str | None = None


class ComponentOverlay(Struct):
    overlay: str
    component: str | None = None


class Variant(Struct):
    overlay: str | None = None
    component: str | None = None
    overlays: list[ComponentOverlay] = []
    trace_guardrails: list[Check] = []


class Dependency(Struct):
    id: str
    path: str | None = None
    kind: str | None = None
    source: str | None = None
    plugin_file: str | None = None
    required_paths: list[str] = []


class Workload(Struct):
    path: str
    trace_phase_presets: dict[str, list[str]] = {}
    trace_default_phase_preset: str | None = None
    trace_probes: list[Probe] = []
    trace_guardrails: list[Check] = []
    trace_variants: dict[str, Variant] = {}
    trace_span_metadata: dict[str, Json] = {}
    check_groups: list[str] | None = None
    port_range_size: Annotated[int, Meta(ge=1, le=1000)] | None = None
    named_leases: list[str] = []
    dependencies: list[Dependency] = []
    runner_capabilities: list[str] = []
    public_preview: Any = None


class RigComponent(Struct):
    path: str = ""
    extensions: dict[str, Json | None] | None = None
    branch: str | None = None
    component_id: str | None = None
    path_setting: str | None = None


class Profile(Struct):
    component: str | None = None
    scenario: str | None = None
    settings: Json = {}
    overlays: list[str] = []
    variants: list[str] = []
    rig: str | None = None
    required_env: list[str] = []
    public_preview: Any = None


class RigStep(Struct):
    command: str
    cwd: str | None = None
    env: Environment = {}


class LabelledPath(Struct):
    label: str
    path: str


class Experiment(Struct):
    setup: list[RigStep] = []
    teardown: list[RigStep] = []
    settings: Json = {}
    env: Environment = {}
    artifacts: list[str | LabelledPath] = []


class Requirements(Struct):
    executables: list[str | Json] = []
    filesystem_assertions: list[Json] = []


class Pipeline(Struct):
    check: list[Check] = []


class RigFile(Struct):
    id: str = ""
    description: str = ""
    components: dict[str, RigComponent] = {}
    requirements: Requirements = field(default_factory=Requirements)
    pipeline: Pipeline = field(default_factory=Pipeline)
    resources: Json = {}
    trace: Json = {}
    trace_workloads: dict[str, list[Workload]] = {}
    trace_guardrails: list[Check] = []
    trace_variants: dict[str, Variant] = {}
    trace_profiles: dict[str, Profile] = {}
    trace_experiments: dict[str, Experiment] = {}


class RigSource(msgspec.Struct, omit_defaults=True):
    source: str
    package_path: str
    rig_path: str
    linked: bool
    source_revision: str | None = None
