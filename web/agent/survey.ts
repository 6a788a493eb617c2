// Takes stock of a page for the built-in checks: what shows, what has focus, and what its ARIA claims.

import { edits, heldBoxes, pointer, whereabouts } from "./actionTarget";
import { animatedElements, watchIdlePage } from "./ambient";
import { boxOf, focusedElement, isHidden, isRendered, nameOf, plainBox } from "./elements";
import { describeLayer, layerAround, layerSights, locks } from "./layers";
import type { BrokenReference, Disclosure, Item, Lock, Present, Survey } from "./model.generated";
import { actionStartedMotion, inFlightMs, isSettled } from "./motion";
import { called, isControl, keyOfTwin, named, sharedKey, tokenOf } from "./naming";
import { lineOf, markFloating, type Sight, sights, stateOf } from "./outline";
import { hash } from "./privacy";
import { requested } from "./requests";
import { ownedResources } from "./resources";
import { isWithin, type Root } from "./roots";
import { emit, run, settings } from "./run";
import { currentView, keepView, keyOf, steadyViews } from "./views";

const REFERENCES = ["aria-controls", "aria-labelledby", "aria-describedby", "aria-owns", "aria-activedescendant"];
const REFERRING = REFERENCES.map((attribute) => `[${attribute}]`).join();

let viewBefore = "";
const listedTokens = new Set<string>();
/** Working out a name is slow, so it is done again only when the markup that mostly gives it has changed. */
const knownKeys = new WeakMap<Element, { markup: string; key: string }>();

const placed = (element: Element) => ({ ...named(element), box: plainBox(boxOf(element)) });
const flagOf = (value: string | null) => (value === "true" || value === "false" ? value === "true" : null);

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
    const targets = element.hasAttribute(attribute) ? referenced(element, attribute) : [];
    const broken = targets.find(({ length }) => length !== 1);
    if (!broken || isHidden(element)) return [];
    return {
      ...placed(element),
      attribute,
      matches: broken.length,
      hasOtherTarget: targets.some(({ length }) => length > 0),
      hasName: !!nameOf(element),
      hasPopup: (element.getAttribute("aria-haspopup") ?? "false") !== "false",
      expanded: flagOf(element.getAttribute("aria-expanded")),
      selected: flagOf(element.getAttribute("aria-selected")),
    };
  });
}

function knownKey(element: Element): string {
  const markup = `${element.getAttribute("aria-label")} ${element.textContent}`;
  const known = knownKeys.get(element);
  const key = known?.markup === markup ? known.key : sharedKey(element);
  knownKeys.set(element, { markup, key });
  return key;
}

function newlyPresent(seen: Sight[]): Present[] {
  const twins = new Map<string, number>();
  const found: Present[] = [];
  for (const { element, content } of seen) {
    if (!content || !(isControl(element) || element.matches(REFERRING))) continue;
    const shared = knownKey(element);
    const order = twins.get(shared) ?? 0;
    twins.set(shared, order + 1);
    const token = tokenOf(keyOfTwin(shared, order));
    if (!listedTokens.has(token)) found.push({ token, isControl: isControl(element) });
    listedTokens.add(token);
  }
  return found;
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

function disclosures({ element, role }: Sight, isAnimated: (element: Element) => boolean): Disclosure[] {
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
  if (shared || !showing.length || showing.includes(undefined) || controlled.flat().some(isAnimated)) return [];
  return [{ ...placed(element), attribute, claims: claim === "true", shows: showing.includes(true) }];
}

/** Motion that no action started, such as a carousel's, need not be waited for unless it may be closing something. */
function isFitToJudge(layers: Sight[], found: Lock[], isAnimated: (element: Element) => boolean): boolean {
  if (isSettled()) return true;
  const mayBeClosing = layers.some(({ role, element }) => role && isAnimated(element));
  return !inFlightMs() && !mayBeClosing && found.every(({ kind }) => kind === "scroll");
}

export function recordSurvey(moment: string, withOutline = false): void {
  if (run.action < 0) markFloating();
  const seen = [...sights().values()];
  const [layers, focused, found, animated] = [layerSights(), focusedElement(), locks(), animatedElements()];
  const isAnimated = (element: Element) =>
    [...lineOf(sights().get(element))].some((each) => animated.has(each.element));
  const settled = isFitToJudge(layers, found, isAnimated);
  const judged = settled ? seen.filter((sight) => sight.content && sight.element.hasAttributes()) : [];
  viewBefore = settled ? keepView() : currentView();
  const survey: Survey = {
    settled,
    view: viewBefore,
    address: hash(location.href.slice(location.origin.length)),
    window: { x: scrollX, y: scrollY, w: innerWidth, h: innerHeight },
    layers: layers.map((layer) => describeLayer(layer, settled && isAnimated(layer.element))),
    locks: found,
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
    disclosures: judged.flatMap((sight) => disclosures(sight, isAnimated)),
    pointer: pointer.position,
    pressed: pointer.pressed,
    held: heldBoxes(),
    resources: ownedResources(),
    elements: document.body?.getElementsByTagName("*").length ?? 0,
    topLevel: document.body?.childElementCount ?? 0,
    outline: withOutline ? outline() : null,
    appeared: newlyPresent(seen),
    steadyViews: moment === "horizon" ? steadyViews() : {},
  };
  if (moment === "rested" && settings.mode === "controlled") watchIdlePage();
  emit("survey", moment, survey);
}

/** Whether the action that is ending changed anything that a user could see, or asked a server to. */
export function hadEffect(): boolean {
  return (
    edits.action === run.action ||
    requested.action === run.action ||
    actionStartedMotion() ||
    currentView() !== viewBefore
  );
}
