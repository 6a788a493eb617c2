// What has come up over the page, and what keeps the page under it from being used.
import { elementAt, hasArea, isHidden, nodeNumber, overlap, plainBox, windowBox } from "./elements";
import type { Layer, Lock } from "./model.generated";
import { called, isControl, named } from "./naming";
import { hasComeUp, isOnScreen, lineOf, type Sight, sights } from "./outline";
import { isWithin, parentOf } from "./roots";
import { scrollableArea } from "./scrolling";

const LAYER_ROLES = new Set(["dialog", "alertdialog", "menu", "listbox", "tooltip"]);
/** Less than this is a badge or a handle. */
const SMALLEST_LAYER_PX2 = 2000;

const areaOf = ({ width, height }: DOMRect) => width * height;

function hasLayerRole(sight: Sight): boolean {
  if (!sight.content || !LAYER_ROLES.has(sight.role ?? "")) return false;
  // A list box or a menu may as well be part of the page.
  return !!sight.role?.endsWith("dialog") || [...lineOf(sight)].some(hasComeUp);
}

export function layerSights(): Sight[] {
  const all = [...sights().values()];
  const withRoles = all.filter(hasLayerRole);
  const taken = new Set(withRoles.flatMap((sight) => [...lineOf(sight)]));
  const found = new Set(withRoles);
  for (const sight of all) {
    if (!hasComeUp(sight) || taken.has(sight) || !sight.content || areaOf(sight.content) < SMALLEST_LAYER_PX2) continue;
    if (![...lineOf(sight)].some((outer) => found.has(outer))) found.add(sight);
  }
  return [...found];
}

/** The number of the innermost layer that an element is in. */
export function layerAround(element: Element | null, layers = layerSights()): number | null {
  for (let node = element; node; node = parentOf(node)) {
    if (layers.some((layer) => layer.element === node)) return nodeNumber(node);
  }
  return null;
}

function isScrollLocked(): boolean {
  const [root, body] = [document.documentElement, document.body].map((element) => getComputedStyle(element));
  const overflow = root?.overflowY === "visible" ? body?.overflowY : root?.overflowY;
  return overflow === "hidden" || overflow === "clip" || body?.position === "fixed";
}

function canBeScrolledTo(sight: Sight, box: DOMRect): boolean {
  for (const { element, style, parent } of lineOf(sight)) {
    if (!parent) return !isScrollLocked() && box.top + scrollY >= 0;
    const scrolls = /auto|scroll/.test(style.overflowY) && element.scrollHeight > element.clientHeight;
    if (scrolls && element !== sight.element) return true;
    if (style.position === "fixed") break;
  }
  return false;
}

/** What is `animated` while the page is settled is blinking, and has not faded out. */
export function describeLayer(sight: Sight, animated: boolean): Layer {
  const { element, role, transparent } = sight;
  const box = sight.role && hasArea(sight.box) ? sight.box : (sight.content as DOMRect);
  const reach = canBeScrolledTo(sight, box) ? new DOMRect(0, box.top, innerWidth, box.height) : windowBox();
  const blocksPage = !!role?.endsWith("dialog") && getComputedStyle(document.body).pointerEvents === "none";
  return {
    ...named(element),
    node: nodeNumber(element),
    role: LAYER_ROLES.has(role ?? "") ? (role as string) : "",
    modal: !isHidden(element) && (element.matches("[aria-modal=true], :modal") || blocksPage),
    box: plainBox(box),
    share: Math.round((areaOf(overlap(box, reach)) / areaOf(box)) * 1000) / 1000,
    transparent: transparent && !animated,
    withinReach: plainBox(areaOf(overlap(box, windowBox())) < areaOf(box) ? overlap(box, scrollableArea(sight)) : box),
  };
}

/** Something with nothing in it that lies over the whole window and takes every click. */
function veil(): Sight | undefined {
  const top = sights().get(elementAt({ x: innerWidth / 2, y: innerHeight / 2 }) as Element);
  if (!top || !hasComeUp(top) || areaOf(overlap(top.box, windowBox())) < 0.9 * areaOf(windowBox())) return;
  const holdsSomething = [...sights().values()].some(
    ({ element, shows }) => shows && isWithin(parentOf(element), top.element),
  );
  return holdsSomething || top.matters ? undefined : top;
}

export function locks(): Lock[] {
  const found: Lock[] = isScrollLocked() ? [{ kind: "scroll", on: "the page" }] : [];
  const controls = [...sights().values()].filter(
    (sight) => sight.matters && isOnScreen(sight.box) && isControl(sight.element),
  );
  const tests: [Lock["kind"], (sight: Sight) => boolean][] = [
    ["pointer", ({ style }) => style.pointerEvents === "none"],
    ["inert", ({ element }) => element.hasAttribute("inert")],
    ["aria-hidden", ({ element }) => element.getAttribute("aria-hidden") === "true"],
  ];
  for (const [kind, test] of tests) {
    // Pointer events are inherited, and can be turned on again further in.
    const affected = kind === "pointer" ? controls.filter(test) : controls;
    const covers = affected.flatMap((control) => [...lineOf(control.parent)].findLast(test) ?? []);
    // A slide that is not the current one, or a form that is turned off, is no lock over the page.
    const cover = covers.find((sight) => [...lineOf(sight)].length <= 3 || areaOf(sight.box) > areaOf(windowBox()) / 2);
    if (cover && covers.length > controls.length / 2)
      found.push({ kind, on: cover.parent ? called(cover.element) : "the body" });
  }
  const cover = veil();
  return cover ? [...found, { kind: "veil", on: called(cover.element) }] : found;
}
