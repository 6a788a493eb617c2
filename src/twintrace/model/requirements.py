"""What a scenario says must hold. `docs/checks.md` gives the rule of each kind."""

import re
from typing import Annotated, Literal

from msgspec import Meta, field

from twintrace.model.base import Ms, Name, Primitive, State, Text, Written
from twintrace.model.targets import TargetReference

Distance = Annotated[float, Meta(ge=0)]
RelationAttribute = Literal["aria-controls", "aria-labelledby", "aria-describedby", "aria-owns"]


class BaseRequirement(Written, tag_field="kind", tag=lambda name: re.sub(r"(?<=.)([A-Z])", r"-\1", name).lower()):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def targets(self) -> list[TargetReference]:
        return [getattr(self, name) for name in ("target", "anchor", "origin", "to") if hasattr(self, name)]

    @property
    def state_keys(self) -> list[str]:
        keys = [key for name in ("state", "while_state", "when_state") for key in getattr(self, name, ())]
        return [self.key] if hasattr(self, "key") else keys


class LatestRequestWins(BaseRequirement):
    key: Name
    terminal: Annotated[list[Primitive], Meta(min_length=2)]


class FocusStaysOn(BaseRequirement):
    target: TargetReference
    while_state: State


class FocusRestored(BaseRequirement):
    to: TargetReference
    when_state: State
    within_ms: Ms


class FocusValid(BaseRequirement):
    pass


class GeometryContinuous(BaseRequirement):
    target: TargetReference
    max_step_px: Annotated[float, Meta(gt=0)]


class GeometryOrigin(BaseRequirement):
    target: TargetReference
    anchor: TargetReference
    tolerance_px: Distance


class GeometryFits(BaseRequirement):
    target: TargetReference
    inset_px: Distance
    tolerance_px: Distance
    settled_ms: Ms = 100


class SingleInteractive(BaseRequirement):
    target: TargetReference


class RelationshipResolves(BaseRequirement):
    origin: TargetReference = field(name="from")
    attribute: RelationAttribute
    to: TargetReference


class TransientCleared(BaseRequirement):
    after: Literal["pointerUp", "pointerCancel", "press"]
    state: State
    settled_ms: Ms = 0


class ResourcesReleased(BaseRequirement):
    key: Name
    removed_value: Primitive
    ignore: list[str] = []


class Expression(BaseRequirement):
    js: Text
    when: Literal["end", "settled", "always"] = "end"
    says: Text | None = None


class BuiltIn(BaseRequirement):
    """Checked in every run. Stating one makes it fail the run even if the baseline breaks it too."""

    enabled: bool = True


class PaceIndependent(BuiltIn):
    pass


class NoErrors(BuiltIn):
    pass


class PageUsable(BuiltIn):
    pass


class FocusSound(BuiltIn):
    pass


class AriaTruthful(BuiltIn):
    pass


class CloseUndoesOpen(BuiltIn):
    pass


class InPlace(BuiltIn):
    pass


Requirement = (
    LatestRequestWins
    | FocusStaysOn
    | FocusRestored
    | FocusValid
    | GeometryContinuous
    | GeometryOrigin
    | GeometryFits
    | SingleInteractive
    | RelationshipResolves
    | TransientCleared
    | ResourcesReleased
    | Expression
    | PaceIndependent
    | NoErrors
    | PageUsable
    | FocusSound
    | AriaTruthful
    | CloseUndoesOpen
    | InPlace
)
