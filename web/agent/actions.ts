// The page's part in an action. Keys and pointers are real input, which comes from outside.
import { getAriaDisabled } from "ivya/utils";
import { boxOf, describe, elementAt, focusedElement } from "./elements";
import { historyEntry } from "./history";
import type { Aim, AwaitTarget, Focus, Position, Reveal, Scroll, Select } from "./model.generated";
import { listen, realNow, sleep } from "./natives";
import { isWithin, roots } from "./roots";
import { page, Refusal, run } from "./run";
import { locate } from "./targets";

/** Where to try on a target whose middle is covered, as shares of its box. */
const SHARES = [0.5, 0.2, 0.8];
const HISTORY_PATIENCE_MS = 2000;

/** Chromium's picker for a colour or a date stays open when a script moves focus, and takes every key. */
export function hasOpenPicker(): boolean {
  return CSS.supports("selector(:open)") && roots().some((root) => root.querySelector("input:open:not([list])"));
}

export function focus({ target: { target, called } }: Focus): void {
  const located = locate(target, called);
  const element = ((located as HTMLLabelElement).control ?? located) as HTMLElement;
  const before = focusedElement();
  let arrived = false;
  listen(element, "focus", () => {
    arrived = true;
  });
  element.focus();
  // A page that takes focus away again is doing something, which is for the requirements to judge.
  if (!arrived && focusedElement() === before && !isWithin(before, element)) {
    throw new Refusal(`${called} cannot take focus`);
  }
}

/** A point of the element that a pointer would reach, and else what is in the way. */
export function reach(element: Element): Position | Element | null {
  let obstacle: Element | null = null;
  const lines = [...element.getClientRects()];
  if (!lines.length) lines.push(...[...element.children].map((child) => child.getBoundingClientRect()));
  for (const box of lines.map((line) => boxOf(element, line))) {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const [width, height] = [Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top];
    if (width <= 0 || height <= 0) continue;
    for (const down of SHARES) {
      for (const across of SHARES) {
        const point = { x: left + width * across, y: top + height * down };
        const hit = elementAt(point);
        if (isWithin(hit, element) || hit?.closest("label")?.control === element) return point;
        obstacle ??= hit;
      }
    }
  }
  return obstacle;
}

export const isPoint = (reached: Position | Element | null): reached is Position =>
  !!reached && !("nodeType" in reached);

/** Whether the target is there to be acted on. For a pointer, it must not be disabled or under a splash screen. */
export function isReady({ target: { target, called }, forPointer }: AwaitTarget): boolean {
  try {
    const element = locate(target, called);
    if (!forPointer) return true;
    const reached = reach(element);
    const cover = reached && !isPoint(reached) && !isWithin(element, reached) ? boxOf(reached) : undefined;
    return !getAriaDisabled(element) && !(cover && cover.width >= innerWidth && cover.height >= innerHeight);
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

export function reveal({ target: { target, called } }: Reveal): void {
  const element = locate(target, called);
  if (!isPoint(reach(element))) element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
}

export function aim({ target: { target, called }, fraction, purpose }: Aim): Position {
  const element = locate(target, called);
  const refuse = (obstacle: Element | null) =>
    new Refusal(`${called} is ${obstacle ? `covered by ${describe(obstacle)}` : "outside the window"}`);
  if (purpose === "click" && getAriaDisabled(element)) throw new Refusal(`${called} is disabled`);
  if (!fraction) {
    const reached = reach(element);
    if (isPoint(reached)) return reached;
    throw refuse(reached);
  }
  const box = boxOf(element);
  const point = { x: box.x + box.width * fraction.x, y: box.y + box.height * fraction.y };
  // Another part of the same widget may lie at that very point, as a thumb lies on its track.
  const reached = purpose === "point" ? point : reach(element);
  if (!isPoint(reached)) throw refuse(reached);
  return point;
}

export function scroll({ target: { target, called }, top }: Scroll): void {
  const element = locate(target, called);
  const { body, scrollingElement } = element.ownerDocument;
  const scroller = element === body && body.scrollHeight <= body.clientHeight ? scrollingElement : element;
  scroller?.scrollTo({ top, behavior: "instant" });
}

export function select({ target: { target, called }, value }: Select): void {
  const element = locate(target, called) as HTMLSelectElement;
  if (element.localName !== "select") throw new Refusal(`${called} is ${describe(element)}, not a <select>`);
  if (getAriaDisabled(element)) throw new Refusal(`${called} is disabled`);
  const options = [...element.options].filter((option) => !option.matches(":disabled"));
  const chosen = options.find((option) => option.value === value) ?? options.find((option) => option.label === value);
  if (!chosen) throw new Refusal(`${called} has no option "${value}" to choose`);
  element.focus();
  element.selectedIndex = chosen.index;
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

export async function back(): Promise<void> {
  const entry = historyEntry();
  if (entry <= run.firstHistoryEntry) throw new Refusal("there is no earlier page to go back to");
  history.back();
  const deadline = realNow() + HISTORY_PATIENCE_MS;
  while (historyEntry() === entry && !page.leaving && realNow() < deadline) await sleep(1);
}
