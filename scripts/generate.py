"""Writes the JSON Schemas that ship for editors, and prints the one that TypeScript types are made from.

python scripts/generate.py agent|viewer
"""

import json
import sys
from pathlib import Path

import msgspec

from twintrace.model.agent import Command, Handling, Reply, Settings
from twintrace.model.exploration import Accepted
from twintrace.model.fixtures import FixtureManifest, Registry
from twintrace.model.project import Project
from twintrace.model.run_views import IndexView, RunView
from twintrace.model.scenario import Scenario
from twintrace.model.survey import Landing, Survey
from twintrace.model.trace_views import TraceView

SHIPPED = {
    "scenario": Scenario,
    "fixture": FixtureManifest,
    "registry": Registry,
    "accepted": Accepted,
    "project": Project,
}


class Protocol(msgspec.Struct):
    settings: Settings
    commands: list[Command]
    reply: Reply
    handling: Handling
    survey: Survey
    landing: Landing


class Pages(msgspec.Struct):
    view: RunView | IndexView | TraceView


def shipped_schema(shape: type) -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(shape)}
    return json.dumps(schema, separators=(",", ":")) + "\n"


if __name__ == "__main__":
    for name, shape in SHIPPED.items():
        Path(__file__).parents[1].joinpath(f"src/twintrace/schemas/{name}.json").write_text(shipped_schema(shape))
    root = {"agent": Protocol, "viewer": Pages}[sys.argv[1]]
    definitions = msgspec.json.schema(root)["$defs"]
    json.dump({**definitions.pop(root.__name__), "$defs": definitions}, sys.stdout)
