// Finds what can be acted on, with no knowledge of the app.
import { getAriaDisabled } from "ivya/utils";
import { isPoint, reach } from "./actions";
import { avoidedBy, isAvoided } from "./avoid";
import { elementAt, focusedElement, isHidden, nameOf, nodeNumber, plainBox } from "./elements";
import { layerAround, layerSights } from "./layers";
import type { Avoided, Control, Look, Position, Target } from "./model.generated";
import { CONTROL_ROLES, called, controlAround, isFocusable, roleOf, targetFor } from "./naming";
import { isOnScreen, markFloating, type Sight, sights, stateOf } from "./outline";
import { hash } from "./privacy";
import { typesHeardBy } from "./resources";
import { parentOf } from "./roots";
import { Refusal, run } from "./run";

type Use = Control["uses"][number];

const MAX_CONTROLS = 80;
const TYPED =
  "textarea, [contenteditable], input:not([type]), input:is([type=text], [type=search], [type=email], [type=password], [type=url], [type=tel], [type=number])";
const DRAG_CURSOR = /grab|move|resize/;
const BLANK_PLACES = [
  [0.9, 0.9],
  [0.5, 0.95],
  [0.05, 0.9],
  [0.95, 0.5],
  [0.95, 0.05],
  [0.5, 0.02],
] as const;

const listed = new Map<number, Element>();

/** React listens at the root, and keeps each element's handlers in a property of that element. */
function handlersOf(element: Element): string {
  const property = Object.keys(element).find((key) => key.startsWith("__reactProps"));
  const props = property ? Object.entries(Reflect.get(element, property)) : [];
  const inline = ["click", "pointerdown", "mousedown", "mouseenter", "mouseover"].filter((type) =>
    Reflect.get(element, `on${type}`),
  );
  const heard = [...typesHeardBy(element)];
  const handled = props.flatMap(([name, value]) => (name.startsWith("on") && value ? name.toLowerCase() : []));
  // What listens for everything is a framework's root.
  return heard.length > 20 ? "" : [...heard, ...inline, ...handled].join();
}

function usesOf({ element, style, role, parent, box }: Sight): Use[] {
  if (!parent) return [];
  if (element.localName === "select") return ["choose"];
  if (element.matches(TYPED)) return ["type", "click"];
  const handlers = handlersOf(element);
  const cursor = style.cursor === parent.style.cursor ? "" : style.cursor;
  const isControl = CONTROL_ROLES.has(role ?? "") || isFocusable(element);
  const isInControl = !isControl && !!controlAround(parentOf(element))?.matches("button, a, [role=button]");
  const holdsTouch = style.touchAction !== parent.style.touchAction && /none|pan/.test(style.touchAction);
  const slides = role === "slider" || (role === "separator" && isControl) || element.matches("[draggable=true]");
  const isLarge = box.width * box.height > (innerWidth * innerHeight) / 2;
  const uses: Record<Use, unknown> = {
    click: (isControl && !slides) || cursor === "pointer" || (/click/.test(handlers) && !isLarge),
    hover: /(mouse|pointer)(enter|over)/.test(handlers) || element.matches("[title], [aria-describedby]"),
    drag:
      slides ||
      DRAG_CURSOR.test(cursor) ||
      holdsTouch ||
      (!isControl && /(pointer|mouse)down|touchstart/.test(handlers)),
    scroll: /auto|scroll/.test(style.overflowY) && element.scrollHeight > element.clientHeight + 1,
    type: false,
    choose: false,
  };
  return isInControl ? [] : (Object.keys(uses) as Use[]).filter((use) => uses[use]);
}

function blankPlace(controls: Set<Element>): Position {
  for (const [across, down] of BLANK_PLACES) {
    const place = { x: Math.round(innerWidth * across), y: Math.round(innerHeight * down) };
    const hit = elementAt(place);
    if (!controlAround(hit) && !controls.has(hit as Element) && layerAround(hit) === null) return place;
  }
  return { x: innerWidth - 2, y: innerHeight - 2 };
}

export function lookAround(): Look {
  if (run.action < 0) markFloating();
  const layers = layerSights();
  const candidates = [...sights().values()].flatMap((sight) => {
    const uses = sight.shows && sight.style.pointerEvents !== "none" ? usesOf(sight) : [];
    return uses.length ? { sight, uses, inLayer: layerAround(sight.element, layers) !== null } : [];
  });
  // On a crowded page: layers, then what is on screen, from a place that shifts with each action.
  const shift = (run.action + 1) * MAX_CONTROLS;
  const rank = ({ inLayer, sight }: (typeof candidates)[number], place: number) =>
    (inLayer ? 0 : isOnScreen(sight.box) ? 1 : 2) + ((place + shift) % candidates.length) / candidates.length;
  const ranked = candidates.map((candidate, place) => ({ ...candidate, rank: rank(candidate, place) }));
  const isShut = layers.some(({ element }) => element.matches("[aria-modal=true], :modal"));

  const controls: Control[] = [];
  const avoided: Avoided[] = [];
  const states: string[] = [];
  listed.clear();
  for (const { sight, uses, inLayer } of ranked.sort((one, other) => one.rank - other.rank)) {
    const { element, box } = sight;
    if (controls.length === MAX_CONTROLS) break;
    if (isHidden(element) || getAriaDisabled(element)) continue;
    if (isAvoided(element)) {
      const pattern = avoidedBy(element);
      if (pattern) avoided.push({ called: called(element), pattern });
      continue;
    }
    if (isOnScreen(box) ? !isPoint(reach(element)) : isShut && !inLayer) continue;
    const words = called(element);
    const options = [...((element as HTMLSelectElement).options ?? [])].filter((option) => !option.disabled);
    const node = nodeNumber(element);
    // Counters in names would make every state look new.
    const key = words.replace(/\d+/g, "#");
    listed.set(node, element);
    states.push(key + stateOf(sight).replace(/\d+/g, ""));
    controls.push({
      key,
      called: words,
      node,
      role: sight.role,
      name: words.endsWith('"') ? nameOf(element) : "",
      focusable: isFocusable(element),
      uses,
      box: plainBox(box),
      inLayer,
      options: options.slice(0, 9).map(({ value }) => value),
    });
  }
  const focused = focusedElement();
  return {
    controls: controls.sort((one, other) => one.node - other.node),
    layers: layers.length,
    state: hash(`${[...new Set(states)].sort()} ${layers.map(({ role }) => role)}`),
    focusRole: focused && (roleOf(focused) ?? focused.localName),
    blank: blankPlace(new Set(listed.values())),
    avoided,
  };
}

export function identify(node: number): Target {
  const element = listed.get(node);
  if (!element) throw new Refusal("the control has gone");
  return targetFor(element);
}
