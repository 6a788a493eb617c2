"""Comparing two sides: saved aggregates, a checkout with and without patches, or two paths or git refs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from twintrace.api.tracing import new_folder, planned, quietly, slug
from twintrace.core.limits import SAVED_LIMIT
from twintrace.core.patches import join_patch, split_patch
from twintrace.core.shrink import Shrinker, delete_pairs, delete_runs, keep_runs
from twintrace.host.files import read_bytes, read_json, read_patch, write_atomically
from twintrace.host.git import checkout_state, git, resolve_ref, worktree
from twintrace.host.guards import scratch_folder
from twintrace.model.base import convert, encode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Aggregate, Comparison, Json
from twintrace.report.markdown import render_comparison
from twintrace.workload.comparison import compare, parse_metric_guardrail
from twintrace.workload.plan import Plan, make_plan
from twintrace.workload.request import Request
from twintrace.workload.series import VARIANT_GROUPS, Paired, Progress, Series, series
from twintrace.workload.shrink_patch import HunkOracle


def compare_files(before: Path, after: Path, request: Request = Request()) -> Comparison:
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
    return planned(request)


def variant_plan(request: Request) -> Plan:
    plan = _paired_plan(request)
    if bool(plan.request.overlays) == bool(plan.request.variants):
        raise InvalidError("compare-variant needs either --overlay or --variant, and not both")
    return plan


def saved_comparison(paired: Paired, request: Request, paths: tuple[Path, Path]) -> Comparison:
    for path, side in zip(paths, paired.sides, strict=True):
        write_atomically(path, encode(side))
    result = compare(*paired.sides, (str(paths[0]), str(paths[1])), request, paired.results)
    result.proof_run_order, result.output_dir = paired.order, str(paths[0].parent)
    result.summary_path = str(paths[0].parent / "summary.md")
    result.before_status, result.after_status = (side.status for side in paired.sides)
    result.before_exit_code, result.after_exit_code = (side.exit_code for side in paired.sides)
    return result


def _conclude(runner: Series, folder: Path, result: Comparison, paired: Paired, more: Json) -> Comparison:
    write_files(folder, {"compare.json": result} | more)
    write_atomically(folder / "summary.md", render_comparison(result, paired.sides).encode())
    runner.record.conclude(result.exit_code, out=str(folder.absolute()))
    return result


def compare_variant(request: Request, output_dir: Path, progress: Progress = quietly) -> Comparison:
    """The checkout as it is, against the same with the request's overlays or variants."""
    plan = variant_plan(request)
    plans = (replace(plan, overlays=[], variants={}), plan)
    with series("trace", plans, progress) as runner:
        paired = runner.pairs(plans, VARIANT_GROUPS)
        result = saved_comparison(paired, plan.request, (output_dir / "baseline.json", output_dir / "variant.json"))
        order = [{key: each[key] for key in ("index", "group", "iteration")} for each in paired.order]
        return _conclude(runner, output_dir, result, paired, {"run-order.json": order})


@contextmanager
def _at(plan: Plan, request: Request, target: str) -> Iterator[Plan]:
    """The same plan, for the component at a path or at a git ref."""
    with ExitStack() as stack:
        home = plan.component.path
        path = Path(target) if Path(target).is_dir() else stack.enter_context(worktree(home, resolve_ref(home, target)))
        yield make_plan(
            replace(request, path=path, component=plan.component.id if plan.rig else None, scenario=plan.scenario)
        )


def compare_targets(
    request: Request, baseline: str, candidate: str, output_dir: Path | None = None, progress: Progress = quietly
) -> Comparison:
    plan = _paired_plan(request)
    folder = output_dir or new_folder(".homeboy/trace-compare", plan.scenario)
    with (
        _at(plan, request, baseline) as old,
        _at(plan, request, candidate) as new,
        series("trace", (old, new), progress) as runner,
    ):
        states = [checkout_state(each.component.path) for each in (old, new)]
        paths = (folder / "baseline.aggregate.json", folder / "candidate.aggregate.json")
        paired = runner.pairs((old, new), ("baseline", "candidate"))
        result = saved_comparison(paired, new.request, paths)
        result.before_target, result.after_target = baseline, candidate
        result.before_git_sha, result.after_git_sha = (state.get("sha") for state in states)
        result.caveats = [
            f"{target} has uncommitted changes."
            for target, state in zip((baseline, candidate), states, strict=True)
            if state.get("dirty")
        ]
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
            commits = [resolve_ref(plan.component.path, ref) for ref in refs]
            plain = [
                "--no-color",
                "--no-ext-diff",
                "--no-textconv",
                "--no-renames",
                "--no-relative",
                "--src-prefix=a/",
                "--dst-prefix=b/",
            ]
            patch = git(plan.component.path, "diff", "--binary", "--unified=3", *plain, *commits)
            plan = stack.enter_context(_at(plan, request, commits[0]))
        else:
            patch = b"".join(read_patch(each.patch) for each in plan.overlays)
        if not (hunks := split_patch(patch)):
            raise InvalidError("the change has no hunks")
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
                "sentence": "The change neither fails the scenario nor slows a span.",
            }
        runner.record.conclude(result["exit_code"], sentence=result["sentence"])
    return result
