// Requests on the clock. It stands still until a response is in whole, which the page then gets at a time that the
// scenario has fixed. So the speed of a server cannot show in a recording.

import { joinChunks } from "./jobs";
import type { Handling } from "./model.generated";
import { clearRealTimeout, listen, type Realm, realNow, realTimeout, wrap } from "./natives";
import { awaitJobs, hasJobs, partialBodies } from "./pendingWork";
import { masked } from "./privacy";
import { ask } from "./rpc";
import { emit, escaped, now, page, run, settings } from "./run";
import { cancel, isLive, onTimeout, scheduleResponse, type Timer } from "./timers";
import { Deadline, noteProgress, streamWaitKind, waitWhile } from "./waiting";

const PATIENCE_MS = 15_000;
/** With the order reversed, how long a request takes that no later one overtakes. */
const REVERSED_MS = 1000;
/** A response that is slower than this stands for a server that hangs, and keeps no place in any order. */
const MAX_ORDERLY_MS = 3000;
/**
 * A page that asks again as soon as it is answered would stop time, so from this many in a row it is slowed. One that
 * reads the very same address is polling. One that asks for other things may be going through the pages of a list.
 */
const MAX_REPEATS = 20;
const MAX_WAVES = 200;
const POLLING_MS = 1000;

/** `bytes` is what had come of the body when it ended, broke off or was no longer waited for. */
export type Result = { response: Response; bytes: Uint8Array<ArrayBuffer>; isWhole: boolean } | { error: unknown };

interface Exchange {
  realm: Realm;
  request: Request;
  /** The method and the path, without the query, which may hold a token or typed text. */
  endpoint: string;
  action: number;
  cause: number;
  deliver: (result: Result) => void;
  stage: "unsent" | "sent" | "let go" | "timed";
  due: number;
  /** What Python knows it by. */
  number?: number;
  timer?: Timer;
  result?: Result;
}

const { clone } = Response.prototype;
const { clone: cloneRequest, text: requestText } = Request.prototype;
const realBody = Object.getOwnPropertyDescriptor(Response.prototype, "body")?.get as () => Response["body"];
const realFetches = new WeakMap<Realm, typeof fetch>();
/** In the order in which the page made them. */
const open = new Set<Exchange>();
/** Timeouts that a service worker's mock has set, each of which keeps one response waiting for the clock. */
let parked: Timer[] = [];
/** The rounds of requests at one time, and how many of them read each address. */
let waves = { at: Number.NaN, count: 0, reads: new Map<string, number>() };

export const requested = { action: -1 };

const inStage = (stage: Exchange["stage"]) => [...open].filter((exchange) => exchange.stage === stage);
const isWaiting = () => inStage("sent").filter(({ result }) => !result).length > parked.filter(isLive).length;

export function hasRequests(): boolean {
  return open.size > 0 && (isWaiting() || inStage("unsent").length > 0 || inStage("sent").some(({ result }) => result));
}

/** Gives a function that calls the request off. */
export function exchange(realm: Realm, request: Request, deliver: Exchange["deliver"]): () => void {
  const { origin, pathname, protocol } = new URL(request.url);
  const place = protocol.startsWith("http") ? (origin === location.origin ? "" : origin) + pathname : protocol;
  const endpoint = masked(`${request.method} ${place}`);
  const made: Exchange = {
    realm,
    request,
    endpoint,
    action: run.action,
    cause: page.cause,
    deliver,
    stage: "unsent",
    due: 0,
  };
  open.add(made);
  requested.action = page.cause;
  if (run.started) emit("network", "sent", { endpoint });
  if (page.leaving) sendParting();
  return () => {
    open.delete(made);
    if (made.timer) cancel(made.timer);
    noteProgress();
  };
}

/** A page may save something as it leaves. A request that a stub might answer is never let out unasked. */
function sendParting(): void {
  for (const each of settings.routing ? [] : inStage("unsent")) send(each, undefined);
}

/** Reads until the body ends, breaks off or runs out of time. */
async function drain(body: ReadableStream<Uint8Array>, deadline: Deadline) {
  const reader = body.getReader();
  const chunks: Uint8Array[] = [];
  let [timer, isWhole] = [0, true];
  const watch = () => {
    const left = deadline.leftMs();
    if (left) timer = realTimeout(watch, left);
    else {
      isWhole = false;
      deadline.noteTimeout();
      reader.cancel().catch(() => {});
    }
  };
  watch();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      chunks.push(next.value);
      deadline.noteActivity();
    }
  } catch {
    isWhole = false;
  }
  clearRealTimeout(timer);
  return { bytes: joinChunks(window, chunks), isWhole };
}

async function fromServer(each: Exchange): Promise<Result> {
  const response = await (realFetches.get(each.realm) as typeof fetch)(each.request);
  const body = settings.mode === "controlled" || !isEventStream(response) ? realBody.call(clone.call(response)) : null;
  if (!body) return { response, bytes: new Uint8Array(), isWhole: !realBody.call(response) };
  const kind = isEventStream(response) ? streamWaitKind(each.cause) : "body";
  const { bytes, isWhole } = await drain(body, new Deadline(kind, each.endpoint));
  if (!isWhole) partialBodies.set(response, bytes);
  return { response, bytes, isWhole };
}

const isEventStream = ({ headers }: Response) => !!headers.get("content-type")?.startsWith("text/event-stream");

async function fromStub({ realm, request }: Exchange, { stub }: Handling): Promise<Result> {
  if (!stub) throw new realm.TypeError("Failed to fetch");
  const bytes = Uint8Array.from(atob(stub.body), (character) => character.charCodeAt(0));
  const response = new realm.Response([204, 205, 304].includes(stub.status) ? null : bytes, stub);
  return { response: Object.defineProperty(response, "url", { value: request.url }), bytes, isWhole: true };
}

