// Input that a browser cannot be made to give, imitated when the engine asks. Firefox cannot cancel a touch, or count
// clicks that come one at a time. WebKit makes no pointer events of a touch, so there the mouse plays the finger.
import { listen, nextTask, type Realm, wrapProperty } from "./natives";
import { settings } from "./run";

interface Imitation {
  /** The mouse's events are a finger's. */
  finger?: boolean;
  /** The lifting that comes next is a cancel. */
  cancel?: boolean;
  /** The click that comes next is the second of two. */
  second?: boolean;
}

const TOUCH_OF = { pointerdown: "touchstart", pointermove: "touchmove", pointerup: "touchend" };
const MOUSE_EVENTS = ["mousedown", "mousemove", "mouseup", "mouseover", "mouseout", "mouseenter", "mouseleave"];

let imitated: Imitation = {};
let doubleClicked: (() => void) | undefined;
let touched: Element | undefined;
const madeHere = new WeakSet<Event>();
const fingerEvents = new WeakSet<Event>();

export function imitate(imitation: Imitation): string {
  doubleClicked?.();
  doubleClicked = undefined;
  imitated = imitation;
  return "";
}

/** Whether an event stands for what the user did, and was not made by the page. */
export const isInput = (event: Event) => event.isTrusted || madeHere.has(event);

function swallow(event: Event): void {
  event.stopImmediatePropagation();
  event.preventDefault();
}

/** Not every browser can construct a `Touch`. */
function dispatchTouch(realm: Realm, type: string, { clientX, clientY, pageX, pageY, screenX, screenY }: PointerEvent) {
  const changedTouches = [{ identifier: 0, target: touched, clientX, clientY, pageX, pageY, screenX, screenY }];
  const touches = type === "touchstart" || type === "touchmove" ? changedTouches : [];
  const event = new realm.UIEvent(type, { bubbles: true, composed: true, cancelable: type !== "touchcancel" });
  touched?.dispatchEvent(Object.assign(event, { changedTouches, touches, targetTouches: touches }));
}

function imitateTouches(realm: Realm): void {
  const onReal = (type: string, listener: (event: PointerEvent) => void) =>
    listen<PointerEvent>(realm, type, (event) => event.isTrusted && listener(event), false);

  wrapProperty<Navigator, number>(realm.Navigator.prototype, "maxTouchPoints", { get: (_, get) => get() || 1 });
  wrapProperty<PointerEvent, string>(realm.PointerEvent.prototype, "pointerType", {
    get: (event, get) => (fingerEvents.has(event) || (imitated.finger && get() === "mouse") ? "touch" : get()),
  });

  onReal("pointerdown", (event) => {
    touched = event.composedPath()[0] as Element;
    if (imitated.finger) touched.setPointerCapture(event.pointerId);
  });
  onReal("pointerup", (event) => {
    if (!imitated.cancel) return;
    event.stopImmediatePropagation();
    const { pointerId, pointerType, isPrimary } = event;
    const details = { pointerId, pointerType, isPrimary, bubbles: true, composed: true };
    const cancel = new realm.PointerEvent("pointercancel", details);
    madeHere.add(cancel);
    event.composedPath()[0]?.dispatchEvent(cancel);
    dispatchTouch(realm, "touchcancel", event);
  });
  for (const type of ["touchend", "click"]) onReal(type, (event) => imitated.cancel && swallow(event));

  for (const [pointerType, touchType] of Object.entries(TOUCH_OF)) {
    onReal(pointerType, (event) => {
      if (!imitated.finger) return;
      fingerEvents.add(event);
      // A finger does not hover.
      if (pointerType === "pointermove" && !event.buttons) event.stopImmediatePropagation();
      // After the page's own listeners for the pointer event, as a real one comes.
      else nextTask().then(() => dispatchTouch(realm, touchType, event));
    });
  }
  for (const type of MOUSE_EVENTS) onReal(type, (event) => imitated.finger && event.stopImmediatePropagation());
  for (const type of ["dragstart", "selectstart"]) onReal(type, (event) => imitated.finger && swallow(event));
}

function imitateSecondClicks(realm: Realm): void {
  wrapProperty<UIEvent, number>(realm.UIEvent.prototype, "detail", {
    get: (event, get) => (imitated.second && event.isTrusted && get() === 1 ? 2 : get()),
  });
  listen<MouseEvent>(realm, "click", (event) => {
    if (!imitated.second || !event.isTrusted) return;
    // A label passes its click on to its control, which is no further click.
    const [target] = event.composedPath();
    const double = new realm.MouseEvent("dblclick", event);
    doubleClicked ??= () => target?.dispatchEvent(double);
  });
}

export function prepareImitation(realm: Realm): void {
  imitateSecondClicks(realm);
  if (settings.touch) imitateTouches(realm);
}
