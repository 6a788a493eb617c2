// How far scrolling can bring an element toward the window.
import { lineOf, type Sight } from "./outline";
import { countResources } from "./resources";

interface Room {
  left: number;
  right: number;
  up: number;
  down: number;
}

/** How far a scroller can go back and forward. One that starts at its far end has offsets below zero. */
function roomOnAxis(offset: number, range: number, isReversed: boolean): [number, number] {
  const back = isReversed || offset < 0 ? range + offset : offset;
  return [back, range - back];
}

function roomOf(scroller: Element, style: CSSStyleDeclaration, scrolls: (overflow: string) => boolean): Room {
  const across = scrolls(style.overflowX) ? scroller.scrollWidth - scroller.clientWidth : 0;
  const along = scrolls(style.overflowY) ? scroller.scrollHeight - scroller.clientHeight : 0;
  const { direction } = getComputedStyle(scroller.localName === "html" ? scroller.ownerDocument.body : scroller);
  const [left, right] = roomOnAxis(across && scroller.scrollLeft, across, direction === "rtl");
  const [up, down] = roomOnAxis(along && scroller.scrollTop, along, style.flexDirection === "column-reverse");
  return { left, right, up, down };
}

/** The window takes its overflow from the root, or else from the body. */
function roomOfWindow(body: Sight): Room {
  const { documentElement, scrollingElement } = body.element.ownerDocument;
  const root = getComputedStyle(documentElement);
  const style = root.overflow === "visible" ? body.style : root;
  return roomOf(scrollingElement ?? documentElement, style, (overflow) => !/hidden|clip/.test(overflow));
}

/** A fixed popup moves with the page if a script or CSS keeps it by its control. */
function followsScrolling({ style }: Sight): boolean {
  const isAnchored = style.getPropertyValue("position-anchor").startsWith("--");
  return isAnchored || Object.keys(countResources()).some((resource) => resource.endsWith(":scroll"));
}

/** The window, widened by the room that each scroller around the element has left. */
export function scrollableArea(sight: Sight): DOMRect {
  const rooms: Room[] = [];
  for (const outer of lineOf(sight)) {
    const { element, style } = outer;
    if (element.localName === "body") rooms.push(roomOfWindow(outer));
    if (outer !== sight) rooms.push(roomOf(element, style, (overflow) => /auto|scroll/.test(overflow)));
    if (style.position === "fixed" && !followsScrolling(outer)) break;
  }
  const total = (side: keyof Room) => rooms.reduce((sum, room) => sum + room[side], 0);
  const [left, up] = [total("left"), total("up")];
  return new DOMRect(-left, -up, left + innerWidth + total("right"), up + innerHeight + total("down"));
}
