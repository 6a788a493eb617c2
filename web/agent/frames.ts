// Real frames. They are the slow part of a step, so one is taken only when the page could tell the difference.
import {
  clearRealTimeout,
  listen,
  nextTask,
  type Realm,
  realTimeout,
  requestRealFrame,
  wrap,
  wrapProperty,
} from "./natives";
import { observedElements } from "./resources";
import { escaped, page, settings } from "./run";

declare global {
  interface Window {
    /** Present where the browser must be asked to look again at what is under the mouse. */
    __traceRepoint?: () => void;
  }
}

const ASK_AGAIN_MS = 25;
const MAX_REPOINTING_FRAMES = 20;

let mouse: [number, number] | undefined;
let hovered: Element | null = null;
let hoverMoved = false;
let observedLayout = "";
let pointedAt: EventTarget | null = null;
let repointing = false;

async function render(): Promise<void> {
  await new Promise<void>((resume) => {
    let retry = 0;
    requestRealFrame(() => {
      clearRealTimeout(retry);
      resume();
    });
    // The compositor hit-tests touches against what it last drew.
    (function ask() {
      if (!window.__traceFrame) return;
      window.__traceFrame(page.needsDrawing || settings.touch ? "draw" : "layout");
      retry = realTimeout(ask, ASK_AGAIN_MS);
    })();
  });
  await nextTask();
}

/** WebKit tells the page late or never that something else has come under a resting mouse, so the mouse is nudged. */
async function repoint(): Promise<void> {
  if (!window.__traceRepoint || !hovered || hovered === pointedAt || "contentWindow" in hovered) return;
  repointing = true;
  window.__traceRepoint();
  for (let frame = 0; frame < MAX_REPOINTING_FRAMES && pointedAt !== hovered; frame++) await render();
  repointing = false;
  pointedAt = hovered;
  page.worked = true;
}

export async function realFrame(): Promise<void> {
  page.needsFrame = false;
  await render();
  layoutChanged();
  if (hoverMoved) await repoint();
  // A frame that was already on its way when the layout changed has not moved the hover yet.
  page.needsFrame ||= hoverMoved && !!hovered && !hovered.matches(":hover");
  hoverMoved = false;
}

/** Whether an observer or the resting mouse would now be told something that the last frame did not tell it. */
export function layoutChanged(): boolean {
  const before = [hovered, observedLayout];
  hovered = mouse ? document.elementFromPoint(...mouse) : null;
  const sizes = observedElements("ResizeObserver").map((element) => {
    const { width, height } = getComputedStyle(element);
    return [width, height, (element as HTMLElement).offsetWidth, (element as HTMLElement).offsetHeight];
  });
  const boxes = observedElements("IntersectionObserver").map((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [x, y, width, height];
  });
  observedLayout = `${sizes} ${boxes}`;
  hoverMoved ||= hovered !== before[0];
  return hovered !== before[0] || observedLayout !== before[1];
}

export function drawUntil(done: Promise<unknown>): void {
  page.needsDrawing++;
  page.needsFrame = true;
  const stop = () => page.needsDrawing--;
  done.then(stop, stop);
}

export function watchForFrames(realm: Realm): void {
  const scrolls = (call: (...args: unknown[]) => unknown, _: unknown, args: (ScrollOptions | undefined)[]) => {
    page.needsFrame = true;
    // The browser is told to scroll at once, so the page gets the end of the movement without its course.
    if (args[0]?.behavior === "smooth") escaped("smooth-scroll");
    return call(...args);
  };
  for (const name of ["scroll", "scrollTo", "scrollBy", "scrollIntoView"]) {
    wrap(realm, name, scrolls);
    wrap(realm.Element.prototype, name, scrolls);
  }
  for (const name of ["scrollTop", "scrollLeft"]) {
    wrapProperty(realm.Element.prototype, name, {
      set: (_, value, set) => {
        page.needsFrame = true;
        set(value);
      },
    });
  }
  for (const type of ["focusin", "scroll"]) {
    listen(realm, type, () => {
      page.worked = page.needsFrame = true;
    });
  }
  wrap(realm.HTMLImageElement.prototype, "decode", (call) => {
    const decoded = call();
    drawUntil(decoded);
    return decoded;
  });
  wrap(realm.Document.prototype, "startViewTransition", (call, _, args) => {
    const transition = call(...args);
    drawUntil(transition.finished);
    return transition;
  });
  if (realm !== window) return;
  listen<PointerEvent>(window, "pointermove", (event) => {
    if (!event.isTrusted || event.pointerType !== "mouse") return;
    mouse = [event.clientX, event.clientY];
    if (window.__traceRepoint) pointedAt = document.elementFromPoint(...mouse);
  });
  for (const type of ["pointermove", "mousemove"]) {
    listen(window, type, (event) => repointing && event.isTrusted && event.stopImmediatePropagation());
  }
}
