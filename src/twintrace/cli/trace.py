"""`twintrace trace`. Its first word is a component, unless it is one of the reserved ones."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from twintrace.cli.durations import Amount, parse_duration
from twintrace.cli.envelope import Printer, printer_options
from twintrace.cli.progress import gentle_interrupt, status_line
from twintrace.model.base import decode_configuration
from twintrace.model.errors import InvalidError
from twintrace.system.overwrite import check_output_folder
from twintrace.workload import trace as api
from twintrace.workload.trace import Request

Options = dict[str, Any]

_PATH = click.Path(path_type=Path)
_OPERATIONS = ("list", "compare", "compare-variant", "compare-bundle", "matrix", "observe", "overlay-locks", "reduce")
_JUDGING_TWO_SIDES = ("compare", "compare-variant", "reduce")
# Options that would change the verdict, and the operations that heed them. None is a run with no operation.
_HEEDED_BY: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(("baseline_target", "candidate"), ("compare", "reduce", "compare-bundle")),
    **dict.fromkeys(("focus_metrics", "measures"), _JUDGING_TWO_SIDES),
    **dict.fromkeys(("baseline", "ratchet"), (None,)),
    "metric_guardrails": ("compare", "compare-variant"),
    "axis": ("matrix",),
}


def _refuse_unheeded(operation: str | None, options: Options) -> None:
    """An option that is dropped in silence lets a run pass that the user meant to be judged."""
    spelling = {parameter.name: parameter.opts[0] for parameter in click.get_current_context().command.params}
    for name, operations in _HEEDED_BY.items():
        if options[name] and operation not in operations:
            if name == "baseline" and options["candidate"]:
                raise InvalidError("--baseline saves a baseline; the side before the change is --baseline-target")
            meant = f"`trace {operations[0]}`" if operations[0] else "a run with no operation"
            raise InvalidError(f"{spelling[name]} would do nothing here; it goes with {meant}")
    if operation == "compare" and not (options["baseline_target"] or options["candidate"]):
        for name in filter(options.__getitem__, ("measures", "assertions", "assertion_files")):
            raise InvalidError(f"{spelling[name]} needs runs to judge, and two saved files have none")
    if options["matrix"] != "none" and operation != "compare-variant":
        raise InvalidError("--matrix would do nothing here; it goes with `trace compare-variant`")
    if options["grep"] and not options["tail_log"]:
        raise InvalidError("--grep would do nothing here; it goes with --tail-log")
    if sum(map(options.__getitem__, ("baseline", "ratchet", "ignore_baseline"))) > 1:
        raise InvalidError("give only one of --baseline, --ratchet and --ignore-baseline")


def _pairs(texts: tuple[str, ...], option: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise InvalidError(f"{option} `{text}` must be KEY=VALUE")
        if pairs.setdefault(key, value) != value:
            raise InvalidError(f"{option} {key} is given twice")
    return pairs


def _request(words: list[str], options: Options) -> Request:
    if len(words) > 2:
        raise InvalidError(f"`{words[2]}` is one word too many; a trace takes a component and a scenario")
    # With the component given by an option, a lone word is the scenario.
    is_scenario = (
        len(words) == 1 and not options["scenario"] and (options["component"] or options["path"] or options["rig"])
    )
    component, scenario = [*([None] if is_scenario and not options["profile"] else []), *words, None, None][:2]
    typed: Options = {}
    for path in options["settings_json_file"]:
        typed |= api.read_settings(path)
    for key, value in _pairs(options["setting_json"], "--setting-json").items():
        typed[key] = decode_configuration(os.fsencode(value), object, f"--setting-json {key}")
    modes = [
        mode
        for mode, flag in (("save", "baseline"), ("ratchet", "ratchet"), ("ignore", "ignore_baseline"))
        if options[flag]
    ]
    probes: list[Options] = [decode_configuration(os.fsencode(text), dict, "--probe") for text in options["probe"]]
    probes += [{"type": "log.tail", "path": path, "grep": options["grep"]} for path in options["tail_log"]]
    interval = max(1, round(parse_duration(options["watch_process_interval"], "--watch-process-interval") * 1000))
    probes += [
        {"type": "process.snapshot", "pattern": pattern, "interval_ms": interval}
        for pattern in options["watch_process"]
    ]
    assertions = [each for path in options["assertion_files"] for each in api.read_assertions(path)]
    assertions += [decode_configuration(os.fsencode(text), dict, "--assert") for text in options["assertions"]]
    worked_out: Options = dict(  # noqa: C408
        component=options["component"] or component,
        scenario=options["scenario"] or scenario,
        settings=_pairs(options["setting"], "--setting"),
        assertions=assertions,
        typed_settings=typed,
        probes=probes,
        timeout=parse_duration(options["timeout"], "--timeout", bare_unit="s"),
        artifact_root=options["artifact_root"] or click.get_current_context().find_root().params.get("artifact_root"),
        baseline=modes[0] if modes else "compare",
    )
    return Request(**{name: options[name] for name in Request.__struct_fields__ if name in options} | worked_out)


def _refuse(message: str, code: str = "validation.invalid_argument") -> Any:
    raise InvalidError(message, code)


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    with status_line("Tracing", 1) as show:
        yield show


def _perform(operation: str | None, words: list[str], options: Options) -> object:
    _refuse_unheeded(operation, options)
    if operation == "overlay-locks":
        if words not in ([], ["list"]) and not (words == ["cleanup"] and options["stale"]):
            raise InvalidError("overlay-locks takes `list` or `cleanup --stale`")
        return api.overlay_locks(cleanup=words == ["cleanup"], force=options["force"])
    if operation in ("list", "observe"):
        request = replace(_request([], options), component=options["component"] or next(iter(words), None))
        if operation == "list":
            return api.list_profiles(request.rig) if options["profiles"] else api.list_scenarios(request)
        with gentle_interrupt() as cancelled:
            return api.observe(request, parse_duration(options["duration"], "--duration"), cancelled)
    request = _request(words, options)
    if options["output_dir"]:
        check_output_folder(options["output_dir"])
    if operation is None and (request.repeat in (None, 1) and not options["aggregate"]):
        return api.trace(request)
    with _progress() as progress:
        if operation is None:
            return api.trace_repeatedly(request, progress)
        if operation == "matrix":
            given = _pairs(options["axis"], "--axis")
            axes = {name: [value.strip() for value in values.split(",")] for name, values in given.items()}
            from twintrace.workload.matrix import matrix

            return matrix(request, axes, options["output_dir"], progress)
        return _compare(operation, words, request, options, progress)


def _compare(
    operation: str, words: list[str], request: Request, options: Options, progress: Callable[[str], None]
) -> object:
    from twintrace.workload import compare as comparing

    targets, folder = (options["baseline_target"], options["candidate"]), options["output_dir"]
    if any(targets) and not all(targets):
        raise InvalidError("--baseline-target and --candidate go together", "validation.missing_argument")
    if operation == "compare-bundle":
        raise InvalidError("twintrace has no compare-bundle; run `trace compare` for each scenario")
    if operation == "reduce":
        return comparing.reduce_patch(
            request, targets if all(targets) else None, folder, options["max_attempts"], progress
        )
    if operation == "compare-variant":
        folder = folder or _refuse("compare-variant needs --output-dir", "validation.missing_argument")
        if options["matrix"] != "none":
            from twintrace.workload.matrix import variant_matrix

            return variant_matrix(request, options["matrix"], folder, progress)
        return comparing.compare_variant(request, folder, progress)
    if all(targets):
        return comparing.compare_targets(request, *targets, folder, progress)
    if len(words) != 2:
        raise InvalidError(
            "compare takes two files, or --baseline-target and --candidate", "validation.missing_argument"
        )
    return comparing.compare_files(Path(words[0]), Path(words[1]), request)


@click.command()
@click.argument("words", nargs=-1, metavar="[OPERATION] [COMPONENT] [SCENARIO]")
@click.option("--component", help="In place of COMPONENT.")
@click.option("--scenario", help="In place of SCENARIO, or of the profile's.")
@click.option("--path", type=_PATH, help="The component's checkout.")
@click.option("--rig", help="A shared set-up, from `twintrace rig install`.")
@click.option("--profile", help="A named set of options in the rig.")
@click.option("--profiles", is_flag=True, help="With list: list profiles.")
@click.option("--experiment", help="One of the rig's experiments; or with compare, the name of a bundle.")
@click.option(
    "--span", "spans", multiple=True, metavar="ID:FROM:TO", help="Measure the time from one event to another."
)
@click.option(
    "--phase", "phases", multiple=True, metavar="[LABEL:]KEY", help="An event to time from the --phase before it."
)
@click.option("--assert", "assertions", multiple=True, metavar="JSON", help="A temporal assertion to hold the run to.")
@click.option("--assertions", "assertion_files", type=_PATH, multiple=True, help="A JSON file with a list of those.")
@click.option("--phase-preset", help="A list of phases in the rig.")
@click.option(
    "--attach",
    multiple=True,
    metavar="KIND:TARGET",
    help="Look at a logfile, fswatch, pid, port, http or systemd target before and after.",
)
@click.option("--probe", multiple=True, metavar="JSON", help="Watch a log, file, process, port or URL during the run.")
@click.option("--tail-log", multiple=True, metavar="FILE", help="A log to follow.")
@click.option("--grep", metavar="REGEX", help="Marks the lines of --tail-log that match.")
@click.option("--watch-process", multiple=True, metavar="REGEX", help="Processes to watch for.")
@click.option("--watch-process-interval", default="1s", show_default=True, help="How often to look for them.")
@click.option("--duration", default="30s", show_default=True, help="With observe: how long to watch.")
@click.option("--setting", multiple=True, metavar="KEY=TEXT", help="A setting for the workload.")
@click.option("--setting-json", multiple=True, metavar="KEY=JSON", help="A typed setting.")
@click.option("--settings-json-file", type=_PATH, multiple=True, help="An object of typed settings.")
@click.option("--secret-env", multiple=True, metavar="NAME", help="A variable whose value is masked everywhere.")
@click.option("--overlay", "overlays", multiple=True, metavar="PATCH", help="A patch to apply for the run.")
@click.option("--variant", "variants", multiple=True, help="One of the rig's patches.")
@click.option("--keep-overlay", is_flag=True, help="Leave the patches on.")
@click.option("--build", metavar="COMMAND", help="Runs once in each checkout, and again if a patch goes on or off.")
@click.option("--prepare", metavar="COMMAND", help="Runs in the checkout before each run, and is not timed.")
@click.option("--timeout", default="1h", show_default=True, help="The longest that a run may take.")
@click.option("--repeat", "--runs", "repeat", type=int, help="How many runs, or pairs.  [default: 1, or until settled]")
@click.option("--aggregate", type=click.Choice(["spans"]), help="Print the statistics of --repeat, even for one run.")
@click.option(
    "--schedule",
    type=click.Choice(["grouped", "interleaved"]),
    help="The order of a comparison's runs.  [default: a coin toss in each pair]",
)
@click.option(
    "--max-seconds", type=Amount(0), default=600, show_default=True, help="When a comparison stops adding pairs."
)
@click.option("--focus-span", "focus_spans", multiple=True, metavar="ID", help="Judge only these spans.")
@click.option(
    "--focus-metric",
    "focus_metrics",
    multiple=True,
    metavar="ID[:higher|:lower]",
    help="A metric that a comparison judges too, and its better direction.",
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="NAME,...",
    help="Which of the workload's wall, cpu and memory a comparison judges, or none.  [default: cpu,memory]",
)
@click.option(
    "--metric-guardrail",
    "metric_guardrails",
    multiple=True,
    metavar="METRIC:POLICY[:VALUE]",
    help="Hold a metric to a policy in a comparison: required, equal, lte, delta or percent.",
)
@click.option(
    "--regression-threshold",
    "threshold_percent",
    type=Amount(0),
    default=5,
    show_default=True,
    help="The least slowdown that fails, in percent.",
)
@click.option(
    "--regression-min-delta-ms",
    "min_delta_ms",
    type=Amount(0),
    help="The least slowdown that fails, in milliseconds.  [default: 50, or in pairs the timer's resolution]",
)
@click.option("--baseline", is_flag=True, help="Save this run as the scenario's baseline.")
@click.option("--ratchet", is_flag=True, help="Lower the baseline where this run improves on it.")
@click.option("--ignore-baseline", is_flag=True, help="Do not compare with the saved baseline.")
@click.option("--baseline-target", metavar="PATH|git:REF", help="With compare or reduce: before the change.")
@click.option("--candidate", metavar="PATH|git:REF", help="With compare or reduce: after the change.")
@click.option(
    "--matrix",
    type=click.Choice(["none", "single", "cumulative"]),
    default="none",
    help="With compare-variant: try the patches together (none), each alone, or adding one at a time.",
)
@click.option("--axis", multiple=True, metavar="NAME=A,B", help="With matrix: a setting to vary.")
@click.option(
    "--max-attempts",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    help="With reduce: how many smaller patches to try.",
)
@click.option("--output-dir", type=_PATH, help="Where a comparison's files go.")
@click.option("--artifact-root", type=_PATH, help="Where runs are kept.")
@click.option("--json-summary", is_flag=True, help="Print counts in place of the results.")
@click.option("--stale", is_flag=True, hidden=True)
@click.option("--force", is_flag=True, hidden=True)
@click.option(
    "--canonical",
    "--proof",
    "--allow-local-toolchain",
    "--allow-local-evidence",
    is_flag=True,
    hidden=True,
    expose_value=False,
)
@printer_options
def trace(words: tuple[str, ...], printer: Printer, json_summary: bool, **options: Any) -> None:
    """Run a scenario of any program, and judge its timeline.

    COMPONENT is a checkout, such as `.`, and SCENARIO names a script in it, traces/SCENARIO.trace.sh, .py or .mjs.
    With no OPERATION, that runs. The operations are:

    \b
    list             List the scenarios.
    compare          Time --baseline-target against --candidate, or compare
                     two saved outputs of --repeat.
    compare-variant  Time it with and without --overlay or --variant.
    matrix           Run each combination of --axis once.
    reduce           Find the hunks of a change that break or slow it.
    observe          Run probes for --duration, with no scenario.
    overlay-locks    List patched checkouts; `cleanup --stale [--force]`
                     frees those whose command was killed.
    """
    operation = words[0] if words and words[0] in _OPERATIONS else "list" if words[1:] == ("list",) else None
    rest = list(words)
    if operation:
        rest.remove(operation)
    printer.perform(lambda: _perform(operation, rest, options), operation, summary_only=json_summary)
