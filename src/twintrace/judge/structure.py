"""Requirements on how many copies of an element there are, and on what ARIA references lead to."""

from twintrace.judge.drawings import marked
from twintrace.judge.history import Findings, History, IndexedEvent, RawViolation
from twintrace.model.requirements import RelationshipResolves, SingleInteractive
from twintrace.model.targets import describe


def single_interactive(requirement: SingleInteractive, history: History) -> Findings:
    name = describe(requirement.target)
    for entry in sorted([*history[f"geometry.{name}"], *history[f"a11y.{name}"]]):
        if copies := entry.data.get("interactive") or entry.data.get("matches"):
            drawing = marked((name, history.box_at(name, entry.seq)), caption=f"{copies} live copies of {name}")
            yield (
                RawViolation(entry, name, f"{copies} copies of {name} could be used at once", drawing)
                if copies > 1
                else None
            )


def relationship_resolves(requirement: RelationshipResolves, history: History) -> Findings:
    origin, name, attribute = describe(requirement.origin), describe(requirement.to), requirement.attribute
    relations = iter([entry for entry in history[f"relation.{origin}"] if entry.data["attribute"] == attribute])
    relation, upcoming = None, next(relations, None)
    reference = f"{attribute} on {origin}"
    showed = False

    def raw(entry: IndexedEvent, what: str) -> RawViolation:
        # Both boxes are as they were at the end of the sample.
        seq = history.first_after_tick(entry.tick) - 1
        drawing = marked(
            (reference, history.box_at(origin, seq)),
            expected=[(f"should lead to {name} alone", history.box_at(name, seq))],
            caption=what,
        )
        return RawViolation(entry, name, what, drawing)

    for sample in [*history[f"geometry.{name}"], None]:
        # A sample's relation is written after its geometry, in the same tick.
        while upcoming and (not sample or upcoming.tick <= sample.tick):
            relation, upcoming = upcoming, next(relations, None)
            for identifier, count in zip(relation.data["ids"], relation.data["matches"], strict=True):
                if count > 1:
                    yield raw(relation, f'{reference} named "{identifier}", the id of {count} elements')
        if not sample:
            break
        appears, showed = not showed, bool(sample.data["rect"])
        if not showed or not relation or not relation.data["present"]:
            continue
        identifiers, counts = relation.data["ids"], relation.data["matches"]
        if not identifiers:
            yield raw(sample, f"{name} appeared, but {origin} had no {attribute}") if appears else None
        elif 0 in counts:
            yield raw(sample, f'{reference} named "{identifiers[counts.index(0)]}", the id of no element')
        else:
            yield (None if name in relation.data["resolved"] else raw(sample, f"{reference} did not lead to {name}"))
