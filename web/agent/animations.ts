// CSS transitions, CSS animations and Web Animations on the held clock.
//
// An animation is held by setting its real playback rate to 0, and is then moved by hand. Unlike `pause()`,
// that leaves `playState` and `animation-play-state` to the page. The page is shown the rate that it set.

import { drawUntil } from "./frames";
import { listen, type Realm, requestRealFrame, wrap, wrapProperty } from "./natives";
import { beginLateJob } from "./pendingWork";
import { onChange, onRoot, roots } from "./roots";
import { escaped, page, run, settings } from "./run";
import { frameTime } from "./time";

interface Hold {
  rate: number;
  movedAt: number;
  /** Changes when the browser owes the page a start or an iteration event. */
  phase: string;
  action: number;
  cause: number;
}

const { finish } = Animation.prototype;
const realRate = accessor("playbackRate");
const realTime = accessor("currentTime");
const documentAnimations = Document.prototype.getAnimations;
const shadowAnimations = ShadowRoot.prototype.getAnimations;

const holds = new Map<Animation, Hold>();
const seen = new WeakSet<Animation>();
const awaited = new WeakSet<Promise<unknown>>();
let stepEnd = Number.NEGATIVE_INFINITY;
let guarding = false;

function accessor(name: string) {
  const { get, set } = Object.getOwnPropertyDescriptor(Animation.prototype, name) as Required<PropertyDescriptor>;
  return { get: (of: Animation): number => get.call(of), set: (of: Animation, value: number) => set.call(of, value) };
}

const toMicroseconds = (ms: number) => Math.round(ms * 1000) / 1000;

/** A delay of 50 ms and a duration of 100 end at 150.00000000000003, but the browser takes 150 for the end. */
export const endOf = (animation: Animation) =>
  toMicroseconds(Number(animation.effect?.getComputedTiming().endTime ?? 0));

function hold(animation: Animation, earlier?: Hold): void {
  seen.add(animation);
  if (animation.playState === "idle" || animation.playState === "finished") return;
  if (animation.timeline?.constructor.name !== "DocumentTimeline") {
    escaped("scroll-timeline");
    return;
  }
  const movedAt = earlier?.movedAt ?? Math.max(run.time, stepEnd);
  holds.set(animation, { rate: realRate.get(animation), movedAt, phase: "", action: run.action, cause: page.cause });
  realRate.set(animation, 0);
}

function release(animation: Animation): Hold | undefined {
  const held = holds.get(animation);
  if (held) realRate.set(animation, held.rate);
  holds.delete(animation);
  page.needsFrame = true;
  return held;
}

/** Lets the browser do something to an animation as if it had never been held. */
function unheld<Result>(animation: Animation, act: () => Result): Result {
  const held = release(animation);
  try {
    return act();
  } finally {
    hold(animation, held);
  }
}

function adopt(animations: Animation[]): void {
  for (const animation of animations) {
    if (holds.has(animation)) continue;
    const isNew = !seen.has(animation);
    hold(animation);
    if (!holds.has(animation)) continue;
    // CSS started it, and real time may have moved it since.
    if (isNew) realTime.set(animation, 0);
    page.needsFrame = true;
  }
}

/** Holds the animations that have begun since the last call, and lets go of those that were cancelled. */
export function findAnimations(): void {
  for (const root of roots()) adopt(("host" in root ? shadowAnimations : documentAnimations).call(root));
  for (const animation of holds.keys()) if (animation.playState === "idle") release(animation);
}

/** Animations that begin from now on start to move at `time`, as real ones start with the next frame. */
export function startAnimationsAt(time: number): void {
  stepEnd = time;
}

/** Brings every animation to the time on the clock, and says whether any finished. */
export function moveAnimations(): boolean {
  let finished = false;
  // Asking for a play state works out all styles, and moving an animation undoes that, so the asking comes first.
  const due = [...holds].filter(([, held]) => held.movedAt < run.time);
  const running = new Set(due.length ? runningAnimations() : []);
  for (const [animation, held] of due) {
    const elapsed = run.time - held.movedAt;
    held.movedAt = run.time;
    if (!running.has(animation)) continue;
    const time = toMicroseconds(realTime.get(animation) + elapsed * held.rate);
    if (held.rate > 0 ? time >= endOf(animation) : time <= 0) {
      release(animation);
      finish.call(animation);
      page.cause = held.cause;
      page.late = held.action < run.action;
      page.worked = finished = true;
      continue;
    }
    realTime.set(animation, time);
    page.epoch++;
    const { delay = 0, currentIteration } = animation.effect?.getComputedTiming() ?? {};
    const phase = time < delay ? "waiting" : currentIteration ? String(currentIteration) : "";
    page.needsFrame ||= phase !== held.phase || (delay > 0 && time >= delay && time - elapsed * held.rate < delay);
    held.phase = phase;
  }
  return finished;
}

