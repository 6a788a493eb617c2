"""What every page of the viewer is given. The viewer's TypeScript types are generated from these shapes.

A page carries the viewer that reads it, so views are no stored format, and may change freely.
"""

from typing import Literal

from twintrace.model.base import Saved

Tone = Literal["good", "bad", "unsure"]
TONES: tuple[Tone, Tone, Tone] = ("good", "bad", "unsure")
"""By exit code."""


class Fact(Saved):
    name: str
    value: str


class Headline(Saved):
    subject: str
    """What was run, such as a scenario's id."""
    verdict: str
    tone: Tone
    sentence: str


class View(Saved, tag_field="kind", tag=lambda name: name.removesuffix("View").lower()):
    headline: Headline
