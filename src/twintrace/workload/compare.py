"""Comparing two sides: saved aggregates, a checkout with and without patches, or two paths or git refs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from twintrace.core.limits import SAVED_LIMIT
from twintrace.core.patches import join_patch, split_patch
from twintrace.core.shrink import Shrinker, delete_pairs, delete_runs, keep_runs
from twintrace.model.base import convert, encode
from twintrace.model.errors import InvalidError, known
from twintrace.model.workload import Aggregate, Json, TraceComparison
from twintrace.report.markdown import render_comparison
from twintrace.system.cleanup import scratch_folder
from twintrace.system.files import read_bytes, read_json, read_patch, write_atomically
from twintrace.system.git import split_names, top_of, try_git
from twintrace.workload.compare_aggregates import compare, parse_metric_guardrail
from twintrace.workload.components import FILE_NAME
from twintrace.workload.measures import JudgedMeasures
from twintrace.workload.plan import Plan, make_plan
from twintrace.workload.request import Request
from twintrace.workload.rigs import scenario_of
from twintrace.workload.runners import WORKLOAD_FOLDERS
from twintrace.workload.series import VARIANT_GROUPS, Paired, Progress, Series, series
from twintrace.workload.shrink_patch import HunkOracle
from twintrace.workload.targets import ComparisonTarget, Harness, describe_edits, diff_sides, find_target, open_sides
from twintrace.workload.trace import new_folder, plan_request, quietly, slug


def compare_files(before: Path, after: Path, request: Request = Request()) -> TraceComparison:
    """Of the request, only the focus, the thresholds, the metric guardrails and the experiment's name count."""
    sides = [read_json(path, dict, SAVED_LIMIT) for path in (before, after)]
    old, new = (
        convert(side.get("data", side), Aggregate, str(path)) for side, path in zip(sides, (before, after), strict=True)
    )
    result = compare(old, new, (str(before), str(after)), request)
    if request.experiment:
        name = slug(request.experiment).strip(".") or "experiment"
        folder, files = (
            Path(".homeboy/experiments", name),
            {"baseline.json": old, f"variant-{name}.json": new, f"compare-{name}.json": result},
        )
        patches = {
            f"overlays/{number}-{Path(each.path).name}": Path(each.path) for number, each in enumerate(new.overlays, 1)
        }
        patches = {
            copy: path for copy, path in patches.items() if path.suffix in (".patch", ".diff") and path.is_file()
        }
        for copy, path in patches.items():
            write_atomically(folder / copy, read_bytes(path))
        write_files(
            folder, files | {"manifest.json": {"name": name, "files": [*files, "report.md"], "overlays": list(patches)}}
        )
        write_atomically(folder / "report.md", render_comparison(result, (old, new)).encode())
    return result


def write_files(folder: Path, files: Json) -> None:
    for name, value in files.items():
        write_atomically(folder / name, encode(value))


def _paired_plan(request: Request) -> Plan:
    if request.keep_overlay:
        raise InvalidError("--keep-overlay cannot go with a comparison, which needs the checkout back for each pair")
    for text in request.metric_guardrails:
        parse_metric_guardrail(text)
    # A mistake in the focus must show before anything has run.
    JudgedMeasures.of(request)
    return plan_request(request)


def _check_scenario(plan: Plan, place: str) -> None:
    """A misspelt name would fail every run of both sides, and replace an earlier comparison's files with that."""
    if not plan.runner.script and not plan.runner.file(plan.scenario):
        names = known(scenario_of(file.name) for file in plan.runner.files)
        raise InvalidError(f'{place} has no scenario "{plan.scenario}" (known: {names})')


def variant_plan(request: Request) -> Plan:
    plan = _paired_plan(request)
    if bool(plan.request.overlays) == bool(plan.request.variants):
        raise InvalidError("compare-variant needs either --overlay or --variant, and not both")
    _check_scenario(plan, plan.component.id)
    return plan


def saved_comparison(paired: Paired, request: Request, paths: tuple[Path, Path]) -> TraceComparison:
    for path, side in zip(paths, paired.sides, strict=True):
        write_atomically(path, encode(side))
    result = compare(*paired.sides, (str(paths[0]), str(paths[1])), request, paired.results, paired.span_ids)
    result.caveats = list(paired.caveats)
    result.proof_run_order, result.output_dir = paired.order, str(paths[0].parent)
    result.summary_path = str(paths[0].parent / "summary.md")
    result.before_status, result.after_status = (side.status for side in paired.sides)
    result.before_exit_code, result.after_exit_code = (side.exit_code for side in paired.sides)
    return result


def _conclude(runner: Series, folder: Path, result: TraceComparison, paired: Paired, more: Json) -> TraceComparison:
    write_files(folder, {"compare.json": result} | more)
    write_atomically(folder / "summary.md", render_comparison(result, paired.sides).encode())
    runner.record.conclude(result.exit_code, out=str(folder.absolute()), sentence="; ".join(result.reasons))
    return result


def compare_variant(request: Request, output_dir: Path, progress: Progress = quietly) -> TraceComparison:
    """The checkout as it is, against the same with the request's overlays or variants."""
    plan = variant_plan(request)
    plans = (replace(plan, overlays=[], variants={}), plan)
    with series("trace", plans, progress) as runner:
        paired = runner.pairs(plans, VARIANT_GROUPS)
        result = saved_comparison(paired, plan.request, (output_dir / "baseline.json", output_dir / "variant.json"))
        order = [{key: each[key] for key in ("index", "group", "iteration")} for each in paired.order]
        return _conclude(runner, output_dir, result, paired, {"run-order.json": order})


