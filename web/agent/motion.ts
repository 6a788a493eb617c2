// What is in flight: work that an action set going, and that the page will soon be done with.
// Clocks, spinners, polling and distant expiries are not, or the page would never be settled.
import { ageOf, isLooping } from "./ambient";
import { endOf, originOf, runningAnimations } from "./animations";
import { parentOf } from "./roots";
import { emit, now, page, run, settings } from "./run";
import { pendingTimers, type Timer } from "./timers";

/** A page is not waited for longer than this. */
export const MAX_FLIGHT_MS = 3000;
/** A timeout that is further off than this is a deadline or an expiry. */
const IMMINENT_MS = 1500;
/** A frame loop or a quick interval is in flight while it is new, or has changed the page this recently. */
const FRAME_LOOP_MS = 100;
const SHORT_CHAIN = 3;
/** How long a scripted movement is guessed to go on. */
const SCRIPTED_MS = 200;

const COSMETIC =
  /color|shadow|outline|background|fill|stroke|filter|decoration|radius|^(offset|computedOffset|easing|composite)$/i;
const BUTTON = "button, a, input, label, summary, [role=button], [role=switch], [role=checkbox], [role=radio]";

const scripted = { since: 0, last: Number.NEGATIVE_INFINITY, ambient: true };
const substantial = new WeakMap<Animation, boolean>();

const isLoop = ({ kind, delay, nesting }: Timer) =>
  kind === "frame" || (delay <= 50 && (kind === "interval" || nesting > 2));

/** Called when a timer has changed the DOM. */
export function noteScriptedChange(timer: Timer): void {
  if (isLoop(timer)) {
    if (run.time - scripted.last > FRAME_LOOP_MS) Object.assign(scripted, { since: run.time, ambient: run.action < 0 });
    scripted.last = run.time;
  } else if (settings.surveying && page.late && timer.cause >= 0 && timer.delay <= IMMINENT_MS) {
    emit("action", "overtaken", { index: timer.action + 1 });
  }
}

function isScriptedMotion(): boolean {
  const { since, last, ambient } = scripted;
  const going = run.time - last <= FRAME_LOOP_MS && pendingTimers().some(isLoop);
  return going && !ambient && run.time - since < MAX_FLIGHT_MS;
}

function remainingMs(animation: Animation): number {
  const time = Number(animation.currentTime);
  return (animation.playbackRate > 0 ? endOf(animation) - time : time) / Math.abs(animation.playbackRate);
}

function briefAnimations(): Animation[] {
  return runningAnimations().filter((each) => remainingMs(each) <= MAX_FLIGHT_MS && !isLooping(each));
}

function animationsInFlight(): Animation[] {
  return briefAnimations().filter((animation) => originOf(animation).cause >= 0);
}

/** A change of colour, or a ripple within a button, is feedback on a press and not a change of state. */
function isSubstantial(animation: Animation): boolean {
  if (!substantial.has(animation)) {
    const effect = animation.effect as KeyframeEffect;
    let inButton = false;
    for (let node = effect.target; node && !inButton; node = parentOf(node)) inButton = node.matches(BUTTON);
    const properties = effect.getKeyframes().flatMap(Object.keys);
    substantial.set(animation, !inButton && properties.some((property) => !COSMETIC.test(property)));
  }
  return substantial.get(animation) as boolean;
}

/** How much longer the page is expected to be busy. 0 means settled. */
export function inFlightMs(): number {
  const timers = pendingTimers().map((timer) => {
    const age = ageOf(timer.cause);
    // The first few links of a chain may come late, as a toast's exit does. A chain that goes on is a background loop.
    const isEarlyLink = timer.cause >= 0 && timer.depth <= SHORT_CHAIN;
    if (isLoop(timer) || timer.kind === "idle") return age < FRAME_LOOP_MS || isEarlyLink ? SCRIPTED_MS : 0;
    const imminent = timer.kind === "timeout" && timer.delay <= IMMINENT_MS && (age < MAX_FLIGHT_MS || isEarlyLink);
    return imminent ? Math.max(1, timer.due - now()) : 0;
  });
  const animations = animationsInFlight().map((animation) => Math.max(1, remainingMs(animation)));
  return [...timers, ...animations].reduce((one, other) => Math.max(one, other), isScriptedMotion() ? SCRIPTED_MS : 0);
}

/** What the page does by itself, as a carousel does, is not in flight, but is no moment to judge it either. */
export function isSettled(): boolean {
  return !inFlightMs() && !briefAnimations().some(isSubstantial);
}

/** Whether something is visibly on its way from one state to another. */
export function isMoving(): boolean {
  return isScriptedMotion() || animationsInFlight().some(isSubstantial);
}

export function actionStartedMotion(): boolean {
  return animationsInFlight().some(
    (animation) => originOf(animation).action === run.action && isSubstantial(animation),
  );
}
