// Waiting in real time, with the clock stopped, for what is outside the page. Every wait has a bound.

import { clearRealTimeout, nextTask, realNow, realTimeout } from "./natives";
import { ask } from "./rpc";
import { page, run, settings } from "./run";

/**
 * In milliseconds: how long nothing may be heard, and how long the wait may take in all. The second pair is for
 * `explore`, whose sessions take less than a second each, and which pays for a stream that never ends in every one.
 */
const TIMEOUTS = {
  /** Work that is sure to end, even on a busy machine, unless it is meant not to. */
  job: { replaying: [5000, 5000], exploring: [2000, 2000] },
  /** A response's body, unless it is an event stream. */
  body: { replaying: [3000, 10_000], exploring: [500, 1500] },
  /** What an action asked for, such as a streamed answer or the reply to a message. */
  answer: { replaying: [1500, 5000], exploring: [500, 1500] },
  /** More messages after a reply. There are usually none. */
  sequel: { replaying: [500, 5000], exploring: [50, 1500] },
  /** A stream or a socket that the page opened by itself. It usually never ends. */
  subscription: { replaying: [1000, 2000], exploring: [50, 100] },
} as const;
/** A shorter wait would catch nothing, and would still add up over many steps. */
const MIN_WAIT_MS = 10;
/** How often the engine is asked to let a load through, while something may be waiting for one. */
const LOAD_POLL_MS = 5;

export type WaitKind = keyof typeof TIMEOUTS;

/** The bound on one wait. Each time that a subject runs one out, its next is half as long, so they cannot add up. */
export class Deadline {
  private readonly key: string;
  private readonly since = realNow();
  private heardAt = this.since;

  constructor(
    readonly kind: WaitKind,
    subject: string,
  ) {
    this.key = `${kind} ${subject}`;
  }

  leftMs(): number {
    const [silenceMs, totalMs] = TIMEOUTS[this.kind][settings.avoid ? "exploring" : "replaying"];
    const share = 1 / 2 ** (run.timedOut[this.key] ?? 0);
    if (silenceMs * share < MIN_WAIT_MS) return 0;
    return Math.max(0, Math.min(this.heardAt + silenceMs * share, this.since + totalMs * share) - realNow());
  }

  noteActivity(): void {
    this.heardAt = realNow();
  }

  noteTimeout(): void {
    run.timedOut[this.key] = (run.timedOut[this.key] ?? 0) + 1;
  }
}

/** How long to wait for a stream that is opened now. */
export const streamWaitKind = (cause: number): WaitKind => (cause < 0 ? "subscription" : "answer");

let onProgress = () => {};

export const noteProgress = () => onProgress();

/** Waits in real time while `isBusy`, and looks again at each `noteProgress`. False if the time ran out. */
export async function waitWhile(isBusy: () => boolean, timeoutMs: number): Promise<boolean> {
  if (!isBusy()) return true;
  if (timeoutMs <= 0) return false;
  let isInTime = true;
  const timer = realTimeout(() => {
    isInTime = false;
    onProgress();
  }, timeoutMs);
  while (isBusy() && isInTime && !page.leaving) {
    await new Promise<void>((resume) => {
      onProgress = resume;
    });
    // What was waiting for one job may go straight on to the next.
    await nextTask();
  }
  clearRealTimeout(timer);
  return !isBusy() || page.leaving;
}

/** Whether any script, style, image or font has now arrived. Only the engine knows, since `import()` shows nothing. */
export async function loadsArrived(): Promise<boolean> {
  const arrived = await ask<boolean>({ about: "loading" });
  if (arrived) page.worked = page.needsFrame = true;
  return arrived;
}

/** Like `waitWhile`, for work that may need a script or a font that the engine is holding back. */
export async function waitWhileLoading(isBusy: () => boolean, deadline: Deadline): Promise<boolean> {
  if (!settings.awaitsLoads) return waitWhile(isBusy, deadline.leftMs());
  while (!(await waitWhile(isBusy, LOAD_POLL_MS))) {
    if (!deadline.leftMs()) return false;
    await loadsArrived();
  }
  return true;
}

/**
 * Counts the turns that something takes while the clock stands still. Work that goes on without end would stop time,
 * so once it has had `most` turns at one time, it gets only `fewest` at each later one, until it comes to an end.
 */
export class Quota {
  private at = Number.NaN;
  private taken = 0;
  private isEndless = false;

  constructor(
    private readonly most: number,
    private readonly fewest: number,
  ) {}

  get isSpent(): boolean {
    return this.at === run.time && this.taken >= (this.isEndless ? this.fewest : this.most);
  }

  take(): void {
    if (this.at !== run.time) {
      this.isEndless = this.taken >= (this.isEndless ? this.fewest : this.most);
      [this.at, this.taken] = [run.time, 0];
    }
    this.taken++;
  }
}
