// The agent's part in a worker. It runs before the worker's own script, and lets that work only when the page says so.
//
// It reaches the worker as source text. So a function here may use only the worker's globals and the functions in
// `PARTS`, and no constant or variable of its module.
import {
  awaitEvent,
  type EndJob,
  holdBodies,
  holdCalls,
  holdFileReaders,
  holdJobs,
  holdLocks,
  holdPromise,
  holdStream,
  type JobHost,
  joinChunks,
  splitRecords,
  takeEvent,
} from "./jobs";
import { type Listen, type Realm, wrap, wrapConstructor, wrapProperty } from "./natives";
import { detectBusyWaits, holdDates, holdPerformance, seedMath } from "./time";

export interface Start {
  /** The address that the page gave. */
  url: string;
  /** Where the same script can be had now. A `blob:` address may have been revoked since. */
  source: string;
  /** The name of the broadcast channel on which the page and the worker keep in step. */
  channel: string;
  /** The held date at which the worker was made. Its times count from there. */
  timeOrigin: number;
  random: number;
}

/** From the page: do all that there is to do up to this time. */
export interface Tick {
  serial: number;
  time: number;
  /** The page no longer waits, so messages are to be handled as they come. */
  isLoose: boolean;
}

export interface WorkerError {
  message: string;
  rejection: boolean;
  filename?: string;
  lineno?: number;
  colno?: number;
  /** The host of the request whose failure this is. */
  after?: string;
}

/** From the worker, once it has nothing left to do. */
export interface Report {
  /** Of the latest tick that it has carried out. */
  serial: number;
  /** The messages that it has sent since its last report, less those that it has handled. */
  balance: number;
  /** How many messages it has handled in all. */
  handled: number;
  errors: WorkerError[];
  nextTimer?: { due: number; isBackground: boolean };
  /** It may answer after an `import()`, of which nothing can be seen. */
  mayImport: boolean;
  /** It uses something that works in real time. */
  escapes: boolean;
  /** `blocked`: it is in `Atomics.wait`. `failed`: its script could not be had. */
  state: "running" | "blocked" | "closed" | "failed";
}

interface WorkerTimer {
  run: () => void;
  due: number;
  /** Present for an interval. */
  period?: number;
  /** How many timers in a row have set this one. */
  nesting: number;
}

type Scope = Realm & { importScripts(...urls: string[]): void; WorkerLocation: { prototype: object } };