def _harness(plan: Plan) -> Harness:
    """The workload as it is in the working tree, with the helpers in its folder, and the component's settings."""
    home, script = plan.component.path, plan.runner.file(plan.scenario)
    files = [path for path in (home / FILE_NAME, script) if path and path.exists()]
    folders = [name for name in WORKLOAD_FOLDERS if script and script.parent == home / name]
    if folders and top_of(home):
        listing = try_git(home, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *folders).stdout
        files += [home / name for name in split_names(listing)]
    commands = plan.component.file.scripts.get("trace") or []
    return Harness(files, commands, plan.runner.files if plan.rig else [])


@contextmanager
def _plans_at(plan: Plan, request: Request, targets: Sequence[ComparisonTarget]) -> Iterator[list[Plan]]:
    """The same plan, for the component at each target."""
    component = plan.component.id if plan.rig else None
    with open_sides(plan.component.path, targets, _harness(plan)) as sides:
        plans = []
        for side in sides:
            own = make_plan(replace(request, path=side.folder, component=component, scenario=plan.scenario))
            _check_scenario(own, side.target)
            plans.append(replace(own, side=side))
        yield plans


def compare_targets(
    request: Request, baseline: str, candidate: str, output_dir: Path | None = None, progress: Progress = quietly
) -> TraceComparison:
    plan = _paired_plan(request)
    folder = output_dir or new_folder(".homeboy/trace-compare", plan.scenario)
    targets = [find_target(plan.component.path, name) for name in (baseline, candidate)]
    with _plans_at(plan, request, targets) as (old, new), series("trace", (old, new), progress) as runner:
        paths = (folder / "baseline.aggregate.json", folder / "candidate.aggregate.json")
        paired = runner.pairs((old, new), ("baseline", "candidate"))
        result = saved_comparison(paired, new.request, paths)
        result.before_target, result.after_target = baseline, candidate
        result.before_git_sha, result.after_git_sha = (target.commit for target in targets)
        result.caveats += describe_edits(*targets)
        return _conclude(
            runner, folder, result, paired, {"compare.pair.json": {"paired": paired.results, "run_order": paired.order}}
        )


def reduce_patch(
    request: Request,
    refs: tuple[str, str] | None = None,
    output_dir: Path | None = None,
    max_attempts: int = 100,
    progress: Progress = quietly,
) -> Json:
    """The fewest hunks that fail or slow the scenario: of the request's overlays, or of the change between two refs."""
    plan = _paired_plan(request)
    if bool(refs) == bool(plan.overlays):
        raise InvalidError(
            "reduce needs either --overlay, or --baseline-target and --candidate", "validation.missing_argument"
        )
    folder = output_dir or new_folder(".homeboy/trace-reduce", plan.scenario)
    with ExitStack() as stack:
        if refs:
            targets = [find_target(plan.component.path, ref) for ref in refs]
            for target in (target for target in targets if target.folder):
                raise InvalidError(f"reduce takes git refs, and {target.name} is a folder; git:. is the working tree")
            plans = stack.enter_context(_plans_at(plan, request, targets))
            plan, patch = plans[0], diff_sides([each.side for each in plans if each.side])
        else:
            _check_scenario(plan, plan.component.id)
            patch = b"".join(read_patch(each.patch) for each in plan.overlays)
        if not (hunks := split_patch(patch)):
            raise InvalidError("the change has no hunks, apart from any in the workload itself")
        scratch = stack.enter_context(scratch_folder()) / "cut.patch"
        plan = replace(plan, overlays=[], variants={})
        runner = stack.enter_context(series("trace", [plan], quietly, patches=True))
        oracle = HunkOracle(runner, plan, hunks, scratch)
        harm = oracle.diagnose()

        def save() -> None:
            progress(f"Attempt {len(shrinker.attempts)}; hunks left: {len(shrinker.best)}")
            write_atomically(folder / "reduced.patch", join_patch(hunks[place] for place in shrinker.best))

        shrinker = Shrinker(
            tuple(range(len(hunks))),
            oracle,
            should_stop=lambda: len(shrinker.attempts) >= max_attempts,
            after_attempt=save,
        )
        result: Json = {
            "command": "trace.reduce",
            "component": plan.component.id,
            "scenario_id": plan.scenario,
            "original_hunks": len(hunks),
        }
        if harm:
            shrinker.run([keep_runs, delete_runs, delete_pairs])
            save()
            result |= {
                "status": "reduced",
                "exit_code": 0,
                "sentence": f"{len(shrinker.best)} of {len(hunks)} hunks are enough to {harm}.",
            }
            result |= {
                "hunks": [hunks[place].label for place in shrinker.best],
                "patch_path": str(folder / "reduced.patch"),
            }
            result |= {"stopped": "attempts" if shrinker.stopped else "minimal"}
            result |= {
                "attempts": [
                    {"kept": list(case), "outcome": outcome.value} for case, outcome in shrinker.attempts.items()
                ]
            }
            write_files(folder, {"reduction.json": result})
        else:
            result |= {
                "status": "not-reproduced",
                "exit_code": 1,
                "sentence": "The change neither fails the scenario nor makes a measure worse.",
            }
        runner.record.conclude(result["exit_code"], sentence=result["sentence"])
    return result
