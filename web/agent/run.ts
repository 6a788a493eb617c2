// The state of the replay. It is plain data, so that it can be carried over to the next document.
import type { Landing, Position, Reply, Settings, Event as TimelineEvent } from "./model.generated";
import { realNow, realOrigin } from "./natives";

declare global {
  interface Window {
    __traceSettings?: Settings;
    /** Each `expression` requirement that compiled as an expression, by its index. */
    __traceExpressions?: Record<string, () => unknown>;
    /** Present where the browser renders only when it is asked to. */
    __traceFrame?: (kind: "layout" | "draw") => void;
    /** Present while a person's actions are being written down. */
    __traceCapture?: (action: string) => void;
  }
}

export interface ExpiringCookie {
  /** `name=value`, as `document.cookie` shows it. */
  pair: string;
  /** The attributes that it takes to reach the cookie again. */
  scope: string;
  /** By the held date. */
  expires: number;
}

/** The page loads this long before time 0. The clock is proved in between. */
export const PROBE_MS = 16;
const CARRIED = "__trace";

export const settings = window.__traceSettings as Settings;

export const run = {
  started: false,
  /** The scenario is over, and only the built-in checks are still watching. */
  ended: false,
  /** Scenario time in controlled mode. */
  time: -PROBE_MS,
  /** The real date of time 0, in wall mode. */
  wallStart: 0,
  tick: 0,
  /** The index of the latest action to begin. */
  action: -1,
  /** When each action began. */
  began: [] as number[],
  /** What each action landed on. */
  landings: [] as (Landing | null)[],
  nodes: 0,
  random: 0,
  /** Which list of commands is being worked through, and how far that has got. */
  serial: 0,
  position: 0,
  answer: {} as Partial<Reply>,
  pressedAt: null as Position | null,
  events: [] as TimelineEvent[],
  /** How many events there have been, those handed over included. */
  emitted: 0,
  /** The latest data of each key that is recorded only when it changes. */
  latest: {} as Record<string, string>,
  resourcesAtStart: {} as Record<string, number>,
  firstHistoryEntry: 0,
  /** How many entries lie ahead, and how far a traversal that has been asked for will go. */
  history: { ahead: 0, going: 0 },
  /** Endpoints that are not waited for again, and those that the page asks again as soon as they answer. */
  slow: [] as string[],
  polled: [] as string[],
  /** How many times the wait for each thing has run out. */
  timedOut: {} as Record<string, number>,
  /** The cookies that scripts have set to expire, by name, domain and path. */
  cookies: {} as Record<string, ExpiringCookie>,
};

/** What has happened in this document that the stepper has yet to deal with. */
export const page = {
  /** Code of the page has run. */
  worked: true,
  /** There is something that only a real frame delivers: a layout, an animation event, a scroll event. */
  needsFrame: true,
  /** How many things are waiting on frames that are really drawn, and not only laid out. */
  needsDrawing: 0,
  /** Goes up with every change to the DOM. */
  version: 0,
  /** The work in hand was set going before the latest action began. */
  late: false,
  /** The action that the work in hand goes back to, or -1 for the loading of the page. */
  cause: -1,
  /** Goes up whenever the page may have come to look different. */
  epoch: 0,
  /** The clock is in the middle of a step. */
  isStepping: false,
  leaving: false,
};

/** The scenario cannot go on, through no proven fault of the build. */
export class Refusal extends Error {}

export function now(): number {
  if (settings.mode === "controlled") return Math.max(0, run.time);
  return run.started ? Math.round((realOrigin + realNow() - run.wallStart) * 10) / 10 : 0;
}

export function isFlooded(): boolean {
  return run.emitted > (settings.mostEvents ?? Infinity);
}

export function emit(source: string, event: string, data: object = {}): void {
  if (run.ended && source !== "survey" && source !== "page" && source !== "action") return;
  run.emitted++;
  if (isFlooded()) return;
  run.events.push({ t_ms: now(), source, event, data: { ...data, tick: run.started ? run.tick : 0 } });
}

/** Whether `data` differs from what was last given for `key`. */
export function changed(key: string, data: unknown): boolean {
  const before = run.latest[key];
  run.latest[key] = JSON.stringify(data);
  return run.latest[key] !== before;
}

export function escaped(channel: string): void {
  if (settings.mode === "controlled" && changed(`escaped ${channel}`, true)) emit("clock", "escaped", { channel });
}

export function carryOver(): void {
  sessionStorage.setItem(CARRIED, JSON.stringify(run));
}

export function takeOver(): void {
  run.random = settings.seed;
  const carried = sessionStorage.getItem(CARRIED);
  Object.assign(run, JSON.parse(carried ?? "{}"));
  sessionStorage.removeItem(CARRIED);
  if (carried) return;
  for (const storage of ["localStorage", "sessionStorage"] as const) {
    for (const [name, value] of Object.entries(settings[storage])) window[storage].setItem(name, value);
  }
}
