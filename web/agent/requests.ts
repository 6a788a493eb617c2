// Requests on the clock. It stands still until a response is in whole, which the page then gets at a time that the
// scenario has fixed. So the speed of a server cannot show in a recording.
import { ask } from "./asking";
import { noteProgress, waitWhile } from "./chores";
import type { Handling } from "./model.generated";
import { listen, type Realm, realTimeout, wrap } from "./natives";
import { masked } from "./privacy";
import { emit, escaped, now, page, run, settings } from "./run";
import { cancel, isLive, onTimeout, scheduleResponse, type Timer } from "./timers";

const PATIENCE_MS = 15_000;
/** With the order reversed, how long a request takes that no later one overtakes. */
const REVERSED_MS = 1000;
/** A response that is slower than this stands for a server that hangs, and keeps no place in any order. */
const LONGEST_ORDERLY_MS = 3000;
/** A page that asks again as soon as it is answered would stop time, so from this many in a row it is slowed. */
const MOST_WAVES = 20;
const POLLING_MS = 1000;

export type Result = { response: Response; bytes: ArrayBuffer } | { error: unknown };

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
  /** A response whose body is still coming. */
  head?: Response;
}

const { arrayBuffer, text } = Response.prototype;
const realFetches = new WeakMap<Realm, typeof fetch>();
/** In the order in which the page made them. */
const open = new Set<Exchange>();
/** Timeouts that a service worker's mock has set, each of which keeps one response waiting for the clock. */
let parked: Timer[] = [];
let waves = { at: Number.NaN, count: 0 };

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

async function fromServer(each: Exchange): Promise<Result> {
  const response = await (realFetches.get(each.realm) as typeof fetch)(each.request);
  each.head = response;
  if (!response.headers.get("content-type")?.startsWith("text/event-stream")) {
    return { response, bytes: await arrayBuffer.call(response.clone()) };
  }
  escaped("socket");
  return { response, bytes: new ArrayBuffer(0) };
}

async function fromStub({ realm, request }: Exchange, { stub }: Handling): Promise<Result> {
  if (!stub) throw new realm.TypeError("Failed to fetch");
  const bytes = Uint8Array.from(atob(stub.body), (character) => character.charCodeAt(0)).buffer;
  const response = new realm.Response([204, 205, 304].includes(stub.status) ? null : bytes, stub);
  return { response: Object.defineProperty(response, "url", { value: request.url }), bytes };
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
  if (!run.started || delayMs > LONGEST_ORDERLY_MS || settings.order === "as-timed") return due;
  const others = [...open].flatMap((other) => (other.stage !== "unsent" && isOrderly(other) ? other.due : []));
  if (settings.order === "as-sent") return Math.max(due, ...others);
  return others.length ? Math.max(now(), Math.min(...others) - settings.stepMs) : due + REVERSED_MS;
}

const isOrderly = ({ due, stage }: Exchange) => stage !== "let go" && due - now() <= LONGEST_ORDERLY_MS + REVERSED_MS;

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
  each.deliver(result);
}

const bodyOf = async ({ request }: Exchange) =>
  request.method === "GET" ? "" : text.call(new Response(await request.clone().blob())).catch(() => "");

async function sendNew(): Promise<void> {
  const unsent = inStage("unsent");
  if (!unsent.length) return;
  waves = { at: run.time, count: waves.at === run.time ? waves.count + 1 : 1 };
  if (waves.count > MOST_WAVES && settings.mode === "controlled")
    run.polled.push(...unsent.map(({ endpoint }) => endpoint));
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
  if (!each.head) return;
  each.result = { response: each.head, bytes: new ArrayBuffer(0) };
  hand(each);
}

async function report(each: Exchange, result: Result): Promise<void> {
  if (!("response" in result) || !result.response.status) return;
  const { response, bytes } = result;
  const body = btoa(Array.from(new Uint8Array(bytes), (byte) => String.fromCharCode(byte)).join(""));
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
  const isInTime = await waitWhile(isWaiting, PATIENCE_MS);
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
