// What the clock cannot hold. Each is noted when the page uses it, and requests are at least waited for.
import { clearRealTimeout, listen, nextTask, type Realm, realNow, realTimeout, wrap, wrapConstructor } from "./natives";
import { escaped, page, run } from "./run";

const REQUEST_PATIENCE_MS = 2000;
const requests = new Set<object>();
let onAnswer = () => {};

export const hasRequests = () => requests.size > 0;

/** The clock stands still until responses are in, so the speed of a server does not show in a recording. */
export async function awaitRequests(): Promise<void> {
  let isPatient = true;
  const timer = realTimeout(() => {
    isPatient = false;
    onAnswer();
  }, REQUEST_PATIENCE_MS);
  while (requests.size && isPatient) {
    await new Promise<void>((resume) => {
      onAnswer = resume;
    });
    // Its handler may go straight on to read the body, or to make the next request.
    await nextTask();
  }
  clearRealTimeout(timer);
  if (requests.size) escaped("slow-request");
  requests.clear();
}

function beginRequest(): () => void {
  const request = {};
  requests.add(request);
  escaped("network");
  return () => {
    requests.delete(request);
    page.worked = true;
    onAnswer();
  };
}

function watchRequests(realm: Realm): void {
  const awaited = (call: (...args: unknown[]) => Promise<unknown>, _: unknown, args: unknown[]) =>
    call(...args).finally(beginRequest());
  wrap(realm, "fetch", awaited);
  for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
    wrap(realm.Response.prototype, name, awaited);
  }
  wrap(realm.XMLHttpRequest.prototype, "send", (call, request, args) => {
    call(...args);
    if (request.readyState !== request.DONE) listen(request, "loadend", beginRequest());
  });
  new realm.PerformanceObserver((list) => {
    const entries = list.getEntries() as PerformanceResourceTiming[];
    // A full browser fetches the page's icon by itself, at a time of its own choosing.
    const late = entries.some((entry) => entry.initiatorType !== "other" && entry.responseEnd > startedAt);
    if (run.started && late) escaped("network");
  }).observe({ type: "resource" });
}

let startedAt = Number.POSITIVE_INFINITY;

/** Notes what is already on the page when recording starts. */
export function noteEscapesAtStart(elements: Element[]): void {
  startedAt = realNow();
  for (const element of elements) {
    const { localName } = element;
    if (localName === "iframe" && !(element as HTMLIFrameElement).contentDocument) escaped("cross-origin-frame");
    if (localName.startsWith("animate")) escaped("svg-animation");
  }
}

export function watchEscapes(realm: Realm): void {
  watchRequests(realm);
  const constructors = { Worker: "worker", SharedWorker: "worker", WebSocket: "socket", EventSource: "socket" };
  for (const [name, channel] of Object.entries({ ...constructors, AudioContext: "media" })) {
    wrapConstructor(realm, name, (construct, args) => {
      escaped(channel);
      return construct(...args);
    });
  }
  const methods: [object | undefined, string, string][] = [
    [realm.Crypto.prototype, "getRandomValues", "crypto-random"],
    [realm.Crypto.prototype, "randomUUID", "crypto-random"],
    [realm.IDBFactory.prototype, "open", "indexed-db"],
    [realm.scheduler, "postTask", "scheduler-task"],
    [realm.Document.prototype, "startViewTransition", "view-transition"],
  ];
  for (const [owner, name, channel] of methods) {
    wrap(owner, name, (call, _, args) => {
      escaped(channel);
      return call(...args);
    });
  }
  listen(realm, "play", () => escaped("media"));
}
