// Takes stock of a page for the built-in checks: what shows, what has focus, and what its ARIA claims.
import { boxOf, focusedElement, isHidden, isRendered, plainBox } from "./elements";
import { actionStartedMotion, isSettled } from "./flight";
import { edits, heldBoxes, pointer, whereabouts } from "./landing";
import { describeLayer, layerAround, layerSights, locks } from "./layers";
import type { BrokenReference, Disclosure, Item, Survey } from "./model.generated";
import { called, named } from "./naming";
import { type Sight, sights, stateOf } from "./outline";
import { hash } from "./privacy";
import { requested } from "./requests";
import { ownedResources } from "./resources";
import { isWithin, type Root } from "./roots";
import { emit, run } from "./run";

const REFERENCES = ["aria-controls", "aria-labelledby", "aria-describedby", "aria-owns", "aria-activedescendant"];

let viewBefore = "";

const keyOf = ({ element, role, text }: Sight) =>
  `${role ?? element.localName} ${text} ${hash(element.getAttribute("aria-label") ?? "")}`;

const placed = (element: Element) => ({ ...named(element), box: plainBox(boxOf(element)) });

function view(): string {
  const parts: string[] = [];
  for (const sight of sights().values()) if (sight.matters) parts.push(keyOf(sight), stateOf(sight));
  return hash(parts.join());
}

function outline(): Item[] {
  const places = new Map<Sight | undefined, number>();
  const items: Item[] = [];
  for (const sight of sights().values()) {
    const parent = places.get(sight.parent) ?? -1;
    places.set(sight, sight.matters ? items.length : parent);
    if (!sight.matters) continue;
    items.push({
      key: keyOf(sight),
      called: called(sight.element),
      state: stateOf(sight),
      box: plainBox(sight.box),
      parent,
    });
  }
  return items;
}

/** The elements that each id in an attribute names. */
function referenced(element: Element, attribute: string): Element[][] {
  const root = element.getRootNode() as Root;
  const ids = element.getAttribute(attribute)?.match(/\S+/g) ?? [];
  return ids.map((id) => [...root.querySelectorAll(`#${CSS.escape(id)}`)]);
}

function brokenReferences({ element }: Sight): BrokenReference[] {
  return REFERENCES.flatMap((attribute) => {
    const broken = element.hasAttribute(attribute) && referenced(element, attribute).find(({ length }) => length !== 1);
    return broken && !isHidden(element) ? { ...placed(element), attribute, matches: broken.length } : [];
  });
}

/** Undefined if there is no telling: it is empty, or too far away to have been looked at. */
function isShowing(element: Element): boolean | undefined {
  const sight = sights().get(element);
  if (sight?.content) return !sight.transparent;
  // What has no size at all is there for a screen reader, as the stand-in of a virtual list is.
  if (sight && sight.box.width <= 1 && sight.box.height <= 1) return undefined;
  if (sight ? sight.partial : isRendered(element)) return undefined;
  return element.textContent?.trim() || element.querySelector("slot, img, input") ? false : undefined;
}

function disclosures({ element, role }: Sight): Disclosure[] {
  const attribute = role === "tab" ? "aria-selected" : "aria-expanded";
  const claim = element.getAttribute(attribute);
  if ((claim !== "true" && claim !== "false") || isHidden(element)) return [];
  const controlled = referenced(element, "aria-controls");
  // Several tabs may share one panel, and swap what is in it.
  const shared =
    role === "tab" &&
    claim === "false" &&
    element.parentElement?.querySelector(
      `[aria-selected=true][aria-controls="${CSS.escape(element.getAttribute("aria-controls") ?? "")}"]`,
    );
  const showing = controlled.flat().map(isShowing);
  if (shared || !showing.length || showing.includes(undefined)) return [];
  return [{ ...placed(element), attribute, claims: claim === "true", shows: showing.includes(true) }];
}

export function recordSurvey(moment: string, withOutline = false): void {
  const seen = [...sights().values()];
  const [layers, focused, settled] = [layerSights(), focusedElement(), isSettled()];
  const judged = settled ? seen.filter((sight) => sight.content && sight.element.hasAttributes()) : [];
  viewBefore = view();
  const survey: Survey = {
    settled,
    view: viewBefore,
    address: hash(location.href.slice(location.origin.length)),
    window: { x: scrollX, y: scrollY, w: innerWidth, h: innerHeight },
    layers: layers.map(describeLayer),
    locks: locks(),
    focus: focused && {
      ...placed(focused),
      hidden: isHidden(focused),
      shows: !!sights().get(focused)?.shows,
      layer: layerAround(
        layers.find(({ element }) => element !== focused && isWithin(element, focused))?.element ?? focused,
        layers,
      ),
    },
    controls: whereabouts(),
    references: judged.flatMap(brokenReferences),
    disclosures: judged.flatMap(disclosures),
    pointer: pointer.position,
    pressed: pointer.pressed,
    held: heldBoxes(),
    resources: ownedResources(),
    elements: document.body?.getElementsByTagName("*").length ?? 0,
    topLevel: document.body?.childElementCount ?? 0,
    outline: withOutline ? outline() : null,
  };
  emit("survey", moment, survey);
}

/** Whether the action that is ending changed anything that a user could see, or asked a server to. */
export function hadEffect(): boolean {
  return (
    edits.action === run.action || requested.action === run.action || actionStartedMotion() || view() !== viewBefore
  );
}
