// Tells Python what a person does in the page, as actions. Python joins them up into a scenario.
import { boxOf, frameOffset } from "./elements";
import { controlAround, targetFor } from "./naming";
import { listen, type Realm, realNow, realOrigin } from "./natives";
import { onChange } from "./roots";

const DRAG_PX = 6;
const MOVE_EVERY_MS = 50;
/** Typed in place of a password, so that not even its length is kept. */
const PASSWORD_STAND_IN = "password";
const SECRET = "input[type=password], [autocomplete*=password], [autocomplete=one-time-code], [autocomplete^=cc-]";

const secretFields = new WeakSet<Element>();
let press: { time: number; x: number; y: number; target: object; fraction: object; dragged: boolean } | undefined;
let lastMove = 0;
let hovering: { control: Element | null; action: object | undefined; time: number; mattered: boolean } | undefined;
let lastKey = Number.NEGATIVE_INFINITY;

const clock = () => Math.round(realOrigin + realNow());

function tell(action: object, at = clock()): void {
  if (hovering) hovering.action = undefined;
  window.__traceCapture?.(JSON.stringify({ at, ...action }));
}

function place(event: MouseEvent): { space: string; x: number; y: number } {
  const offset = frameOffset(event.view?.document ?? document);
  return { space: "viewport-px", x: Math.round(event.clientX + offset.x), y: Math.round(event.clientY + offset.y) };
}

function down(event: PointerEvent, element: Element): void {
  if (event.button || element.closest("select")) return;
  const control = controlAround(element) ?? element;
  const [{ x, y }, box] = [place(event), boxOf(control)];
  const share = (offset: number, size: number) =>
    Math.min(1, Math.max(0, Math.round((offset / size) * 100) / 100 || 0));
  const isBackground =
    !controlAround(element) &&
    (box.width * box.height > (innerWidth * innerHeight) / 4 || control.matches("html, body"));
  const target = isBackground ? {} : targetFor(control);
  const fraction = {
    space: "target-fraction",
    target,
    x: share(x - box.x, box.width),
    y: share(y - box.y, box.height),
  };
  const isPlaced = isBackground || control.matches("[role=slider], [type=range], canvas");
  press = { time: clock(), x, y, target, fraction: isBackground ? place(event) : fraction, dragged: false };
  if (isPlaced) beginDrag();
}

function beginDrag(): void {
  if (!press || press.dragged) return;
  press.dragged = true;
  tell({ type: "pointerDown", point: press.fraction }, press.time);
}

function move(event: PointerEvent, element: Element): void {
  const point = place(event);
  if (press) {
    if (Math.hypot(point.x - press.x, point.y - press.y) > DRAG_PX) beginDrag();
    if (!press.dragged || clock() - lastMove < MOVE_EVERY_MS) return;
    lastMove = clock();
    tell({ type: "pointerMove", point });
    return;
  }
  // A mouse passes over much on its way. A hover is kept only if the page changes while it lasts.
  const control = controlAround(element);
  if (hovering && hovering.control === control) return;
  const leavesOneThatMattered = !!hovering?.mattered;
  const action = control
    ? { type: "hover", target: targetFor(control) }
    : leavesOneThatMattered
      ? { type: "hover", point }
      : undefined;
  hovering = { control, action, time: clock(), mattered: false };
}

function up(event: PointerEvent): void {
  if (!press) return;
  const { dragged, target, time, x, y } = press;
  press = undefined;
  const point = place(event);
  if (dragged && event.type === "pointerup" && (point.x !== x || point.y !== y)) tell({ type: "pointerMove", point });
  if (dragged) tell({ type: "pointerUp" });
  else if (event.type === "pointerup") tell({ type: "activate", target }, time);
}

function key(event: KeyboardEvent, element: Element): void {
  if (/^(Shift|Control|Alt|Meta|AltGraph|CapsLock|Dead|Process|Unidentified)$/.test(event.key)) return;
  lastKey = clock();
  const isField =
    element.matches("input:not([type=checkbox], [type=radio], [type=button], [type=submit]), textarea") ||
    (element as HTMLElement).isContentEditable;
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  // What is typed or pasted into a field arrives as input, and how a secret was edited is part of the secret.
  if (isField && [...event.key].length === 1 && (!isShortcut || event.key === "v")) return;
  if (secretFields.has(element) && !/^(Enter|Tab|Escape)$/.test(event.key)) return;
  if (element.localName === "select" && event.key !== "Tab") return;
  const held = { ControlOrMeta: isShortcut, Alt: event.altKey, Shift: event.shiftKey && event.key.length > 1 };
  const modifiers = Object.entries(held).flatMap(([name, isHeld]) => (isHeld ? name : []));
  tell({ type: "press", key: [...modifiers, event.key === " " ? "Space" : event.key].join("+") });
}

function input({ inputType, data, dataTransfer }: InputEvent, element: Element): void {
  const text = data ?? dataTransfer?.getData("text/plain");
  if (!text || !inputType.startsWith("insert") || inputType === "insertCompositionText") return;
  typed(element, text);
}

function typed(element: Element, text: string): void {
  const isSecret = secretFields.has(element);
  if (isSecret && (element as HTMLInputElement).value) return;
  tell({ type: "type", target: targetFor(element), text: isSecret ? PASSWORD_STAND_IN : text });
}

export function capture(realm: Realm): void {
  const onReal = <Kind extends Event>(type: string, listener: (event: Kind, element: Element) => void) =>
    listen<Kind>(realm, type, (event) => {
      const element = event.composedPath()[0] as Element;
      if (element.matches?.(SECRET)) secretFields.add(element);
      if (event.isTrusted) listener(event, element);
    });
  onReal("pointerdown", down);
  onReal("pointermove", move);
  onReal("pointerup", up);
  onReal("pointercancel", up);
  onReal("keydown", key);
  onReal("beforeinput", input);
  onReal<CompositionEvent>("compositionend", ({ data }, element) => data && typed(element, data));
  onReal<MouseEvent>("dblclick", (_, element) =>
    tell({ type: "doubleClick", target: targetFor(controlAround(element) ?? element) }),
  );
  onReal("change", (_, element) => {
    if (element.localName === "select")
      tell({ type: "select", target: targetFor(element), value: (element as HTMLSelectElement).value });
  });
  onReal("scrollend", (_, scrolled) => {
    // A key that scrolls will do so again.
    if (clock() - lastKey < 500 || press) return;
    const scroller = (scrolled as unknown as Document).scrollingElement ?? scrolled;
    tell({
      type: "scroll",
      target: scroller.localName === "html" ? { css: "html" } : targetFor(scroller),
      top: Math.round(scroller.scrollTop),
    });
  });
  if (realm !== window) return;
  const size = () => ({ width: innerWidth, height: innerHeight });
  listen(window, "resize", () => tell({ type: "resize", ...size() }));
  listen<NavigateEvent>(navigation, "navigate", ({ navigationType, userInitiated, destination }) => {
    const goesBack = navigationType === "traverse" && destination.index < (navigation.currentEntry?.index ?? 0);
    if (goesBack && userInitiated) tell({ type: "back" });
  });
  // A field that shows its password on request is still a password field.
  onChange(() => {
    for (const field of document.querySelectorAll(SECRET)) secretFields.add(field);
    if (!hovering?.action || press) return;
    hovering.mattered = true;
    tell(hovering.action, hovering.time);
  });
}
