// Facts about one element, across shadow roots and same-origin frames.
import { beginAriaCaches, endAriaCaches, getAriaRole, getElementAccessibleName } from "ivya/utils";
import { ensure } from "./maps";
import type { Box, Position } from "./model.generated";
import { isOnPage, parentOf } from "./roots";
import { run } from "./run";

const numbers = new WeakMap<Element, number>();

/** What is known about elements while the page stands still, by the function that worked it out. */
let facts: Map<unknown, Map<Element, unknown>> | undefined;

/** Within `read`, which must not change the page, each fact about an element is worked out once. */
export function whileStill<Result>(read: () => Result): Result {
  if (facts) return read();
  facts = new Map();
  beginAriaCaches();
  try {
    return read();
  } finally {
    facts = undefined;
    endAriaCaches();
  }
}

function fact<Value>(workOut: (element: Element) => Value): (element: Element) => Value {
  return (element) => {
    if (!facts) return workOut(element);
    const known = ensure(facts, workOut, () => new Map());
    return ensure(known, element, () => workOut(element)) as Value;
  };
}

export const ariaRoleOf = fact(getAriaRole);

/** A number that stays with a DOM node, so that a rebuilt element can be told from the one it replaced. */
export function nodeNumber(element: Element): number {
  if (!numbers.has(element)) numbers.set(element, ++run.nodes);
  return numbers.get(element) as number;
}

export function isRendered(element: Element): boolean {
  if (!isOnPage(element)) return false;
  const frame = element.ownerDocument.defaultView?.frameElement;
  if (element.checkVisibility({ visibilityProperty: true })) return !frame || isRendered(frame);
  const parent = parentOf(element);
  return !!parent && getComputedStyle(element).display === "contents" && isRendered(parent);
}

const isShutAway: (element: Element) => boolean = fact((element) => {
  const parent = parentOf(element);
  return element.matches('[inert], [hidden], [aria-hidden="true"]') || (!!parent && isShutAway(parent));
});

/** Out of reach for a user or for assistive technology. Opacity does not count. */
export const isHidden = fact((element) => isShutAway(element) || !isRendered(element));

/** Where the viewport of `owner` lies in the page's viewport. */
export function frameOffset(owner: Document): Position {
  const frame = owner.defaultView?.frameElement;
  if (!frame) return { x: 0, y: 0 };
  const { x, y } = boxOf(frame);
  const { paddingLeft, paddingTop } = getComputedStyle(frame);
  return {
    x: x + frame.clientLeft + Number.parseFloat(paddingLeft),
    y: y + frame.clientTop + Number.parseFloat(paddingTop),
  };
}

export function boxOf(element: Element, box = element.getBoundingClientRect()): DOMRect {
  if (element.ownerDocument === document) return box;
  const { x, y } = frameOffset(element.ownerDocument);
  return x || y ? new DOMRect(box.x + x, box.y + y, box.width, box.height) : box;
}

/** Follows `pick` down through shadow roots and frames, to the innermost element that it gives. */
function innermost(pick: (root: Document | ShadowRoot) => Element | null): Element | null {
  let element = pick(document);
  while (element) {
    const root = element.shadowRoot ?? (element as HTMLIFrameElement).contentDocument;
    const inner = root && pick(root);
    if (!inner || inner === element) break;
    element = inner;
  }
  return element;
}

export function elementAt({ x, y }: Position): Element | null {
  return innermost((root) => {
    const offset = frameOffset(root.ownerDocument ?? (root as Document));
    return root.elementFromPoint(x - offset.x, y - offset.y);
  });
}

/** Null while focus is on the body. */
export function focusedElement(): Element | null {
  return innermost(({ activeElement }) => (activeElement?.localName === "body" ? null : activeElement));
}

export const nameOf = fact((element) =>
  whileStill(() => getElementAccessibleName(element, isHidden(element)).replace(/\s+/g, " ").trim()),
);

export const hasArea = (box: { width: number; height: number }) => box.width > 1 && box.height > 1;

export function plainBox({ x, y, width, height }: DOMRect): Box {
  const rounded = (pixels: number) => Math.round(pixels * 100) / 100;
  return { x: rounded(x), y: rounded(y), w: rounded(width), h: rounded(height) };
}

export function overlap(one: DOMRect, other: DOMRect): DOMRect {
  const [left, top] = [Math.max(one.left, other.left), Math.max(one.top, other.top)];
  const [right, bottom] = [Math.min(one.right, other.right), Math.min(one.bottom, other.bottom)];
  return new DOMRect(left, top, Math.max(0, right - left), Math.max(0, bottom - top));
}

export const windowBox = () => new DOMRect(0, 0, innerWidth, innerHeight);

/** A few words that let a person find the element. */
export function describe(element: Element): string {
  const role = ariaRoleOf(element);
  const name = role && nameOf(element);
  if (name) return `${role} "${name.length > 60 ? `${name.slice(0, 60)}…` : name}"`;
  const detail = element.id ? `#${element.id}` : element.classList[0] ? `.${element.classList[0]}` : "";
  return `<${element.localName}${detail}>`;
}
