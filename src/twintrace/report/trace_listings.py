"""The lists and facts around a workload's charts."""

from collections.abc import Iterable

from twintrace.model.trace_views import Item, ItemList
from twintrace.model.views import Fact
from twintrace.model.workload import AppliedOverlay, Guardrail, Json
from twintrace.report.trace_words import amount, plain, shade_of


def listing(title: str, items: Iterable[Item]) -> list[ItemList]:
    """Nothing, if it would be empty."""
    found = list(items)
    return [ItemList(title=title, items=found)] if found else []


def facts(members: Json) -> list[Fact]:
    return [Fact(name=name, value=str(value)) for name, value in members.items() if value]


def outcome(name: str, status: str, detail: str | None = None) -> Item:
    return Item(name=name, status=status, tone=shade_of(status), detail=plain(detail or ""))


def notes(lines: Iterable[str], title: str = "Notes") -> list[ItemList]:
    return listing(title, (Item(name=plain(line)) for line in lines))


def overlays(applied: list[AppliedOverlay]) -> list[ItemList]:
    return listing(
        "Overlays",
        (
            Item(
                name=each.path,
                detail=f"Changes {', '.join(each.touched_files)}." + (" It was left on." if each.kept else ""),
            )
            for each in applied
        ),
    )


def guardrails(checks: list[Guardrail], title: str = "Guardrails") -> list[ItemList]:
    return listing(title, (outcome(each.label, each.status, each.failure) for each in checks))


def baseline(comparison: Json | None) -> list[ItemList]:
    def item(row: Json) -> Item:
        def side(name: str) -> str:
            if "delta_ms" in row:
                return amount(row[f"{name}_duration_ms"], "ms")
            metric = row.get(f"{name}_metric")
            return str(row[f"{name}_status"]) + ("" if metric is None else f" ({amount(metric)})")

        detail = f"From {side('baseline')} to {side('current')}." + (
            " It did not repeat." if "unconfirmed" in row else ""
        )
        if row["regression"]:
            return Item(name=row["id"], status="worse", tone="bad", detail=detail)
        return Item(name=row["id"], status="better" if row["improvement"] else "held", tone="good", detail=detail)

    if not comparison:
        return []
    # A span that repeats is shown by its statistics, and not by its nearest pair.
    repeated = {row["span_id"] for row in comparison["occurrences"]}
    spans = [row for row in comparison["spans"] if row["id"] not in repeated]
    items = [item(row) for row in [*spans, *comparison["occurrences"], *comparison["assertions"]]]
    items += [
        Item(name=name, status=status)
        for change, status in (("removed", "no longer there"), ("new", "new"))
        for name in [*comparison[f"{change}_span_ids"], *comparison[f"{change}_assertion_ids"]]
    ]
    return listing("Against the saved baseline", sorted(items, key=lambda each: each.tone != "bad"))


def environment(rig_state: Json | None, evidence: Json | None = None) -> list[Fact]:
    checkout = ((evidence or {}).get("checks") or [{}])[0]
    members = {"Checkout": checkout.get("path"), "Commit": checkout.get("sha"), "Branch": checkout.get("branch")}
    members |= {"State": "; ".join((evidence or {}).get("reasons", ())), "Rig": (rig_state or {}).get("rig_id")}
    for name, component in (rig_state or {}).get("components", {}).items():
        members[f"Component {name}"] = " at ".join(filter(None, [component.get("path"), component.get("sha")]))
    return facts(members)