/** The action that an animation goes back to, and the latest one when it was started or turned round. */
export function originOf(animation: Animation): { cause: number; action: number } {
  return holds.get(animation) ?? { cause: run.action, action: -1 };
}

export function runningAnimations(): Animation[] {
  if (settings.mode === "wall") return document.getAnimations().filter(({ playState }) => playState === "running");
  return [...holds].filter(([animation, held]) => held.rate && animation.playState === "running").map(([key]) => key);
}

/** A frame that nobody asked for would start an animation in real time, so each frame first looks for new ones. */
function guardNextFrame(): void {
  if (guarding) return;
  guarding = true;
  requestRealFrame(() => {
    guarding = false;
    findAnimations();
  });
}

/** At a rate of 0, the browser does not list an animation that is still in its delay. */
function listDelayedToo(owner: object, belongs: (self: Node, effect: KeyframeEffect, subtree: boolean) => boolean) {
  wrap(owner as Node, "getAnimations", (call, self, args) => {
    const listed: Animation[] = call(...args);
    adopt(listed);
    const unlisted = [...holds.keys()].filter((animation) => !listed.includes(animation));
    for (const animation of unlisted) {
      const effect = animation.effect as KeyframeEffect | null;
      if (animation.playState === "idle" || !effect?.target?.isConnected) continue;
      if (belongs(self, effect, args[0]?.subtree)) listed.push(animation);
    }
    return listed;
  });
}

/** How many frames the browser takes to get an animation ready depends on real time, so they take no time. */
function awaitReady(animation: Animation, ready: Promise<unknown>): void {
  if (!animation.pending || !holds.has(animation) || awaited.has(ready)) return;
  awaited.add(ready);
  drawUntil(ready);
  const end = beginLateJob("animation");
  Promise.allSettled([ready]).then(() => end());
}

export function holdAnimations(realm: Realm): void {
  const animations = realm.Animation.prototype;
  wrap(realm.Element.prototype, "animate", (call, _, args) => {
    const animation = call(...args);
    return unheld(animation, () => animation);
  });
  for (const name of ["play", "pause", "finish", "cancel"]) {
    wrap(animations, name, (call, animation) => unheld(animation, call));
  }
  wrap(animations, "updatePlaybackRate", (_, animation, [rate]) => {
    animation.playbackRate = rate;
  });
  wrap(animations, "reverse", (_, animation) => {
    const rate = animation.playbackRate;
    animation.playbackRate = -rate || 0;
    try {
      animation.play();
    } catch (error) {
      animation.playbackRate = rate;
      throw error;
    }
  });
  // At a rate of 0, the browser would not see that a shorter effect is already over.
  wrap(realm.AnimationEffect.prototype, "updateTiming", (call, effect, args) => {
    const animation = [...holds.keys()].find((each) => each.effect === effect);
    return animation ? unheld(animation, () => call(...args)) : call(...args);
  });
  const setUnheld = <Value>(animation: Animation, value: Value, set: (value: Value) => void) =>
    unheld(animation, () => set(value));
  wrapProperty<Animation, Promise<unknown>>(animations, "ready", {
    get: (animation, get) => {
      awaitReady(animation, get());
      return get();
    },
  });
  wrapProperty(animations, "effect", { set: setUnheld });
  wrapProperty(animations, "currentTime", { set: setUnheld });
  wrapProperty(animations, "playbackRate", { get: (self, get) => holds.get(self)?.rate ?? get(), set: setUnheld });
  wrapProperty<Animation, number | null>(animations, "startTime", {
    get: (animation, get) =>
      get() === null ? null : frameTime() - realTime.get(animation) / (animation.playbackRate || 1),
    set: (animation, value, set) =>
      unheld(animation, () => {
        set(value);
        if (typeof value === "number") realTime.set(animation, (frameTime() - value) * realRate.get(animation));
      }),
  });

  listDelayedToo(realm.Element.prototype, (self, { target, pseudoElement }, subtree) =>
    subtree ? self.contains(target) : target === self && !pseudoElement,
  );
  for (const owner of [realm.Document.prototype, realm.ShadowRoot.prototype]) {
    listDelayedToo(owner, (self, { target }) => target?.getRootNode() === self);
  }

  for (const type of ["pointerover", "pointermove", "pointerdown", "pointerup", "keydown", "keyup", "resize"]) {
    listen(realm, type, guardNextFrame);
  }
  if (realm !== window) return;
  onChange(guardNextFrame);
  // A style sheet that arrives late starts animations without changing the DOM.
  onRoot((root) => listen(root, "load", guardNextFrame));
}
