"""Requirements on the state that the page publishes, and on the scenario's own expressions."""

import hashlib

from twintrace.core.words import truncate
from twintrace.judge.history import (
    UNSET,
    ActionStep,
    Findings,
    History,
    NotJudged,
    RawViolation,
    same,
    shown,
    shown_state,
    value_of,
)
from twintrace.model.actions import WaitFor
from twintrace.model.requirements import Expression, LatestRequestWins, ResourcesReleased, TransientCleared
from twintrace.model.results import Count, Drawing


def _asked(key: str, wanted: object) -> Drawing:
    return Drawing(state_key=key, caption=f"{key} should be {shown(wanted)}")


def latest_request_wins(requirement: LatestRequestWins, history: History) -> Findings:
    key = requirement.key
    requests = [step for step in history.main_steps if key in step.action.requests]
    if not requests:
        return
    end = history.main_end.seq if history.main_end else len(history.entries)
    for step, until in zip(requests, [*(later.start.seq for later in requests[1:]), end], strict=True):
        wanted = step.action.requests[key]
        for change in history.between(f"state.{key}", step.start.seq, until):
            value = value_of(change)
            stale = any(same(value, terminal) for terminal in requirement.terminal) and not same(value, wanted)
            what = f"{key} became {shown(value)}, though the latest request was for {shown(wanted)}"
            yield RawViolation(change, key, what, _asked(key, wanted)) if stale else None
    if history.main_end:
        value = history.value_before(key, end)
        what = f"{key} ended as {shown(value)}, though the latest request was for {shown(wanted)}"
        yield None if same(value, wanted) else RawViolation(history.main_end, key, what, _asked(key, wanted))


def transient_cleared(requirement: TransientCleared, history: History) -> Findings:
    for step in history.main_steps:
        following = history.next_main_start(step)
        limit = following or history.end
        if step.action.type != requirement.after or not limit:
            continue
        if following and following.t - step.start.t < requirement.settled_ms:
            continue
        at = history.just_before(limit)
        for key, wanted in requirement.state.items():
            value = history.value_before(key, limit.seq)
            if not same(value, wanted):
                yield RawViolation(
                    at, key, f"{key} was still {shown(value)} and not {shown(wanted)}", _asked(key, wanted)
                )
        gained, lost = (history.count_before(f"dom.{way}pointercapture", limit.seq) for way in ("got", "lost"))
        captured = gained > lost and requirement.after != "press"
        counts = [Count(label="captures", count=gained), Count(label="releases", count=lost)]
        drawing = Drawing(caption="The pointer is still captured", counts=counts)
        yield RawViolation(at, "pointer-capture", "the pointer was still captured", drawing) if captured else None


def resources_released(requirement: ResourcesReleased, history: History) -> Findings:
    def is_removed(value: object) -> bool:
        return same(value, requirement.removed_value)

    checkpoints = history["resources.counted"]
    removed = [each for each in checkpoints if is_removed(history.value_before(requirement.key, each.seq))]
    if not history.end or not removed or removed[-1] is not checkpoints[-1]:
        return
    first, last = removed[0], removed[-1]
    if all(is_removed(value_of(change)) for change in history.between(f"state.{requirement.key}", first.seq, last.seq)):
        return
    before, after = first.data["counts"], last.data["counts"]
    for resource in sorted((before.keys() | after.keys()) - set(requirement.ignore)):
        extra = after.get(resource, 0) - before.get(resource, 0)
        if extra > 0:
            removal = shown_state({requirement.key: requirement.removed_value})
            counts = [
                Count(label="before", count=before.get(resource, 0)),
                Count(label="after", count=after.get(resource, 0)),
            ]
            what = f"{resource_words(resource, extra)} left behind once {removal} again"
            yield RawViolation(last, resource, what, Drawing(caption=resource, counts=counts))
    yield None


def resource_words(resource: str, count: int) -> str:
    """`window:resize` and 2 give "2 resize listeners on window were"."""
    owner, _, kind = resource.partition(":")
    timers = {"frame": "frame callback", "idle": "idle callback"}
    noun = timers.get(kind, kind) if owner in ("timer", "observer") else f"{kind} listener"
    place = "" if owner in ("timer", "observer") else f" on {'an element' if owner == 'element' else owner}"
    return f"1 {noun}{place} was" if count == 1 else f"{count} {noun}s{place} were"


def expression(requirement: Expression, history: History) -> Findings:
    script = " ".join(requirement.js.split())
    subject = hashlib.sha256(f"{requirement.when} {script}".encode()).hexdigest()[:12]
    claim = f'"{requirement.says.rstrip(".")}"' if requirement.says else f"`{truncate(script, 99)}`"
    for entry in history[f"expression.{history.scenario.requirements.index(requirement)}"]:
        what = f"{claim} did not hold"
        yield None if entry.data["holds"] else RawViolation(entry, subject, what, Drawing(caption=what))


def action_acknowledged(history: History) -> Findings:
    # Backwards, so that each action knows the next one that takes its key over.
    next_claim: dict[str, ActionStep] = {}
    findings: list[RawViolation | NotJudged | None] = []
    for step in reversed(history.main_steps):
        if step.action.ack:
            findings += _acknowledgement(step, next_claim.get(step.action.ack.key), history)
            next_claim[step.action.ack.key] = step
        next_claim |= dict.fromkeys(step.action.requests, step)
    yield from reversed(findings)


def _acknowledgement(step: ActionStep, next_claim: ActionStep | None, history: History) -> Findings:
    ack = step.action.ack
    assert ack
    deadline = step.start.t + ack.within_ms
    limit = history.at_time(deadline)
    if next_claim and next_claim.start.seq <= limit.seq:
        limit = history.just_before(next_claim.start)
    elif deadline > history.entries[-1].t:
        limit = history.entries[-1]
    for change in history.between(f"state.{ack.key}", step.start.seq, limit.seq + 1):
        value = value_of(change)
        # What an earlier action set going answers this one only if it is the very value that this one asked for.
        is_answer = not change.data.get("late") or same(value, step.action.requests.get(ack.key, UNSET))
        if is_answer and (not ack.one_of or any(same(value, option) for option in ack.one_of)):
            yield None
            return
    if history.end or limit.seq < len(history.entries) - 1:
        change_words = f"change to {' or '.join(map(shown, ack.one_of))}" if ack.one_of else "change"
        waited = f"{limit.t - step.start.t:g} ms of action {step.index + 1}"
        drawing = Drawing(state_key=ack.key, caption=f"{ack.key} should {change_words}")
        yield RawViolation(limit, ack.key, f"{ack.key} did not {change_words} within {waited}", drawing)


def wait_condition(history: History) -> Findings:
    timeouts = {entry.data["index"]: entry for entry in history["wait.timeout"]}
    for step in history.steps:
        if isinstance(step.action, WaitFor) and step.end:
            what = (
                f"{step.action.timeout_ms} ms had passed, and it was never true that {shown_state(step.action.state)}"
            )
            drawing = Drawing(
                state_key=next(iter(step.action.state), None), caption=f"Waited until {shown_state(step.action.state)}"
            )
            yield RawViolation(timeouts[step.index], "-", what, drawing) if step.index in timeouts else None
