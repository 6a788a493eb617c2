// `scheduler.postTask` and `scheduler.yield`, among the page's held messages and in the order of their priorities.
import { holdTask } from "./messages";
import { listen, microtasksDone, type Realm, wrap } from "./natives";
import { scheduleTimeout } from "./timers";

type Options = { priority?: string; delay?: number; signal?: AbortSignal & { priority?: string } };

interface Task extends Options {
  /** It goes on with a task that has yielded, and so comes before others of its priority. */
  isContinuation: boolean;
  run: () => void;
}

const PRIORITIES = ["user-blocking", "user-visible", "background"];
const ready: Task[] = [];
/** The task that is running, whose priority and signal a `yield` inherits. */
let current: Task | undefined;

function rank({ priority, signal, isContinuation }: Task): number {
  return 2 * PRIORITIES.indexOf(priority ?? signal?.priority ?? "user-visible") - Number(isContinuation);
}

function runMostUrgent(): void {
  const task = ready.reduce((best, each) => (rank(each) < rank(best) ? each : best));
  ready.splice(ready.indexOf(task), 1);
  current = task;
  if (!task.signal?.aborted) task.run();
  // After the microtasks, in which an async function goes on to its next `yield`.
  microtasksDone().then(() => {
    if (current === task) current = undefined;
  });
}

function post(realm: Realm, callback: () => unknown, options: Options, isContinuation: boolean): Promise<unknown> {
  const { priority, signal, delay } = options;
  return new realm.Promise((resolve, reject) => {
    signal?.throwIfAborted();
    if (signal) listen(signal, "abort", () => reject(signal.reason));
    const run = () => {
      if (realm.closed) return;
      try {
        resolve(callback());
      } catch (error) {
        reject(error);
      }
    };
    const enqueue = () => {
      ready.push({ priority, signal, isContinuation, run });
      holdTask(runMostUrgent);
    };
    if (delay) scheduleTimeout(realm, enqueue, delay, signal);
    else enqueue();
  });
}

export function holdScheduler(realm: Realm): void {
  const prototype = realm.scheduler && Object.getPrototypeOf(realm.scheduler);
  wrap(prototype, "postTask", (call, _, args) => {
    const [callback, options] = args;
    const isValid = typeof callback === "function" && PRIORITIES.includes(options?.priority ?? "background");
    return isValid ? post(realm, callback, options ?? {}, false) : call(...args);
  });
  wrap(prototype, "yield", () => post(realm, () => {}, current ?? {}, true));
}
