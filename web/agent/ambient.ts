// What a page does by itself and never stops doing, as a carousel, a clock or a spinner that restarts does.
// Waiting for it would be waiting for ever, so the checks judge the rest of the page.
import { originOf, runningAnimations } from "./animations";
import { ensure } from "./maps";
import { RealMutationObserver } from "./natives";
import { parentOf, roots } from "./roots";
import { now, run } from "./run";

/** An entrance of several steps is over by then, so only later starts speak for a loop. */
const ENTRANCE_MS = 1500;
/** A toast may leave and its neighbours close the gap, which is two late starts and no loop. */
const STARTS_OF_A_LOOP = 3;
/** As long as a page is ever waited for. */
const YOUNGEST_LOOP_MS = 3000;

/** By the action that they go back to, the times at which animations started long after it. */
const lateStarts = new Map<number, Set<number>>();
const lastSeen = new WeakMap<Animation, { time: number; rate: number }>();
const changeTimes = new Map<Element, Set<number>>();
const { observe, disconnect } = RealMutationObserver.prototype;
const observer = new RealMutationObserver(noteChanges);

/** What the loading of the page set going counts as old from the start. */
/** How long ago the action with this index began. What the page began by itself is infinitely old. */
export const ageOf = (cause: number) => now() - (run.began[cause] ?? Number.NEGATIVE_INFINITY);

/** Notes the animations that have started, started again or turned round. Call it after every step of time. */
export function noteAnimationStarts(): void {
  for (const animation of runningAnimations()) {
    const [time, rate, before] = [Number(animation.currentTime), animation.playbackRate, lastSeen.get(animation)];
    lastSeen.set(animation, { time, rate });
    const goesOn = before && before.rate * rate > 0 && (time - before.time) * rate >= 0;
    const { cause } = originOf(animation);
    if (!goesOn && ageOf(cause) > ENTRANCE_MS) ensure(lateStarts, cause, () => new Set()).add(now());
  }
}

/** Whether an animation is one of a series that keeps starting anew, with no action to start it. */
export function isLooping(animation: Animation): boolean {
  const { cause } = originOf(animation);
  return ageOf(cause) > YOUNGEST_LOOP_MS && (lateStarts.get(cause)?.size ?? 0) >= STARTS_OF_A_LOOP;
}

export function animatedElements(): Set<Element> {
  return new Set(runningAnimations().flatMap(({ effect }) => (effect as KeyframeEffect | null)?.target ?? []));
}

function noteChanges(records: MutationRecord[]): void {
  for (const { type, target } of records) {
    const element = target.nodeType === Node.ELEMENT_NODE ? (target as Element) : target.parentElement;
    // A carousel marks each of its slides in turn, so it is their parent that keeps changing.
    const changed = [element, type === "attributes" && element ? parentOf(element) : null];
    for (const each of changed) if (each) ensure(changeTimes, each, () => new Set()).add(now());
  }
}

/** Starts to watch a page that is being left alone. */
export function watchIdlePage(): void {
  const everything = { subtree: true, childList: true, attributes: true, characterData: true };
  for (const root of roots()) observe.call(observer, root, everything);
}

/** Ends the watch, and gives the elements that changed more than once during it, or are still animated. */
export function selfChangingElements(): Element[] {
  disconnect.call(observer);
  const changed = [...changeTimes].flatMap(([element, times]) => (times.size > 1 ? element : []));
  return [...changed, ...animatedElements()];
}
