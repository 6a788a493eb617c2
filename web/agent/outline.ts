// One walk over what a user can see, in or near the window. Everything that is surveyed is read from it.
import { boxOf, hasArea, overlap, windowBox } from "./elements";
import { flattened, isControl, roleOf } from "./naming";
import { hash } from "./privacy";
import { catchUp } from "./roots";
import { page, settings } from "./run";

export interface Sight {
  element: Element;
  style: CSSStyleDeclaration;
  parent: Sight | undefined;
  role: string | null;
  box: DOMRect;
  /** It has an area that is not clipped away, and is not transparent and inactive at once. */
  shows: boolean;
  transparent: boolean;
  outOfFlow: boolean;
  /** The hash of its own text. */
  text: string;
  /** It shows, and is text, a picture, a control or something with a role. */
  matters: boolean;
  /** The box around everything in it that matters, itself included. */
  content: DOMRect | undefined;
  /** Some of it is too far from the window to have been looked at. */
  partial: boolean;
}

interface Clips {
  flow: DOMRect;
  absolute: DOMRect;
}

const PICTURES = new Set(["img", "svg", "canvas", "video", "iframe"]);
const STATES = "expanded selected checked pressed current disabled invalid busy valuenow"
  .split(" ")
  .map((name) => `aria-${name}`);
const EVERYWHERE = new DOMRect(-1e6, -1e6, 2e6, 2e6);

const floatedAtStart = new WeakSet<Element>();
let cached = new Map<Element, Sight>();
let cachedAt = "";

function childrenOf(element: Element): Iterable<Element> {
  if (element.localName === "svg") return element.querySelectorAll("[role], [tabindex], a");
  const slotted = (element as HTMLSlotElement).assignedElements?.();
  const frameBody = (element as HTMLIFrameElement).contentDocument?.body;
  return slotted?.length
    ? slotted
    : frameBody
      ? [frameBody]
      : siblings((element.shadowRoot ?? element).firstElementChild);
}

/** A long page has thousands, so this does without the live collection and its iterator. */
function siblings(first: Element | null): Element[] {
  const found: Element[] = [];
  for (let element = first; element; element = element.nextElementSibling) found.push(element);
  return found;
}

function ownText(element: Element): string {
  let text = "";
  for (let node = element.firstChild; node; node = node.nextSibling) {
    if (node.nodeType === Node.TEXT_NODE) text += (node as Text).data;
  }
  // What an editable element holds is an input value.
  return text.trim() && !(element as HTMLElement).isContentEditable ? hash(flattened(text)) : "";
}

function around(one: DOMRect | undefined, other: DOMRect): DOMRect {
  if (!one) return other;
  const [left, top] = [Math.min(one.left, other.left), Math.min(one.top, other.top)];
  return new DOMRect(left, top, Math.max(one.right, other.right) - left, Math.max(one.bottom, other.bottom) - top);
}

function walk(element: Element, parent: Sight | undefined, clips: Clips, near: DOMRect, into: Map<Element, Sight>) {
  const box = boxOf(element);
  const isFar = hasArea(box) && (box.top >= near.bottom || !hasArea(overlap(box, near)));
  // Far rows of a long page are most of it, so they are not even asked for their style.
  if (isFar && parent && !element.hasAttribute("role") && (element as HTMLElement).offsetParent) {
    for (let outer: Sight | undefined = parent; outer && !outer.partial; outer = outer.parent) outer.partial = true;
    return;
  }
  const style = getComputedStyle(element);
  if (!element.checkVisibility() && style.display !== "contents") return;
  const { position } = style;
  const clip = position === "fixed" ? EVERYWHERE : position === "absolute" ? clips.absolute : clips.flow;
  const transparent = !!parent?.transparent || Number(style.opacity) < 0.05;
  const inactive = transparent && (style.pointerEvents === "none" || !!element.closest("[inert], [aria-hidden=true]"));
  const shows = hasArea(overlap(box, clip)) && style.visibility === "visible" && !inactive;
  const [role, text] = [roleOf(element), ownText(element)];
  const matters = shows && !!(role || text || PICTURES.has(element.localName) || isControl(element));
  const outOfFlow = position === "fixed" || position === "absolute";
  const content = matters ? box : undefined;
  const sight: Sight = {
    element,
    style,
    parent,
    role,
    box,
    shows,
    transparent,
    outOfFlow,
    text,
    matters,
    content,
    partial: false,
  };
  into.set(element, sight);

  // What a scroller holds can be scrolled to, and the body's overflow belongs to the window.
  const { overflow } = style;
  const cuts = overflow !== "visible" && parent && style.display !== "contents" && style.display !== "inline";
  const flow = !cuts
    ? clip
    : /auto|scroll/.test(overflow) && hasArea(overlap(box, clip))
      ? EVERYWHERE
      : overlap(box, clip);
  const inner = { flow, absolute: position === "static" ? clips.absolute : flow };
  for (const child of childrenOf(element)) walk(child, sight, inner, near, into);
  if (parent && sight.content) parent.content = around(parent.content, sight.content);
}

/** Everything that is rendered, in order. */
export function sights(): Map<Element, Sight> {
  catchUp();
  const moment = `${page.version} ${page.epoch}`;
  if (moment !== cachedAt || settings.mode === "wall") {
    const near = new DOMRect(-innerWidth, -innerHeight, 3 * innerWidth, 3 * innerHeight);
    cached = new Map();
    cachedAt = moment;
    if (document.body) walk(document.body, undefined, { flow: EVERYWHERE, absolute: EVERYWHERE }, near, cached);
  }
  return cached;
}

/** A sight, and those around it from the inside out. */
export function* lineOf(sight: Sight | undefined): Generator<Sight> {
  for (let outer = sight; outer; outer = outer.parent) yield outer;
}

export const isOnScreen = (box: DOMRect | undefined) => !!box && hasArea(overlap(box, windowBox()));

export function stateOf({ element, transparent }: Sight): string {
  const states: string[] = [];
  for (const name of element.hasAttributes() ? STATES : []) {
    const value = element.getAttribute(name);
    if (value !== null && (value !== "false" || name === "aria-expanded")) states.push(`${name}=${value.slice(0, 12)}`);
  }
  if (element.matches("input:checked")) states.push("checked");
  if (element.matches(":disabled")) states.push("disabled");
  if (transparent) states.push("transparent");
  return states.join(" ");
}

/** What floats before the first action, such as a header or the whole app, has not come up over anything. */
export function markFloating(): void {
  for (const { element, outOfFlow, shows, box } of sights().values()) {
    if (outOfFlow && shows && isOnScreen(box)) floatedAtStart.add(element);
  }
}

export const hasComeUp = ({ element, outOfFlow }: Sight) => outOfFlow && !floatedAtStart.has(element);