/** The worker was started from a `blob:` address, against which nothing resolves. */
function restoreAddress(scope: Scope, url: string): void {
  const address = new URL(url);
  const { prototype } = scope.WorkerLocation;
  for (const name of Object.keys(prototype)) wrapProperty(prototype, name, { get: () => address[name as "href"] });
  wrap(prototype, "toString", () => url);

  const resolve = (given: unknown) =>
    typeof given === "string" && URL.canParse(given, url) ? new URL(given, url).href : given;
  const resolveAt = (place: number, args: unknown[]) => args.map((each, at) => (at === place ? resolve(each) : each));
  const methods: [object | undefined, string, number][] = [
    [scope, "fetch", 0],
    [scope.Response, "redirect", 0],
    [scope.XMLHttpRequest.prototype, "open", 1],
    [scope.CacheStorage?.prototype, "match", 0],
    [scope.Cache?.prototype, "add delete keys match matchAll put", 0],
  ];
  for (const [owner, names, place] of methods) {
    for (const name of names.split(" ")) wrap(owner, name, (call, _, args) => call(...resolveAt(place, args)));
  }
  wrap(scope, "importScripts", (call, _, args) => call(...args.map(resolve)));
  wrap(scope.Cache?.prototype, "addAll", (call, _, [requests]) => call([...requests].map(resolve)));
  for (const name of ["Request", "Worker", "WebSocket", "EventSource"]) {
    wrapConstructor(scope, name, (construct, args) => construct(...resolveAt(0, args)));
  }
  wrapConstructor(scope, "FontFace", (construct, [family, source, ...rest]) => {
    const absolute = (_: string, path: string) => `url("${resolve(path)}")`;
    return construct(family, source?.replace?.(/url\(\s*["']?(.*?)["']?\s*\)/g, absolute) ?? source, ...rest);
  });
}

/** `clock.nesting` is that of the timer that is running. */
function takeWorkerTimers(scope: Scope, clock: { time: number; nesting: number }, onSet: () => void) {
  const FRAME_MS = 16;
  const timers = new Map<number, WorkerTimer>();
  let lastId = 0;
  const set = (run: () => void, wanted: number, repeats: boolean) => {
    const nesting = clock.nesting + 1;
    const delay = Math.max(nesting > 5 ? 4 : 0, wanted);
    timers.set(++lastId, { run, due: clock.time + delay, period: repeats ? Math.max(4, delay) : undefined, nesting });
    onSet();
    return lastId;
  };
  for (const name of ["setTimeout", "setInterval"]) {
    wrap(scope, name, (_, __, [handler, delay, ...args]) => {
      const run = () => (typeof handler === "function" ? handler.apply(scope, args) : scope.eval(`${handler}`));
      return set(run, Number(delay) | 0, name === "setInterval");
    });
  }
  wrap(scope, "requestAnimationFrame", (_, __, [callback]) =>
    set(() => callback(clock.time), FRAME_MS - (clock.time % FRAME_MS), false),
  );
  for (const name of ["clearTimeout", "clearInterval", "cancelAnimationFrame"]) {
    wrap(scope, name, (_, __, [id]) => void timers.delete(Number(id)));
  }
  return timers;
}

/** Gives a function that takes the errors so far which the worker's own handlers have let pass. */
function collectErrors(scope: Scope, listen: Listen): () => WorkerError[] {
  const raised: [Event, WorkerError][] = [];
  const failedHosts = new WeakMap<object, string>();
  wrap(scope, "fetch", (call, _, args) =>
    call(...args).catch((error: unknown) => {
      const url = args[0]?.url ?? args[0];
      if (error instanceof TypeError && URL.canParse(url)) failedHosts.set(error, new URL(url).hostname);
      throw error;
    }),
  );
  listen<ErrorEvent>(scope, "error", (event) => {
    const { message, filename, lineno, colno } = event;
    if (event.isTrusted) raised.push([event, { message, filename, lineno, colno, rejection: false }]);
  });
  listen<PromiseRejectionEvent>(scope, "unhandledrejection", (event) => {
    const { reason } = event;
    const message = Object(reason) === reason && !reason.toString ? "[object Object]" : String(reason);
    raised.push([event, { message, rejection: true, after: failedHosts.get(reason) }]);
  });
  return () => raised.splice(0).flatMap(([event, error]) => (event.defaultPrevented ? [] : error));
}

/** Calls `onSent` for each message that leaves the worker, and `onArrival` in place of the worker's own listeners. */
function divertMessages(scope: Scope, listen: Listen, onSent: () => void, onArrival: (deliver: () => void) => void) {
  const divert = (target: EventTarget) => {
    for (const type of ["message", "messageerror", "connect"]) {
      listen<MessageEvent>(target, type, (event) => {
        if (!event.isTrusted) return;
        const copy = takeEvent(event);
        event.ports.forEach(divert);
        onArrival(() => target.dispatchEvent(copy));
      });
    }
  };
  divert(scope);
  wrapConstructor<MessageChannel>(scope, "MessageChannel", (construct) => {
    const channel = construct();
    [channel.port1, channel.port2].forEach(divert);
    return channel;
  });
  for (const owner of [scope, scope.MessagePort.prototype]) {
    wrap(owner, "postMessage", (call, _, args) => {
      call(...args);
      onSent();
    });
  }
}

function holdWorkerJobs(scope: Scope, listen: Listen, begin: JobHost["begin"]): void {
  const readLive: JobHost["readLive"] = (reading) => holdPromise(scope, reading, begin("worker"));
  const host: JobHost = { realm: scope, begin, listen, partial: new WeakMap(), readLive };
  holdJobs(host);
  holdCalls(host, scope.FontFace?.prototype, "load", "worker");
  wrap(scope, "fetch", (call, _, args) => {
    const responding = call(...args).then((response: Response) => {
      if (!response.headers.has("content-length")) host.partial.set(response, new Uint8Array());
      return response;
    });
    return holdPromise(scope, responding, begin("worker"));
  });
  wrap(scope.XMLHttpRequest.prototype, "send", (call, request, args) => {
    call(...args);
    if (request.readyState === request.OPENED) awaitEvent(host, request, "loadend", "worker");
  });
}

/** Gives a function that says whether the script at an address has an `import()` in it. */
function searchScripts({ XMLHttpRequest }: Scope): (url: string) => boolean {
  const { open, send } = XMLHttpRequest.prototype;
  return (url) => {
    const request = new XMLHttpRequest();
    try {
      open.call(request, "GET", url, false);
      send.call(request);
    } catch {
      // Another origin's script may be run, but not read.
      return false;
    }
    return /\bimport\s*\(/.test(request.responseText);
  };
}

/** Gives a function that loads the script of a classic worker. A module is imported by the caller. */
function enterWorker(start: Start): () => void {
  const scope = self as unknown as Scope;
  const { addEventListener } = EventTarget.prototype;
  const listen: Listen = (target, type, listener) =>
    addEventListener.call(target, type, listener as EventListener, true);
  const control = new BroadcastChannel(start.channel);
  const [realTimeout, importScripts] = [setTimeout.bind(scope), scope.importScripts.bind(scope)];
  const { port1, port2 } = new MessageChannel();
  const wake = port2.postMessage.bind(port2);
  const nextTask = () =>
    new Promise((resume) => {
      port1.onmessage = resume;
      wake(null);
    });

  const clock = { time: 0, skew: 0, nesting: 0 };
  const inbox: (() => void)[] = [];
  const jobs = new Set<{ ended: Promise<(() => void) | undefined> }>();
  const status = { balance: 0, handled: 0, mayImport: false, escapes: false, state: "running" as Report["state"] };
  let tick: Tick = { serial: 0, time: 0, isLoose: false };
  let [isWorking, isDisturbed] = [false, false];
  let stopWaiting = () => {};

  /** A loop of synchronous code may follow, so it cannot wait for a task. */
  function report(state = status.state): void {
    const [timer] = state === "running" ? firstTimer() : [];
    // As in the page, a chain that goes on is no part of what an action set going.
    const nextTimer = timer && { due: timer.due, isBackground: !!timer.period || timer.nesting > 3 };
    control.postMessage({ ...status, state, serial: tick.serial, errors: takeErrors(), nextTimer } satisfies Report);
    status.balance = 0;
  }

  function firstTimer(): [WorkerTimer, number] | [] {
    let first: [WorkerTimer, number] | [] = [];
    for (const [id, timer] of timers) if (!first[0] || timer.due < first[0].due) first = [timer, id];
    return first;
  }

  function fireDueTimer(): boolean {
    const [timer, id] = firstTimer();
    if (!timer || timer.due > tick.time || status.state !== "running") return false;
    clock.time = Math.max(clock.time, timer.due);
    clock.nesting = timer.nesting;
    if (timer.period) timer.due += timer.period;
    else timers.delete(id as number);
    try {
      timer.run();
    } catch (error) {
      reportError(error);
    }
    return true;
  }

  async function doNextThing(): Promise<boolean> {
    const [job] = tick.isLoose ? [] : jobs;
    if (job) {
      const abandoned = new Promise<undefined>((resume) => {
        stopWaiting = () => resume(undefined);
      });
      const deliver = await Promise.race([job.ended, abandoned]);
      if (tick.isLoose) return true;
      jobs.delete(job);
      deliver?.();
      return true;
    }
    if (fireDueTimer()) return true;
    Object.assign(clock, { time: tick.time, nesting: 0 });
    // Until the first tick, it does not know what time it is.
    const deliver = tick.serial > 0 ? inbox.shift() : undefined;
    if (!deliver) return false;
    status.balance--;
    status.handled++;
    if (status.state === "running") deliver();
    return true;
  }

  async function work(): Promise<void> {
    isDisturbed = true;
    if (isWorking) return;
    isWorking = true;
    while (isDisturbed) {
      isDisturbed = false;
      do await nextTask();
      while (await doNextThing());
      // A rejection that nothing handled is reported in a task of its own.
      await nextTask();
    }
    isWorking = false;
    report();
  }

  function begin(): EndJob {
    let end: EndJob = () => {};
    const job = { ended: new Promise<(() => void) | undefined>((resume) => (end = resume)) };
    jobs.add(job);
    if (tick.isLoose) release(job);
    else work();
    return end;
  }

  function release(job: { ended: Promise<(() => void) | undefined> }): void {
    jobs.delete(job);
    job.ended.then((deliver) => deliver?.()).then(work);
  }

  const isBusyWaiting = detectBusyWaits();
  const elapsed = () => {
    if (isBusyWaiting(clock.time)) clock.skew++;
    return clock.time + clock.skew;
  };
  const mentionsImport = searchScripts(scope);

  holdDates(scope, () => start.timeOrigin + elapsed());
  holdPerformance(scope, () => start.timeOrigin, elapsed);
  seedMath(scope, start);
  const timers = takeWorkerTimers(scope, clock, work);
  const takeErrors = collectErrors(scope, listen);
  holdWorkerJobs(scope, listen, begin);
  restoreAddress(scope, start.url);
  const onSent = () => status.balance++;
  divertMessages(scope, listen, onSent, (deliver) => {
    inbox.push(deliver);
    if (tick.isLoose) work();
  });
  for (const name of ["Worker", "WebSocket", "EventSource", "BroadcastChannel"]) {
    wrapConstructor(scope, name, (construct, args) => {
      status.escapes = true;
      return construct(...args);
    });
  }
  wrap(scope, "close", () => {
    status.state = "closed";
  });
  wrap(Atomics, "wait", (call, _, args) => {
    if (args[3] === undefined && !tick.isLoose) report("blocked");
    return call(...args);
  });
  for (const type of ["error", "unhandledrejection"]) listen(scope, type, work);
  listen<MessageEvent<Tick>>(control, "message", ({ data }) => {
    tick = data;
    if (tick.isLoose) {
      jobs.forEach(release);
      stopWaiting();
    }
    work();
  });
  realTimeout(work);

  let hasImported = false;
  wrap(scope, "importScripts", (call, _, args) => {
    hasImported = true;
    call(...args);
    status.mayImport ||= args.some((url) => mentionsImport(new URL(url, start.url).href));
  });
  status.mayImport = mentionsImport(start.source);
  return () => {
    try {
      importScripts(start.source);
    } catch (error) {
      if (hasImported || (error as Error | null)?.name !== "NetworkError") throw error;
      status.state = "failed";
    }
  };
}

const PARTS = [
  ...[
    wrap,
    wrapConstructor,
    wrapProperty,
    detectBusyWaits,
    holdDates,
    holdPerformance,
    seedMath,
    splitRecords,
    takeEvent,
  ],
  ...[awaitEvent, holdBodies, holdCalls, holdFileReaders, holdJobs, holdLocks, holdPromise, holdStream, joinChunks],
  ...[restoreAddress, takeWorkerTimers, collectErrors, divertMessages, holdWorkerJobs, searchScripts, enterWorker],
];
const { toString: sourceOf } = Function.prototype;

/** An expression that enters the worker, and whose value is that of `enterWorker`. */
export function workerScript(start: Start): string {
  const declarations = PARTS.map((part) => sourceOf.call(part)).join("\n");
  return `(() => { "use strict"; ${declarations}; return ${enterWorker.name}(${JSON.stringify(start)}) })()`;
}
