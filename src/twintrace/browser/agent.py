"""Python's end of the agent that runs in the page."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from twintrace.browser.engines import Engine
from twintrace.browser.guard import RequestGuard
from twintrace.browser.login import MIN_TOKEN_LENGTH, Login
from twintrace.core.timeline import Event
from twintrace.model.actions import Type
from twintrace.model.agent import Command, Pose, Receiving, Relation, Reply, Sending, Settings
from twintrace.model.errors import InvalidError
from twintrace.model.requirements import Expression, RelationshipResolves, SingleInteractive
from twintrace.model.scenario import Scenario
from twintrace.model.setting import Network
from twintrace.model.targets import describe
from twintrace.system.secrets import any_of

BUNDLED = Path(__file__).parents[1] / "bundled"

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"(:)?')
_CONCEAL = "(async () => String(window.__traceTokens && __traceConceal(__traceTokens)))()"
_decode_reply = msgspec.json.Decoder(Reply).decode


class RefusedError(Exception):
    """The scenario cannot go on in this page."""


@cache
def agent_source() -> str:
    try:
        return (BUNDLED / "agent.js").read_text(encoding="utf-8")
    except FileNotFoundError:
        raise InvalidError("this copy of twintrace has no page agent; reinstall it, or run `make setup`") from None


@dataclass(frozen=True)
class PageOptions:
    """What the agent needs to know beyond the scenario. `Settings` says what each means."""

    allowlist: tuple[str, ...] = ()
    adapter: str | None = None
    touch: bool = False
    surveying: bool = False
    avoid: tuple[str, ...] | None = None
    filming: bool = False
    awaits_loads: bool = False
    routing: Literal["routed", "recorded"] | None = None
    capturing: bool = False
    timing_only: bool = False


def page_scripts(scenario: Scenario, options: PageOptions, login: Login | None = None) -> list[str]:
    """What runs in each document before the page's own scripts."""
    requirements, network = scenario.requirements, scenario.network or Network()
    expressions = {str(index): each for index, each in enumerate(requirements) if isinstance(each, Expression)}
    settings = Settings(
        mode=scenario.timing.mode,
        step_ms=scenario.timing.step_ms,
        start_ms=scenario.timing.start_ms(),
        seed=scenario.seed % 2**32,
        initial_state=scenario.initial_state,
        fixture=scenario.fixture or None,
        allowlist=list(options.allowlist),
        observed=scenario.observed,
        counted=[
            describe(each.target)
            for each in requirements
            if isinstance(each, SingleInteractive) and scenario.target(each.target).role
        ],
        relations=[
            Relation(origin=describe(each.origin), attribute=each.attribute)
            for each in requirements
            if isinstance(each, RelationshipResolves)
        ],
        expressions=expressions,
        typed=[action.text for action in scenario.all_actions if isinstance(action, Type)]
        + [*(login.secrets if login else ())],
        touch=options.touch,
        surveying=options.surveying,
        avoid=None if options.avoid is None else list(options.avoid),
        filming=options.filming,
        awaits_loads=options.awaits_loads,
        routing=options.routing,
        latency_ms=network.latency_ms,
        order=network.order,
        local_storage=login.local_storage if login else {},
        session_storage=login.session_storage if login else {},
        capturing=options.capturing,
        timing_only=options.timing_only,
    )
    tokens = (
        [secret for secret in login.secrets if len(secret) >= MIN_TOKEN_LENGTH] if login and options.filming else []
    )
    return [
        f"window.__traceSettings = {msgspec.json.encode(settings).decode()}; __traceAgent();",
        # Compiled here, where a content security policy cannot forbid it, and apart, so that a typo breaks only one.
        *(
            f"(window.__traceExpressions ??= {{}})[{index}] = () => (\n{each.js}\n);"
            for index, each in expressions.items()
        ),
        *([f"window.__traceTokens = new RegExp({json.dumps(any_of(tokens))}, 'g');"] if tokens else []),
        *([options.adapter] if options.adapter else []),
    ]


class Agent:
    """Gathers commands, so that everything between two inputs costs one call."""

    def __init__(
        self, engine: Engine, guard: RequestGuard, respond: Callable[[Reply], object], secrets: tuple[str, ...]
    ) -> None:
        """`respond` sees every reply, and gives the answer to its question."""
        self.timeline: list[Event] = []
        self.now: float = 0
        self._engine = engine
        self._guard = guard
        self._respond = respond
        self._secrets = [json.dumps(secret, ensure_ascii=False)[1:-1] for secret in secrets]
        self._commands: list[Command] = []
        self._serial = 0

    @property
    def last_action(self) -> int | None:
        return next((event.data["index"] for event in reversed(self.timeline) if event.key == "action.start"), None)

    def queue(self, *commands: Command) -> None:
        self._commands += commands

    def flush(self, *commands: Command) -> Reply:
        self._serial += 1
        call = f"__trace.perform({self._serial}, {msgspec.json.encode([*self._commands, *commands]).decode()}"
        self._commands = []
        answer = None
        while True:
            reply = self._read(self._engine.evaluate(f"{call}, {msgspec.json.encode(answer).decode()})"))
            self.timeline += reply.events
            self.now = reply.now
            if self._secrets and isinstance(reply.question, Pose):
                self._engine.evaluate(_CONCEAL)
            answer = self._respond(reply)
            if reply.refused or self._guard.refused_write:
                raise RefusedError(reply.refused)
            if not reply.busy:
                return reply

    def _read(self, text: str) -> Reply:
        """Whatever could be saved is masked. Traffic is not: it must match its recording, which hides its own."""
        reply = _decode_reply(text)
        found = [each for each in self._secrets if each in text]
        if not found:
            return reply
        hidden = re.compile(any_of(found))
        # Only within strings that are values: a secret may look like a number, or like the name of a field.
        masked = _decode_reply(_STRING.sub(lambda match: match[0] if match[1] else hidden.sub("…", match[0]), text))
        if isinstance(reply.question, Sending | Receiving):
            return msgspec.structs.replace(masked, question=reply.question)
        return masked
