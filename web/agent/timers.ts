// Timeouts, intervals, frame callbacks and idle callbacks: counted in both modes, and queued on the held clock.
import { listen, type Realm, wrap } from "./natives";
import { now, page, run, settings } from "./run";
import { documentTime, frameTime } from "./time";

export type TimerKind = "timeout" | "interval" | "frame" | "idle";

export interface Timer {
  id: number;
  kind: TimerKind;
  realm: Realm;
  callback: () => void;
  delay: number;
  due: number;
  /** How many timers in a row have set this one. */
  nesting: number;
  /** The latest action when it was set, and the action that it goes back to through other timers. */
  action: number;
  cause: number;
  /** How many timers of any kind lie between it and its cause. */
  depth: number;
  /** It is not the page's own, but hands it something from outside, such as a response. */
  isResponse?: boolean;
}

export const FRAME_MS = 16;
/** A timeout takes a longer delay for none at all. */
const MAX_DELAY_MS = 2 ** 31 - 1;
const functions = {
  timeout: ["setTimeout", "clearTimeout"],
  interval: ["setInterval", "clearInterval"],
  frame: ["requestAnimationFrame", "cancelAnimationFrame"],
  idle: ["requestIdleCallback", "cancelIdleCallback"],
} as const;
const turn = { timeout: 0, interval: 0, frame: 1, idle: 2 };

const pending = new Map<number, Timer>();
/** The next timer to fire is last. Cleared ones are dropped when they get there. */
const queue: Timer[] = [];
let lastId = 0;
let nesting = 0;
let depth = 0;
let timeoutListener: ((timer: Timer) => void) | undefined;

function enqueue(timer: Timer): void {
  // As in the HTML standard, which is also what keeps a chain of zero timeouts from stopping time.
  const delay = timer.nesting > 5 ? Math.max(4, timer.delay) : timer.delay;
  timer.due = run.time + (turn[timer.kind] ? FRAME_MS - (documentTime() % FRAME_MS) : delay);
  let [low, high] = [0, queue.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    const other = queue[middle] as Timer;
    if ((other.due - timer.due || turn[other.kind] - turn[timer.kind]) > 0) low = middle + 1;
    else high = middle;
  }
  queue.splice(low, 0, timer);
}

export const isLive = (timer: Timer) => pending.has(timer.id) && !timer.realm.closed;

export function nextTimer(): Timer | undefined {
  while (queue.length && !isLive(queue.at(-1) as Timer)) pending.delete((queue.pop() as Timer).id);
  return queue.at(-1);
}

export function pendingTimers(): Timer[] {
  return [...pending.values()].filter(isLive);
}

/** Fires the timer that `nextTimer` gave. Timers that it sets, microtasks included, nest until `afterTimer`. */
export function fire(timer: Timer): void {
  queue.pop();
  nesting = turn[timer.kind] ? 0 : timer.nesting;
  page.worked = true;
  page.cause = timer.cause;
  depth = ++timer.depth;
  page.late = timer.kind === "timeout" && timer.action < run.action;
  if (timer.kind !== "interval") pending.delete(timer.id);
  try {
    timer.callback();
  } catch (error) {
    timer.realm.reportError(error);
  }
  if (!pending.has(timer.id)) return;
  timer.nesting++;
  enqueue(timer);
}

export function afterTimer(): void {
  nesting = depth = 0;
}

function idleDeadline(realm: Realm): IdleDeadline {
  // The clock stands still, so the time left runs down each time that it is asked for.
  let left = 50;
  const deadline = { didTimeout: false, timeRemaining: () => Math.max(0, --left) };
  return Object.setPrototypeOf(deadline, realm.IdleDeadline.prototype);
}

/** What a timeout runs when it is given text. That is a script of its own, in the global scope. */
export function scriptOf(realm: Realm, code: unknown): () => void {
  // A page that demands Trusted Types may evaluate only the object, and not its text.
  const isTrusted = Object.prototype.toString.call(code) === "[object TrustedScript]";
  const script = isTrusted ? (code as string) : `${code}`;
  return () => realm.eval(script);
}

function schedule(realm: Realm, kind: TimerKind, handler: unknown, delay: unknown, args: unknown[]): number {
  if (turn[kind] && typeof handler !== "function") throw new realm.TypeError("The callback is not a function.");
  const action = typeof handler === "function" ? handler : scriptOf(realm, handler);
  const callback = () => {
    if (!turn[kind]) return Reflect.apply(action, realm, args);
    Reflect.apply(action, undefined, [kind === "frame" ? frameTime() : idleDeadline(realm)]);
  };
  const wait = turn[kind] ? 0 : Math.max(0, Number(delay) | 0);
  const history = { nesting: nesting + 1, action: run.action, cause: page.cause, depth };
  const timer = { id: ++lastId, kind, realm, callback, delay: wait, due: now() + wait, ...history };
  pending.set(timer.id, timer);
  if (settings.mode === "controlled") enqueue(timer);
  if (kind === "timeout") timeoutListener?.(timer);
  return timer.id;
}

/** A timeout for an API that the agent carries out itself. */
export function scheduleTimeout(realm: Realm, callback: () => void, delay: number, signal?: AbortSignal): void {
  const id = schedule(realm, "timeout", callback, Math.min(delay, MAX_DELAY_MS), []);
  if (signal) listen(signal, "abort", () => pending.delete(id));
}

export function onTimeout(listener: typeof timeoutListener): void {
  timeoutListener = listener;
}

export function scheduleResponse(
  realm: Realm,
  due: number,
  origin: Pick<Timer, "action" | "cause">,
  callback: () => void,
): Timer {
  const history = { nesting: 0, action: origin.action, cause: origin.cause, depth: 0, isResponse: true };
  const timer: Timer = { id: ++lastId, kind: "timeout", realm, callback, delay: due - run.time, due, ...history };
  pending.set(timer.id, timer);
  enqueue(timer);
  return timer;
}

export const cancel = ({ id }: Timer) => pending.delete(id);

export function takeTimers(realm: Realm): void {
  const realIds = new Map<number, number>();
  for (const kind of Object.keys(functions) as TimerKind[]) {
    const [set, clear] = functions[kind];
    wrap(realm, set, (call, _, [handler, delay, ...args]) => {
      const id = schedule(realm, kind, handler, delay, args);
      if (settings.mode === "controlled") return id;
      const { callback, cause } = pending.get(id) as Timer;
      const onTime = (...given: unknown[]) => {
        if (kind !== "interval" && pending.delete(id)) realIds.delete(id);
        page.cause = cause;
        return turn[kind] ? handler(...given) : callback();
      };
      realIds.set(id, call(onTime, delay));
      return id;
    });
    wrap(realm, clear, (call, _, [given]) => {
      const timer = pending.get(Number(given));
      if (timer?.realm !== realm || turn[timer.kind] !== turn[kind]) return;
      pending.delete(timer.id);
      if (realIds.has(timer.id)) call(realIds.get(timer.id));
      realIds.delete(timer.id);
    });
  }
  if (settings.mode === "wall") return;
  wrap(realm.AbortSignal, "timeout", (_, __, [delay]) => {
    const controller = new realm.AbortController();
    const abort = () => controller.abort(new realm.DOMException("signal timed out", "TimeoutError"));
    scheduleTimeout(realm, abort, delay);
    return controller.signal;
  });
}