function send(each: Exchange, handling: Handling | undefined): void {
  each.stage = "sent";
  (handling?.stub || handling?.fails ? fromStub(each, handling) : fromServer(each))
    .catch((error) => ({ error }))
    .then((result) => {
      each.result = result;
      if (each.stage === "let go") realTimeout(() => hand(each), settings.mode === "wall" ? each.due - now() : 0);
      noteProgress();
    });
}

function dueOf(each: Exchange, delayMs: number): number {
  const due = now() + (run.polled.includes(each.endpoint) ? Math.max(delayMs, POLLING_MS) : delayMs);
  if (!run.started || delayMs > MAX_ORDERLY_MS || settings.order === "as-timed") return due;
  const others = [...open].flatMap((other) => (other.stage !== "unsent" && isOrderly(other) ? other.due : []));
  if (settings.order === "as-sent") return Math.max(due, ...others);
  return others.length ? Math.max(now(), Math.min(...others) - settings.stepMs) : due + REVERSED_MS;
}

const isOrderly = ({ due, stage }: Exchange) => stage !== "let go" && due - now() <= MAX_ORDERLY_MS + REVERSED_MS;

function hand(each: Exchange): void {
  const { endpoint, result, action } = each;
  const overtakes = [...open]
    .slice(0, [...open].indexOf(each))
    .some((earlier) => earlier.due > each.due && isOrderly(earlier));
  if (!open.delete(each) || !result) return;
  if (run.started) emit("network", "received", { endpoint, status: "response" in result ? result.response.status : 0 });
  if (overtakes && action >= 0 && settings.surveying) emit("action", "reordered", { index: action });
  page.worked = true;
  page.cause = each.cause;
  if ("response" in result && !result.isWhole && isEventStream(result.response)) escaped("socket");
  each.deliver(result);
}

const bodyOf = async ({ request }: Exchange) =>
  request.method === "GET" ? "" : requestText.call(cloneRequest.call(request)).catch(() => "");

function noteWave(unsent: Exchange[]): void {
  if (waves.at !== run.time) waves = { at: run.time, count: 0, reads: new Map() };
  waves.count++;
  const reading = unsent.filter(({ request }) => request.method === "GET");
  for (const url of new Set(reading.map(({ request }) => request.url))) {
    waves.reads.set(url, (waves.reads.get(url) ?? 0) + 1);
  }
  for (const { request, endpoint } of unsent) {
    if (waves.count > MAX_WAVES || (waves.reads.get(request.url) ?? 0) > MAX_REPEATS) run.polled.push(endpoint);
  }
}

async function sendNew(): Promise<void> {
  const unsent = inStage("unsent");
  if (!unsent.length) return;
  if (settings.mode === "controlled") noteWave(unsent);
  const outgoing = async (each: Exchange) => ({
    method: each.request.method,
    url: each.request.url,
    body: await bodyOf(each),
  });
  const requests = settings.routing && (await Promise.all(unsent.map(outgoing)));
  const handlings = requests ? await ask<Handling[]>({ about: "sending", requests }) : [];
  for (const [place, each] of unsent.entries()) {
    const handling = handlings[place];
    // What the page needs in order to load is there by time 0, unless a route says otherwise.
    each.due = dueOf(each, handling?.delayMs ?? (run.started ? settings.latencyMs : 0));
    each.number = handling?.number;
    send(each, handling);
    if (settings.mode === "wall" || run.slow.includes(each.endpoint)) letGo(each);
  }
}

/** It will arrive in real time. */
function letGo(each: Exchange): void {
  each.stage = "let go";
}

/** A service worker's mock runs in the page, where it may read a body before it answers. */
async function awaitResponses(): Promise<boolean> {
  const deadline = realNow() + PATIENCE_MS;
  while (await waitWhile(() => isWaiting() && !hasJobs(), deadline - realNow())) {
    if (!isWaiting() || page.leaving) return true;
    await awaitJobs();
  }
  return false;
}

async function report(each: Exchange, result: Result): Promise<void> {
  if (!("response" in result) || !result.response.status) return;
  const { response, bytes } = result;
  const body = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const stub = { status: response.status, headers: Object.fromEntries(response.headers), body };
  await ask({ about: "receiving", number: each.number as number, stub });
}

/** Sends what is new, waits for all that can come, and hands over the first response that is due. */
export async function tendRequests(): Promise<void> {
  if (navigator.serviceWorker?.controller) {
    onTimeout((timer) => {
      parked = [...parked.filter(isLive), timer];
      noteProgress();
    });
  }
  await sendNew();
  const isInTime = await awaitResponses();
  onTimeout(undefined);
  for (const each of inStage("sent")) {
    if (!each.result) {
      if (isInTime) continue;
      escaped("slow-request");
      run.slow.push(each.endpoint);
      letGo(each);
      continue;
    }
    if (settings.routing === "recorded") await report(each, each.result);
    if (each.due <= now()) return hand(each);
    each.stage = "timed";
    each.timer = scheduleResponse(each.realm, each.due, each, () => hand(each));
  }
}

export function holdFetch(realm: Realm): void {
  realFetches.set(realm, realm.fetch.bind(realm));
  wrap(realm, "fetch", (_, __, [input, options]) => {
    return new realm.Promise((resolve, reject) => {
      const request = new realm.Request(input, options);
      request.signal.throwIfAborted();
      const callOff = exchange(realm, request, (result) =>
        "error" in result ? reject(result.error) : resolve(result.response),
      );
      listen(request.signal, "abort", () => {
        callOff();
        reject(request.signal.reason);
      });
    });
  });
  listen(realm, "beforeunload", () => {
    sendParting();
    noteProgress();
  });
}
