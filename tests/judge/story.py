"""Writes a recording by hand, one tick at a time."""

from support import act, scenario_of

from twintrace.core.timeline import Event
from twintrace.judge.requirements import judge
from twintrace.model.results import Interruption, Recording

TARGETS = {name: {"traceId": name} for name in ("panel", "button")}


class Story:
    def __init__(self, **state):
        self.events, self.actions, self.t, self.tick, self.is_acting = [], [], 0, 0, False
        self.state(**state)

    def emit(self, key, **data):
        self.events.append(Event(self.t, *key.split("."), {**data, "tick": self.tick}))
        return self

    def at(self, t):
        if self.is_acting:
            self.emit("action.end", index=len(self.actions) - 1)
        self.t, self.tick, self.is_acting = t, self.tick + 1, False
        return self

    def do(self, t, kind="press", **fields):
        defaults = {"press": {"key": "a"}, "resize": {"width": 400, "height": 300}}.get(kind, {})
        self.at(t).actions.append({**act(t, kind), **defaults, **fields})
        self.is_acting = True
        return self.emit("action.start", index=len(self.actions) - 1, cleanup=False, type=kind)

    def state(self, **values):
        for key, value in values.items():
            self.emit(f"state.{key}", value=value)
        return self

    def focus(self, name, node=1, hidden=False):
        ref = name and {"node": (name, node), "tag": "b", "traceId": name, "hidden": hidden, "targets": [name]}
        return self.emit("focus.moved", ref=ref)

    def box(self, x, name="panel", width=100, node=1, copies=1):
        rect = None if x is None else {"x": x, "y": 50, "w": width, "h": 100}
        return self.emit(f"geometry.{name}", rect=rect, node=node, count=copies, interactive=copies if rect else 0)

    def relation(self, matches, resolved=("panel",)):
        ids = ["id"] * len(matches)
        return self.emit(
            "relation.button", attribute="aria-owns", present=True, ids=ids, matches=matches, resolved=resolved
        )

    def judged(self, *requirements, cut_short=False):
        if not self.actions:
            self.do(self.t)
        if not cut_short:
            self.at(self.t + 500).emit("run.end")
        self.scenario = scenario_of(actions=self.actions, targets=TARGETS, requirements=list(requirements))
        invalid = Interruption(reason="stopped", action_index=0) if cut_short else None
        return judge(self.scenario, Recording(timeline=self.events, invalid=invalid))

    def outcome(self, *requirements, **options):
        """The status, or for a broken requirement, the time."""
        judgement = self.judged(*requirements, **options)
        return judgement.violations[0].at.t if judgement.violations else judgement.requirements[0].status
