// Which control each action landed on, and where those controls and the pointer are now.
import { boxOf, focusedElement, frameOffset, isHidden, isRendered, nameOf, plainBox, whileStill } from "./elements";
import { isInput } from "./imitation";
import { layerAround } from "./layers";
import type { Box, Landing, Position, Target, Whereabouts } from "./model.generated";
import { controlAround, flattened, isFocusable, named, roleOf } from "./naming";
import { listen, type Realm } from "./natives";
import { isOnScreen } from "./outline";
import { run } from "./run";
import { matches } from "./targets";

const MAX_PARTS = 8;
const MAX_REMEMBERED = 12;

const remembered = new Map<string, { element: Element; again: Target | undefined }>();
let pressLanding: Landing | null = null;
let landedFirmly = false;
let held: Element[] = [];

/** The latest action to have changed a field's value, which no survey may look at. */
export const edits = { action: -1 };
export const pointer = { position: null as Position | null, pressed: false };

/** The control is named at once, since the action may rename or remove it. */
function landOn(element: Element | null, firmly: boolean): void {
  if (landedFirmly || run.action < 0) return;
  landedFirmly = firmly;
  const control = controlAround(element) ?? (firmly && element?.matches("body *, :host *") ? element : null);
  if (!control) {
    run.landings[run.action] = null;
    return;
  }
  const landing = {
    ...named(control),
    action: run.action,
    focusable: isFocusable(control),
    layer: layerAround(control),
  };
  run.landings[run.action] = landing;
  const role = roleOf(control);
  remembered.delete(landing.key);
  remembered.set(landing.key, { element: control, again: role ? { role, name: nameOf(control) } : undefined });
  if (remembered.size > MAX_REMEMBERED) remembered.delete(remembered.keys().next().value as string);
}

/** A track's thumb is what follows a drag of the track. */
function withMovingParts(element: Element): Element[] {
  const isThumb = (part: Element) => {
    const { position, pointerEvents } = getComputedStyle(part);
    return position === "absolute" && pointerEvents !== "none" && !flattened(part.textContent);
  };
  const inner = element.matches("html, body") ? [] : [...element.children].slice(0, MAX_PARTS).filter(isThumb);
  const sliders = [
    ...(element.parentElement?.querySelectorAll(":scope > * > [role=slider], :scope > [role=slider]") ?? []),
  ];
  return [element, ...inner, ...sliders].slice(0, MAX_PARTS);
}

export function watchLandings(realm: Realm): void {
  const onReal = <Kind extends Event>(type: string, listener: (event: Kind, element: Element) => void) =>
    listen<Kind>(
      realm,
      type,
      (event) => isInput(event) && whileStill(() => listener(event, event.composedPath()[0] as Element)),
    );
  const follow = ({ clientX, clientY }: PointerEvent) => {
    const { x, y } = frameOffset(realm.document);
    pointer.position = { x: clientX + x, y: clientY + y };
  };
  onReal<PointerEvent>("pointermove", (event, element) => {
    follow(event);
    if (!pointer.pressed) landOn(element, false);
  });
  onReal<PointerEvent>("pointerdown", (event, element) => {
    follow(event);
    landOn(element, true);
    pointer.pressed = true;
    pressLanding = run.landings[run.action] ?? null;
    held = withMovingParts(element);
  });
  for (const type of ["pointerup", "pointercancel", "dragend"]) {
    onReal(type, () => {
      pointer.pressed = false;
    });
  }
  listen(realm, "input", () => {
    edits.action = run.action;
  });
  onReal("keydown", () => landOn(focusedElement(), true));
  onReal("focusin", (_, element) => landOn(element, false));
}

/** Whatever is done in the middle of a drag is done to the thing that is being dragged. */
export function beginLanding(): void {
  landedFirmly = pointer.pressed;
  run.landings[run.action] = pointer.pressed && pressLanding ? { ...pressLanding, action: run.action } : null;
}

export function endLanding(): Landing | null {
  landedFirmly = true;
  return run.landings[run.action] ?? null;
}

export const usedControls = () => [...remembered.values()].map(({ element }) => element);

export function heldBoxes(): (Box | null)[] {
  return held.map((element) => (isRendered(element) ? plainBox(boxOf(element)) : null));
}

/** A control that was rebuilt is still the same control to a user. */
export function whereabouts(): Whereabouts[] {
  return [...remembered].flatMap(([key, { element, again }]) => {
    const copies = element.isConnected ? [element] : again ? matches(again) : [];
    const [control] = copies;
    if (!control || copies.length > 1 || !isRendered(control)) return [];
    const box = boxOf(control);
    const reachable = !isHidden(control) && !control.matches(":disabled");
    const expanded = control.ariaExpanded ? control.ariaExpanded === "true" : null;
    return { key, box: plainBox(box), reachable, onScreen: isOnScreen(box), expanded };
  });
}
